// The backend's failures, and the operations that each can be narrowed to.
#pragma once

#include <optional>

#include "recorder/format/backend.h"
#include "recorder/replay/stages.h"

namespace unspool {

struct BackendFailure {
    FailureEntry entry;
    CompileId compile{};
    std::string kernel;          // that did not compile, or that was running
    std::string copied_from;     // "kernels.py:12", with its whole path, if that kernel is not of Inductor's making
    std::string wrapper_line;    // of the generated Python, that was running
    bool checks_result = false;  // it is not the kernel that raised, but the check of what it gave
    std::vector<Node> suspects;  // of the tracer's graph, in order. None if it cannot be narrowed
};

/// The failure behind a problem, if the backend had a part in it.
std::optional<BackendFailure> failureBehind(const Recording& recording, const ProblemRow& problem);

/// "relu" for the targets `torch.nn.functional.relu` and `torch.ops.aten.relu.default`.
std::string operationOf(const Node& node);

/// The operations whose kernels check their data on the device, as an index is checked against its size.
std::vector<Node> checksOnDeviceIn(const Graph& graph);

/// The same as the user would call it: "indexing" for `operator.getitem`.
std::string shortNameOf(const Node& node);
/// The part of a backend's exception that says what is wrong, on one line: for a compiler, its first error.
std::string ownWordsOf(std::string_view exception, std::string_view message);
/// The settings that differed from their defaults when a compile's backend was called.
std::vector<SettingEntry> changedSettingsOf(const Recording& recording, CompileId compile);

}  // namespace unspool
