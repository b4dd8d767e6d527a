// The whole recording at a glance: attempts as bands, inline depth as a flame chart, problems as marks.
#pragma once

#include <QPixmap>
#include <QWidget>

#include "recorder/replay/calls.h"
#include "ui/models/cursor.h"
#include "ui/models/flame.h"

namespace unspool::ui {

class Timeline : public QWidget {
public:
    explicit Timeline(Cursor& cursor);

    /// Above 1 zooms in, around the cursor.
    void zoom(double factor) { zoomAt(factor, static_cast<double>(raw(cursor_.step())) + 0.5); }
    double visibleSteps() const { return span_; }
    double xOf(StepId step) const { return (static_cast<double>(raw(step)) - left_) / span_ * width(); }

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;

private:
    StepId stepAt(double x) const;
    void zoomAt(double factor, double step);
    void look(double left, double span);
    void draw();

    Cursor& cursor_;
    std::vector<TracedAttempt> attempts_;
    double left_ = 1, span_ = 1;  // in steps
    double dragged_from_ = 0;
    QPixmap picture_;  // everything but the cursor
};

}  // namespace unspool::ui
