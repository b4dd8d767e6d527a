// Everything that the user can ask the window to do, with its menu item, key and button.
#pragma once

#include <QAction>
#include <QMenu>

#include "ui/widgets/main_window.h"

namespace unspool::ui {

class Actions : public QObject {
public:
    explicit Actions(MainWindow& window);

    QAction* cancel() const { return cancel_; }
    /// Gives it its context menus.
    void serve(Workspace& workspace) const;
    const QStringList& recent() const { return recent_; }

    void noteRecent(const QString& path);
    void showRanks(bool on) { ranks_->setVisible(on); }
    /// Enables what can be done now.
    void update();

private:
    using Work = std::function<void()>;

    QAction* add(QMenu* menu, const QString& text, const QString& keys, const Work& work);
    /// For an action that needs an open recording.
    QAction* addFor(QMenu* menu, const QString& text, const QString& keys, const std::function<void(Workspace&)>& work);
    void addFileMenu();
    void addEditMenu();
    void addStepMenu();
    void addViewMenu();
    void addLayoutMenu();
    void listPackages(QMenu* menu);
    void addToolBar();
    void askForFile(const QString& title, const std::function<void(const QString&)>& then);
    /// Asks again, with the reason, for as long as `then` refuses the answer.
    void askForText(const QString& title, const QString& question, const QString& text,
                    const std::function<void(const QString&)>& then, const QString& refusal = {});
    void askForStep();
    void askForCondition(Workspace& workspace);
    void askForEditor(const std::function<void()>& then);
    void edit(Workspace& workspace);
    void copy();
    void listShortcuts();

    MainWindow& window_;
    QStringList recent_;
    QMenu* recent_menu_ = nullptr;
    QLineEdit* search_ = nullptr;
    QAction *cancel_ = nullptr, *my_code_ = nullptr, *together_ = nullptr, *ranks_ = nullptr;
    QAction *back_ = nullptr, *forward_ = nullptr;
    QList<QAction*> needing_recording_, needing_steps_, value_actions_, line_actions_, breakpoint_actions_, jobs_;
};

}  // namespace unspool::ui
