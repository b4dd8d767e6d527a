#include "recorder/replay/calls.h"

namespace unspool {
namespace {

constexpr std::string_view select_calls =
    "SELECT id FROM run WHERE parent = ?1 AND id BETWEEN ?2 AND ?3 AND first_step <= ?4 ORDER BY id";

}  // namespace

std::vector<TracedAttempt> attemptsOf(const Recording& recording) {
    std::vector<TracedAttempt> all;
    for (auto& attempt : recording.database().all<AttemptRow>("SELECT * FROM attempt ORDER BY id")) {
        const auto run = recording.find<RunRow>(attempt.run);
        if (!run || !given(run->first_step) || run->first_step > recording.lastStep()) continue;
        all.push_back({recording.get<CompileRow>(attempt.compile), std::move(attempt), recording.run(run->id)});
    }
    return all;
}

StepId endOfCompiledFunction(const Recording& recording, const AttemptRow& attempt) {
    const auto run = recording.database().first<RunId>(
        "SELECT run.id FROM run CROSS JOIN frame ON frame.id = run.frame"
        " WHERE run.id >= ? AND attempt = ? AND code = ? ORDER BY run.id LIMIT 1",
        attempt.run, attempt.id, recording.get<CompileRow>(attempt.compile).code);
    return recording.run(run.value_or(attempt.run)).last_step;
}

std::vector<RunRow> callsOf(const Recording& recording, RunId parent, RunRange range, std::size_t most) {
    std::vector<RunRow> runs;
    for (const auto id : recording.database().all<RunId>(std::string(select_calls) + " LIMIT ?5", parent, range.first,
                                                         range.last, recording.lastStep(), most)) {
        runs.push_back(recording.run(id));
    }
    return runs;
}

std::optional<RunRange> spanOfCalls(const Recording& recording, RunId parent, RunRange range) {
    const auto end = [&](const char* order) {
        return recording.database().first<RunId>(std::string(select_calls) + order, parent, range.first, range.last,
                                                 recording.lastStep());
    };
    const auto first = end("");
    const auto last = end(" DESC");
    return first && last ? std::optional(RunRange{*first, *last}) : std::nullopt;
}

}  // namespace unspool
