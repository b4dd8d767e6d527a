#include "recorder/writer/destination.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "recorder/format/error.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/ring.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

/// Making a link is atomic, so of two processes that want one name, one gets it.
bool enlist(const fs::path& roster, const fs::path& file) {
    return !roster.empty() && symlink(file.c_str(), (roster / file.filename()).c_str()) == 0;
}

fs::path named(const fs::path& output, const std::string& suffix) {
    const auto rank = rankName();
    const auto name = fmt::format("{}{}{}.unspool", hostName(), rank.empty() ? "" : "-rank" + rank, suffix);
    return fs::is_directory(output) ? output / name : output.parent_path() / (output.stem().string() + "." + name);
}

}  // namespace

void checkWritable(const fs::path& path) {
    const auto refuse = [&](const std::string& why) {
        throw Error(fmt::format("cannot write {}: {}", path.string(), why));
    };
    std::error_code problem;
    if (path.empty()) throw Error("the output has no name");
    const auto real = fs::weakly_canonical(fs::absolute(path), problem);
    if (problem) refuse(problem.message());
    if (access((real.parent_path() / ".").c_str(), W_OK | X_OK) != 0) refuse(std::generic_category().message(errno));
    if (!fs::exists(real)) return;
    if (Ring::inUse(Ring::pathFor(real))) refuse("another process is recording to it");
    if (access(real.c_str(), W_OK) != 0) refuse(std::generic_category().message(errno));
    // An empty file holds nothing to lose, and is what mktemp hands out.
    if (!(fs::is_regular_file(real) && fs::is_empty(real)) && !looksLikeRecording(real)) {
        refuse("it exists and is not a recording, so it was left as it is");
    }
}

std::string hostName() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

std::string rankName() {
    for (const char* variable : {"RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"}) {
        const char* value = std::getenv(variable);
        const std::string_view rank = value == nullptr ? "" : value;
        if (!rank.empty() && rank.find_first_not_of("0123456789") == std::string_view::npos) return std::string(rank);
    }
    return {};
}

fs::path Destination::claim() const {
    const auto rank = rankName();
    if (!fs::is_directory(output) && (rank.empty() || rank == "0") && enlist(roster, output)) return output;
    if (auto plain = named(output, ""); (fs::is_directory(output) || !rank.empty()) && enlist(roster, plain))
        return plain;
    return further();
}

fs::path Destination::further() const {
    auto file = named(output, fmt::format("-pid{}", getpid()));
    for (int copy = 2; fs::exists(file); ++copy) file = named(output, fmt::format("-pid{}-{}", getpid(), copy));
    enlist(roster, file);
    return file;
}

std::vector<fs::path> Destination::claimed() const {
    std::vector<fs::path> files;
    std::error_code gone;
    for (const auto& entry : fs::directory_iterator(roster, gone)) files.push_back(fs::read_symlink(entry));
    std::ranges::sort(files, {}, [&](const fs::path& file) { return std::pair(file != output, file); });
    return files;
}

}  // namespace unspool
