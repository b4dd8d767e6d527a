// The lines and the functions that put the most operations into graphs.
#pragma once

#include "recorder/diagnosis/call_path.h"
#include "recorder/replay/cost_loops.h"
#include "recorder/replay/stages.h"

namespace unspool {

struct BusyLine {
    SourceLine at;  // the innermost that is the user's or a library's
    StepId step{};  // of its first operation
    std::int64_t operations = 0;
};

struct GraphSizes {
    explicit GraphSizes(const Recording& recording);
    std::map<CompileId, std::int64_t> operations;
    std::vector<BusyLine> lines;  // the busiest first
};

/// The user's or a library's line behind a step. PyTorch's own if there is no such line.
SourceLine lineBehind(const Recording& recording, StepId step);

/// The lines that a kernel came from, each once.
std::vector<SourceLine> linesOf(const Recording& recording, const Kernel& kernel);

/// The calls of one kernel from the same lines, in one half of a graph.
struct SlowKernel {
    std::string name;
    KernelKind kind{};
    CompileId compile{};
    bool backward = false, by_device = false;
    std::vector<SourceLine> lines;
    int calls = 0;       // in one run of the graph
    double seconds = 0;  // of those calls
    double share = 0;    // of the time of all kernels, in the whole run
};

struct SlowKernels {
    explicit SlowKernels(const Recording& recording);
    std::vector<SlowKernel> all;  // the largest share first
};

/// "x.size(0) was 2, and is now 3": why the function was compiled again. Empty for its first compile.
std::string whatDiffers(const Recording& recording, CompileId compile);
/// "12.3 µs"
std::string durationText(double seconds);

/// The function that a loop calls, and that makes most of its operations.
struct LoopBody {
    std::string function;
    SourceLine defined;
    std::int64_t calls = 0, operations = 0;
};
std::optional<LoopBody> bodyOf(const Recording& recording, const UnrolledLoop& loop);

}  // namespace unspool
