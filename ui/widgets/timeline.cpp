#include "ui/widgets/timeline.h"

#include <QPainter>
#include <QToolTip>
#include <QWheelEvent>
#include <cmath>

#include "ui/models/strings.h"
#include "ui/widgets/theme.h"

namespace unspool::ui {
namespace {

constexpr double band_height = 17;
constexpr double tallest_bar = 14;
constexpr double fewest_steps = 12;
constexpr double mark_size = 13;

void label(QPainter& painter, const QRectF& area, const QString& text) {
    const auto room = area.adjusted(4, 0, -2, 0);
    if (room.width() < 24 || room.height() < painter.fontMetrics().height() - 3) return;
    painter.drawText(room, Qt::AlignVCenter,
                     painter.fontMetrics().elidedText(text, Qt::ElideRight, static_cast<int>(room.width())));
}

}  // namespace

Timeline::Timeline(Cursor& cursor) : cursor_(cursor) {
    setObjectName("Timeline");
    setAccessibleName("Timeline");
    setFixedHeight(62);
    cursor.guarded([&] { attempts_ = attemptsOf(cursor.recording()); });
    look(1, INFINITY);
    connect(&cursor, &Cursor::moved, this, [this] {
        const auto step = static_cast<double>(raw(cursor_.step()));
        if (step < left_ - 1 || step > left_ + span_) look(step - span_ / 2, span_);
        update();
    });
}

void Timeline::look(double left, double span) {
    const auto steps = std::max(static_cast<double>(raw(cursor_.recording().lastStep())), 1.0);
    span_ = std::clamp(span, std::min(fewest_steps, steps), steps);
    left_ = std::clamp(left, 1.0, steps + 1 - span_);
    picture_ = {};
    update();
}

void Timeline::zoomAt(double factor, double step) {
    const double span = std::max(span_ / factor, fewest_steps);
    look(step - (step - left_) * span / span_, span);
}

StepId Timeline::stepAt(double x) const {
    const StepId step{static_cast<std::int64_t>(left_ + x / width() * span_)};
    return std::min(std::max(step, StepId{1}), cursor_.recording().lastStep());
}

void Timeline::draw() {
    picture_ = QPixmap(size() * devicePixelRatio());
    picture_.setDevicePixelRatio(devicePixelRatio());
    picture_.fill(palette().base().color());
    QPainter painter(&picture_);
    auto small = font();
    small.setPointSizeF(small.pointSizeF() - 1);
    painter.setFont(small);
    painter.setPen(palette().text().color());
    const auto& recording = cursor_.recording();
    if (attempts_.empty()) return painter.drawText(rect(), Qt::AlignCenter, "No steps were traced.");

    const auto area = [&](const RunRow& run, double top, double height) {
        const double left = std::max(xOf(run.first_step), 0.0);
        return QRectF(left, top, std::max(std::min<double>(xOf(run.last_step + 1), width()) - left - 1, 1.0),
                      height - (height > 4 ? 1 : 0));
    };
    for (const auto& [compile, attempt, run] : attempts_) {
        if (xOf(run.last_step + 1) < 0 || xOf(run.first_step) > width()) continue;
        const auto band = area(run, 0, band_height);
        const bool restarted = attempt.ending == AttemptEnding::restarted;
        painter.fillRect(band, restarted ? colours().library_bar : colours().group);
        label(painter, band,
              shown(recording.original(compile.code).name + " [" + compile.label + "]" +
                    (restarted ? ", restarted" : "")));
    }
    const auto bars = flameOf(recording, stepAt(0), stepAt(width()), width());
    int depth = 1;
    for (const auto& bar : bars) depth = std::max(depth, bar.run.depth);
    const double bar_height = std::min((height() - band_height - 1) / depth, tallest_bar);
    for (const auto& bar : bars) {
        if (bar.run.depth == 0) continue;
        const auto box = area(bar.run, band_height + (bar.run.depth - 1) * bar_height, bar_height);
        painter.fillRect(box, bar.user ? colours().user_bar : colours().library_bar);
        label(painter, box, shown(bar.function));
    }
    for (auto each = cursor_.problems().rbegin(); each != cursor_.problems().rend(); ++each) {  // the worst on top
        for (const auto step : each->first.folded ? std::vector<StepId>() : each->steps) {
            const double x = (xOf(step) + xOf(step + 1)) / 2;
            if (x < 0 || x > width()) continue;
            paintMark(painter,
                      {std::clamp(x - mark_size / 2, 0.0, width() - mark_size), height() - mark_size - 1, mark_size,
                       mark_size},
                      markOf(each->first.kind));
        }
    }
}

void Timeline::paintEvent(QPaintEvent* /*event*/) {
    if (picture_.isNull()) cursor_.guarded([this] { draw(); });
    QPainter painter(this);
    painter.drawPixmap(0, 0, picture_);
    if (!given(cursor_.step())) return;
    const double x = std::clamp((xOf(cursor_.step()) + xOf(cursor_.step() + 1)) / 2, 1.0, width() - 1.0);
    painter.fillRect(QRectF(x - 1, 0, 2, height() - mark_size), colours().accent);
}

bool Timeline::event(QEvent* event) {
    if (event->type() == QEvent::Resize || event->type() == QEvent::PaletteChange) picture_ = {};
    if (event->type() != QEvent::ToolTip || attempts_.empty()) return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    cursor_.guarded([&] {
        const auto at = positionAt(cursor_.recording(), stepAt(help->pos().x()));
        QToolTip::showText(help->globalPos(), asTooltip(QString("Step %1: ").arg(raw(at.step.id)) +
                                                        shown(at.function + ", " + at.line.brief()) +
                                                        "\nScroll to zoom. Drag with the right button to pan."));
    });
    return true;
}

// A click near a mark means the mark: in a long recording one pixel is many steps.
void Timeline::mousePressEvent(QMouseEvent* event) {
    const double x = dragged_from_ = event->position().x();
    if (event->button() != Qt::LeftButton || attempts_.empty()) return;
    for (const auto& problem : cursor_.problems()) {
        for (const auto step : problem.steps) {
            const bool on_mark = event->position().y() > height() - mark_size - 4 &&
                                 std::abs((xOf(step) + xOf(step + 1)) / 2 - x) < mark_size;
            if (on_mark && !problem.first.folded) return cursor_.goTo(step);
        }
    }
    cursor_.goTo(stepAt(x));
}

void Timeline::mouseMoveEvent(QMouseEvent* event) {
    const double x = event->position().x();
    if (attempts_.empty()) return;
    if ((event->buttons() & Qt::LeftButton) != 0) return cursor_.scrubTo(stepAt(x));
    look(left_ + (dragged_from_ - x) / width() * span_, span_);
    dragged_from_ = x;
}

void Timeline::wheelEvent(QWheelEvent* event) {
    const auto turn = QPointF(event->angleDelta()) / 120;
    if (turn.x() != 0 || (event->modifiers() & Qt::ShiftModifier) != 0)
        return look(left_ - (turn.x() + turn.y()) * span_ / 10, span_);
    zoomAt(std::pow(1.5, turn.y()), left_ + event->position().x() / width() * span_);
}

}  // namespace unspool::ui
