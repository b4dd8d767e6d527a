#include "ui/widgets/timeline.h"

#include <QPainter>
#include <QRegularExpression>
#include <QToolButton>
#include <QToolTip>
#include <QWheelEvent>
#include <cmath>

#include "ui/models/strings.h"
#include "ui/widgets/controls.h"

namespace unspool::ui {
namespace {

constexpr double fewest_steps = 12;
constexpr double fewest_seconds = 0.001;
constexpr double timeline_mark_size = 13;
constexpr std::size_t most_marks_among_numbers = 8;
constexpr double narrowest_label = 30;

QColor fillOf(const FlameBar& bar) {
    switch (bar.kind) {
        case FlameBar::Kind::compile: return colours().group;
        case FlameBar::Kind::abandoned:
        case FlameBar::Kind::library: return colours().library_bar;
        case FlameBar::Kind::line: return colours().note_back;
        default: return colourOfFamily(bar.family);
    }
}

/// 1, 2 or 5 times a power of ten.
double roundedUp(double least) {
    const double power = std::pow(10, std::floor(std::log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

QString withoutForward(QString label) {
    static const QRegularExpression forward(R"(\.forward\b)");
    return label.remove(forward);
}

/// Without its module and its method, a name says more in little room than it does cut short.
QString fitted(QString label, const FlameBar& bar, const QFontMetrics& metrics, int room) {
    const bool is_call = bar.kind == FlameBar::Kind::call || bar.kind == FlameBar::Kind::library;
    if (metrics.horizontalAdvance(label) > room) label = withoutForward(label);
    if (bar.kind == FlameBar::Kind::phase && metrics.horizontalAdvance(label) > room) label = label.section(" (", 0, 0);
    if (is_call && metrics.horizontalAdvance(label) > room && label.endsWith(')')) {
        const auto path = label.section(" (", 1).chopped(1);
        const auto last = path.section('.', path.back().isDigit() ? -2 : -1);
        const auto both = label.section(" (", 0, 0) + " (" + last + ")";
        label = metrics.horizontalAdvance(both) > room ? last : both;
        if (metrics.horizontalAdvance(label) > room && path.back().isDigit()) label = path.section('.', -1);
    }
    return metrics.elidedText(label, Qt::ElideRight, room);
}

}  // namespace

/// The whole axis, with a frame around the part in view.
class Overview : public QWidget {
public:
    explicit Overview(Timeline& timeline) : timeline_(timeline) {
        named(this, "Timeline overview");
        setToolTip("The whole recording. Drag to pan.");
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        const auto& of = timeline_;
        const auto part = [&](double from, double to, double inset) {
            const double left = (from - of.start()) / of.length_ * (width() - 1);
            return QRectF(left, inset, std::max((to - from) / of.length_ * (width() - 1), 2.0), height() - 2 * inset);
        };
        QPainter painter(this);
        for (const auto& each : of.attempts_) {
            painter.fillRect(part(of.placeOf(each.run.first_step).first, of.placeOf(each.run.last_step).second, 9)
                                 .adjusted(0, 0, -1, 0),
                             colours().line);
        }
        of.eachMark([&](StepId, ProblemKind kind, double along) {
            painter.fillRect(part(along, along, 7), colourOf(markOf(kind)));
        });
        if (of.span_ >= of.length_) return;
        auto tint = colours().accent;
        painter.setPen(tint);
        tint.setAlpha(45);
        painter.setBrush(tint);
        painter.drawRect(part(of.left_, of.left_ + of.span_, 4));
    }

    void mousePressEvent(QMouseEvent* event) override { mouseMoveEvent(event); }
    void mouseMoveEvent(QMouseEvent* event) override {
        timeline_.look(timeline_.start() + event->position().x() / width() * timeline_.length_ - timeline_.span_ / 2,
                       timeline_.span_);
    }

private:
    Timeline& timeline_;
};

Timeline::Timeline(Cursor& cursor)
    : cursor_(cursor),
      overview_(new Overview(*this)),
      steps_button_(flatButton("By steps", "Steps", [this] { setBySeconds(false); })),
      seconds_button_(flatButton("By seconds", "Seconds", [this] { setBySeconds(true); })) {
    named(this, "Timeline");
    setFocusPolicy(Qt::ClickFocus);
    tools_ = inLine(Qt::Horizontal, {overview_, steps_button_, seconds_button_}, 0);
    for (auto* each : {steps_button_, seconds_button_}) each->setCheckable(true);
    cursor.guarded([&] { attempts_ = attemptsOf(cursor.recording()); });
    setBySeconds(false);
    connect(&cursor, &Cursor::myCodeChanged, this, [this] { look(left_, span_); });
    connect(&cursor, &Cursor::moved, this, [this] {
        const auto [from, to] = placeOf(cursor_.step());
        if (to < left_ || from > left_ + span_) look(from - span_ / 2, span_);
        update();
    });
}

void Timeline::setBySeconds(bool on) {
    by_seconds_ = on;
    steps_button_->setChecked(!on);
    steps_button_->setEnabled(!cursor_.recording().facts().fromLog());
    seconds_button_->setChecked(on);
    bars_.clear();
    drawn_.clear();
    if (on) cursor_.guarded([this] { bars_ = phaseBars(cursor_.recording()); });
    length_ = on ? fewest_seconds : std::max(static_cast<double>(raw(cursor_.recording().lastStep())), 1.0);
    for (const auto& each : bars_) length_ = std::max(length_, each.to);
    look(0, INFINITY);
}

std::pair<double, double> Timeline::placeOf(StepId step) const {
    if (!by_seconds_) return {raw(step), raw(step) + 1};
    const FlameBar* found = nullptr;
    for (const auto& each : bars_) {
        if (each.lane == 0 && given(each.step) && each.step <= step && (found == nullptr || each.step > found->step))
            found = &each;
    }
    return found == nullptr ? std::pair(0.0, 0.0) : std::pair(found->from, found->to);
}

void Timeline::look(double left, double span) {
    span_ = std::clamp(span, std::min(by_seconds_ ? fewest_seconds : fewest_steps, length_), length_);
    left_ = std::clamp(left, start(), start() + (length_ - span_));
    picture_ = {};
    update();
    overview_->update();
}

void Timeline::zoom(double factor) {
    const auto [from, to] = placeOf(cursor_.step());
    look((from + to - span_ / factor) / 2, span_ / factor);
}

void Timeline::zoomAt(double factor, double along) {
    const double span = std::max(span_ / factor, by_seconds_ ? fewest_seconds : fewest_steps);
    look(along - (along - left_) * span / span_, span);
}

StepId Timeline::stepAt(double x) const {
    return std::min(std::max(StepId{static_cast<std::int64_t>(alongAt(x))}, StepId{1}), cursor_.recording().lastStep());
}

const FlameBar* Timeline::barAt(QPointF place) const {
    const auto found = std::find_if(drawn_.rbegin(), drawn_.rend(),
                                    [&](const Drawn& each) { return each.area.adjusted(0, 0, 1, 1).contains(place); });
    return found == drawn_.rend() ? nullptr : &bars_[found->bar];
}

void Timeline::eachMark(const std::function<void(StepId, ProblemKind, double)>& visit) const {
    for (auto each = cursor_.problems().rbegin(); each != cursor_.problems().rend() && !by_seconds_; ++each) {
        if (each->first.folded) continue;
        for (const auto step : each->steps) visit(step, each->first.kind, static_cast<double>(raw(step)) + 0.5);
    }
}

int Timeline::laneHeight() const {
    return QFontMetrics(smallFont()).height() + 3;
}

// Many marks would hide every number, so they have a line of their own.
int Timeline::rulerHeight() const {
    std::size_t marks = 0;
    for (const auto& each : cursor_.problems()) marks += each.first.folded || by_seconds_ ? 0 : each.steps.size();
    return laneHeight() + (marks > most_marks_among_numbers ? static_cast<int>(timeline_mark_size) - 2 : 0);
}

void Timeline::drawRuler(QPainter& painter) {
    constexpr double tick_distance = 110;
    const double interval = roundedUp(std::max(span_ * tick_distance / std::max(width(), 1), by_seconds_ ? 0 : 1.0));
    std::vector<double> marks;
    const int ruler_height = rulerHeight();
    if (ruler_height == laneHeight()) eachMark([&](StepId, ProblemKind, double along) { marks.push_back(xOf(along)); });
    ticks_.clear();
    for (double number = std::ceil(left_ / interval); number * interval < left_ + span_; ++number) {
        const double x = xOf(number * interval);
        ticks_ += by_seconds_ ? QString("%L1 s").arg(number * interval, 0, 'g', 7)
                              : QString("%L1").arg(std::llround(number * interval));
        painter.fillRect(QRectF(x, 2, 1, ruler_height - 2), colours().line);
        const double end = x + 4 + painter.fontMetrics().horizontalAdvance(ticks_.back());
        const auto hides = [&](double mark) {
            return mark > x - timeline_mark_size / 2 && mark < end + timeline_mark_size / 2;
        };
        painter.setPen(colours().quiet);
        if (end < width() && std::ranges::none_of(marks, hides))
            painter.drawText(QRectF(x + 4, 0, tick_distance, laneHeight()), Qt::AlignVCenter, ticks_.back());
    }
    eachMark([&](StepId, ProblemKind kind, double along) {
        if (const double x = xOf(along); x >= 0 && x <= width())
            paintMark(painter,
                      {std::max(std::min(x - timeline_mark_size / 2, width() - timeline_mark_size), 0.0),
                       ruler_height - timeline_mark_size - 1, timeline_mark_size, timeline_mark_size},
                      markOf(kind));
    });
}

// Lanes that one call nearly fills share a line. Of the others, those that do not fit are drawn thin.
void Timeline::drawBars(QPainter& painter) {
    constexpr double thinnest = 2;
    const auto fills = [&](const FlameBar& bar) {
        return std::min(bar.to, left_ + span_) - std::max(bar.from, left_) > 0.85 * span_;
    };
    std::map<int, std::size_t> filled;
    int lanes = 1;
    for (std::size_t index = 0; index < bars_.size(); ++index) {
        const auto& bar = bars_[index];
        if (bar.to > left_ && bar.from < left_ + span_) lanes = std::max(lanes, bar.lane + 1);
        if (fills(bar) && bar.kind != FlameBar::Kind::line) filled[bar.lane] = index;
    }
    const double lane_height = laneHeight();
    const double top = rulerHeight();
    const double room = height() - top;
    int shared = 1;
    while (filled.contains(0) && filled.contains(shared) && (lanes - shared + 1) * lane_height > room) ++shared;
    const int rows = lanes - shared + 1;
    int tall = rows;
    while (tall > 1 && tall * lane_height + std::min((rows - tall) * thinnest, lane_height) > room) --tall;
    const double thin = std::min((room - tall * lane_height) / std::max(rows - tall, 1), lane_height);

    for (std::size_t index = 0; index < bars_.size(); ++index) {
        const auto& bar = bars_[index];
        const bool is_outer = bar.lane < shared - 1;
        if (bar.to <= left_ || bar.from >= left_ + span_) continue;
        const int row = std::max(bar.lane - shared + 1, 0);
        const double left = std::max(xOf(bar.from), 0.0);
        const QRectF area(left, top + std::min(row, tall) * lane_height + std::max(row - tall, 0) * thin,
                          std::max(std::min<double>(xOf(bar.to), width()) - left - 1, 1.0),
                          row < tall ? lane_height - 1 : thin - (thin > 3 ? 1 : 0));
        painter.fillRect(area, fillOf(bar));
        auto& drawn = drawn_.emplace_back(Drawn{area, index, {}});
        const auto text_area = area.adjusted(4, 0, -2, 0);
        const bool is_narrow =
            area.width() < (bar.kind == FlameBar::Kind::call ? narrowest_label * 2 / 3 : narrowest_label);
        if (row >= tall || is_narrow || (is_outer && fills(bar))) continue;
        const int text_room = static_cast<int>(text_area.width());
        drawn.text = fitted(bar.label(), bar, painter.fontMetrics(), text_room);
        if (row == 0 && shared > 1 && fills(bar)) {
            QStringList path;
            for (int lane = 0; lane < shared - 1; ++lane)
                path += withoutForward(bars_[filled[lane]].label().section(" (", 0, 0));
            path.removeDuplicates();
            drawn.text =
                painter.fontMetrics().elidedText(path.join(" › ") + " › " + bar.label(), Qt::ElideLeft, text_room);
        }
        if (drawn.text.endsWith(u'…') && drawn.text.size() < (bar.kind == FlameBar::Kind::line ? 4 : 7))
            drawn.text.clear();
        painter.setPen(bar.kind == FlameBar::Kind::line ? colours().note : palette().text().color());
        painter.drawText(text_area, Qt::AlignVCenter, drawn.text);
    }
}

void Timeline::draw() {
    picture_ = QPixmap(size() * devicePixelRatio());
    picture_.setDevicePixelRatio(devicePixelRatio());
    picture_.fill(palette().base().color());
    QPainter painter(&picture_);
    painter.setFont(smallFont());
    painter.setPen(colours().quiet);
    drawn_.clear();
    if (by_seconds_ ? bars_.empty() : attempts_.empty())
        return painter.drawText(rect(), Qt::AlignCenter,
                                by_seconds_ ? "This recording has no times." : "No steps were traced.");
    if (!by_seconds_) bars_ = callBars(cursor_, attempts_, stepAt(0), stepAt(width()), width());
    drawRuler(painter);
    drawBars(painter);
}

void Timeline::paintEvent(QPaintEvent* /*event*/) {
    if (picture_.isNull()) cursor_.guarded([this] { draw(); });
    QPainter painter(this);
    painter.drawPixmap(0, 0, picture_);
    if (!given(cursor_.step()) || drawn_.empty()) return;
    const auto [from, to] = placeOf(cursor_.step());
    if (by_seconds_)
        return painter.fillRect(QRectF(xOf(from), rulerHeight() - 2, std::max(xOf(to) - xOf(from), 2.0), 2),
                                colours().accent);
    if (const double x = xOf((from + to) / 2); x >= 0 && x <= width())
        painter.fillRect(QRectF(std::min(x - 1, width() - 2.0), rulerHeight(), 2, height()), colours().accent);
}

bool Timeline::event(QEvent* event) {
    const auto type = event->type();
    if (type == QEvent::Resize || type == QEvent::PaletteChange || type == QEvent::FontChange) picture_ = {};
    if (type != QEvent::ToolTip || drawn_.empty()) return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    cursor_.guarded([&] {
        QString text;
        if (const auto* bar = barAt(help->pos())) {
            text = bar->label() +
                   (by_seconds_
                        ? QString("\n%L1 s\n").arg(bar->to - bar->from, 0, 'f', 3)
                        : QString("\nsteps %L1 to %L2\n").arg(std::llround(bar->from)).arg(std::llround(bar->to) - 1));
        }
        QToolTip::showText(help->globalPos(),
                           asTooltip(text + "Scroll or double-click to zoom. Drag with the right button to pan."));
    });
    return true;
}

// A click near a mark means the mark: in a long recording one pixel is many steps.
void Timeline::mousePressEvent(QMouseEvent* event) {
    const double x = dragged_from_ = event->position().x();
    if (event->button() != Qt::LeftButton || attempts_.empty()) return;
    const auto* bar = barAt(event->position());
    auto target = !by_seconds_ ? stepAt(x) : bar != nullptr ? bar->step : StepId{};
    double nearest = timeline_mark_size;
    eachMark([&](StepId step, ProblemKind, double along) {
        if (event->position().y() > rulerHeight() || std::abs(xOf(along) - x) > nearest) return;
        nearest = std::abs(xOf(along) - x);
        target = step;
    });
    if (given(target)) cursor_.goTo(target);
}

void Timeline::mouseDoubleClickEvent(QMouseEvent* event) {
    const auto* bar = barAt(event->position());
    if (bar == nullptr) return look(0, INFINITY);
    look(bar->from, bar->to - bar->from);
}

void Timeline::mouseMoveEvent(QMouseEvent* event) {
    const double x = event->position().x();
    if (attempts_.empty()) return;
    if ((event->buttons() & Qt::LeftButton) != 0 && !by_seconds_) return cursor_.scrubTo(stepAt(x));
    look(left_ + (std::exchange(dragged_from_, x) - x) / width() * span_, span_);
}

void Timeline::wheelEvent(QWheelEvent* event) {
    const auto turn = QPointF(event->angleDelta()) / 120;
    if (turn.x() != 0 || (event->modifiers() & Qt::ShiftModifier) != 0)
        return look(left_ - (turn.x() + turn.y()) * span_ / 10, span_);
    zoomAt(std::pow(1.5, turn.y()), alongAt(event->position().x()));
}

}  // namespace unspool::ui
