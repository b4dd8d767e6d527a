// The program's own faults that show in a GPU's kernel: a Triton kernel of its own that is refused, and a failed
// assert.
#pragma once

#include "recorder/replay/backend_failures.h"

namespace unspool {

struct KernelFault {
    std::string kernel;
    std::string reason;
    std::string statement;  // that Triton refused. Empty if the error points at none
    SourceLine at;          // of that statement, or else of the kernel
    SourceLine call;        // the kernel's line that leads there, if the statement is in a helper
    std::vector<Node> launches = {};
};

/// None unless the error is Triton's, about a kernel that the user or a library wrote.
std::optional<KernelFault> kernelFaultOf(const Recording& recording, const ProblemRow& problem,
                                         const std::optional<BackendFailure>& failure);

struct AssertSuspects {
    std::vector<Node> nodes;
    bool was_blocking = false;  // each launch waited for its kernel, so the error was not late
};

/// Without a failure, the assert was reported outside compiled code, and any graph may have caused it.
AssertSuspects assertSuspectsOf(const Recording& recording, const std::optional<BackendFailure>& failure);

}  // namespace unspool
