// Which file each process of a recorded job writes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace unspool {

/// Refuses a path that cannot be written, holds something other than a recording, or is being recorded to.
void checkWritable(const std::filesystem::path& path);

std::string hostName();
/// This process's rank in a distributed job, as its launcher set it. Empty outside one.
std::string rankName();

/// What `unspool record` tells the processes that it starts.
struct Destination {
    std::filesystem::path output;  // a file, or a folder that exists
    std::filesystem::path roster;  // a private folder where processes list their files; may be empty or gone

    /// The file for this process. The first to ask gets `output` itself, unless that is a folder or its rank is
    /// above zero. The others get a file named by host and rank.
    std::filesystem::path claim() const;
    /// A new file beside `output`, or in it.
    std::filesystem::path further() const;
    /// The files claimed so far: `output` first, then by name.
    std::vector<std::filesystem::path> claimed() const;
};

}  // namespace unspool
