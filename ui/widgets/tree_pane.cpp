#include "ui/widgets/tree_pane.h"

#include <QHeaderView>
#include <QKeyEvent>
#include <QMenu>
#include <QPainter>
#include <QScrollBar>
#include <QStyledItemDelegate>

#include "ui/widgets/theme.h"

namespace unspool::ui {
namespace {

constexpr int mark_size = 14;

class RowDelegate : public QStyledItemDelegate {
public:
    explicit RowDelegate(TreePane* pane) : QStyledItemDelegate(pane), look_(pane->look) {}

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyledItemDelegate::paint(painter, option, index);
        const QRectF square(option.rect.left() + 1, option.rect.center().y() + 1 - mark_size / 2.0, mark_size,
                            mark_size);
        if (index.column() == 0) paintMark(*painter, square, markAt(index));
    }

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override {
        return {40, option.fontMetrics.height() + 5};
    }

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        const auto emphasis = static_cast<Emphasis>(index.data(TreeModel::emphasis_role).toInt());
        const int columns = index.model()->columnCount();
        const bool aside = index.column() == columns - 1 && look_.last != TreePane::LastColumn::plain;
        if (aside && look_.last == TreePane::LastColumn::place) {
            option->textElideMode = Qt::ElideLeft;
            option->displayAlignment = Qt::AlignRight | Qt::AlignVCenter;
        }
        option->font.setBold(!aside && (emphasis == Emphasis::strong || emphasis == Emphasis::heading));
        option->font.setStrikeOut(markAt(index) == Mark::popped);
        if (aside || emphasis == Emphasis::quiet || emphasis == Emphasis::heading)
            option->palette.setColor(QPalette::Text, colours().quiet);
        if (index.column() == 0 && emphasis != Emphasis::heading && look_.marks) {
            option->features |= QStyleOptionViewItem::HasDecoration;  // room for the mark
            option->decorationSize = {mark_size - 4, mark_size};
        }
    }

private:
    static Mark markAt(const QModelIndex& index) { return static_cast<Mark>(index.data(TreeModel::mark_role).toInt()); }

    const TreePane::Look& look_;
};

}  // namespace

TreePane::TreePane(Cursor& cursor, const QString& name, const QStringList& headings, QList<int> shares,
                   QString when_empty)
    : cursor_(cursor), model_(cursor, headings), shares_(std::move(shares)), when_empty_(std::move(when_empty)) {
    setObjectName(name);
    setAccessibleName(name);
    setModel(&model_);
    setItemDelegate(new RowDelegate(this));
    setHeaderHidden(true);
    header()->setAccessibleName(name + " columns");
    setUniformRowHeights(true);
    setIndentation(12);
    setFrameShape(QFrame::NoFrame);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setExpandsOnDoubleClick(false);
    setMinimumSize(90, 50);
    header()->setMinimumSectionSize(20);
    connect(this, &QTreeView::clicked, this, [this](const QModelIndex& index) { run(index, &Row::choose); });
    connect(this, &QTreeView::doubleClicked, this, [this](const QModelIndex& index) { run(index, &Row::activate); });
    for (const bool open : {true, false}) {
        connect(this, open ? &QTreeView::expanded : &QTreeView::collapsed, this,
                [this, open](const QModelIndex& index) {
                    if (!restoring_ && !given(model_.rowAt(index).first)) opened_[pathOf(index)] = open;
                });
    }
    connect(&model_, &TreeModel::rowsInserted, this, [this](const QModelIndex& parent) {
        for (int row = 0; row < model_.rowCount(parent); ++row) {
            if (model_.rowAt(model_.index(row, 0, parent)).cells.size() == 1) setFirstColumnSpanned(row, parent, true);
        }
    });
}

// The handler may replace the rows, so it runs from a copy, and after the event that is using the index.
void TreePane::run(const QModelIndex& index, std::function<void()> Row::*handler) {
    if (!index.isValid()) return;
    if (const auto work = model_.rowAt(index).*handler) {
        QMetaObject::invokeMethod(
            this, [this, work] { cursor_.guarded(work); }, Qt::QueuedConnection);
    } else if (handler == &Row::activate) {
        setExpanded(index.siblingAtColumn(0), !isExpanded(index.siblingAtColumn(0)));
    }
}

QString TreePane::pathOf(const QModelIndex& index) {
    return index.isValid() ? pathOf(index.parent()) + '\n' + index.siblingAtColumn(0).data().toString() : QString();
}

void TreePane::restore(const QModelIndex& parent, const QString& selected) {
    for (int number = 0; number < model_.rowCount(parent); ++number) {
        const auto index = model_.index(number, 0, parent);
        const auto& row = model_.rowAt(index);
        if (!parent.isValid() && row.cells.size() == 1) setFirstColumnSpanned(number, parent, true);
        if (selected.isEmpty() && !row.children) continue;
        const auto path = pathOf(index);
        if (path == selected && !currentIndex().isValid()) setCurrentIndex(index);
        if (!row.children || !opened_.value(path, row.open)) continue;
        model_.fetchMore(index);
        expand(index);
        restore(index, selected);
    }
}

void TreePane::setRows(Rows rows) {
    const auto selected = hasFocus() ? pathOf(currentIndex()) : QString();
    const int scrolled = verticalScrollBar()->value();
    restoring_ = true;
    model_.setRows(std::move(rows));
    restore({}, selected);
    restoring_ = false;
    if (scrolled == 0) return;
    executeDelayedItemsLayout();
    verticalScrollBar()->setValue(scrolled);
}

void TreePane::setEmptyText(const QString& text) {
    when_empty_ = text;
    viewport()->update();
}

void TreePane::point(const QModelIndex& index) {
    setCurrentIndex(index);
    scrollTo(index);
}

QString TreePane::selectedText() const {
    return currentIndex().isValid() ? model_.rowAt(currentIndex()).cells.join('\t') : QString();
}

void TreePane::paintEvent(QPaintEvent* event) {
    QTreeView::paintEvent(event);
    if (model_.rowCount() > 0) return;
    QPainter painter(viewport());
    painter.setFont(parentWidget() == nullptr ? font() : parentWidget()->font());
    painter.setPen(colours().quiet);
    painter.drawText(viewport()->rect().adjusted(12, 8, -12, -8), Qt::AlignCenter | Qt::TextWordWrap, when_empty_);
}

// A negative share is a width in digits.
void TreePane::resizeEvent(QResizeEvent* event) {
    QTreeView::resizeEvent(event);
    const auto fixed = [this](int share) { return -share * fontMetrics().horizontalAdvance('0'); };
    int room = viewport()->width();
    int total = 0;
    for (const int share : shares_) share < 0 ? room -= fixed(share) : total += share;
    for (int column = 0; column < shares_.size(); ++column) {
        setColumnWidth(column, shares_[column] < 0 ? fixed(shares_[column]) : room * shares_[column] / total);
    }
}

void TreePane::contextMenuEvent(QContextMenuEvent* event) {
    if (row_actions_.isEmpty() || !currentIndex().isValid()) return;
    run(currentIndex(), &Row::choose);
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    menu->addActions(row_actions_);
    menu->popup(event->globalPos());
}

void TreePane::keyPressEvent(QKeyEvent* event) {
    const auto before = currentIndex();
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
        run(before, &Row::choose);
        return run(before, &Row::activate);
    }
    QTreeView::keyPressEvent(event);
    if (currentIndex() != before) run(currentIndex(), &Row::choose);
}

}  // namespace unspool::ui
