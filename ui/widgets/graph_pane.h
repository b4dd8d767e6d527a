// The graph as it stood at the cursor: drawn, and as Python.
#pragma once

#include <QComboBox>
#include <QLineEdit>
#include <QTabWidget>

#include "ui/models/task.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/graph_view.h"

namespace unspool::ui {

class GraphPane : public QWidget {
public:
    explicit GraphPane(Cursor& cursor);

    /// Null until the first drawing is ready.
    const GraphPicture* picture() const { return picture_.get(); }
    GraphView& view() { return *view_; }
    /// Opens whatever hides the node, in whichever graph it is.
    void reveal(NodeId node);
    void toggleCode() { tabs_->setCurrentIndex(1 - tabs_->currentIndex()); }

private:
    void follow();
    void load(GraphId graph);
    void layOut(OpenGroups open, std::size_t around);
    void present(std::shared_ptr<const GraphPicture> picture);
    void showStep();
    void showCode(const std::optional<NodeId>& current);
    void goToNode(std::size_t node);
    void findNext();

    Cursor& cursor_;
    QComboBox* chooser_;
    QLineEdit* finder_;
    QTabWidget* tabs_;
    GraphView* view_;
    CodeView* code_;
    Task task_;
    GraphId followed_{};  // the one at the cursor; the user may have chosen to see another
    GraphId graph_{};
    std::shared_ptr<const GraphPicture> picture_;
    const LoadedGraph* code_of_ = nullptr;
    NodeId wanted_{};  // to point at once it is drawn
    std::size_t found_ = 0;
};

}  // namespace unspool::ui
