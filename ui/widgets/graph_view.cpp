#include "ui/widgets/graph_view.h"

#include <QApplication>
#include <QGraphicsItem>
#include <QPainter>
#include <QWheelEvent>
#include <cmath>

#include "recorder/export/dot.h"
#include "recorder/export/graph_json.h"
#include "ui/models/strings.h"
#include "ui/widgets/theme.h"

namespace unspool::ui {
namespace {

constexpr double faded = 0.38;
constexpr double readable_scale = 1.1;
constexpr double group_title_height = 18;

QRectF toRect(const Layout::Area& area) {
    return {area.left, area.top, area.width, area.height};
}

QFont boxFont() {
    auto font = codeFont();
    font.setPixelSize(static_cast<int>(box_font_size));
    font.setHintingPreference(QFont::PreferNoHinting);
    return font;
}

}  // namespace

class BoxItem : public QGraphicsItem {
public:
    BoxItem(const Box& drawn, QRectF area, QColor Colours::*fill) : box(drawn), area_(area), fill_(fill) {}

    QRectF boundingRect() const override { return area_.adjusted(-2, -2, 4, 4); }

    void paint(QPainter* painter, const QStyleOptionGraphicsItem* /*option*/, QWidget* /*widget*/) override {
        painter->setBrush(colours().*fill_);
        painter->setPen(colours().line);
        if (box.group) painter->drawRoundedRect(area_.translated(2.5, 2.5), 5, 5);  // a pile: there is more inside
        painter->setPen(ringed ? QPen(colours().accent, 2.2) : QPen(colours().line));
        painter->drawRoundedRect(area_, 5, 5);
        painter->setFont(boxFont());
        const double pitch = std::min(area_.height() / static_cast<double>(box.lines.size()), box_font_size + 2);
        double top = area_.center().y() - pitch * static_cast<double>(box.lines.size()) / 2;
        for (const auto& line : box.lines) {
            const bool first = &line == box.lines.data();
            painter->setPen(first ? QApplication::palette().text().color() : colours().quiet);
            painter->drawText(QRectF(area_.left(), top, area_.width(), pitch), Qt::AlignCenter | Qt::TextDontClip,
                              QString::fromStdString(line));
            top += pitch;
        }
    }

    const Box& box;
    bool ringed = false;

private:
    QRectF area_;
    QColor Colours::*fill_;
};

GraphView::GraphView() {
    setObjectName("Graph");
    setAccessibleName("Graph drawing");
    setScene(&scene_);
    setFrameShape(QFrame::NoFrame);
    setRenderHints(QPainter::Antialiasing | QPainter::TextAntialiasing);
    setDragMode(ScrollHandDrag);
    setViewportUpdateMode(FullViewportUpdate);
    setAcceptDrops(false);
}

void GraphView::setMessage(const QString& message) {
    message_ = message;
    picture_ = nullptr;
    ringed_ = nullptr;
    boxes_.clear();
    scene_.clear();
    scene_.setSceneRect(0, 0, 1, 1);
    viewport()->update();
}

void GraphView::setPicture(const GraphPicture& picture) {
    setMessage({});
    picture_ = &picture;
    const auto& nodes = picture.loaded->graph.nodes;
    QRectF whole;
    for (const auto& [index, area] : picture.layout.boxes) {
        const auto& box = picture.drawing.boxes.at(index);
        const auto op = box.node ? nodes[*box.node].op : NodeOp::call_function;
        const auto fill = box.group                                             ? &Colours::group
                          : op == NodeOp::output                                ? &Colours::output
                          : op == NodeOp::placeholder || op == NodeOp::get_attr ? &Colours::input
                                                                                : &Colours::operation;
        auto* item = boxes_.emplace_back(new BoxItem(box, toRect(area), fill));
        scene_.addItem(item);
        whole |= toRect(area);
        if (!box.node) {
            item->setToolTip("Click to open this group");
            continue;
        }
        const auto& node = nodes[*box.node];
        item->setToolTip(asTooltip(shown(node.name + " = " + (node.source.empty() ? targetNameOf(node) : node.source)) +
                                   '\n' + shown(briefOf(node.result))));
    }
    for (const auto& [group, area] : picture.layout.groups) whole |= toRect(area);
    scene_.setSceneRect(whole.adjusted(-12, -12, 12, 12));
}

void GraphView::showMade(const std::vector<std::size_t>& nodes) {
    if (picture_ == nullptr) return;
    std::vector<bool> exists(boxes_.size());
    for (const auto node : nodes) exists.at(picture_->drawing.box_of.at(node)) = true;
    for (std::size_t index = 0; index < boxes_.size(); ++index) boxes_[index]->setOpacity(exists[index] ? 1 : faded);
    if (ringed_ != nullptr) ringed_->ringed = false;
    if (!nodes.empty()) point(nodes.back());
    viewport()->update();
}

void GraphView::point(std::size_t node) {
    if (picture_ == nullptr) return;
    if (ringed_ != nullptr) ringed_->ringed = false;
    ringed_ = boxes_.at(picture_->drawing.box_of.at(node));
    ringed_->ringed = true;
    ensureVisible(ringed_, 10, 30);
    viewport()->update();
}

QPoint GraphView::placeOf(std::size_t node) const {
    return mapFromScene(boxes_.at(picture_->drawing.box_of.at(node))->boundingRect().center());
}

void GraphView::zoom(double factor) {
    const double now = transform().m11();
    const double wanted = std::clamp(now * factor, 0.02, 4.0);
    scale(wanted / now, wanted / now);
}

// Short of the whole, never so small that the text cannot be read.
void GraphView::fit(bool whole) {
    const double across = (width() - 18) / sceneRect().width();
    const double down = (height() - 4) / sceneRect().height();
    resetTransform();
    zoom(whole ? std::min({across, down, readable_scale})
               : std::clamp(std::min(across, std::max(down, 0.95)), 0.85, readable_scale));
    centerOn(sceneRect().center().x(), sceneRect().top());
}

void GraphView::drawBackground(QPainter* painter, const QRectF& area) {
    if (picture_ == nullptr) return;
    painter->setFont(boxFont());
    for (const auto& [group, place] : picture_->layout.groups) {
        const auto frame = toRect(place);
        if (!frame.intersects(area)) continue;
        painter->setPen(colours().line);
        painter->drawRoundedRect(frame, 6, 6);
        painter->setPen(colours().quiet);
        painter->drawText(frame.adjusted(7, 3, 0, 0), Qt::AlignLeft | Qt::AlignTop,
                          "− " + shown(picture_->loaded->outline.groups.at(group).label));
    }
    for (const auto& edge : picture_->layout.edges) {
        const auto at = [&](std::size_t index) { return QPointF(edge.curve[index].x, edge.curve[index].y); };
        QPainterPath path(at(0));
        for (std::size_t index = 1; index + 2 < edge.curve.size(); index += 3)
            path.cubicTo(at(index), at(index + 1), at(index + 2));
        if (!path.controlPointRect().adjusted(-8, -8, 8, 8).intersects(area)) continue;
        painter->setOpacity(std::min(boxes_.at(edge.from)->opacity(), boxes_.at(edge.to)->opacity()));
        painter->strokePath(path, colours().quiet);
        const QPointF tip(edge.tip.x, edge.tip.y);
        const auto base = path.currentPosition();
        const auto side = QPointF(tip.y() - base.y(), base.x() - tip.x()) * 0.4;
        QPainterPath head;
        head.addPolygon(QPolygonF({tip, base + side, base - side}));
        painter->fillPath(head, colours().quiet);
    }
    painter->setOpacity(1);
}

void GraphView::paintEvent(QPaintEvent* event) {
    QGraphicsView::paintEvent(event);
    QPainter painter(viewport());
    painter.setPen(colours().quiet);
    painter.drawText(viewport()->rect().adjusted(16, 8, -16, -8), Qt::AlignCenter | Qt::TextWordWrap, message_);
}

void GraphView::wheelEvent(QWheelEvent* event) {
    if ((event->modifiers() & Qt::ControlModifier) == 0) return QGraphicsView::wheelEvent(event);
    setTransformationAnchor(AnchorUnderMouse);
    zoom(std::pow(1.2, event->angleDelta().y() / 120.0));
    setTransformationAnchor(AnchorViewCenter);
}

void GraphView::mousePressEvent(QMouseEvent* event) {
    pressed_ = event->pos();
    QGraphicsView::mousePressEvent(event);
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
    QGraphicsView::mouseReleaseEvent(event);
    if (picture_ == nullptr || event->button() != Qt::LeftButton || (event->pos() - pressed_).manhattanLength() > 4)
        return;
    if (const auto* item = dynamic_cast<BoxItem*>(itemAt(event->pos()))) {
        return item->box.node ? node_clicked(*item->box.node) : group_toggled(*item->box.group);
    }
    for (const auto& [group, area] : picture_->layout.groups) {
        if (QRectF(area.left, area.top, area.width, group_title_height).contains(mapToScene(event->pos())))
            return group_toggled(group);
    }
}

}  // namespace unspool::ui
