#include "recorder/writer/destination.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "recorder/format/formatted.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/seal.h"
#include "recorder/writer/writer.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

fs::path named(const fs::path& output, const std::string& rank, const std::string& suffix) {
    const auto name = formatted("{}{}{}.unspool", hostName(), rank.empty() ? "" : "-rank" + rank, suffix);
    return fs::is_directory(output) ? output / name : output.parent_path() / (output.stem().string() + "." + name);
}

fs::path previousOf(const fs::path& path) {
    return path.string() + "-previous";
}

/// An empty file holds nothing to lose, and is what mktemp hands out.
bool isUsersFile(const fs::path& path) {
    return fs::exists(path) && !(fs::is_regular_file(path) && fs::is_empty(path)) && !looksLikeRecording(path);
}

bool hasNothingInIt(const fs::path& recording) try {
    return !Database(recording, Database::Access::read)
                .first<int>("SELECT 1 FROM compile UNION ALL SELECT 1 FROM problem LIMIT 1");
} catch (const Error&) {
    return false;
}

long long microsecondsOf(const timespec& time) {
    return time.tv_sec * 1'000'000LL + time.tv_nsec / 1000;
}

/// Null if another process has the file, or one of this run has had it.
std::shared_ptr<Writer> tryToClaim(const fs::path& file, std::vector<MetaRow> facts, const std::string& run) {
    facts.push_back({"run", run});
    try {
        return std::make_shared<Writer>(
            file, facts, [&](const fs::path& path) { return run.empty() || metaAt(path, "run") != run; });
    } catch (const AlreadyRecording&) {
        return nullptr;
    }
}

}  // namespace

void checkWritable(const fs::path& path) {
    if (path.empty()) throw Error("the output has no name");
    const auto because = [&](const std::string& why) { return formatted("cannot write {}: {}", path.string(), why); };
    fs::path real;
    try {
        real = resolved(path);
        if (access((real.parent_path() / ".").c_str(), W_OK | X_OK) != 0) throwSystemError();
        if (!fs::exists(real)) return;
        if (access(real.c_str(), W_OK) != 0) throwSystemError();
    } catch (const Error& error) {
        throw Error(because(error.what()));
    }
    if (Ring::inUse(Ring::pathFor(real))) throw AlreadyRecording(because("another process is recording to it"));
    if (isUsersFile(real)) throw Error(because("it exists and is not a recording, so it was left as it is"));
    if (isUsersFile(previousOf(real))) throw Error(because(previousOf(real).string() + " is in the way"));
}

void keepPrevious(const fs::path& path) {
    if (!looksLikeRecording(path) || hasNothingInIt(path)) return;
    if (rename(path.c_str(), previousOf(path).c_str()) != 0) throwSystemError();
}

bool retire(const fs::path& path) {
    const auto ring = Ring::pathFor(path);
    if (Ring::inUse(ring) || isUsersFile(previousOf(path))) return false;
    std::error_code problem;
    if (!fs::exists(ring) && hasNothingInIt(path)) return fs::remove(path, problem);
    fs::rename(path, previousOf(path), problem);
    if (problem) return false;
    fs::rename(ring, Ring::pathFor(previousOf(path)), problem);  // a crash on another host leaves its last steps there
    return true;
}

std::string rankInEnvironment() {
    for (const char* variable : {"RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                 "PALS_RANKID", "FLUX_TASK_RANK", "SLURM_PROCID"}) {
        const char* value = std::getenv(variable);
        const std::string_view rank = value == nullptr ? "" : value;
        if (!rank.empty() && rank.find_first_not_of("0123456789") == std::string_view::npos) return std::string(rank);
    }
    return {};
}

// One `record` gives all its processes one mark. With a `record` for each rank, or inside `unspool.record`, there is no
// mark in common, and a file is this run's if it was written to after this one was started.
std::vector<fs::path> recordingsBeside(const fs::path& path) {
    const auto run = metaAt(path, "run");
    const auto started = metaAt(path, "started");
    const bool goes_by_time = !started.empty() && (run.empty() || !metaAt(path, "rank").empty());
    const auto is_of_this_run = [&](const fs::path& file) {
        const auto name = file.filename().string();
        const auto prefix = path.stem().string() + ".";
        if (name == path.filename() || !name.starts_with(prefix) || !name.ends_with(".unspool")) return false;
        struct stat status {};
        const bool is_later = goes_by_time && stat(file.c_str(), &status) == 0 &&
                              microsecondsOf(status.st_mtim) >= std::atoll(started.c_str());
        recoverIfMidCommit(file);
        return (!run.empty() && metaAt(file, "run") == run) ||
               (is_later && name.starts_with(prefix + metaAt(file, "host") + "-"));
    };
    std::vector<fs::path> files;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(path.parent_path() / ".", ignored)) {
        if (auto file = path.parent_path() / entry.path().filename(); is_of_this_run(file)) files.push_back(file);
    }
    std::ranges::sort(files,
                      [](const auto& left, const auto& right) { return strverscmp(left.c_str(), right.c_str()) < 0; });
    return files;
}

std::string metaAt(const fs::path& path, std::string_view key) {
    try {
        return fs::is_regular_file(path) ? metaOf(Database(path, Database::Access::read), key) : "";
    } catch (const Error&) {
        return {};
    }
}

std::shared_ptr<Writer> Destination::claim(std::vector<MetaRow> facts, const std::string& rank) const {
    const bool to_folder = fs::is_directory(output);
    auto writer = !to_folder && isFirstRank(rank) ? tryToClaim(output, facts, run) : nullptr;
    if (!writer && (to_folder || !rank.empty())) writer = tryToClaim(named(output, rank, ""), facts, run);
    return writer ? writer : claimFurther(std::move(facts), rank);
}

std::shared_ptr<Writer> Destination::claimFurther(std::vector<MetaRow> facts, const std::string& rank) const {
    auto file = named(output, rank, formatted("-pid{}", getpid()));
    for (int copy = 2; fs::exists(file); ++copy) file = named(output, rank, formatted("-pid{}-{}", getpid(), copy));
    facts.push_back({"run", run});
    return std::make_shared<Writer>(file, facts);
}

std::vector<fs::path> Destination::claimed() const {
    const bool to_folder = fs::is_directory(output);
    const auto prefix = to_folder ? "" : output.stem().string() + ".";
    std::vector<fs::path> files;
    std::error_code gone;
    for (const auto& entry : fs::directory_iterator(to_folder ? output : output.parent_path(), gone)) {
        const auto name = entry.path().filename().string();
        if (name != output.filename() && !(name.starts_with(prefix) && name.ends_with(".unspool"))) continue;
        recoverIfMidCommit(entry.path());
        if (metaAt(entry.path(), "run") == run) files.push_back(entry.path());
    }
    std::ranges::sort(files, {}, [&](const fs::path& file) { return std::pair(file != output, file); });
    return files;
}

}  // namespace unspool
