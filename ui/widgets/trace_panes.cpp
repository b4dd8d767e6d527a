#include "ui/widgets/trace_panes.h"

#include <QComboBox>
#include <utility>

#include "recorder/diagnosis/wording.h"
#include "ui/models/call_rows.h"
#include "ui/models/frame_rows.h"
#include "ui/models/list_rows.h"
#include "ui/models/state_rows.h"
#include "ui/models/story_rows.h"
#include "ui/models/strings.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/pane_board.h"
#include "ui/widgets/refresher.h"
#include "ui/widgets/tree_pane.h"

namespace unspool::ui {
namespace {

constexpr int hits_of_a_kind = 100;
constexpr std::size_t executions_each_way = 100;

QString unlessLog(const Cursor& cursor, const char* when_empty) {
    return cursor.recording().facts().fromLog()
               ? "Unknown: a log holds no steps or values. `unspool record` keeps them."
               : when_empty;
}

template <class... Signals>
TreePane* fed(PaneBoard& board, Cursor& cursor, TreePane* pane, Rows (*rows)(Cursor&), Signals... on) {
    Refresher::keep(
        pane->viewport(), cursor, [pane, &cursor, rows] { pane->setRows(rows(cursor)); }, on...);
    board.add(pane->objectName(), pane);
    return pane;
}

/// One that shows the failure of its own work.
Task* taskOf(TreePane* pane, Cursor& cursor) {
    auto* task = new Task(cursor, [pane](const QString& failure) { pane->setEmptyText(failure); });
    task->setParent(pane);
    return task;
}

QWidget* callsPane(Cursor& cursor) {
    auto* pane = new TreePane(cursor, "Calls", {"Call"}, {.deep = true, .cut = Qt::ElideLeft},
                              unlessLog(cursor, "No function was traced."));
    if (cursor.recording().facts().fromLog()) return pane;
    Refresher::keep(
        pane->viewport(), cursor,
        [pane, &cursor, built_for = std::optional<std::pair<bool, Adopted>>()]() mutable {
            if (!built_for || built_for->first != cursor.myCodeOnly() || built_for->second != cursor.adopted()) {
                built_for = {cursor.myCodeOnly(), cursor.adopted()};
                pane->setRows(callRows(cursor));
            }
            if (!given(cursor.step())) return;
            const auto call = pane->rows().indexSpanning(cursor.step());
            // The compiled function is listed again under its decorators.
            if (!call.parent().isValid() || call.data() == call.parent().data()) pane->expand(call);
            pane->point(call);
        },
        &Cursor::moved);
    return pane;
}

QWidget* executionsPane(Cursor& cursor) {
    auto* pane = new TreePane(cursor, "Executions", {"Number", "Outcome"}, {.main = 1, .flat = true},
                              unlessLog(cursor, "There is no line to list."));
    if (cursor.recording().facts().fromLog()) return pane;
    const auto point = [pane, &cursor] { pane->point(pane->rows().indexSpanning(cursor.frame()->step.id)); };
    auto listed = std::make_shared<std::pair<SourceLine, StepSpan>>();
    const auto refresh = [pane, &cursor, point, listed, task = taskOf(pane, cursor)] {
        if (cursor.frame() == nullptr) return;
        const auto& [line, steps] = *listed;
        if (line == cursor.line() && steps.first <= cursor.step() && cursor.step() <= steps.last) return point();
        *listed = {cursor.line(), {StepId{1}, cursor.recording().lastStep()}};
        pane->setRows({});
        pane->setEmptyText("Searching…");
        task->start([pane, &cursor, point, listed, at = cursor.line(), step = cursor.step()](const Recording& recording,
                                                                                             const auto&) {
            return [pane, &cursor, point, listed, at, found = executionsOf(recording, at, step, executions_each_way)] {
                if (found.skipped > 0) listed->second.first = found.listed.front().first;
                if (found.skipped + std::ssize(found.listed) < found.count)
                    listed->second.last = found.listed.back().last;
                pane->setEmptyText("The tracer never ran " + shown(at.brief()) + ".");
                pane->setRows(executionRows(cursor, at, found));
                point();
            };
        });
    };
    Refresher::keep(pane->viewport(), cursor, refresh, &Cursor::moved, &Cursor::lineRequested);
    return pane;
}

TreePane* addBreakpoints(PaneBoard& board, Cursor& cursor, const Survey& survey) {
    static constexpr std::array kinds{Breakpoint::Kind::function, Breakpoint::Kind::opcode, Breakpoint::Kind::problem};
    static const QStringList examples{"forward if x.ndim == 3", "STORE_DEREF",
                                      "error, skip, break, recompile or hazard"};
    auto* kind = named(new QComboBox, "Breakpoint kind");
    kind->addItems({"Function", "Opcode", "Problem"});
    auto* name = textField("Breakpoint name", examples[0]);
    auto* list = new TreePane(
        cursor, "Breakpoints", {"Breakpoint"}, {.marks = true, .flat = true, .wraps = true},
        "Click in the margin of the source, or type a name above and press Enter. F5 runs to a breakpoint.");
    QObject::connect(kind, &QComboBox::currentIndexChanged, name,
                     [name](int index) { name->setPlaceholderText(examples[index]); });
    QObject::connect(name, &QLineEdit::returnPressed, list, [&cursor, kind, name] {
        Breakpoint made{kinds.at(static_cast<std::size_t>(kind->currentIndex())),
                        name->text().section(" if ", 0, 0).trimmed().toStdString()};
        made.condition = name->text().section(" if ", 1).trimmed().toStdString();
        if (made.kind == Breakpoint::Kind::problem) made.name = lowered(made.name);
        if (made.name.empty() || (made.kind == Breakpoint::Kind::problem && !fromWord<ProblemKind>(made.name))) {
            emit cursor.noticed("Type a name, such as " + name->placeholderText() + ".");
            return;
        }
        try {
            cursor.set(made);
            name->clear();
        } catch (const Error& error) {
            emit cursor.noticed(shown(sentence(error.what())));
        }
    });
    auto* refresher = Refresher::keep(
        list->viewport(), cursor,
        [&cursor, &survey, list] {
            const int row = list->currentIndex().row();
            list->setRows(breakpointRows(cursor, survey));
            list->setCurrentIndex(list->rows().index(row, 0));
        },
        &Cursor::breakpointsChanged);
    QObject::connect(&survey, &Survey::changed, refresher, &Refresher::touch);
    auto* whole = inLine(Qt::Vertical, {inLine(Qt::Horizontal, {kind, name}, 1), list}, 1);
    whole->setFocusProxy(name);
    board.add("Breakpoints", whole);
    return list;
}

std::function<void(const QString&)> addSearch(PaneBoard& board, Cursor& cursor) {
    auto* pane = new TreePane(cursor, "Search", {"Match"}, {.flat = true, .wraps = true},
                              "Press Ctrl+F to search functions, lines, values and instructions.");
    board.add("Search", pane);
    return [pane, &cursor, task = taskOf(pane, cursor)](const QString& text) {
        pane->setRows({});
        pane->setEmptyText("Searching…");
        task->start(
            [pane, &cursor, wanted = text.toStdString()](const Recording& recording, const auto& /*should_stop*/) {
                return [pane, &cursor, hits = search(recording, wanted, hits_of_a_kind)] {
                    pane->setEmptyText("Nothing matches.");
                    pane->setRows(hitRows(cursor, hits));
                    if (hits.empty()) return;
                    pane->point(pane->rows().index(0, 0));
                    pane->rows().rowAt(pane->currentIndex()).choose();
                };
            });
    };
}

}  // namespace

TracePanes addTracePanes(PaneBoard& board, Cursor& cursor, const Survey& survey) {
    const auto tree = [&](const char* name, const QStringList& headings, TreePane::Look look, const char* when_empty) {
        return new TreePane(cursor, name, headings, look, unlessLog(cursor, when_empty));
    };
    board.add("Calls", callsPane(cursor));
    board.add("Executions", executionsPane(cursor));
    fed(board, cursor, tree("Frames", {"Frame"}, {.marks = true, .cut = Qt::ElideLeft}, "No frame was traced."),
        frameRows, &Cursor::moved);
    fed(board, cursor,
        tree("History", {"Line", "Value"}, {.main = 1, .marks = true, .flat = true},
             "Select a local, a cell or an item to list its writes."),
        historyRows, &Cursor::moved, &Cursor::variableChosen);
    fed(board, cursor, tree("Origins", {"Value"}, {}, "Select a value to see what it was made from."), originRows,
        &Cursor::variableChosen);
    return {{fed(board, cursor, tree("Stack", {"Value"}, {.marks = true}, "The stack is empty at this step."),
                 stackRows, &Cursor::moved),
             fed(board, cursor,
                 tree("Locals and cells", {"Name", "Value"}, {.main = 1, .marks = true},
                      "This frame has no variables yet."),
                 variableRows, &Cursor::moved)},
            addBreakpoints(board, cursor, survey),
            addSearch(board, cursor)};
}

}  // namespace unspool::ui
