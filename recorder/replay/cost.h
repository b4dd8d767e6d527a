// Where compile time went, what the caches did, and what the graphs became.
#pragma once

#include <map>
#include <optional>

#include "recorder/format/backend.h"
#include "recorder/replay/stages.h"

namespace unspool {

/// What PyTorch's many phases come to, in the order that they happen. `setup` is Inductor's imports, its
/// search for a compiler, and whatever else it does outside the others. `backend` is the same for any backend
/// but Inductor, which names no phases of its own.
UNSPOOL_WORDS(Activity, tracing, setup, cache, aot_autograd, graph_passes, lowering, fusion, code_generation,
              kernel_compile, autotuning, cuda_graphs, backend, guards)

struct Phase {
    std::string name;  // PyTorch's
    Activity activity{};
    int depth = 0;
    Microseconds began = 0, ended = 0;
    bool late = false;        // after the compile had ended, as a backward's usually is
    bool unfinished = false;  // the recording ends inside it
};

struct CompileCost {
    CompileRow row;
    std::vector<GraphId> graphs;  // that reached a backend
    double seconds = 0;           // with the late phases
    double late_seconds = 0;
    std::vector<Phase> phases;              // in the order begun
    std::map<Activity, double> activities;  // they add up to `seconds`
    std::vector<CacheEntry> caches;         // without their `parts`

    /// A hit only if nothing had to be compiled. None if no cache was asked.
    std::optional<CacheState> cache() const;
};

/// In the order begun. All times are zero for a recording of format 1.
const std::vector<CompileCost>& compileCosts(const Recording& recording);
/// Null for an unknown id.
const CompileCost* costOf(const Recording& recording, CompileId compile);

/// The kernels of all the code that a compile generated.
std::vector<Kernel> kernelsOf(const Recording& recording, const CompileCost& compile);
/// Why CUDA graphs were skipped.
std::vector<RemarkEntry> remarksOf(const Recording& recording, CompileId compile);

}  // namespace unspool
