// Whether one run of a program is better or worse than another, and by how much.
#pragma once

#include "recorder/replay/profile.h"

namespace unspool {

/// It is `mixed` where some things got better and others worse.
UNSPOOL_WORDS(Standing, same, better, worse, mixed)

struct CountChange {
    std::string name;  // "errors", "findings", "graphs" or "recompiles"
    std::int64_t before = 0, after = 0;
};

struct CallTimeChange {
    std::string function;
    double before = 0, after = 0;  // seconds
    Estimate speedup;              // above 1 if the later run is the faster
};

struct CostChange {
    Standing standing{};
    std::vector<CountChange> counts;
    double compiling_before = 0, compiling_after = 0;  // seconds. Caches sway them too much for them to be judged
    std::vector<CallTimeChange> calls;                 // of the functions that both runs timed
};

/// None unless PyTorch itself traced both runs.
std::optional<CostChange> costChangeOf(const Recording& before, const Recording& after);
/// "B is better: …". Empty if they are the same, and no call was timed in both.
std::string describeCostChange(const CostChange& change);

}  // namespace unspool
