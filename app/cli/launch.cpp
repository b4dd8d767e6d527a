#include "app/cli/launch.h"

#include <fmt/format.h>
#include <unistd.h>

#include "recorder/format/log.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/seal.h"
#include "recorder/writer/writer.h"

namespace unspool::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> commandFor(const Launch& wanted, const Installation& installation) {
    auto program = wanted.program;
    if (program.empty() || (program.size() == 1 && (program[0] == "--" || program[0] == "-m"))) {
        throw Error(wanted.command + " needs a script, -m MODULE or -- COMMAND (see --help)");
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
void announce(const Destination& destination, const Launch& wanted, const Installation& installation) {
    const char* inherited = std::getenv("PYTHONPATH");
    const auto path =
        installation.boot().string() + (inherited == nullptr || *inherited == '\0' ? "" : std::string(":") + inherited);
    setenv("PYTHONPATH", path.c_str(), 1);
    setenv("UNSPOOL_OUTPUT", destination.output.c_str(), 1);
    setenv("UNSPOOL_ROSTER", destination.roster.c_str(), 1);
    setenv("UNSPOOL_ENGINE", wanted.engine.c_str(), 1);
    setenv("UNSPOOL_FORECAST", wanted.forecast.c_str(), 1);
}

void noteEnding(const fs::path& file, const Ending& ending) {
    recover(file);
    if (Ring::inUse(Ring::pathFor(file))) return;  // a process that has outlived the program
    auto database = openChecked(file, Database::Access::write);
    database.execute("PRAGMA synchronous = OFF");
    setMeta(database, "ending", ending.described());
}

std::vector<fs::path> gather(const Destination& destination, const Launched& ended, const Launch& wanted,
                             const Installation& installation) {
    auto files = destination.claimed();
    if (!ended.to_folder && (files.empty() || files.front() != destination.output)) {
        // An earlier recording must not pass for this run's.
        std::vector<MetaRow> facts{
            {"engine", wanted.engine}, {"python", installation.python_version}, {"host", hostName()}};
        if (!wanted.forecast.empty()) facts.push_back({"forecast", {}});
        const Writer empty(destination.output, facts);
        if (files.empty()) files.push_back(destination.output);
    }
    const auto folder = ended.to_folder ? fs::path(wanted.output) : fs::path(wanted.output).parent_path();
    for (auto& file : files) {
        try {
            noteEnding(file, ended.ending);
        } catch (const Error& error) {
            logDebug(error.what());  // the summary says what is wrong with the file
        }
        file = folder / file.filename();
    }
    return files;
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
    auto name = (fs::temp_directory_path() / "unspool-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr)
        throw Error("cannot make a temporary folder: " + std::generic_category().message(errno));
    path_ = fs::absolute(name);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

Launched launch(const Launch& wanted, const Installation& installation) {
    if (wanted.engine == "native" && installation.python_version.starts_with("3.10.")) {
        throw Error(fmt::format(
            "the native engine needs Python 3.11 or newer, and this is {}: use `unspool record` with the dynamo engine",
            installation.python_version));
    }
    const auto command = commandFor(wanted, installation);
    const TemporaryFolder roster;
    const Destination destination{preparedOutput(wanted.output), roster.path()};
    announce(destination, wanted, installation);
    Launched ended{runToEnd(command, wanted.forecast.empty() ? Output::inherited : Output::to_stderr)};
    try {
        ended.to_folder = fs::is_directory(destination.output);
        ended.files = gather(destination, ended, wanted, installation);
    } catch (const std::exception& error) {
        ended.failure = error.what();
    }
    return ended;
}

}  // namespace unspool::cli
