// The branches on settings that led a trace to a line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recorder/diagnosis/call_path.h"

namespace unspool {

/// A constant from outside the trace, which a branch around the line tested.
struct Condition {
    std::string name, value;
    SourceLine at;
    StepId step{};
};

/// The nearest argument of the step's own function that had to be True for the step to be reached.
std::optional<Condition> flagLeadingTo(const Recording& recording, StepId step);

/// In the library frames of a path, up to the user's own. The nearest come first.
std::vector<Condition> conditionsLeadingTo(const Recording& recording, const CallPath& path);

}  // namespace unspool
