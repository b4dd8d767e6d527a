// Shows rows. Most panes are one of these and a function from ui/models.
#pragma once

#include <QHash>
#include <QTreeView>

#include "ui/models/tree_model.h"

namespace unspool::ui {

class TreePane : public QTreeView {
public:
    /// `shares` divides the width between the columns. `when_empty` says why there may be no rows.
    TreePane(Cursor& cursor, const QString& name, const QStringList& headings, QList<int> shares, QString when_empty);

    enum class LastColumn : std::uint8_t {
        plain,
        aside,  // quiet
        place,  // quiet, and cut on the left, so that its line number shows
    };
    struct Look {
        bool marks = true;
        LastColumn last = LastColumn::aside;
    };
    Look look;

    TreeModel& rows() { return model_; }
    /// Rows that the user opened, closed or selected stay so, if they are still there.
    void setRows(Rows rows);
    void setEmptyText(const QString& text);
    /// Scrolls to a row and selects it, without choosing it.
    void point(const QModelIndex& index);
    QString selectedText() const;
    /// For the context menu, which first chooses the row under it.
    void setRowActions(QList<QAction*> actions) { row_actions_ = std::move(actions); }

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    static QString pathOf(const QModelIndex& index);
    void restore(const QModelIndex& parent, const QString& selected);
    void run(const QModelIndex& index, std::function<void()> Row::*handler);

    Cursor& cursor_;
    TreeModel model_;
    QList<int> shares_;
    QString when_empty_;
    QHash<QString, bool> opened_;
    QList<QAction*> row_actions_;
    bool restoring_ = false;
};

}  // namespace unspool::ui
