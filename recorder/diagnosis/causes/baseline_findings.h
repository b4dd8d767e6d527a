// The findings as a baseline knows them.
#pragma once

#include "recorder/diagnosis/finding.h"

namespace unspool {

/// A stored baseline must go on passing as findings are gathered better. So it sees the parts of a finding that was
/// merged from several, and does not see a break that used to count as a part of another's cost.
std::vector<const Finding*> findingsForBaseline(const Recording& recording);

}  // namespace unspool
