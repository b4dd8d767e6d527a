#include "ui/widgets/actions.h"

#include <QActionGroup>
#include <QApplication>
#include <QCheckBox>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QInputDialog>
#include <QMenuBar>
#include <QToolBar>
#include <QToolButton>
#include <QTreeWidget>
#include <QVBoxLayout>

#include "recorder/diagnosis/wording.h"
#include "ui/models/editor.h"
#include "ui/models/strings.h"
#include "ui/widgets/bytecode_pane.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/export_dialog.h"
#include "ui/widgets/graph_view.h"
#include "ui/widgets/source_pane.h"
#include "ui/widgets/theme.h"
#include "ui/widgets/timeline.h"

namespace unspool::ui {
namespace {

constexpr qsizetype most_recent = 9;

QString withoutMnemonic(QString menu_text) {
    return menu_text.remove('&').remove(u'…');
}

}  // namespace

Actions::Actions(MainWindow& window) : QObject(&window), window_(window) {
    recent_ = window.preferences_.value("recent").toStringList();
    addFileMenu();
    addEditMenu();
    addStepMenu();
    addViewMenu();
    addLayoutMenu();
    add(window.menuBar()->addMenu("&Help"), "&Keyboard shortcuts", "F1", [this] { listShortcuts(); });
    addToolBar();
    noteRecent({});
    update();
}

QAction* Actions::add(QMenu* menu, const QString& text, const QString& keys, const Work& work) {
    auto* action = menu->addAction(text);
    action->setObjectName(withoutMnemonic(text));
    action->setShortcuts(QKeySequence::listFromString(keys));
    action->setToolTip(withoutMnemonic(text) + "  (" + action->shortcut().toString(QKeySequence::NativeText) + ")");
    connect(action, &QAction::triggered, this, [this, work] { window_.attempt(work); });
    return action;
}

QAction* Actions::addFor(QMenu* menu, const QString& text, const QString& keys,
                         const std::function<void(Workspace&)>& work) {
    return needing_recording_.emplace_back(add(menu, text, keys, [this, work] { work(*window_.active()); }));
}

void Actions::addFileMenu() {
    auto* menu = window_.menuBar()->addMenu("&File");
    add(menu, "&Open…", "Ctrl+O",
        [this] { askForFile("Open a recording", [this](const QString& path) { window_.open(path); }); });
    add(menu, "Open a &job's folder…", "Ctrl+Shift+O",
        [this] { askForFile({}, [this](const QString& path) { window_.open(path); }); });
    recent_menu_ = menu->addMenu("Open &recent");
    addFor(menu, "&Compare with…", "Ctrl+D", [this](Workspace& here) {
        askForFile("Compare with", [this, own = fromPath(here.cursor().recording().name())](const QString& other) {
            window_.compare(own, other);
        });
    });
    addFor(menu, "Re&load", "Ctrl+R", [this](Workspace&) { window_.reload(); });
    menu->addSeparator();
    addFor(menu, "&Export graph…", "Ctrl+E", [](Workspace& here) { (new ExportDialog(here.cursor(), &here))->open(); });
    menu->addSeparator();
    line_actions_ = {
        addFor(menu, "Open in the e&ditor", "Ctrl+Shift+E", [this](Workspace& here) { edit(here); }),
        addFor(menu, "Copy the &path and line", "Ctrl+Shift+C", [](Workspace& here) {
            const auto line = here.source().line();
            if (line.path.empty()) return;
            QApplication::clipboard()->setText(QString::fromStdString(line.path) + ':' + QString::number(line.line));
            emit here.cursor().noticed("Copied " + shown(line.path) + ':' + QString::number(line.line));
        })};
    add(menu, "Choose the edi&tor…", "Ctrl+Alt+E", [this] { askForEditor([] {}); });
    menu->addSeparator();
    add(menu, "&Quit", "Ctrl+Q", [this] { window_.close(); });
}

void Actions::addEditMenu() {
    auto* menu = window_.menuBar()->addMenu("&Edit");
    auto* copying = add(menu, "&Copy", "Ctrl+C", [this] { copy(); });
    addFor(menu, "&Search", "Ctrl+F", [this](Workspace&) {
        search_->setFocus();
        search_->selectAll();
    });
    const auto type_in = [](const QString& pane, const QString& field) {
        return [pane, field](Workspace& here) {
            here.showPane(pane);
            here.findChild<QLineEdit*>(field)->setFocus();
            here.findChild<QLineEdit*>(field)->selectAll();
        };
    };
    addFor(menu, "&Filter the findings", "Ctrl+Shift+F", type_in("Findings", "Filter findings"));
    addFor(menu, "Find a &module or node", "Ctrl+Shift+N", type_in("Graph", "Find node"));
    addFor(menu, "Ask wh&y", "Ctrl+Shift+Y", type_in("Why", "Why name"));
    menu->addSeparator();
    value_actions_ = {
        addFor(menu, "Go to the value's &origin", "Ctrl+I", [](Workspace& here) { here.cursor().goToOrigin(); }),
        addFor(menu, "Show the value's &history", "Ctrl+H", [](Workspace& here) { here.showPane("History"); }),
        addFor(menu, "Show the value's &node", "Ctrl+N",
               [](Workspace& here) {
                   const auto& variable = here.cursor().variable();
                   if (!variable || !given(variable->value.node)) {
                       emit here.cursor().noticed("Select a tensor first.");
                       return;
                   }
                   here.showPane("Graph");
                   here.browser().reveal(variable->value.node);
               }),
        addFor(menu, "&Watch the variable", "Shift+F9", [](Workspace& here) { here.cursor().toggleWatch(); }), copying};
    line_actions_ += addFor(menu, "List the line's e&xecutions", "Ctrl+L", [](Workspace& here) {
        here.cursor().showLine(here.source().line());
        here.showPane("Executions");
    });
    menu->addSeparator();
    const auto on_chosen = [](const std::function<void(Workspace&, Breakpoint)>& work) {
        return [work](Workspace& here) {
            const auto chosen = here.chosenBreakpoint();
            if (chosen.kind != Breakpoint::Kind::line || !chosen.line.path.empty()) work(here, chosen);
        };
    };
    breakpoint_actions_ = {
        addFor(menu, "Toggle &breakpoint", "F9",
               on_chosen([](Workspace& here, const Breakpoint& chosen) { here.cursor().toggle(chosen); })),
        addFor(menu, "Breakpoint's con&dition…", "Ctrl+Shift+F9",
               on_chosen([this](Workspace& here, const Breakpoint&) { askForCondition(here); })),
        addFor(menu, "&Enable or disable the breakpoint", "Ctrl+Shift+B",
               on_chosen([](Workspace& here, Breakpoint chosen) {
                   chosen.enabled = !chosen.enabled;
                   if (here.cursor().breakpointAt(chosen) != nullptr) here.cursor().set(chosen);
               }))};
    addFor(menu, "&Add a breakpoint…", "Ctrl+F9", [](Workspace& here) { here.focusPane("Breakpoints"); });
}

void Actions::serve(Workspace& workspace) const {
    workspace.setMenus(value_actions_, line_actions_, breakpoint_actions_);
}

void Actions::addStepMenu() {
    auto* menu = window_.menuBar()->addMenu("&Step");
    using Move = std::function<void(Cursor&, Direction)>;
    const auto both_ways = [&](Glyph glyph, const QStringList& texts, const QStringList& keys, const Move& move) {
        for (const auto direction : {Direction::forward, Direction::backward}) {
            const int side = direction == Direction::forward ? 0 : 1;
            addFor(menu, texts[side], keys[side], [this, move, direction](Workspace& here) {
                for (auto* each : window_.workspaces()) {
                    if ((each == &here || together_->isChecked()) && given(each->cursor().step()))
                        move(each->cursor(), direction);
                }
            })->setIcon(iconOf(glyph, direction));
        }
    };
    const auto by = [](Stride stride) {
        return [stride](Cursor& cursor, Direction direction) { cursor.move(stride, direction); };
    };
    both_ways(Glyph::instruction, {"Next instruction", "Previous instruction"}, {"Right", "Left"},
              by(Stride::instruction));
    both_ways(Glyph::into, {"Step into", "Step back into"}, {"F11", "Shift+F11"}, by(Stride::into));
    both_ways(Glyph::over, {"Step over", "Step back over"}, {"F10", "Shift+F10"}, by(Stride::over));
    both_ways(Glyph::out, {"Step out", "Step back out"}, {"F12", "Shift+F12"}, by(Stride::out));
    menu->addSeparator();
    both_ways(Glyph::run, {"Run to a breakpoint", "Run back to a breakpoint"}, {"F5", "Shift+F5"},
              &Cursor::runToBreakpoint);
    both_ways(Glyph::problem, {"Next problem", "Previous problem"}, {"F8", "Shift+F8"}, &Cursor::goToProblem);
    both_ways(Glyph::end, {"Last step", "First step"}, {"Ctrl+End", "Ctrl+Home"},
              [](Cursor& cursor, Direction direction) {
                  cursor.goTo(direction == Direction::forward ? cursor.recording().lastStep() : StepId{1});
              });
    addFor(menu, "&Go to step…", "Ctrl+G", [this](Workspace&) { askForStep(); });
    for (auto* each : menu->actions()) {
        if (!each->objectName().endsWith(" problem")) needing_steps_ += each;
    }
    menu->addSeparator();
    both_ways(Glyph::history, {"Forward", "Back"}, {"Alt+Right", "Alt+Left"}, &Cursor::retrace);
    forward_ = menu->findChild<QAction*>("Forward");
    back_ = menu->findChild<QAction*>("Back");
    addFor(menu, "Calling frame", "Ctrl+Down",
           [](Workspace& here) { here.cursor().chooseFrame(here.cursor().frameIndex() + 1); });
    addFor(menu, "Called frame", "Ctrl+Up",
           [](Workspace& here) { here.cursor().chooseFrame(here.cursor().frameIndex() - 1); });
    menu->addSeparator();
    together_ = add(menu, "Step both recordings together", "Ctrl+T", [] {});
    together_->setCheckable(true);
    together_->setChecked(true);
    cancel_ = add(menu, "Cancel", "Esc", [this] {
        for (auto* each : window_.workspaces()) each->cursor().cancel();
    });
}

void Actions::addViewMenu() {
    auto* menu = window_.menuBar()->addMenu("&View");
    my_code_ = add(menu, "&My code only", "Ctrl+M", [this] {
        window_.preferences_.set("my_code", my_code_->isChecked());
        for (auto* each : window_.workspaces()) each->cursor().setMyCodeOnly(my_code_->isChecked());
    });
    my_code_->setCheckable(true);
    my_code_->setChecked(window_.preferences_.value("my_code", true).toBool());
    auto* packages = menu->addMenu("&Packages that count as mine");
    packages->setObjectName("Packages");
    connect(packages, &QMenu::aboutToShow, this, [this, packages] { listPackages(packages); });
    addFor(menu, "Generated &bytecode", "Ctrl+B", [](Workspace& here) {
        here.showPane("Bytecode");
        here.bytecode().toggleGenerated();
    });
    addFor(menu, "Graph as &code", "Ctrl+K", [](Workspace& here) { here.showPane("Graph code"); });
    menu->addSeparator();
    addFor(menu, "Zoom in on the graph", "Ctrl++; Ctrl+=", [](Workspace& here) { here.graph().zoom(1.25); });
    addFor(menu, "Zoom out of the graph", "Ctrl+-", [](Workspace& here) { here.graph().zoom(0.8); });
    addFor(menu, "Fit the graph", "Ctrl+0", [](Workspace& here) { here.graph().fit(true); });
    addFor(menu, "Zoom in on the timeline", "Ctrl+]", [](Workspace& here) { here.timeline().zoom(2); });
    addFor(menu, "Zoom out of the timeline", "Ctrl+[", [](Workspace& here) { here.timeline().zoom(0.5); });
    addFor(menu, "Timeline by &seconds or steps", "Ctrl+Shift+T", [](Workspace& here) {
        here.showPane("Timeline");
        here.timeline().setBySeconds(!here.timeline().bySeconds());
    });
    menu->addSeparator();
    const auto resize_text = [this](int change) {
        const int larger = std::clamp(window_.preferences_.value("text_size", 0).toInt() + change, -3, 12);
        if (change != 0) window_.preferences_.set("text_size", larger);
        applyTextSize(larger);
    };
    add(menu, "&Larger text", "Ctrl+Alt+=", [resize_text] { resize_text(1); });
    add(menu, "Smaller te&xt", "Ctrl+Alt+-", [resize_text] { resize_text(-1); });
    resize_text(0);
    auto* themes = menu->addMenu("&Theme");
    auto* group = new QActionGroup(this);
    const QStringList names{"System", "Light", "Dark"};
    const auto wanted = qEnvironmentVariable("UNSPOOL_THEME", window_.preferences_.value("theme").toString());
    for (int index = 0; index < names.size(); ++index) {
        auto* action = group->addAction(
            add(themes, names[index], "Ctrl+Alt+" + names[index].left(1), [this, index, name = names[index]] {
                applyTheme(static_cast<Theme>(index));
                window_.preferences_.set("theme", name);
            }));
        action->setCheckable(true);
        if (index == 0 || wanted.compare(names[index], Qt::CaseInsensitive) == 0) action->setChecked(true);
    }
    applyTheme(static_cast<Theme>(group->actions().indexOf(group->checkedAction())));
}

void Actions::listPackages(QMenu* menu) {
    menu->clear();
    const auto* here = window_.active() == nullptr ? nullptr : &window_.active()->cursor();
    if (here == nullptr || here->packages().empty())
        return menu->addAction("No installed package was traced")->setEnabled(false);
    for (const auto& package : here->packages()) {
        auto* action = menu->addAction(shown(package.name).replace('&', "&&"));
        action->setCheckable(true);
        action->setChecked(here->counts(package));
        connect(action, &QAction::triggered, this, [this, name = shown(package.name)](bool on) {
            window_.preferences_.set("packages/" + name, on);
            for (auto* each : window_.workspaces()) each->cursor().readPackages();
        });
    }
}

void Actions::addLayoutMenu() {
    auto* menu = window_.menuBar()->addMenu("&Layout");
    auto* group = new QActionGroup(this);
    for (const auto& name : jobNames()) {
        const auto job = static_cast<Job>(jobs_.size());
        jobs_ += group->addAction(addFor(menu, name, QString("Ctrl+%1").arg(jobs_.size() + 1),
                                         [job](Workspace& here) { here.chooseJob(job); }));
        jobs_.back()->setObjectName(name + " layout");
        jobs_.back()->setCheckable(true);
    }
    menu->addSeparator();
    addFor(menu, "&Maximise or restore the pane", "Ctrl+Shift+M",
           [](Workspace& here) { here.toggleMaximised(here.current()); });
    addFor(menu, "&Close the pane", "Ctrl+W", [](Workspace& here) { here.close(here.current()); });
    addFor(menu, "&Reset the layout", "Ctrl+Shift+R", [](Workspace& here) { here.resetLayout(); });
    menu->addSeparator();
    auto* panes = menu->addMenu("&Panes");
    static const QList<std::pair<QString, QString>> keys{{"Findings", "1"},
                                                         {"Calls", "2"},
                                                         {"Frames", "3"},
                                                         {"Stack", "4"},
                                                         {"Locals and cells", "5"},
                                                         {"Graph", "6"},
                                                         {"Why", "7"},
                                                         {"Message", "8"},
                                                         {"Guards", "9"},
                                                         {"History", "0"},
                                                         {"Breakpoints", "-"},
                                                         {"Search", "="},
                                                         {"Source", "Shift+S"},
                                                         {"Timeline", "Shift+T"},
                                                         {"Bytecode", "Shift+B"},
                                                         {"Origins", "Shift+O"},
                                                         {"Executions", "Shift+X"},
                                                         {"Sizes", "Shift+Z"},
                                                         {"Results", "Shift+R"},
                                                         {"Cost", "Shift+C"},
                                                         {"Graphs", "Shift+G"},
                                                         {"Node", "Shift+N"},
                                                         {"Graph code", "Shift+K"},
                                                         {"Generated code", "Shift+J"}};
    for (const auto& [name, key] : keys)
        addFor(panes, name, "Alt+" + key, [pane = name](Workspace& here) {
            here.focusPane(pane);
        })->setObjectName(name + " pane");
}

void Actions::addToolBar() {
    auto* bar = window_.QMainWindow::addToolBar("Steps");
    bar->setObjectName("Steps");
    bar->setAccessibleName("Steps");
    bar->setMovable(false);
    bar->setIconSize({18, 18});
    bar->toggleViewAction()->setVisible(false);
    const auto group = [&](const QStringList& names, const QString& caption = {}) {
        for (const auto& name : names) {
            auto* action = window_.findChild<QAction*>(name);
            bar->addAction(action);
            auto* button = qobject_cast<QToolButton*>(bar->widgetForAction(action));
            button->setAccessibleName(name);
            if (caption.isEmpty() || name != names.back()) continue;
            action->setIconText(caption);
            button->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
        }
        bar->addSeparator();
    };
    for (auto* each : jobs_) {
        bar->addAction(each);
        bar->widgetForAction(each)->setAccessibleName(each->objectName());
    }
    bar->addSeparator();
    group({"Back", "Forward"});
    group({"First step", "Run back to a breakpoint", "Previous instruction", "Next instruction", "Run to a breakpoint",
           "Last step"});
    group({"Step back into", "Step into"}, "Into");
    group({"Step back over", "Step over"}, "Over");
    group({"Step back out", "Step out"}, "Out");
    group({"Previous problem", "Next problem"}, "Problem");

    auto* my_code = new QCheckBox("My code only");
    my_code->setAccessibleName("My code only");
    my_code->setToolTip("Fold library frames away, and step through them  (Ctrl+M)");
    my_code->setFocusPolicy(Qt::NoFocus);
    my_code->setChecked(my_code_->isChecked());
    connect(my_code, &QCheckBox::clicked, my_code_, &QAction::trigger);
    connect(my_code_, &QAction::toggled, my_code, &QCheckBox::setChecked);
    bar->addWidget(my_code);
    auto* gap = new QWidget;
    gap->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    bar->addWidget(gap);
    ranks_ = bar->addWidget(window_.ranks_);
    ranks_->setVisible(false);
    search_ = textField("Search text", "Search  (Ctrl+F)");
    search_->setToolTip("Search functions, lines, values and instructions");
    search_->setMaximumWidth(335);
    connect(search_, &QLineEdit::returnPressed, this, [this] { window_.active()->search(search_->text()); });
    needing_recording_ += bar->addWidget(search_);
}

void Actions::update() {
    auto* here = window_.active();
    for (auto* each : needing_recording_) {
        const bool retraces = each == back_ || each == forward_;
        each->setEnabled(
            here != nullptr &&
            (!retraces || here->cursor().canRetrace(each == back_ ? Direction::backward : Direction::forward)));
    }
    for (auto* each : needing_steps_) {
        if (here != nullptr && here->cursor().recording().facts().fromLog()) each->setEnabled(false);
    }
    together_->setEnabled(window_.workspaces().size() == 2);
    const auto job = here == nullptr ? Job::compare : here->job();
    for (qsizetype index = 0; index < jobs_.size(); ++index) {
        jobs_[index]->setEnabled(job != Job::compare);
        jobs_[index]->setChecked(static_cast<Job>(index) == job);
    }
}

void Actions::noteRecent(const QString& path) {
    if (!path.isEmpty()) {
        recent_.removeAll(path);
        recent_.prepend(path);
        recent_ = recent_.mid(0, most_recent);
        window_.preferences_.set("recent", recent_);
    }
    recent_menu_->clear();
    recent_menu_->setEnabled(!recent_.isEmpty());
    for (const auto& each : recent_) {
        auto* action = recent_menu_->addAction(shown(each.toStdString()).replace('&', "&&"));
        // Queued, because opening rebuilds this menu.
        connect(
            action, &QAction::triggered, this, [this, each] { window_.attempt([&] { window_.open(each); }); },
            Qt::QueuedConnection);
    }
}

// With no title, asks for a folder.
void Actions::askForFile(const QString& title, const std::function<void(const QString&)>& then) {
    auto* dialog =
        new QFileDialog(&window_, title.isEmpty() ? "Open a job's folder" : title, QFileInfo(recent_.value(0)).path(),
                        "Recordings and logs (*.unspool *.log *.log.gz);;All files (*)");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(title.isEmpty() ? QFileDialog::Directory : QFileDialog::ExistingFile);
    connect(dialog, &QFileDialog::fileSelected, this,
            [this, then](const QString& path) { window_.attempt([&] { then(path); }); });
    dialog->open();
}

void Actions::askForText(const QString& title, const QString& question, const QString& text,
                         const std::function<void(const QString&)>& then, const QString& refusal) {
    // It goes with the recording that it is about.
    auto* dialog = new QInputDialog(window_.active() != nullptr ? window_.active() : window_.centralWidget());
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(title);
    dialog->setLabelText(asTooltip(refusal.isEmpty() ? question : refusal));
    dialog->setTextValue(text);
    dialog->findChild<QLabel*>()->setWordWrap(true);
    dialog->resize(460, 0);
    connect(dialog, &QInputDialog::textValueSelected, this, [=, this](const QString& answer) {
        try {
            then(answer);
        } catch (const Error& error) {
            auto reason = shown(sentence(error.what()));
            askForText(title, question, answer, then, reason.replace(0, 1, reason.left(1).toUpper()));
        }
    });
    dialog->open();
}

void Actions::askForStep() {
    auto& cursor = window_.active()->cursor();
    askForText(
        "Go to step", QString("A step from 1 to %1, or “failure”:").arg(cursor.recording().facts().steps), {},
        [&cursor](QString text) {
            try {
                cursor.goTo(stepNamed(cursor.recording(), text.remove(QLocale().groupSeparator()).toStdString()));
            } catch (const Error& error) {
                emit cursor.noticed(shown(error.what()));
            }
        });
}

void Actions::askForCondition(Workspace& workspace) {
    const auto chosen = workspace.chosenBreakpoint();
    askForText("Breakpoint's condition", "Stop only if, as in  x.shape[1] > 8 and \"layers.5\" in module",
               QString::fromStdString(chosen.condition), [&cursor = workspace.cursor(), chosen](const QString& text) {
                   auto changed = chosen;
                   changed.condition = text.trimmed().toStdString();
                   cursor.set(changed);
               });
}

void Actions::askForEditor(const std::function<void()>& then) {
    askForText("Choose the editor", "The command that opens a file, as in  code --goto {file}:{line}",
               window_.preferences_.value("editor", installedEditor()).toString(),
               [this, then](const QString& command) {
                   const bool is_given = !command.trimmed().isEmpty();
                   window_.preferences_.set("editor", is_given ? command : QVariant());
                   if (is_given) then();
               });
}

void Actions::edit(Workspace& workspace) {
    const auto command =
        qEnvironmentVariable("UNSPOOL_EDITOR", window_.preferences_.value("editor", installedEditor()).toString());
    if (workspace.source().line().path.empty()) return;
    if (command.isEmpty() && !qEnvironmentVariableIsSet("UNSPOOL_EDITOR"))
        return askForEditor([this, &workspace] { edit(workspace); });
    try {
        emit workspace.cursor().noticed(
            openInEditor(command, workspace.cursor().recording(), workspace.source().line()));
    } catch (const Error& error) {
        emit workspace.cursor().noticed(shown(error.what()));
    }
}

void Actions::copy() {
    auto* focus = QApplication::focusWidget();
    if (const auto* tree = dynamic_cast<TreePane*>(focus)) {
        QApplication::clipboard()->setText(tree->selectedText());
    } else if (focus != nullptr && focus->metaObject()->indexOfSlot("copy()") >= 0) {
        QMetaObject::invokeMethod(focus, "copy");
    }
}

void Actions::listShortcuts() {
    auto* dialog = new QDialog(&window_);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle("Keyboard shortcuts");
    auto* list = new QTreeWidget;
    list->setObjectName("Shortcuts");
    list->setAccessibleName("Keyboard shortcuts");
    list->setHeaderLabels({"Action", "Keys"});
    const std::function<void(QTreeWidgetItem*, const QList<QAction*>&)> fill = [&](QTreeWidgetItem* parent,
                                                                                   const QList<QAction*>& actions) {
        for (auto* each : actions) {
            if (each->isSeparator() || (each->menu() == recent_menu_)) continue;
            auto* item = new QTreeWidgetItem(
                parent, {withoutMnemonic(each->text()), each->shortcut().toString(QKeySequence::NativeText)});
            if (each->menu() != nullptr) fill(item, each->menu()->actions());
        }
    };
    fill(list->invisibleRootItem(), window_.menuBar()->actions());
    list->expandAll();
    list->resizeColumnToContents(0);
    auto* close = new QDialogButtonBox(QDialogButtonBox::Close);
    connect(close, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    auto* layout = new QVBoxLayout(dialog);
    layout->addWidget(list);
    layout->addWidget(close);
    dialog->resize(420, 600);
    dialog->show();
}

}  // namespace unspool::ui
