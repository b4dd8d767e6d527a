// Takes an earlier run's recordings out of a job's folder when a new run has replaced it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace unspool {

/// A new run takes over only the files of the same names. Other hosts, process ids or fewer ranks leave files that
/// would pass for its own.
class EarlierRuns {
public:
    /// Notes the finished recordings that `record` or `import` made in `folder`, if it is one, before the new run
    /// begins.
    explicit EarlierRuns(const std::filesystem::path& folder);

    /// Moves each run that the new `files` replace to "FILE-previous", whole, and tells the user.
    void setAside(const std::vector<std::filesystem::path>& files) const;

private:
    struct File {
        std::filesystem::path path;
        std::string run, rank, token;
    };

    std::vector<File> files_;
};

}  // namespace unspool
