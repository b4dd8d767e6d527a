// An item model over rows that make their children on demand.
#pragma once

#include <QAbstractItemModel>

#include "ui/models/cursor.h"

namespace unspool::ui {

/// Drawn as a shape, so that it never depends on colour alone.
enum class Mark : std::uint8_t {
    none,
    error,
    skip,
    break_,
    recompile,
    hazard,
    current,
    pushed,
    popped,
    written,
    breakpoint,
    suspended
};
enum class Emphasis : std::uint8_t { plain, quiet, strong, heading };

Mark markOf(ProblemKind kind);

struct Row {
    QStringList cells;
    QString tooltip;  // plain text; by default the cells
    Mark mark = Mark::none;
    Emphasis emphasis = Emphasis::plain;
    bool open = false;               // starts expanded
    std::function<void()> choose;    // a click, or arriving with the arrow keys
    std::function<void()> activate;  // a double click, or Enter
    std::function<std::vector<Row>()> children;
    StepId first{}, last{};  // the steps that it spans, if it is a call
};

using Rows = std::vector<Row>;

class TreeModel : public QAbstractItemModel {
public:
    static constexpr int mark_role = Qt::UserRole;
    static constexpr int emphasis_role = Qt::UserRole + 1;

    TreeModel(Cursor& cursor, QStringList headings) : cursor_(cursor), headings_(std::move(headings)) {}

    void setRows(Rows rows);
    const Row& rowAt(const QModelIndex& index) const { return nodeAt(index).row; }
    void setMark(const QModelIndex& index, Mark mark);
    /// The innermost row that spans a step, making rows on the way as needed.
    QModelIndex indexSpanning(StepId step);

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& index) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& /*parent*/ = {}) const override { return static_cast<int>(headings_.size()); }
    bool hasChildren(const QModelIndex& parent) const override;
    bool canFetchMore(const QModelIndex& parent) const override;
    void fetchMore(const QModelIndex& parent) override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    struct Node {
        Row row;
        Node* parent = nullptr;
        std::vector<Node> children;  // filled once, so their addresses hold
    };

    Node& nodeAt(const QModelIndex& index) const;
    static void fill(Node& node, Rows rows);

    Cursor& cursor_;
    QStringList headings_;
    mutable Node root_;
};

}  // namespace unspool::ui
