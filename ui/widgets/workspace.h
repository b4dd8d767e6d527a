// The panes of one recording, in their docks.
#pragma once

#include <QMainWindow>

#include "ui/models/task.h"

namespace unspool::ui {

class BytecodePane;
class GraphPane;
class SourcePane;
class Timeline;
class TreePane;

class Workspace : public QMainWindow {
public:
    /// A `compact` one is half of a comparison, and starts with fewer panes.
    Workspace(std::unique_ptr<Cursor> cursor, bool compact);
    Workspace(const Workspace&) = delete;
    Workspace& operator=(const Workspace&) = delete;
    ~Workspace() override;

    /// The titles of the docks.
    static QStringList paneNames();

    Cursor& cursor() { return *cursor_; }
    SourcePane& source() { return *source_; }
    BytecodePane& bytecode() { return *bytecode_; }
    GraphPane& graph() { return *graph_; }
    Timeline& timeline() { return *timeline_; }

    /// Brings a dock to the front, and gives it the keyboard.
    void showPane(const QString& name);
    void search(const QString& text);
    /// The actions in the context menu of a value.
    void setValueActions(const QList<QAction*>& actions);
    void resetLayout();

private:
    void buildCentre();
    void buildDocks();
    QDockWidget* dock(const QString& name) const;

    std::unique_ptr<Cursor> cursor_;
    bool compact_;
    SourcePane* source_ = nullptr;
    BytecodePane* bytecode_ = nullptr;
    GraphPane* graph_ = nullptr;
    Timeline* timeline_ = nullptr;
    TreePane* hits_ = nullptr;
    QList<TreePane*> value_panes_;
    Task search_;
};

}  // namespace unspool::ui
