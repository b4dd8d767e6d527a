// Creates the format, and tells a recording from any other file.
#pragma once

#include <filesystem>

#include "recorder/storage/database.h"

namespace unspool {

inline constexpr int format_version = 1;

void createSchema(Database& database);

/// Whether the file starts as a recording of any version does.
bool looksLikeRecording(const std::filesystem::path& path);

/// Opens a file that may come from anyone. Refuses all but a recording with exactly the format's schema.
Database openChecked(const std::filesystem::path& path, Database::Access access);

}  // namespace unspool
