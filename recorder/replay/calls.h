// The tree of attempts and inlined calls.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

struct TracedAttempt {
    CompileRow compile;
    AttemptRow attempt;
    RunRow run;
};

/// Those that have a step, in order.
std::vector<TracedAttempt> attemptsOf(const Recording& recording);

/// Where the compiled function ends. A native trace of a module goes on for a few steps, through `Module.__call__`.
StepId endOfCompiledFunction(const Recording& recording, const AttemptRow& attempt);

struct RunRange {
    RunId first{};
    RunId last{std::int64_t{1} << 48};
};

/// The first `most` calls of a run, among the runs of a range.
std::vector<RunRow> callsOf(const Recording& recording, RunId parent, RunRange range, std::size_t most);
/// The first and last of them, if there are any.
std::optional<RunRange> spanOfCalls(const Recording& recording, RunId parent, RunRange range);

}  // namespace unspool
