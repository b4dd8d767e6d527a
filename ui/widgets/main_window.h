// The window: opens recordings, and holds one workspace, or two side by side.
#pragma once

#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QMainWindow>
#include <QProgressBar>

#include "recorder/logs/input.h"
#include "ui/models/preferences.h"
#include "ui/widgets/workspace.h"

namespace unspool::ui {

class MainWindow : public QMainWindow {
public:
    /// With `remember`, the layout, theme and recent files are read from the user's settings, and saved there.
    explicit MainWindow(bool remember);
    MainWindow(const MainWindow&) = delete;
    MainWindow& operator=(const MainWindow&) = delete;
    ~MainWindow() override;

    /// For the logs that are opened from now on.
    void setSourceFolder(const QString& folder) { source_folder_ = folder; }
    /// A recording, a log, or a job's folder. These two throw for bad input, and then change nothing.
    void open(const QString& path, const QString& rank = {});
    /// Opens both at the step where they part.
    void compare(const QString& before, const QString& after);

    const QList<Workspace*>& workspaces() const { return workspaces_; }
    /// The one that has the keyboard, or null if nothing is open.
    Workspace* active() const;
    bool busy() const;
    /// The last damage met in a recording, if any.
    QString failure() const { return failure_->text(); }

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    friend class Actions;

    void present(std::vector<std::unique_ptr<Cursor>> cursors);
    logs::Input inputFor(const QString& path);
    void openFile(const QString& path);
    void listJob(const std::vector<std::filesystem::path>& files, int current);
    void showPosition();
    void reload();
    void openLater(const QString& path);
    /// Runs something that the user asked for, and shows its error.
    void attempt(const std::function<void()>& work);

    Preferences preferences_;
    QString source_folder_;
    std::vector<logs::Input> inputs_;  // which hold the recordings that were made of logs
    QList<Workspace*> workspaces_;
    Workspace* focused_ = nullptr;
    std::unique_ptr<Task> task_;
    QLabel* failure_;
    QLabel* position_;
    QProgressBar* progress_;
    QWidget* cancel_ = nullptr;
    QTimer progress_delay_;
    QComboBox* ranks_;
    class Actions* actions_ = nullptr;
};

}  // namespace unspool::ui
