// What a log says of a graph break, or of an exception that ended a compile.
#pragma once

#include "recorder/format/backend.h"
#include "recorder/logs/frames.h"

namespace unspool::logs {

struct Stop {
    std::string message;
    std::string exception = {}, traceback = {};
    Frames frames = {};       // that were being traced. Those of a break begin with the callers
    bool skips_rest = false;  // the function was compiled up to it, and runs as plain Python from there

    Cause cause() const;
    /// Whether it is something that the tracer cannot do, and not a fault.
    bool isBreak() const;
};

Stop readBreak(std::string_view text);
/// `traceback` is empty before PyTorch 2.6.
Stop readFailure(const Json& metrics, std::string_view traceback);

/// The function whose call the tracer stopped at.
struct Callee {
    std::string qualname, path;
    Cause cause{};
};
std::optional<Callee> calleeIn(std::string_view message);

struct BackendFault {
    FailureEntry entry;
    Frames raised;
    std::string backend;
};
BackendFault backendFaultOf(const Stop& stop);

}  // namespace unspool::logs
