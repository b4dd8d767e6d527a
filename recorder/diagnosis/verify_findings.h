// Findings about what `verify` compared.
#pragma once

#include <vector>
#include "recorder/diagnosis/explanation.h"
#include "recorder/diagnosis/finding.h"
#include "recorder/format/comparisons.h"

namespace unspool {

/// Wrong results, and as expected findings what was explained or could not be compared.
std::vector<Finding> verifyFindings(const Recording& recording);

/// What can be said of a wrong result that no recording holds.
Explanation explainUnrecorded(const Comparison& comparison);

}  // namespace unspool
