#include "ui/widgets/main_window.h"

#include <QApplication>
#include <QDeadlineTimer>
#include <QDropEvent>
#include <QFileInfo>
#include <QMimeData>
#include <QProgressDialog>
#include <QScreen>
#include <QSplitter>
#include <QStatusBar>
#include <QToolButton>
#include <QVBoxLayout>

#include "recorder/replay/job.h"
#include "recorder/report/job_summary.h"
#include "recorder/report/phrases.h"
#include "ui/models/comparison_prose.h"
#include "ui/models/strings.h"
#include "ui/widgets/actions.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/prose_view.h"
#include "ui/widgets/source_pane.h"
#include "ui/widgets/welcome.h"

namespace unspool::ui {
namespace {

QWidget* titled(const QString& title, QWidget* body) {
    auto* whole = new QWidget;
    auto* layout = new QVBoxLayout(whole);
    layout->setContentsMargins(0, 4, 0, 0);
    layout->setSpacing(2);
    auto* label = plainLabel("Side", "  " + title);
    label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    layout->addWidget(label);
    layout->addWidget(body, 1);
    return whole;
}

}  // namespace

MainWindow::MainWindow(bool remember)
    : preferences_(remember),
      failure_(plainLabel("Failure")),
      position_(plainLabel("Position")),
      progress_(new QProgressBar),
      ranks_(new QComboBox) {
    setWindowTitle("unspool");
    setAcceptDrops(true);
    // Placed by hand: there may be no window manager to do it.
    const auto room = screen()->availableGeometry();
    resize(room.size() * 0.9);
    move(room.center() - rect().center());
    ranks_->setObjectName("Ranks");
    ranks_->setAccessibleName("Process of the job");
    ranks_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    connect(ranks_, &QComboBox::activated, this,
            [this] { attempt([this] { openFile(ranks_->currentData().toString()); }); });
    actions_ = new Actions(*this);
    setCentralWidget(makeWelcome(
        actions_->recent(), [this] { findChild<QAction*>("Open")->trigger(); },
        [this](const QString& path) { openLater(path); }));

    failure_->setAutoFillBackground(true);
    failure_->setContentsMargins(6, 0, 6, 0);
    failure_->setPalette(QPalette(Qt::white, {}, {}, {}, {}, Qt::white, {}, {}, QColor("#b3261e")));
    failure_->setMaximumWidth(900);
    progress_->setAccessibleName("Progress");
    progress_->setFixedSize(140, 14);
    progress_->setTextVisible(false);
    auto* cancel = new QToolButton;
    cancel->setDefaultAction(actions_->cancel());
    cancel->setAccessibleName("Cancel");
    cancel->setAutoRaise(true);
    cancel->setFixedHeight(position_->sizeHint().height() + 2);
    cancel_ = cancel;
    for (auto* each : std::initializer_list<QWidget*>{failure_, progress_, cancel_, position_}) {
        statusBar()->addPermanentWidget(each);
        each->setVisible(each == position_);
    }
    progress_delay_.setSingleShot(true);  // quick work shows nothing
    progress_delay_.setInterval(250);
    connect(&progress_delay_, &QTimer::timeout, this, [this] {
        for (auto* each : std::initializer_list<QWidget*>{progress_, cancel_}) each->setVisible(busy());
    });
    connect(qApp, &QApplication::focusChanged, this, [this](QWidget*, QWidget* now) {
        for (auto* each : workspaces_) {
            if (each->isAncestorOf(now)) focused_ = each;
        }
        showPosition();
    });
    restoreGeometry(preferences_.value("geometry").toByteArray());
}

MainWindow::~MainWindow() {
    disconnect(qApp, nullptr, this, nullptr);  // the focus moves as the widgets go
    task_.reset();
    workspaces_.clear();
    delete centralWidget();
}

Workspace* MainWindow::active() const {
    return workspaces_.contains(focused_) ? focused_ : workspaces_.value(0);
}

bool MainWindow::busy() const {
    return std::ranges::any_of(workspaces_, [](Workspace* each) { return each->cursor().busy(); });
}

void MainWindow::attempt(const std::function<void()>& work) {
    try {
        work();
    } catch (const std::exception& error) {
        failure_->setText(shown(error.what()));
        failure_->setToolTip(asTooltip(failure_->text()));
        failure_->show();
    }
}

// Later, because opening destroys the widget that asks for it.
void MainWindow::openLater(const QString& path) {
    QMetaObject::invokeMethod(
        this, [this, path] { attempt([&] { open(path); }); }, Qt::QueuedConnection);
}

void MainWindow::present(std::vector<std::unique_ptr<Cursor>> cursors) {
    task_.reset();
    workspaces_.clear();
    delete takeCentralWidget();
    failure_->clear();
    failure_->hide();
    QStringList names;
    for (auto& each : cursors) {
        auto& cursor = *each;
        names += shown(cursor.recording().name().filename().string());
        const auto side = cursors.size() == 1
                              ? QString()
                              : QString(workspaces_.isEmpty() ? "A (%1): " : "B (%1): ").arg(names.back());
        connect(&cursor, &Cursor::moved, this, &MainWindow::showPosition);
        connect(&cursor, &Cursor::moved, this, [this, side] {
            if (statusBar()->currentMessage().startsWith(side)) statusBar()->clearMessage();
        });
        connect(&cursor, &Cursor::noticed, this, [this, side](const QString& message) {
            const auto earlier = statusBar()->currentMessage();
            const bool of_both = !earlier.startsWith(side) && earlier.endsWith("): " + message);
            statusBar()->showMessage((of_both ? "A and B: " : side) + message, 8000);
        });
        connect(&cursor, &Cursor::failed, this,
                [this](const QString& message) { attempt([&] { throw Error(message.toStdString()); }); });
        connect(&cursor, &Cursor::progressed, this, [this](bool working, int percent) {
            progress_->setRange(0, percent < 0 ? 0 : 100);
            progress_->setValue(percent);
            if (!working || !progress_delay_.isActive()) progress_delay_.start(working ? 250 : 0);
        });
        workspaces_ += new Workspace(std::move(each), cursors.size() > 1);
        actions_->serve(*workspaces_.back());
        workspaces_.back()->job_changed = [this] { actions_->update(); };
    }
    setWindowTitle(names.join(" and ").replace("[*]", "[*][*]") + " – unspool");
    showPosition();
}

void MainWindow::openFile(const QString& path) {
    std::vector<std::unique_ptr<Cursor>> cursors;
    cursors.push_back(std::make_unique<Cursor>(toPath(path), preferences_));
    present(std::move(cursors));
    setCentralWidget(workspaces_[0]);

    actions_->noteRecent(QFileInfo(fromPath(workspaces_[0]->cursor().recording().name())).absoluteFilePath());
    workspaces_[0]->source().setFocus();
}

// A large log takes seconds to read. Until the dialog shows, clicks and keys wait, so that nothing else is opened.
logs::Input MainWindow::inputFor(const QString& path) {
    constexpr int quiet_milliseconds = 400;
    QProgressDialog dialog("Reading the log…", "Cancel", 0, 0, this);
    dialog.setWindowTitle("unspool");
    dialog.setWindowModality(Qt::ApplicationModal);
    const QDeadlineTimer quiet(quiet_milliseconds);
    return logs::Input(toPath(path), toPath(source_folder_), [&] {
        if (quiet.hasExpired()) dialog.show();
        QApplication::processEvents(dialog.isVisible() ? QEventLoop::AllEvents : QEventLoop::ExcludeUserInputEvents);
        if (dialog.wasCanceled()) throw Error("reading was cancelled");
    });
}

void MainWindow::open(const QString& path, const QString& rank) {
    const auto input = inputFor(path);
    if (!QFileInfo(fromPath(input.path())).isDir()) {
        openFile(fromPath(input.path()));
        inputs_ = {input};
        return listJob({}, 0);
    }
    const auto files = recordingsIn(input.path());
    const auto chosen = std::ranges::find_if(files, [&](const auto& file) {
        try {
            const Recording recording(file);
            return rank.isEmpty() || recording.facts().rank == rank.toStdString();
        } catch (const Error&) {
            return false;  // the list of processes says which files cannot be read
        }
    });
    if (chosen == files.end() && !rank.isEmpty())
        throw Error(path.toStdString() + " holds no recording of rank " + rank.toStdString());
    const auto index = chosen == files.end() ? 0 : chosen - files.begin();
    openFile(fromPath(files[static_cast<std::size_t>(index)]));
    inputs_ = {input};
    listJob(files, static_cast<int>(index));
}

void MainWindow::listJob(const std::vector<std::filesystem::path>& files, int current) {
    ranks_->clear();
    for (const auto& file : files) ranks_->addItem(shown(file.stem().string()), fromPath(file));
    ranks_->setCurrentIndex(current);
    actions_->showRanks(!files.empty());
    if (files.empty()) return;
    task_ = std::make_unique<Task>(workspaces_[0]->cursor(), [](const QString&) {});
    task_->start([this, files](const Recording&, const auto& /*should_stop*/) {
        return [this, job = readJob(files)] {
            for (int index = 0; index < ranks_->count(); ++index) {
                const auto member =
                    std::ranges::find(job.members, toPath(ranks_->itemData(index).toString()), &JobMember::path);
                ranks_->setItemText(index, member == job.members.end()
                                               ? ranks_->itemText(index) + " (unreadable)"
                                               : shown(member->name) + (member->differs ? " (differs)" : ""));
            }
        };
    });
}

void MainWindow::compare(const QString& before, const QString& after) {
    std::vector<std::unique_ptr<Cursor>> cursors;
    const std::vector inputs{inputFor(before), inputFor(after)};
    for (const auto& each : inputs) cursors.push_back(std::make_unique<Cursor>(each.first(), preferences_));
    present(std::move(cursors));
    inputs_ = inputs;
    listJob({}, 0);
    auto* sides = new QSplitter;
    for (auto* each : workspaces_) {
        const auto& recording = each->cursor().recording();
        sides->addWidget(titled(shown((each == workspaces_[0] ? "A:  " : "B:  ") + recording.name().string() + "   " +
                                      describeEngine(recording.facts())),
                                each));
    }
    sides->setSizes({1000, 1000});
    auto* differences = new ProseView(workspaces_[0]->cursor(), "Differences", "Comparing…");
    setCentralWidget(inLine(Qt::Vertical, {differences, sides}, 1));
    differences->fitText(0.24);
    workspaces_[0]->source().setFocus();

    task_ = std::make_unique<Task>(workspaces_[0]->cursor(), [differences](const QString& failure) {
        differences->showHtml(failure.toHtmlEscaped());
    });
    task_->start([this, differences, after = inputs.back().first()](const Recording& left, const auto& should_stop) {
        Recording right(after);
        right.stopWhen(should_stop);
        return [this, differences, found = disagreementOf(left, right)] {
            differences->showHtml(found.html);
            for (auto* each : workspaces_) {
                const auto step = each == workspaces_[0] ? found.before : found.after;
                const auto& recording = each->cursor().recording();
                if (given(step)) each->cursor().goTo(step, recording.run(recording.step(step).run).frame);
            }
        };
    });
}

void MainWindow::reload() {
    const auto path = [this](int side) { return fromPath(workspaces_[side]->cursor().recording().name()); };
    if (workspaces_.size() == 2) return compare(path(0), path(1));
    const auto facts = workspaces_[0]->cursor().recording().facts();
    if (!facts.stands_for.empty()) return open(path(0), QString::fromStdString(facts.rank));
    openFile(path(0));
}

void MainWindow::showPosition() {
    actions_->update();
    if (active() == nullptr) return;
    const auto& cursor = active()->cursor();
    const auto& facts = cursor.recording().facts();
    QString step;
    if (given(cursor.recording().shown(cursor.step()))) {
        step = QString("Step %L1 of %L2  ·  ").arg(raw(cursor.step())).arg(facts.steps);
        if (cursor.attempt().number > 1) step += QString("attempt %1  ·  ").arg(cursor.attempt().number);
    }
    position_->setText(step + shown(describeEngine(facts)) + ' ');
}

void MainWindow::closeEvent(QCloseEvent* event) {
    preferences_.set("geometry", saveGeometry());
    QMainWindow::closeEvent(event);
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    const auto urls = event->mimeData()->urls();
    if (!urls.isEmpty() && urls.size() <= 2 && std::ranges::all_of(urls, &QUrl::isLocalFile))
        event->acceptProposedAction();
}

// Later, because the drop may be on a pane that opening destroys.
void MainWindow::dropEvent(QDropEvent* event) {
    const auto work = [this, urls = event->mimeData()->urls()] {
        attempt([&] {
            if (urls.size() == 2) {
                compare(urls[0].toLocalFile(), urls[1].toLocalFile());
            } else {
                open(urls.value(0).toLocalFile());
            }
        });
    };
    QMetaObject::invokeMethod(this, work, Qt::QueuedConnection);
}

}  // namespace unspool::ui
