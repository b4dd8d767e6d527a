// What a summary says of how much `verify` compared.
#pragma once

#include <string>

#include "recorder/replay/comparisons.h"

namespace unspool {

/// "Compared 5 of 40 compiled calls with eager: 4 agree, 1 wrong."
std::string describeCompared(const ComparedCalls& counts);
/// The sizes at which the first few exported models were compared.
std::vector<std::string> describeCoverage(const Recording& recording);

}  // namespace unspool
