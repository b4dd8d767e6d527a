// What a user gives to be read. A TORCH_TRACE log, or a folder of them, is first turned into recordings.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "recorder/format/files.h"

namespace unspool::logs {

/// Whether it can only be a log or a folder of logs, if it is anything that can be read.
bool mayBeLog(const std::filesystem::path& path);

/// Throws unless it is or holds a log. It reads only as far as the first record.
void requireLog(const std::filesystem::path& path);

class Input {
public:
    /// A recording, or a folder that has any, is left as it is. `source` is the folder of the program's files.
    /// `poll` is called now and then, and may throw.
    explicit Input(const std::filesystem::path& path, const std::filesystem::path& source = {},
                   const std::function<void()>& poll = {});

    /// A recording, or a job's folder. It lasts as long as this or a copy does.
    const std::filesystem::path& path() const { return path_; }
    /// The same, but of logs of several processes, only the recording of the lowest rank.
    const std::filesystem::path& first() const { return recordings_.empty() ? path_ : recordings_.front(); }
    /// Those that were made from logs.
    const std::vector<std::filesystem::path>& recordings() const { return recordings_; }

private:
    std::filesystem::path path_;
    std::shared_ptr<TemporaryFolder> folder_;
    std::vector<std::filesystem::path> recordings_;
};

/// Keeps the recordings of logs, as `unspool record` would have named them. `output` may be a folder. Gives the files.
std::vector<std::filesystem::path> importLogs(const std::filesystem::path& path, const std::filesystem::path& source,
                                              const std::filesystem::path& output);

}  // namespace unspool::logs
