// Which file each process of a recorded job writes. Only the output's folder need be shared between hosts.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "recorder/format/rows.h"

namespace unspool {

class Writer;

/// Refuses a path that cannot be written, holds something other than a recording, or is being recorded to.
void checkWritable(const std::filesystem::path& path);

/// Moves the recording at `path` to "PATH-previous", unless it has nothing in it. So a program that dies as it starts
/// costs no recording, however often it is run.
void keepPrevious(const std::filesystem::path& path);

/// The same, but nothing stays at `path`. False if it is in use or gone, or a file of the user's is in the way.
bool retire(const std::filesystem::path& path);

/// This process's rank in a distributed job, as its launcher set it. Empty outside one.
std::string rankInEnvironment();

inline bool isFirstRank(const std::string& rank) {
    return rank.empty() || rank == "0";
}

/// What `unspool record` tells the processes that it starts.
struct Destination {
    std::filesystem::path output;  // a file, or a folder that exists
    std::string run;               // marks the files of this one `record`; empty inside `unspool.record`

    /// Starts this process's recording. The first to ask gets `output` itself, unless that is a folder or its rank is
    /// above zero. The others get a file named by host and rank.
    std::shared_ptr<Writer> claim(std::vector<MetaRow> facts, const std::string& rank) const;
    /// Starts one in a new file beside `output`, or in it.
    std::shared_ptr<Writer> claimFurther(std::vector<MetaRow> facts, const std::string& rank) const;
    /// The files of this run so far: `output` first, then by name.
    std::vector<std::filesystem::path> claimed() const;
};

/// The recordings that the other processes of the same run left beside this one, by name.
std::vector<std::filesystem::path> recordingsBeside(const std::filesystem::path& path);

/// A fact about the recording at `path`. Empty if there is none, or it cannot be read.
std::string metaAt(const std::filesystem::path& path, std::string_view key);

}  // namespace unspool
