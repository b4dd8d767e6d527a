#include "app/cli/record.h"

#include <fmt/format.h>
#include <unistd.h>

#include "app/cli/child.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"
#include "recorder/report/terminal.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/seal.h"
#include "recorder/writer/writer.h"

namespace unspool::cli {
namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
public:
    TemporaryFolder() {
        auto name = (fs::temp_directory_path() / "unspool-XXXXXX").string();
        if (mkdtemp(name.data()) == nullptr)
            throw Error("cannot make a temporary folder: " + std::generic_category().message(errno));
        path_ = fs::absolute(name);
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }
    const fs::path& path() const { return path_; }

private:
    fs::path path_;
};

std::vector<std::string> commandFor(std::vector<std::string> program, const Installation& installation) {
    if (program.empty() || (program.size() == 1 && (program[0] == "--" || program[0] == "-m"))) {
        throw Error("record needs a script, -m MODULE or -- COMMAND (see --help)");
    }
    if (program[0] == "--") {
        program.erase(program.begin());
        if (!program[0].ends_with(".py") || access(program[0].c_str(), X_OK) == 0) return program;
    }
    if (!program[0].starts_with("-m") && access(program[0].c_str(), R_OK) != 0) {
        throw Error(fmt::format("cannot run {}: {}", program[0], std::generic_category().message(errno)));
    }
    program.insert(program.begin(), installation.python.string());
    return program;
}

fs::path preparedOutput(const std::string& output) {
    std::error_code problem;
    if (!output.ends_with('/') && !fs::is_directory(output, problem)) {
        checkWritable(output);
        return fs::absolute(output);
    }
    fs::create_directories(output, problem);
    if (!problem && access(output.c_str(), W_OK | X_OK) != 0) problem.assign(errno, std::generic_category());
    if (problem) throw Error(fmt::format("cannot write in {}: {}", output, problem.message()));
    return fs::absolute(output);
}

/// Children inherit these, so every Python below the program attaches too.
void announce(const Destination& destination, const Installation& installation) {
    const char* inherited = std::getenv("PYTHONPATH");
    const auto path =
        installation.boot().string() + (inherited == nullptr || *inherited == '\0' ? "" : std::string(":") + inherited);
    setenv("PYTHONPATH", path.c_str(), 1);
    setenv("UNSPOOL_OUTPUT", destination.output.c_str(), 1);
    setenv("UNSPOOL_ROSTER", destination.roster.c_str(), 1);
}

void noteEnding(const fs::path& file, const Ending& ending) {
    recover(file);
    if (Ring::inUse(Ring::pathFor(file))) return;  // a process that has outlived the program
    auto database = openChecked(file, Database::Access::write);
    database.execute("PRAGMA synchronous = OFF");
    setMeta(database, "ending", ending.described());
}

std::string closingLines(const Destination& destination, const Ending& ending, const RecordOptions& options,
                         const Installation& installation) {
    const bool to_folder = fs::is_directory(destination.output);
    auto files = destination.claimed();
    if (files.empty() && to_folder) return nothingCompiledText();
    if (!to_folder && (files.empty() || files.front() != destination.output)) {
        // An earlier recording must not pass for this run's.
        const Writer empty(destination.output,
                           {{"engine", options.engine}, {"python", installation.python_version}, {"host", hostName()}});
        if (files.empty()) files.push_back(destination.output);
    }
    const auto folder = to_folder ? fs::path(options.output) : fs::path(options.output).parent_path();
    for (auto& file : files) {
        try {
            noteEnding(file, ending);
        } catch (const Error& error) {
            logDebug(error.what());  // the summary says what is wrong with the file
        }
        file = folder / file.filename();
    }
    if (files.size() == 1) return summaryText(Recording(files.front()), Detail::closing);
    return summaryText(readJob(files), to_folder ? options.output : options.output + " and the files beside it",
                       Detail::closing);
}

}  // namespace

int record(const RecordOptions& options, const Installation& installation) {
    if (lowered(options.engine) != "dynamo")
        throw Error(fmt::format("this unspool has no engine '{}': use dynamo", options.engine));
    const auto command = commandFor(options.program, installation);
    Ending ending;
    {
        const TemporaryFolder roster;
        const Destination destination{preparedOutput(options.output), roster.path()};
        announce(destination, installation);
        ending = runToEnd(command);
        if (ending.signal != 0 || ending.status != 0) tellUser("the program " + ending.described());
        try {
            std::fputs(("unspool: " + closingLines(destination, ending, options, installation)).c_str(), stderr);
        } catch (const std::exception& error) {
            tellUser(error.what());
        }
    }
    return ending.imitate();
}

}  // namespace unspool::cli
