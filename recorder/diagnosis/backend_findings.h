// Findings about what happens past the tracer.
#pragma once

#include <vector>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/finding.h"
#include "recorder/replay/backend_failures.h"

namespace unspool {

/// Gives a finding that is the backend's its topic, stage and line. Leaves any other as it is.
void placeInBackend(const Recording& recording, Finding& finding);
/// About what makes a compile slow. They have no problems.
std::vector<Finding> costFindings(const Recording& recording);
/// About what makes later calls slow. Nor have they.
std::vector<Finding> slowCallFindings(const Recording& recording);
std::vector<Finding> cudaGraphFindings(const Recording& recording);
/// One of those, about a compile. It is at `step` if that is given, and else where the function was compiled.
Finding slowRunFinding(const Recording& recording, Topic topic, CompileId compile, StepId step);

/// Whether the program died of a device-side assert after its compiled call had returned, and a graph may have caused
/// it.
bool isLateDeviceAssert(const Recording& recording, const std::vector<Finding>& others);

/// What the backend raised, if it had a part in the finding.
std::optional<BackendFailure> failureOf(const Recording& recording, const Finding& finding);
/// The line of the user's or a library's that the backend ran, and that raised: a pass, a hook, or a whole backend.
std::optional<Site> raiserOf(const Recording& recording, const Finding& finding, const BackendFailure& failure);
/// The first suspect of each line, or none if they are on too many lines to be of use.
std::vector<Node> suspectsToShow(const Recording& recording, const BackendFailure& failure);

}  // namespace unspool
