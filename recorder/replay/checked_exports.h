// The exported models that `verify` checked, and the sizes that it tried on each.
#pragma once

#include "recorder/format/checked_exports.h"
#include "recorder/format/comparisons.h"
#include "recorder/replay/recording.h"

namespace unspool {

struct CheckedExport {
    std::string function;
    ExportForm form{};
    CallerId made{};
    std::vector<ExportTrial> trials;  // the example first
};

using NamedSizes = std::vector<std::pair<std::string, std::int64_t>>;

/// In the order made.
const std::vector<CheckedExport>& checkedExportsOf(const Recording& recording);
NamedSizes sizesIn(const ExportTrial& trial);

/// Null if the comparison is of a compiled call.
const ExportComparison* exportComparisonOf(const Recording& recording, const Comparison& comparison);
/// The step that made the node at fault, if the recording has that.
StepId stepOfWrongNode(const Recording& recording, const Comparison& comparison);
/// Gives the problem of a wrong export its line, and the step at which the export passed that.
void placeWrongExport(const Recording& recording, const Comparison& comparison, ProblemRow& problem);

}  // namespace unspool
