// The lines of source that a report shows. All of them pass through here, so that the report can list them.
#pragma once

#include <map>

#include "recorder/html/markup.h"
#include "recorder/replay/recording.h"

namespace unspool::html {

class Sources {
public:
    struct File {
        std::string path;
        bool user = false;
        std::map<int, std::string> lines;
    };

    /// Takes in those of the lines that were recorded, and gives their file's index.
    std::size_t disclose(const Recording& recording, FileId file, int first, int last);
    const std::vector<File>& files() const { return files_; }

    bool shows_fixes = false;  // whose lines are not among `files`

    struct Count {
        std::int64_t lines = 0, files = 0;
    };
    Count writeSection(Markup& page, bool keeps_data) const;

private:
    std::map<std::pair<std::filesystem::path, FileId>, std::size_t> indexes_;
    std::vector<File> files_;
};

}  // namespace unspool::html
