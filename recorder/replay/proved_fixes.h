// The changes that `unspool fix` proved, as it stored them in the recording of its first run.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

struct ProvedChange {
    std::string title;
    std::string changes;  // what the program would do differently. Empty if it is safe
    /// Each begins with '@' before a place, or with '-' or '+' before a line of source.
    std::vector<std::string> lines;
};

/// Of the `meta` row. Its value has a line for each of the fields above, and those two begin with 'T' and 'C'.
std::string provedFixKey(std::string_view finding);
/// By the id of a finding.
std::vector<ProvedChange> provedFixOf(const Recording& recording, std::string_view finding);

}  // namespace unspool
