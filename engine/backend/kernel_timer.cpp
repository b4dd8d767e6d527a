#include "engine/backend/kernel_timer.h"

#include <bit>

#include "engine/python/frame.h"
#include "recorder/format/text.h"
#include "recorder/format/timings.h"
#include "recorder/format/wrapper_calls.h"

namespace unspool::backend {

using namespace python;

namespace {

/// The first run tunes and loads the kernels, and the second may record a CUDA graph.
bool timesKernels(std::int64_t run) {
    constexpr std::int64_t last = 4096;
    if (run < 64) return run % 8 == 2;
    return run <= last && std::has_single_bit(static_cast<std::uint64_t>(run));
}

}  // namespace

struct KernelTimer::Tracing {
    const KernelTimer& timer;
    Spans spans = {};
    const PyFrameObject* running = nullptr;  // the frame that is in the last span's line
    HostClock::time_point began = {};
    std::unordered_map<PyObject*, std::pair<Object, bool>> is_wrapper = {};  // by code, which it keeps alive

    void end() {
        running = nullptr;
        spans.back().second.host = nanosecondsFrom(began, HostClock::now());
        spans.back().second.ended = timer.log_.clock.mark();
    }

    void reach(PyFrameObject* frame) {
        const Handle handle = reinterpret_cast<PyObject*>(frame);
        const auto code = codeOf(handle);
        const auto [known, is_new] = is_wrapper.try_emplace(code.ptr(), code, false);
        if (is_new) known->second.second = baseName(text(peek(code, "co_filename"_py))).starts_with(timer.key_);
        if (!known->second.second || !timer.lines_.contains(lineOf(handle))) return;
        timer.log_.clock.keepBusy();
        spans.push_back({lineOf(handle), {0, timer.log_.clock.mark()}});
        running = frame;
        began = HostClock::now();
    }
};

KernelTimer::KernelTimer(CompileLog& log, int listing, std::string key, std::string_view code)
    : log_(log), listing_(listing), key_(std::move(key)) {
    for (const auto& each : callsInWrapper(code)) lines_.insert(each.line);
}

int KernelTimer::traced(PyObject* self, PyFrameObject* frame, int event, PyObject* /*argument*/) {
    auto& tracing = *static_cast<Tracing*>(PyCapsule_GetPointer(self, nullptr));
    try {
        if (frame == tracing.running && (event == PyTrace_LINE || event == PyTrace_RETURN)) tracing.end();
        if (tracing.running == nullptr && event == PyTrace_LINE) tracing.reach(frame);
    } catch (Interruption& interruption) {
        raise(std::move(interruption.exception));
        return -1;
    }
    return 0;
}

bool KernelTimer::run(Call& call) {
    // A debugger or a coverage tool has the same slot, and keeps it.
    const auto tracer = [] { return python::call(PySys_GetObject("gettrace")); };
    if (!timesKernels(runs_++) || lines_.empty() || present(tracer()) || log_.clock.isCapturing()) return false;
    Tracing tracing{*this};
    const auto capsule = attempt(PyCapsule_New(&tracing, nullptr, nullptr));
    if (!capsule) return false;
    PyEval_SetTrace(traced, capsule.ptr());
    call.proceed();
    if (PyThreadState_Get()->c_traceobj == capsule.ptr()) PyEval_SetTrace(nullptr, nullptr);
    if (tracing.spans.empty()) return false;
    if (!call.exception()) unread_.push_back(std::move(tracing.spans));
    return true;
}

bool KernelTimer::store() {
    const bool by_device = static_cast<bool>(log_.clock);
    if (log_.clock.isCapturing()) return unread_.empty();
    auto waiting = std::exchange(unread_, {});  // asking the device lets other threads run
    bool has_news = std::exchange(runs_stored_, runs_) != runs_;
    for (auto& run : waiting) {
        if (!run.back().second.hasEnded()) {
            unread_.push_back(std::move(run));
            continue;
        }
        std::map<int, std::int64_t> sums;
        for (const auto& [line, span] : run) sums[line] += by_device ? span.onDevice() : span.host;
        for (const auto& [line, sum] : sums) {
            if (sum > 0) times_[line].push_back(sum);
        }
        has_news = true;
    }
    std::vector<KernelTimeEntry> entries;
    for (auto& [line, times] : times_) {
        std::ranges::sort(times);
        entries.push_back(
            {listing_, line, runs_, static_cast<int>(times.size()), times[(times.size() - 1) / 2], by_device});
    }
    if (has_news && !entries.empty()) part_ = log_.add(entries, part_);
    return unread_.empty();
}

}  // namespace unspool::backend
