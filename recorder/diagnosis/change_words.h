// What changed at a recompile, and the limit that recompiles hit, in words.
#pragma once

#include <string>

#include "recorder/format/changes.h"
#include "recorder/replay/recording.h"

namespace unspool {

/// "x.size(0)", "len(history)", "grad mode"
std::string subjectOf(const Recording& recording, const Change& change);
/// "x.size(0) was 2, and is now 3"
std::string describeChange(const Recording& recording, const Change& change);
/// A sentence that names the limit, and says what happens past it.
std::string describeLimit(const Recording& recording, const ProblemRow& problem);
/// Where the limit is set: "torch._dynamo.config.recompile_limit".
std::string nameOfLimit(const Recording& recording, const ProblemRow& problem);
int valueOfLimit(const Recording& recording, const ProblemRow& problem);

}  // namespace unspool
