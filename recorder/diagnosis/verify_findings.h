// Findings about what `verify` compared.
#pragma once

#include <vector>
#include "recorder/diagnosis/explanation.h"
#include "recorder/diagnosis/finding.h"
#include "recorder/format/checked_exports.h"
#include "recorder/format/comparisons.h"

namespace unspool {

class FindingTeller;

/// Wrong results, and as expected findings what was explained or could not be compared.
std::vector<Finding> verifyFindings(const Recording& recording);

/// What can be said of a wrong result that no recording holds.
Explanation explainUnrecorded(const Comparison& comparison);

/// How many elements are wrong, and the worst.
std::string elementsSentence(const Comparison& found);
void tellWrongExport(FindingTeller& teller, const Comparison& found, const ExportComparison& fault);

}  // namespace unspool
