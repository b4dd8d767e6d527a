#include "recorder/logs/input.h"

#include <cstring>
#include <fstream>
#include <random>

#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/logs/limits.h"
#include "recorder/logs/process.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/earlier_runs.h"

namespace unspool::logs {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<fs::path>;

constexpr std::size_t patience_in_folder = 4 << 20;

[[noreturn]] void refuse(const fs::path& path) {
    throw Error(path.string() + (fs::is_directory(path) ? " holds no recording (*.unspool), and no TORCH_TRACE log"
                                                        : " is not an unspool recording, nor a TORCH_TRACE log"));
}

bool comesFirst(const fs::path& one, const fs::path& other) {
    return strverscmp(one.c_str(), other.c_str()) < 0;
}

bool isNamedRecording(const fs::path& path) {
    return lowered(path.extension().string()) == ".unspool";
}

Files filesIn(const fs::path& folder) {
    Files files;
    std::error_code ignored;
    for (const auto& each : fs::directory_iterator(folder, ignored)) {
        if (each.is_regular_file(ignored)) files.push_back(each.path());
    }
    std::ranges::sort(files, comesFirst);
    return files;
}

class Importer {
public:
    Importer(fs::path folder, std::vector<MetaRow> facts, SourceFolder& sources, const std::function<void()>& poll)
        : folder_(std::move(folder)), facts_(std::move(facts)), sources_(sources), poll_(poll) {}

    Files made;

    void read(const fs::path& log, std::size_t patience) try {
        const auto scanned = scan(log, patience, Process::interestIn, [&](Record& record) { take(record); });
        auto strange_lines = scanned.strange_lines;
        const bool has_compiles =
            std::ranges::any_of(members_, [](const Member& each) { return each.process->hasCompiled(); });
        if (members_.empty() && scanned.records > 0) add({});
        for (auto& each : members_) {
            const bool is_kept = has_compiles ? each.process->hasCompiled() : &each == &members_.front();
            std::vector<MetaRow> facts{{"log", log.filename().string()}, {"rank", each.rank}};
            if (is_kept) facts.push_back({"strange_lines", std::to_string(std::exchange(strange_lines, 0))});
            if (scanned.cut_off) facts.push_back({"cut_off", "1"});
            each.process->close(facts);
            if (is_kept) fs::rename(each.file, made.emplace_back(nameFor(each.rank)));
            fs::remove(each.file);
        }
        members_.clear();
    } catch (const Error& error) {
        throw Error(formatted("{}: {}", log.string(), error.what()));
    }

private:
    struct Member {
        std::string id, rank;
        fs::path file;
        std::unique_ptr<Process> process;
    };

    Member& add(const std::string& id) {
        if (members_.size() == most_processes)
            throw Error(
                formatted("it holds more than {} processes: give a folder with a log for each", most_processes));
        const auto file = folder_ / formatted("{}.part", members_.size());
        return members_.emplace_back(Member{id, {}, file, std::make_unique<Process>(file, facts_, sources_)});
    }

    // A process has a rank only once it has joined its group. Processes on different hosts may have the same id.
    void take(Record& record) {
        constexpr int records_between_polls = 1024;
        if (poll_ && ++records_ % records_between_polls == 0) poll_();
        const auto fit = [&](const Member& each) {
            return each.id != record.process                  ? 0
                   : each.rank == record.rank                 ? 2
                   : each.rank.empty() || record.rank.empty() ? 1
                                                              : 0;
        };
        const auto best = std::ranges::max_element(members_, {}, fit);
        auto& member = best != members_.end() && fit(*best) > 0 ? *best : add(record.process);
        if (!record.rank.empty()) member.rank = record.rank;
        member.process->read(record);
    }

    fs::path nameFor(const std::string& rank) {
        const auto stem = rank.empty() ? "unranked" : "rank" + rank;
        const int count = ++names_[stem];
        if (rank.empty()) return folder_ / formatted("unranked{}.unspool", count);
        return folder_ / (count == 1 ? stem + ".unspool" : formatted("{}_{}.unspool", stem, count));
    }

    fs::path folder_;
    std::vector<MetaRow> facts_;
    SourceFolder& sources_;
    const std::function<void()>& poll_;
    std::vector<Member> members_;
    std::map<std::string, int> names_;
    std::int64_t records_ = 0;
};

/// The lowest rank first.
Files importInto(const fs::path& folder, const fs::path& path, const fs::path& source, std::vector<MetaRow> facts,
                 const std::function<void()>& poll) {
    const bool is_folder = fs::is_directory(path);
    SourceFolder sources(source);
    facts.push_back({"engine", "dynamo"});
    if (!source.empty()) facts.push_back({"has_source", "1"});
    while (true) {
        Importer importer(folder, facts, sources, poll);
        for (const auto& each : is_folder ? filesIn(path) : Files{path})
            importer.read(each, is_folder ? patience_in_folder : longest_preamble);
        if (importer.made.empty()) refuse(path);
        std::ranges::sort(importer.made, comesFirst);
        if (!sources.refuseMismatches()) return importer.made;
        for (const auto& each : importer.made) fs::remove(each);
    }
}

void moveRecording(const fs::path& from, const fs::path& to) {
    const auto real = resolved(to);
    const auto draft = real.string() + formatted(".{:x}", std::random_device()());
    std::error_code problem;
    if (!fs::copy_file(from, draft, problem)) {
        const auto why = problem.message();
        fs::remove(draft, problem);
        throw Error(formatted("cannot write {}: {}", to.string(), why));
    }
    keepPrevious(real);
    fs::rename(draft, real);
}

}  // namespace

bool mayBeLog(const fs::path& path) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) return std::ranges::none_of(filesIn(path), isNamedRecording);
    if (!fs::is_regular_file(path, ignored)) return false;
    // Opening a recording a second time, and closing it, would drop this process's locks on it.
    if (isNamedRecording(path) || looksLikeRecording(path)) return false;
    std::string start(6, '\0');
    return std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) && start != "SQLite";
}

void requireLog(const fs::path& path) {
    struct Found {};
    const bool is_folder = fs::is_directory(path);
    try {
        for (const auto& each : is_folder ? filesIn(path) : Files{path})
            scan(each, is_folder ? patience_in_folder : longest_preamble, Process::interestIn,
                 [](Record& /*record*/) { throw Found{}; });
    } catch (const Found&) {
        return;
    }
    refuse(path);
}

Input::Input(const fs::path& path, const fs::path& source, const std::function<void()>& poll) : path_(path) {
    if (!mayBeLog(path)) return;
    folder_ = std::make_shared<TemporaryFolder>();
    recordings_ = importInto(folder_->path(), path, source,
                             {{"stands_for", path.string()}, {"source_folder", source.string()}}, poll);
    path_ = recordings_.size() == 1 ? recordings_.front() : folder_->path();
}

Files importLogs(const fs::path& path, const fs::path& source, const fs::path& output) {
    if (!fs::exists(path)) throw Error(path.string() + ": No such file or directory");
    if (!fs::is_directory(path) && !mayBeLog(path)) throw Error(path.string() + " is not a TORCH_TRACE log");
    const bool to_folder = fs::is_directory(output) || !output.has_filename();
    if (!to_folder) checkWritable(output);
    const TemporaryFolder folder;
    const auto made = importInto(folder.path(), path, source, {{"run", formatted("{:x}", std::random_device()())}}, {});
    if (to_folder) fs::create_directories(output);
    Files kept;
    for (const auto& each : made) {
        checkWritable(kept.emplace_back(
            to_folder      ? output / each.filename()
            : kept.empty() ? output
                           : output.parent_path() / (output.stem().string() + "." + each.filename().string())));
    }
    const EarlierRuns earlier_runs(output);
    for (std::size_t index = 0; index < made.size(); ++index) moveRecording(made[index], kept[index]);
    earlier_runs.setAside(kept);
    return kept;
}

}  // namespace unspool::logs
