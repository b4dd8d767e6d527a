#include "app/cli/check.h"

#include <algorithm>
#include <csignal>

#include <nlohmann/json.hpp>

#include "app/cli/launch.h"
#include "app/cli/read.h"
#include "recorder/format/files.h"
#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"
#include "recorder/report/json.h"
#include "recorder/report/terminal.h"

namespace unspool::cli {
namespace {

void requireModuleName(const std::string& name) {
    const auto fits = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter > 127;
    };
    if (name.empty() || name.starts_with('.') || name.ends_with('.') || name.ends_with(".py") || contains(name, "..") ||
        !std::ranges::all_of(name, fits))
        throw Error(formatted("'{}' is not a module's name: give it as you would import it", name));
}

std::string forecastOf(const CheckOptions& options) {
    for (const auto& name : options.inlined) {
        if (std::ranges::count(options.skipped, name) > 0)
            throw Error(formatted("'{}' is given to both --inline and --skip", name));
    }
    for (const auto* names : {&options.inlined, &options.skipped}) std::ranges::for_each(*names, requireModuleName);
    const nlohmann::ordered_json forecast{
        {"inline", options.inlined}, {"skip", options.skipped}, {"dry_run", options.dry_run}, {"calls", options.calls}};
    return forecast.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

/// Prints the summary, and says whether it has a problem that needs action.
bool printForecast(const CheckOptions& options, const Launched& ended) {
    const auto needs_action = [](const Problem& each) { return needsAction(each.first); };
    const bool kept = !options.output.empty();
    const auto& name = options.program[options.program[0] == "-m" || options.program[0] == "--" ? 1 : 0];
    if (ended.files.size() > 1) {
        const auto job = readJob(ended.files);
        print(options.json ? summaryJson(job) : summaryText(job, kept ? options.output : name, Detail::blockers, kept));
        return std::ranges::any_of(job.problems, needs_action, &JobProblem::problem);
    }
    if (ended.files.empty()) throw Error("nothing was compiled, so there is nothing to check");
    const Recording recording(ended.files.front());
    print(options.json ? summaryJson(recording) : summaryText(recording, Detail::blockers, kept ? "" : name));
    if (options.json && recording.facts().compiles == 0 && !recording.facts().exported)
        tellUser("nothing was compiled, so nothing was checked");
    return std::ranges::any_of(problemsOf(recording), needs_action);
}

}  // namespace

int check(const CheckOptions& options, const Installation& installation) {
    Ending ending;
    bool found = false;
    {
        const TemporaryFolder scratch;
        const auto output = options.output.empty() ? (scratch.path() / "check.unspool").string() : options.output;
        const auto ended = launch({"check", options.program, output, "native", forecastOf(options)}, installation);
        if (!ended.failure.empty()) throw Error(ended.failure);
        ending = ended.ending;
        found = printForecast(options, ended);
    }
    if (!ending.failed()) return found ? 1 : 0;
    tellUser(
        formatted("the program {}, so what it would have compiled after that was not checked", ending.described()));
    if (ending.signal == SIGINT) return imitate(ending);
    return found ? 1 : 2;
}

}  // namespace unspool::cli
