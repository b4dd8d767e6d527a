// Finishes a recording: by its own process, or by another after a crash.
#pragma once

#include "recorder/storage/database.h"

namespace unspool {

void setMeta(Database& database, std::string_view key, std::string_view value);
std::string metaOf(const Database& database, std::string_view key);

/// Marks the recording complete, or cut off if a trace was in progress or the recorder had to stop.
void seal(Database& database);

/// If a dead process left its ring beside the recording, stores the rest of it and seals the file.
/// Leaves alone a recording that may still be written, and one that may not be written to.
void recover(const std::filesystem::path& recording);
/// Recovers it only after a crash in the middle of a commit, which leaves even its facts unreadable.
void recoverIfMidCommit(const std::filesystem::path& recording);

struct OpenedFile {
    Database database;
    bool live = false;
};
/// Opens a recording for reading, as the current format, with every step that it has.
/// One that cannot be recovered where it is, is recovered in a private copy.
OpenedFile openRecovered(const std::filesystem::path& recording);

}  // namespace unspool
