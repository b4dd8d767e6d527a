// The recordings of a job's processes, in one folder.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

/// The files named *.unspool, with "rank2" before "rank10". Refuses a folder that has none.
std::vector<std::filesystem::path> recordingsIn(const std::filesystem::path& folder);

/// A folder's recordings. For a file: that one, and then those that the other processes of its run left beside it.
std::vector<std::filesystem::path> recordingsOfRun(const std::filesystem::path& source);

}  // namespace unspool
