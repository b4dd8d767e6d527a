// What `verify` compared, and the steps that a wrong result leads to.
#pragma once

#include "recorder/format/comparisons.h"
#include "recorder/replay/recording.h"

namespace unspool {

/// Counts of compiled calls. Those that were checked are in one of the five after `calls`.
struct ComparedCalls {
    std::int64_t calls = 0;
    std::int64_t agreed = 0;
    std::int64_t explained = 0;  // by rounding, a tie or the program's own branch
    std::int64_t partly_compared = 0;
    std::int64_t wrong = 0;
    std::int64_t not_compared = 0;
    std::int64_t unchecked_graphs = 0;  // that ran only in calls outside the sample
    std::int64_t exports = 0;           // the exported models, each of which is also counted as a call

    std::int64_t compared() const { return agreed + explained + partly_compared + wrong; }
};

/// None if `verify` did not make the recording.
std::optional<ComparedCalls> comparedCalls(const Recording& recording);
/// In the order made.
const std::vector<Comparison>& comparisonsOf(const Recording& recording);
/// That of a wrong result's problem, or of the `lead` of any finding of `verify`. Null for other problems.
const Comparison* comparisonOf(const Recording& recording, const ProblemRow& problem);
/// What `comparisonOf` looks for in a problem's `context`.
std::string markOf(const Comparison& comparison);

/// A node that a wrong result was narrowed to.
struct WrongOperation {
    NodeId node{};
    std::string name;  // of its operator
    StepId step{};
};

/// In the graph's order.
std::vector<WrongOperation> operationsOf(const Recording& recording, const Comparison& comparison);
/// The lines of one kind among the comparison's `eager_lines`. They have paths, but no file of any recording.
std::vector<SourceLine> linesOf(const Comparison& comparison, EagerLine kind);
/// With the recording's file of that path, if it has one.
SourceLine inRecording(const Recording& recording, SourceLine line);
/// Where eager and Dynamo's trace take different ways through the user's code.
struct Fork {
    SourceLine branch;  // the last line that both ran. It has no number if only eager called the function
    StepId step{};      // of `branch`
    SourceLine onward;  // the next line, which only one of them ran
    bool by_eager = false;
};

/// The first branch, unless the graph has gone wrong before it. Without one, the first call that only eager makes.
std::optional<Fork> forkOf(const Recording& recording, const Comparison& comparison);
/// The line that gives eager's first value that no graph computed, if no more than that is known.
std::optional<SourceLine> lostLineOf(const Recording& recording, const Comparison& comparison);

/// Gives a wrong result's problem the step and line where it begins, which only the reader can look up.
void placeWrongResult(const Recording& recording, ProblemRow& problem);
/// The value that Dynamo read from the program and made the comparison's `constant`, if there is such a one.
std::optional<ValueRow> sourceOfConstant(const Recording& recording, const Comparison& comparison);
/// The file that the comparison's script loads. Empty without --keep-data.
std::string keptDataOf(const Recording& recording, const Comparison& comparison);

}  // namespace unspool
