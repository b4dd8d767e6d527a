// Draws a laid-out graph, and reports clicks on it.
#pragma once

#include <QGraphicsView>

#include "ui/models/graph_picture.h"

namespace unspool::ui {

class BoxItem;

class GraphView : public QGraphicsView {
public:
    GraphView();

    std::function<void(std::size_t node)> node_clicked;
    std::function<void(std::size_t group)> group_toggled;

    /// `picture` must outlive its showing.
    void setPicture(const GraphPicture& picture);
    void setMessage(const QString& message);
    /// Fades all but these nodes, and rings the last of them.
    void showMade(const std::vector<std::size_t>& nodes);
    /// Rings a node, or the closed group that holds it, and scrolls to it.
    void point(std::size_t node);
    void zoom(double factor);
    void fit(bool whole);
    /// Where a node's box is drawn, in the viewport.
    QPoint placeOf(std::size_t node) const;

protected:
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void drawBackground(QPainter* painter, const QRectF& area) override;

private:
    QGraphicsScene scene_;
    const GraphPicture* picture_ = nullptr;
    std::vector<BoxItem*> boxes_;
    BoxItem* ringed_ = nullptr;
    QString message_;
    QPoint pressed_;
};

}  // namespace unspool::ui
