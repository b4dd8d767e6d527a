// Finishes a recording: by its own process, or by another after a crash.
#pragma once

#include <filesystem>
#include <string>

#include "recorder/storage/database.h"

namespace unspool {

void setMeta(Database& database, std::string_view key, std::string_view value);

/// Marks the recording complete, or cut off if a trace was in progress or the recorder had to stop.
void seal(Database& database);

/// If a dead process left its ring beside the recording, stores the rest of it and seals the file.
/// Leaves alone a recording that is still being written, and one that may not be written to.
void recover(const std::filesystem::path& recording);

}  // namespace unspool
