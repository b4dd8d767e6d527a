// What happened while compiled code ran. Each entry is stored in a bundle of its compile.
#pragma once

#include "recorder/format/row.h"
#include "recorder/format/words.h"

namespace unspool {

/// Why a call's time says nothing of later calls. Where several hold, the last in this list is stored.
/// `kernels_timed` is a call in which each kernel was timed by itself.
UNSPOOL_WORDS(SetAside, none, unknown, kernels_timed, warm_up, autotuning, capture, compiling)

/// One call of a compiled function, or its share of a backward. Times are in nanoseconds.
struct TimingEntry {
    std::int64_t call = 0;  // from 1 in the process. A backward has the number of its forward
    bool backward = false;
    bool eager = false;  // it ran uncompiled
    SetAside aside{};
    std::int64_t inputs = 0;  // a hash of the compiled object, the shapes of its arguments and the grad mode
    int thread = 0;           // from 1
    Microseconds began = 0;
    std::int64_t host = 0;
    std::int64_t device = 0;  // by the clock of a GPU. Zero if it used none
    UNSPOOL_ROW("timings", call, backward, eager, aside, inputs, thread, began, host, device)
};

/// One line of generated code that calls a kernel.
struct KernelTimeEntry {
    int listing = 0, line = 0;
    std::int64_t runs = 0;  // of the listing, as far as they were counted
    int samples = 0;
    std::int64_t median = 0;  // nanoseconds in one run
    bool by_device = false;
    UNSPOOL_ROW("kernel_times", listing, line, runs, samples, median, by_device)
};

/// One recording of a CUDA graph.
struct CaptureEntry {
    bool backward = false;
    std::string sizes;   // the dynamic sizes that it is for, joined by commas
    std::string reason;  // PyTorch's words, if there was a recording that did not fit
    CallerId caller{};
    UNSPOOL_ROW("captures", backward, sizes, reason, caller)
};

}  // namespace unspool
