// Keeps what an earlier release recorded, and this one would not, out of a report.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

/// Whether the recording was screened as it was made.
bool wasScreened(const Recording& recording);
/// Whether it was made with --keep-data.
bool keptData(const Recording& recording);

/// Reads the recording's code and values once, and gives what to pass each later row through.
Database::Filter screenFor(const Recording& recording);

}  // namespace unspool
