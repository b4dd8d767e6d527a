#include "ui/widgets/workspace.h"

#include <QBoxLayout>

#include "ui/models/preferences.h"
#include "ui/models/prose.h"
#include "ui/widgets/bytecode_pane.h"
#include "ui/widgets/graph_panes.h"
#include "ui/widgets/prose_view.h"
#include "ui/widgets/refresher.h"
#include "ui/widgets/source_pane.h"
#include "ui/widgets/timeline.h"
#include "ui/widgets/why_panes.h"

namespace unspool::ui {

Workspace::Workspace(std::unique_ptr<Cursor> cursor, bool compared)
    : cursor_(std::move(cursor)),
      survey_(*cursor_),
      browser_(*cursor_),
      banner_(new ProseView(*cursor_, "Explanation")),
      source_(new SourcePane(*cursor_, survey_)),
      bytecode_(new BytecodePane(*cursor_)),
      timeline_(new Timeline(*cursor_)),
      graph_(addGraphPanes(*this, browser_)),
      trace_(addTracePanes(*this, *cursor_, survey_)) {
    setAccessibleName("Recording");
    add("Source", source_, source_->tools());
    add("Bytecode", bytecode_, bytecode_->tools());
    add("Timeline", timeline_, timeline_->tools());
    addWhyPanes(*this, *cursor_);
    keep(banner_);
    Refresher::keep(
        banner_->viewport(), *cursor_, [this] { banner_->showHtml(bannerHtml(*cursor_)); }, &Cursor::moved,
        &Cursor::problemChosen);
    source_placed = [this](QWidget* group) {
        if (job_ == Job::graph || job_ == Job::compare) return;
        static_cast<QBoxLayout*>(group->layout())->insertWidget(0, banner_);
        banner_->fitText(job_ == Job::why ? 0.52 : 0.46);
        banner_->show();
    };
    rearranged = [this](const Area& area) { cursor_->preferences().set(layoutKey(), saved(area)); };
    connect(cursor_.get(), &Cursor::paneRequested, this, &Workspace::showPane, Qt::QueuedConnection);
    connect(cursor_.get(), &Cursor::problemChosen, this, &Workspace::raiseFindingsPane);
    // Where there is generated code, it is what the user has not seen yet.
    connect(&browser_, &GraphBrowser::pictureChanged, this, [this, shown = false]() mutable {
        const auto* picture = browser_.picture();
        if (picture != nullptr && !picture->loaded->listing.kernels.empty() && !std::exchange(shown, true) &&
            body("Graph code")->isVisible())
            raise("Generated code");
    });

    const auto* finding = cursor_->finding();
    job_ = compared ? Job::compare : finding != nullptr ? homeOf(cursor_->recording(), *finding).first : Job::trace;
    if (job_ == Job::trace && cursor_->recording().facts().fromLog()) job_ = finding != nullptr ? Job::why : Job::graph;
    chooseJob(job_);
}

// The panes refer to the cursor, so they go first.
Workspace::~Workspace() {
    hide();
    while (auto* pane = findChild<QWidget*>(QString(), Qt::FindDirectChildrenOnly)) delete pane;
}

QString Workspace::layoutKey() const {
    return "layouts/" + jobNames().value(static_cast<int>(job_), "Compare");
}

void Workspace::chooseJob(Job job) {
    if (job_ != Job::compare) job_ = job;
    auto usual = arrangementFor(job_);
    auto own = restored(cursor_->preferences().value(layoutKey()));
    arrange(own.leaves().size() == usual.leaves().size() ? own : usual);
    const bool by_seconds = job_ == Job::cost || cursor_->recording().facts().fromLog();
    if (timeline_->bySeconds() != by_seconds) timeline_->setBySeconds(by_seconds);
    raiseFindingsPane();
    if (job_changed) job_changed();
}

void Workspace::raiseFindingsPane() {
    if (job_ != Job::why || cursor_->finding() == nullptr) return;
    const auto* problem = cursor_->problem();
    const bool recompiled = problem != nullptr && problem->first.kind == ProblemKind::recompile;
    raise(recompiled ? "Guards" : homeOf(cursor_->recording(), *cursor_->finding()).second, false);
}

void Workspace::resetLayout() {
    cursor_->preferences().set(layoutKey(), {});
    chooseJob(job_);
}

void Workspace::showPane(const QString& name) {
    const bool of_graph = name.startsWith("Graph") || name == "Node" || name == "Generated code";
    if (!has(name) && (of_graph || name == "Cost")) chooseJob(of_graph ? Job::graph : Job::cost);
    if (!has(name)) moveTo(name, leafFor(job_, name), false);
    raise(name);
}

void Workspace::focusPane(const QString& name) {
    showPane(name);
    body(name)->setFocus();
}

void Workspace::search(const QString& text) {
    focusPane("Search");
    trace_.search(text);
}

Breakpoint Workspace::chosenBreakpoint() const {
    const auto row = static_cast<std::size_t>(trace_.breakpoints->currentIndex().row());
    if (current() == "Breakpoints" && row < cursor_->breakpoints().size()) return cursor_->breakpoints()[row];
    const auto* set = cursor_->breakpointAt(source_->breakpointPlace());
    return set != nullptr ? *set : source_->breakpointPlace();
}

void Workspace::setMenus(const QList<QAction*>& of_value, const QList<QAction*>& of_line,
                         const QList<QAction*>& of_breakpoint) {
    for (auto* pane : trace_.of_values) pane->setRowActions(of_value);
    trace_.breakpoints->setRowActions(of_breakpoint);
    source_->setMenu(of_value, of_line + of_breakpoint);
}

}  // namespace unspool::ui
