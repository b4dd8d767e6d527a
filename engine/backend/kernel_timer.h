// Times each kernel of one piece of generated code, in a few of its runs.
#pragma once

#include <map>

#include "engine/backend/clock.h"
#include "engine/backend/compile_log.h"

namespace unspool::backend {

/// It follows the lines of Inductor's Python wrapper, so it sees generated kernels and library calls alike. A CUDA
/// graph that is replayed runs none of those lines.
class KernelTimer {
public:
    /// `key` is the name of the wrapper's file.
    KernelTimer(CompileLog& log, int listing, std::string key, std::string_view code);

    /// Makes the call of a CompiledFxGraph, and says whether its kernels were timed.
    bool run(python::Call& call);
    /// Stores what the device has finished, and says whether that was all.
    bool store();

private:
    struct Tracing;
    using Spans = std::vector<std::pair<int, Span>>;  // of one run, with their lines
    static int traced(PyObject* self, PyFrameObject* frame, int event, PyObject* argument);

    CompileLog& log_;
    int listing_;
    std::string key_;
    std::set<int> lines_;
    std::int64_t runs_ = 0, runs_stored_ = 0;
    std::vector<Spans> unread_;
    std::map<int, std::vector<std::int64_t>> times_;
    int part_ = 0;
};

}  // namespace unspool::backend
