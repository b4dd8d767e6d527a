// What later calls cost, and how that compares with the calls that ran uncompiled.
#pragma once

#include "recorder/format/timings.h"
#include "recorder/replay/cost.h"
#include "recorder/replay/estimate.h"

namespace unspool {

/// The typical time of a call, in seconds.
struct CallTime {
    std::int64_t calls = 0;  // that it rests on
    Estimate whole;          // with the backward
    double backward = 0;
    double host = 0;  // of the forward, by the CPU's clock
    bool by_device = false;
};

struct Speedup {
    Estimate ratio;  // above 1 if compiled calls are the faster
    CallTime compiled, eager;
    bool alike = true;  // each call was compared only with calls on inputs of the same shapes

    bool isFaster() const { return ratio.low > 1; }
    bool isSlower() const { return ratio.high < 1; }
};

/// The calls that began in one of a function's graphs.
struct GraphProfile {
    CompileId compile{};
    CallTime time;
    std::optional<Speedup> speedup;
};

struct CallsSetAside {
    std::int64_t calls = 0;
    double seconds = 0;
};

struct CallProfile {
    CompileId entry{};   // the first compile of the function that the program called
    ProfileEntry calls;  // its times are the sums of `timed_calls`
    std::int64_t timed_calls = 0, eager_calls = 0;
    std::map<SetAside, CallsSetAside> set_aside = {};  // compiled ones
    std::optional<CallTime> time = {};                 // none if no call was timed, or in an older recording
    std::optional<Speedup> speedup = {};               // none without a few timed calls of each kind
    std::vector<GraphProfile> graphs = {};
    std::vector<std::pair<Microseconds, Microseconds>> compiling = {};  // when each call that compiled began and ended

    /// What the first calls took beyond a later one: compiling, warming up, tuning and recording.
    double startingSeconds() const;
    /// How many calls save that much. None unless compiled calls were seen to be faster.
    std::optional<std::int64_t> breakEvenCalls() const;
};

/// The slowest first. Empty unless it was recorded with --profile.
const std::vector<CallProfile>& profileOf(const Recording& recording);
std::vector<TimingEntry> timingsOf(const Recording& recording, CompileId compile);

/// One line of generated code that calls a kernel.
struct KernelTime {
    Kernel kernel;
    CompileId compile{};
    bool backward = false;
    KernelTimeEntry time;
};

std::vector<KernelTime> kernelTimesOf(const Recording& recording);

}  // namespace unspool
