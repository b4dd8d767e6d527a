#include "app/cli/launch.h"

#include <random>

#include <unistd.h>

#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/earlier_runs.h"
#include "recorder/writer/seal.h"
#include "recorder/writer/writer.h"

namespace unspool::cli {
namespace {

namespace fs = std::filesystem;

fs::path preparedOutput(const std::string& output) {
    std::error_code problem;
    if (!output.ends_with('/') && !fs::is_directory(output, problem)) {
        try {
            checkWritable(output);
        } catch (const AlreadyRecording&) {
            if (isFirstRank(rankInEnvironment())) throw;  // a later rank writes beside it
        }
        return fs::absolute(output);
    }
    fs::create_directories(output, problem);
    if (!problem && access(output.c_str(), W_OK | X_OK) != 0) problem.assign(errno, std::generic_category());
    if (problem) throw Error(formatted("cannot write in {}: {}", output, problem.message()));
    return fs::absolute(output);
}

/// Children inherit these, so every Python below the program attaches too. Some launchers pass on only variables
/// that begin with PYTHON, and through a shell, so the settings are one such variable, in hexadecimal.
Variables attachingVariables(const Destination& destination, const Launch& wanted, const Installation& installation) {
    const char* inherited = std::getenv("PYTHONPATH");
    const auto path =
        installation.boot().string() + (inherited == nullptr || *inherited == '\0' ? "" : std::string(":") + inherited);
    const std::vector<MetaRow> settings{{"output", destination.output.string()},
                                        {"run", destination.run},
                                        {"engine", wanted.engine},
                                        {"forecast", wanted.forecast},
                                        {"verify", wanted.verify},
                                        {"profile", wanted.against_eager ? "against_eager"
                                                    : wanted.profile     ? "1"
                                                                         : ""},
                                        {"keep_data", wanted.keep_data ? "1" : ""}};
    std::string encoded;
    for (const auto& [name, value] : settings) {
        for (const unsigned char byte : name + '=' + value + '\0') encoded += formatted("{:02x}", byte);
    }
    return {{"PYTHONPATH", path}, {"PYTHONUNSPOOL", encoded}};
}

void noteEnding(const fs::path& file, const Ending& ending) {
    recover(file);
    // A process that has outlived the program still has its file, and one on another host may have.
    if (Ring::stateOf(Ring::pathFor(resolved(file))) != Ring::State::absent) return;
    amend(resolved(file), [&](Database& database) { setMeta(database, "ending", ending.described()); });
}

/// An earlier recording must not pass for this run's, so one that traced nothing leaves an empty one. But with a
/// `record` for each rank or host, the output may be another's.
void leaveEmptyRecording(const Destination& destination, std::vector<fs::path>& files, const std::string& earlier_token,
                         const Launch& wanted, const Installation& installation) {
    const auto rank = rankInEnvironment();
    const auto has_first_rank = [](const fs::path& file) { return isFirstRank(metaAt(file, "rank")); };
    if (!files.empty() && (files.front() == destination.output || std::ranges::none_of(files, has_first_rank))) return;
    if (isFirstRank(rank) && metaAt(destination.output, "token") != earlier_token) return;
    std::vector<MetaRow> facts{
        {"engine", wanted.engine}, {"python", installation.python_version}, {"host", hostName()}, {"rank", rank}};
    if (!wanted.forecast.empty()) facts.push_back({"forecast", {}});
    if (!wanted.verify.empty()) facts.push_back({"verify", "1"});
    destination.claim(std::move(facts), rank);
    if (files.empty()) files = destination.claimed();
}

std::string newRunMark() {
    std::random_device device;
    return formatted("{:x}{:x}", device(), device());
}

}  // namespace

std::vector<std::string> commandFor(const std::string& ours, std::vector<std::string> program, const fs::path& python) {
    if (program.empty() || (program.size() == 1 && (program[0] == "--" || program[0] == "-m"))) {
        throw Error(ours + " needs a script, -m MODULE or -- COMMAND (see --help)");
    }
    if (program[0] == "--") {
        program.erase(program.begin());
        if (!program[0].ends_with(".py") || access(program[0].c_str(), X_OK) == 0) return program;
    }
    if (!program[0].starts_with("-m") && access(program[0].c_str(), R_OK) != 0) {
        throw Error(formatted("cannot run {}: {}", program[0], std::generic_category().message(errno)));
    }
    program.insert(program.begin(), python.string());
    return program;
}

Launched launch(const Launch& wanted, const Installation& installation) {
    if (wanted.engine == "native" && installation.python_version.starts_with("3.10.")) {
        throw Error(formatted(
            "the native engine needs Python 3.11 or newer, and this is {}: use `unspool record` with the dynamo engine",
            installation.python_version));
    }
    const auto command = commandFor(wanted.command, wanted.program, installation.python);
    const Destination destination{preparedOutput(wanted.output), newRunMark()};
    const auto earlier_token = metaAt(destination.output, "token");
    const EarlierRuns earlier_runs(destination.output);
    const bool keeps_stdout = wanted.forecast.empty() && !wanted.takes_stdout;
    const SignalRelay relay;  // until the files are sealed
    Launched ended{relay.runToEnd(command, keeps_stdout ? Output::inherited : Output::to_stderr,
                                  attachingVariables(destination, wanted, installation))};
    try {
        ended.to_folder = fs::is_directory(destination.output);
        ended.files = destination.claimed();
        earlier_runs.setAside(ended.files);
        if (!ended.to_folder) leaveEmptyRecording(destination, ended.files, earlier_token, wanted, installation);
        const auto folder = ended.to_folder ? fs::path(wanted.output) : fs::path(wanted.output).parent_path();
        for (auto& file : ended.files) {
            try {
                noteEnding(file, ended.ending);
            } catch (const Error& error) {
                logDebug(error.what());  // the summary says what is wrong with the file
            }
            file = folder / file.filename();
        }
    } catch (const std::exception& error) {
        ended.failure = error.what();
    }
    return ended;
}

}  // namespace unspool::cli
