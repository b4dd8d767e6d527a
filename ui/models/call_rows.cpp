#include "ui/models/call_rows.h"

#include "recorder/replay/calls.h"
#include "recorder/replay/graphs.h"
#include "recorder/report/phrases.h"
#include "ui/models/strings.h"

namespace unspool::ui {
namespace {

constexpr std::size_t most_calls = 200;
constexpr std::int64_t ranges = 40;
constexpr int library_calls_searched = 400;  // for the user's own frames under one library call

Rows childRows(Cursor& cursor, RunId parent, RunRange range, bool fold);

const CodeRow& codeOf(const Recording& recording, const RunRow& run) {
    return recording.original(recording.get<FrameRow>(run.frame).code);
}

Row runRow(Cursor& cursor, const RunRow& run, bool fold) {
    const auto& recording = cursor.recording();
    const auto& code = codeOf(recording, run);
    const auto result = given(run.result) ? valueAt(recording, run.result, run.last_step + 1).text : "";
    const auto detail = run.ending == RunEnding::returned  ? "→ " + result
                        : run.ending == RunEnding::yielded ? "yields " + result
                        : run.ending == RunEnding::raised  ? "raises " + result
                                                           : "";
    Row row{{shown(code.name), shown(detail)}};
    row.tooltip =
        shown(code.qualname) + '\n' + shown(recording.line(code.file, code.line).brief()) + '\n' + shown(detail);
    row.first = run.first_step;
    row.last = run.last_step;
    row.choose = [&cursor, run] { cursor.goTo(run.first_step, run.frame); };
    if (!callsOf(recording, run.id, {}, 1).empty())
        row.children = [&cursor, run, fold] { return childRows(cursor, run.id, {}, fold); };
    return row;
}

/// The user's frames that a library call leads to, such as a `forward` under Module.__call__.
void findUsersRuns(const Recording& recording, const RunRow& run, std::vector<RunRow>& found, int& budget) {
    for (const auto& child : callsOf(recording, run.id, {}, static_cast<std::size_t>(std::max(budget, 0)))) {
        --budget;
        recording.isUsers(codeOf(recording, child).file) ? found.push_back(child)
                                                         : findUsersRuns(recording, child, found, budget);
    }
}

Rows rangeRows(Cursor& cursor, RunId parent, RunRange range, bool fold) {
    Rows rows;
    const auto width = (raw(range.last) - raw(range.first)) / ranges + 1;
    for (auto start = range.first; start <= range.last; start = start + width) {
        const auto some = spanOfCalls(cursor.recording(), parent, {start, start + (width - 1)});
        if (!some) continue;
        const auto first = cursor.recording().run(some->first).first_step;
        const auto last = cursor.recording().run(some->last).last_step;
        rows.push_back({.cells = {QString("steps %1–%2").arg(raw(first)).arg(raw(last))},
                        .children = [&cursor, parent, some, fold] { return childRows(cursor, parent, *some, fold); },
                        .first = first,
                        .last = last});
    }
    return rows;
}

Rows childRows(Cursor& cursor, RunId parent, RunRange range, bool fold) {
    const auto& recording = cursor.recording();
    const auto runs = callsOf(recording, parent, range, most_calls + 1);
    if (runs.size() > most_calls) return rangeRows(cursor, parent, *spanOfCalls(recording, parent, range), fold);
    Rows rows;
    std::vector<RunRow> library;
    const auto fold_library = [&] {
        if (library.empty()) return;
        rows.push_back({.cells = {shown(counted(std::ssize(library), "library call"))},
                        .emphasis = Emphasis::quiet,
                        .children =
                            [&cursor, parent, some = RunRange{library.front().id, library.back().id}] {
                                return childRows(cursor, parent, some, false);
                            },
                        .first = library.front().first_step,
                        .last = library.back().last_step});
        library.clear();
    };
    for (const auto& run : runs) {
        std::vector<RunRow> users;
        int budget = library_calls_searched;
        !fold || recording.isUsers(codeOf(recording, run).file) ? users.push_back(run)
                                                                : findUsersRuns(recording, run, users, budget);
        if (users.empty() || budget <= 0) {
            library.push_back(run);
            continue;
        }
        fold_library();
        for (const auto& each : users) rows.push_back(runRow(cursor, each, fold));
    }
    fold_library();
    return rows;
}

}  // namespace

Rows callRows(Cursor& cursor) {
    Rows rows;
    for (const auto& [compile, attempt, run] : attemptsOf(cursor.recording())) {
        auto& row = rows.emplace_back(runRow(cursor, run, cursor.myCodeOnly()));
        const auto& code = cursor.recording().code(compile.code);
        row.cells[0] = shown(cursor.recording().original(compile.code).name);
        if (given(code.original)) row.cells[0] += QString(" from line %1").arg(code.line);
        row.cells[1] = shown(attempt.ending == AttemptEnding::restarted ? "restarted" : word(compile.state));
        if (cursor.recording().facts().byNative() && compile.state == CompileState::compiled) {
            const auto graphs = graphsOf(cursor.recording(), attempt.id);
            row.cells[1] = shown(counted(std::ranges::count(graphs, false, &GraphRow::nested), "graph"));
        }
        row.tooltip = QString("Compile %1, attempt %2: ").arg(shown(compile.label), QString::number(attempt.number)) +
                      row.cells[1] + '\n' + shown(attempt.reason);
        row.cells[1] += " [" + shown(compile.label) + "]";
        row.emphasis = Emphasis::strong;
    }
    return rows;
}

}  // namespace unspool::ui
