#include "recorder/replay/job.h"

#include <algorithm>
#include <cstring>

#include "recorder/format/text.h"
#include "recorder/writer/destination.h"

namespace unspool {

std::vector<std::filesystem::path> recordingsIn(const std::filesystem::path& folder) {
    std::vector<std::filesystem::path> files;
    std::error_code problem;
    for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
        if (lowered(entry.path().extension().string()) == ".unspool" && !entry.is_directory())
            files.push_back(entry.path());
    }
    if (problem) throw Error(folder.string() + ": " + problem.message());
    if (files.empty()) throw Error(folder.string() + " holds no recording (*.unspool)");
    std::ranges::sort(files,
                      [](const auto& left, const auto& right) { return strverscmp(left.c_str(), right.c_str()) < 0; });
    return files;
}

std::vector<std::filesystem::path> recordingsOfRun(const std::filesystem::path& source) {
    if (std::error_code ignored; std::filesystem::is_directory(source, ignored)) return recordingsIn(source);
    auto files = recordingsBeside(source);
    files.insert(files.begin(), source);
    return files;
}

}  // namespace unspool
