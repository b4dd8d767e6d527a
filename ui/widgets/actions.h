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
    const QList<QAction*>& valueActions() const { return value_actions_; }
    bool myCodeOnly() const { return my_code_->isChecked(); }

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
    void addToolBar();
    void askForFile(const QString& title, const std::function<void(const QString&)>& then);
    void askForStep();
    void copy();
    void listShortcuts();

    MainWindow& window_;
    QStringList recent_;
    QMenu* recent_menu_ = nullptr;
    QLineEdit* search_ = nullptr;
    QAction *cancel_ = nullptr, *my_code_ = nullptr, *together_ = nullptr, *ranks_ = nullptr;
    QAction *back_ = nullptr, *forward_ = nullptr;
    QList<QAction*> needing_recording_, value_actions_;
};

}  // namespace unspool::ui
