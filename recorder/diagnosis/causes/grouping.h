// Gathers a recording's problems under their causes.
#pragma once

#include <map>
#include <vector>

#include "recorder/diagnosis/finding.h"

namespace unspool {

struct Grouped {
    std::vector<Finding> findings;  // in the order that they began
    /// These map a finding to an earlier one, by their places in `findings`.
    std::map<std::size_t, std::size_t> parents;  // the break that made the piece in which it happened
    std::map<std::size_t, std::size_t> wholes;   // the finding that has the same cause, and should hold it
};
Grouped groupUnderCauses(const Recording& recording);
/// What compiling so many operations adds to a finding's weight.
int weightOfOperations(std::int64_t operations);

}  // namespace unspool
