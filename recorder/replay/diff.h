// What differs between two recordings. Addresses, timings, paths and moved lines do not count.
#pragma once

#include "recorder/replay/alignment.h"
#include "recorder/replay/problems.h"

namespace unspool {

struct VerdictChange {
    std::string function, file;
    std::vector<std::string> before, after;  // "skipped (rule)"; none if the tracer never met the function
};

/// The first steps that differ. One is missing if its trace ended first.
struct Parting {
    StepId before{}, after{};
};

struct Diff {
    std::vector<Problem> gone, come;
    std::vector<VerdictChange> verdicts;
    std::optional<Parting> parting;
    /// Only for a recording of each engine. Then `parting` is its disagreement, the problems are the blockers on
    /// whose lines the other has none, and verdicts are not compared: each engine models other functions.
    std::optional<Alignment> alignment;

    bool empty() const {
        const bool unrelated = alignment && alignment->traces > 0 && alignment->lined_up == 0;
        return gone.empty() && come.empty() && verdicts.empty() && !parting && !unrelated;
    }
};

Diff diff(const Recording& before, const Recording& after);
std::optional<Parting> partingOf(const Recording& before, const Recording& after);

/// The same for a problem in any recording of the program, wherever its line has moved.
std::string identityOf(const Recording& recording, const Problem& problem);

}  // namespace unspool
