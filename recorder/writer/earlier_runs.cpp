#include "recorder/writer/earlier_runs.h"

#include <set>

#include "recorder/format/log.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/ring.h"
#include "recorder/writer/seal.h"

namespace unspool {
namespace {

bool hasOurName(const std::string& name, const Database& recording) {
    if (!metaOf(recording, "log").empty()) return name.starts_with("rank") || name.starts_with("unranked");
    const auto host = metaOf(recording, "host");
    return name == host || name.starts_with(host + "-rank") || name.starts_with(host + "-pid");
}

}  // namespace

EarlierRuns::EarlierRuns(const std::filesystem::path& folder) {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        const auto& path = entry.path();
        if (path.extension() != ".unspool" || !is_regular_file(entry.symlink_status(ignored))) continue;
        try {
            if (Ring::inUse(Ring::pathFor(path))) continue;
            recoverIfMidCommit(path);
            const Database recording(path, Database::Access::read);
            if (auto run = metaOf(recording, "run"); !run.empty() && hasOurName(path.stem(), recording))
                files_.push_back({path, std::move(run), metaOf(recording, "rank"), metaOf(recording, "token")});
        } catch (const Error& error) {
            logDebug(error.what());  // it stays, and the summary says what is wrong with it
        }
    }
}

// With a `record` for each rank, a finished file may be of a quick rank of this very job. But not if its rank has been
// recorded again, nor if the job has a process group, which no rank leaves before all have joined.
void EarlierRuns::setAside(const std::vector<std::filesystem::path>& files) const {
    if (files_.empty()) return;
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
