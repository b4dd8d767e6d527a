// The recordings of a job's processes, in one folder.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

/// The files named *.unspool, with "rank2" before "rank10". Refuses a folder that has none.
std::vector<std::filesystem::path> recordingsIn(const std::filesystem::path& folder);

}  // namespace unspool
