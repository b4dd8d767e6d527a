#include "recorder/replay/problems.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/replay/comparisons.h"
#include "recorder/replay/provenance.h"
#include "recorder/replay/violations.h"

namespace unspool {
namespace {

constexpr std::size_t most_changes = 64;
constexpr std::size_t most_problem_bytes = 256 << 20;

/// An exception is met at each `finally` that it passes through. The line to change is the one that raised it.
void blameRaise(const Recording& recording, ProblemRow& row) {
    const auto passing = recording.find<UnwindRow>(row.step);
    if (!passing || !given(passing->exception) || !given(row.compile)) return;
    const auto raised = recording.database().first<StepId>(
        "SELECT unwind.step FROM unwind JOIN step ON step.id = unwind.step JOIN run ON run.id = step.run"
        " WHERE unwind.step BETWEEN ? AND ? AND exception = ? ORDER BY depth DESC, unwind.step LIMIT 1",
        recording.get<CompileRow>(row.compile).first_step, row.step, passing->exception);
    if (!raised || *raised == row.step) return;
    const auto at = usersLineAt(recording, *raised);
    row.step = *raised;
    row.file = at.file;
    row.line = at.line;
}

/// A constraint is checked after the trace has ended. The line to change is the one that added the guard.
void blameGuard(const Recording& recording, ProblemRow& row) {
    const auto violations = violationsOf(recording, row.compile, row.message.text);
    if (!violations.empty() && given(violations.front().guards.front()->step))
        row.step = violations.front().guards.front()->step;
}

}  // namespace

std::string withoutAccidents(std::string_view text) {
    std::string out;
    while (!text.empty()) {
        const auto length = static_cast<std::size_t>(std::ranges::find_if_not(text, isWordLetter) - text.begin());
        const auto word = text.substr(0, std::max<std::size_t>(length, 1));
        const bool address = word.starts_with("0x") || (word.size() >= 10 && std::ranges::all_of(word, isDigit));
        const bool generated =
            word.starts_with("torch_dynamo_resume_in") || (word.starts_with("__") && !word.ends_with("__"));
        if (address) {
            out += '#';
        } else {
            std::ranges::copy_if(word, back_inserter(out), [&](char letter) { return !generated || !isDigit(letter); });
        }
        text.remove_prefix(word.size());
    }
    return out;
}

bool isHarmless(const ProblemRow& problem) {
    return problem.kind == ProblemKind::skip &&
           (problem.cause == Cause::no_tensor || problem.cause == Cause::empty_graph);
}

bool isBlocker(const ProblemRow& problem) {
    const bool gave_up =
        problem.kind == ProblemKind::skip && (problem.trigger != Cause::unknown || problem.cause == Cause::skip_frame);
    return !problem.folded && (problem.kind == ProblemKind::error || problem.kind == ProblemKind::break_ || gave_up);
}

bool needsAction(const ProblemRow& problem) {
    return !problem.folded && !isHarmless(problem);
}

bool countsAs(const ProblemRow& problem, ProblemKind kind) {
    const bool broke =
        isBlocker(problem) && problem.trigger != Cause::unknown && problem.cause != Cause::suppressed_error;
    return !problem.folded && (problem.kind == kind || (broke && kind == ProblemKind::break_));
}

Problem problemOf(const Recording& recording, ProblemRow row) {
    // Dynamo has guards and a cache of its own, so how the native engine's fared forecasts nothing.
    row.folded |=
        recording.facts().forecast && (row.kind == ProblemKind::recompile || row.cause == Cause::recompile_limit ||
                                       row.cause == Cause::not_replayable);
    if (row.cause == Cause::wrong_result) placeWrongResult(recording, row);
    if (row.step > recording.lastStep()) row.step = {};
    if (given(row.step) && (row.cause == Cause::user_exception || row.trigger == Cause::user_exception))
        blameRaise(recording, row);
    const auto stored_step = row.step;
    if (row.cause == Cause::constraint && row.guard.empty()) blameGuard(recording, row);
    if (given(row.step) && (row.step != stored_step || !given(row.file))) {
        const auto at = usersLineAt(recording, row.step);
        row.file = at.file;
        row.line = at.line;
    }
    for (auto* text : {&row.message.text, &row.traceback.text})
        *text = cut(*text, 2 * limits::message, limits::cut_mark);
    Problem problem{{}, recording.original(row.code), recording.line(row.file, row.line)};
    if (given(row.step)) problem.steps.push_back(row.step);
    if (row.kind == ProblemKind::recompile) problem.changes.emplace_back(row.was, row.now);
    problem.first = std::move(row);
    return problem;
}

namespace {

std::vector<Problem> groupProblems(const Recording& recording) {
    std::vector<Problem> problems;
    std::map<std::string, std::size_t> groups;
    std::size_t bytes = 0;
    const auto add = [&](Problem problem) {
        const auto& first = problem.first;
        const auto key =
            formatted("{} {} {} {} {} {} {}", word(first.kind), word(first.cause), problem.function.qualname,
                      raw(first.file), first.line, first.folded, withoutAccidents(first.title));
        const auto [group, is_new] = groups.try_emplace(key, problems.size());
        if (is_new) {
            bytes += sizeof(Problem) + 2 * key.size() + first.message.text.size() + first.traceback.text.size();
            if (bytes > most_problem_bytes) throw Damaged("its problems are past the limit");
            problems.push_back(std::move(problem));
            return;
        }
        auto& whole = problems[group->second];
        whole.first.count = std::min(whole.first.count + first.count, INT64_MAX / 2);
        std::ranges::move(problem.steps, back_inserter(whole.steps));
        if (whole.changes.size() < most_changes) std::ranges::move(problem.changes, back_inserter(whole.changes));
    };
    eachProblem(recording, add);

    std::set<std::pair<CodeId, std::string>> limits;
    for (const auto& each : problems) {
        if (each.first.cause == Cause::recompile_limit) limits.emplace(each.function.id, each.first.guard);
    }
    for (auto& each : problems)
        each.reached_limit =
            each.first.kind == ProblemKind::recompile && limits.contains({each.function.id, each.first.guard});
    std::ranges::stable_sort(problems, {}, severityOf);
    return problems;
}

struct GroupedProblems {
    explicit GroupedProblems(const Recording& recording) : all(groupProblems(recording)) {}
    std::vector<Problem> all;
};

}  // namespace

void eachProblem(const Recording& recording, const std::function<void(Problem)>& visit) {
    recording.database().each<ProblemRow>("SELECT * FROM problem ORDER BY id", [&](ProblemRow row) {
        visit(problemOf(recording, std::move(row)));
        return true;
    });
}

const std::vector<Problem>& problemsOf(const Recording& recording) {
    return recording.derived<GroupedProblems>().all;
}

std::tuple<bool, ProblemKind, bool> severityOf(const Problem& problem) {
    return {problem.first.folded, problem.first.kind, isHarmless(problem.first)};
}

std::vector<Problem> problemsAt(const Recording& recording, StepId step) {
    std::vector<Problem> problems;
    for (auto& row :
         recording.database().all<ProblemRow>("SELECT * FROM problem WHERE step = ? AND NOT folded LIMIT 100", step)) {
        problems.push_back(problemOf(recording, std::move(row)));
    }
    std::ranges::stable_sort(problems, {}, severityOf);
    return problems;
}

StepId stepNamed(const Recording& recording, std::string_view name) {
    if (recording.facts().fromLog()) throw Error("a log holds no steps: `unspool record` records them");
    name = trimmed(name);
    if (lowered(name) == "failure") {
        const auto step = failureStep(recording, problemsOf(recording));
        if (!step) throw Error("nothing failed at any step of this recording");
        return *step;
    }
    std::int64_t number = 0;
    const auto [end, problem] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (problem != std::errc() || end != name.data() + name.size()) {
        throw Error(formatted("'{}' is not a step: give a number from 1, or 'failure'", name));
    }
    return recording.step(StepId{number}).id;
}

std::optional<StepId> failureStep(const Recording& recording, const std::vector<Problem>& problems) {
    const auto rank = [](const Problem& each) {
        return std::pair(!given(each.first.step) || each.first.folded, isHarmless(each.first));
    };
    // A program may catch one error and go on. The last is the one that it ended on.
    std::optional<StepId> error;
    for (const auto& each : problems) {
        if (each.first.kind == ProblemKind::error && !each.steps.empty())
            error = std::max(error.value_or(StepId{}), each.steps.back());
    }
    const bool cut_off = !recording.facts().complete && recording.facts().steps > 0 &&
                         recording.database().first<int>("SELECT 1 FROM compile WHERE state = 'running'");
    if (cut_off) return recording.lastStep();
    if (error) return error;
    const auto worst = std::ranges::min_element(problems, {}, rank);
    return worst == problems.end() || rank(*worst).first ? std::nullopt : std::optional(worst->first.step);
}

}  // namespace unspool
