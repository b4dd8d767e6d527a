#include "recorder/writer/earlier_runs.h"

#include <set>

#include "recorder/format/log.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/ring.h"
#include "recorder/writer/seal.h"

namespace unspool {
namespace {

bool hasOurName(const std::filesystem::path& path) {
    const auto name = path.stem().string();
    if (!metaAt(path, "log").empty()) return name.starts_with("rank") || name.starts_with("unranked");
    const auto host = metaAt(path, "host");
    return name == host || name.starts_with(host + "-rank") || name.starts_with(host + "-pid");
}

}  // namespace

EarlierRuns::EarlierRuns(const std::filesystem::path& folder) {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        const auto& path = entry.path();
        if (path.extension() != ".unspool" || entry.is_symlink() || Ring::inUse(Ring::pathFor(path))) continue;
        recover(path);
        if (auto run = metaAt(path, "run"); !run.empty() && hasOurName(path))
            files_.push_back({path, std::move(run), metaAt(path, "rank"), metaAt(path, "token")});
    }
}

// With a `record` for each rank, a finished file may be of a quick rank of this very job. But not if its rank has been
// recorded again, nor if the job has a process group, which no rank leaves before all have joined.
void EarlierRuns::setAside(const std::vector<std::filesystem::path>& files) const {
    const std::set<std::filesystem::path> paths(files.begin(), files.end());
    std::set<std::string> ranks, replaced;
    bool has_process_group = false;
    for (const auto& each : files) {
        ranks.insert(metaAt(each, "rank"));
        has_process_group |= !metaAt(each, "process_group").empty();
    }
    for (const auto& each : files_) {
        if (paths.contains(each.path) || (!each.rank.empty() && (has_process_group || ranks.contains(each.rank))))
            replaced.insert(each.run);
    }
    bool moved = false;
    for (const auto& each : files_) {
        if (replaced.contains(each.run) && metaAt(each.path, "token") == each.token) moved |= retire(each.path);
    }
    if (moved) tellUser("an earlier run's recordings in the folder were renamed to FILE-previous");
}

}  // namespace unspool
