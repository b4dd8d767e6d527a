#include "app/cli/repro.h"

#include <unistd.h>

#include <algorithm>

#include "app/cli/read.h"
#include "app/cli/repro_trials.h"
#include "app/cli/verify_repro.h"
#include "recorder/diagnosis/backend_findings.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/export/export.h"
#include "recorder/export/python_syntax.h"
#include "recorder/export/repro.h"
#include "recorder/format/log.h"
#include "recorder/replay/cost_loops.h"
#include "recorder/report/page.h"
#include "recorder/report/progress.h"

namespace unspool::cli {
namespace {

using Operations = std::vector<NodeId>;

bool hasGraph(const Recording& recording, const Finding& finding) {
    const auto failure = failureOf(recording, finding);
    return finding.cause == Cause::wrong_result || (failure && given(failure->entry.traced));
}

const Finding& chosenFinding(const Recording& recording, int number) {
    constexpr const char* limit = "a repro is for a failure of the backend, or a wrong result";
    const auto& all = findingsOf(recording);
    if (number > std::ssize(all))
        throw Error(
            formatted("there is no finding {}: the recording has {}", number, counted(std::ssize(all), "finding")));
    const auto found = number > 0
                           ? all.begin() + number - 1
                           : std::ranges::find_if(all, [&](const Finding& each) { return hasGraph(recording, each); });
    if (found == all.end())
        throw Error(formatted("{}, and the recording has neither. `unspool export` writes any graph", limit));
    if (!hasGraph(recording, *found))
        throw Error(formatted("{}, and no graph shows finding {} by itself", limit, number));
    return *found;
}

/// What stays the same as the graph shrinks: the start of the words, without sizes, names of files and numbered names.
std::string gistOf(std::string_view exception, std::string_view message, std::string_view function) {
    constexpr std::size_t longest = 80;
    // An assertion that has no words is known by its place.
    std::string gist(trimmed(message).empty() ? function.substr(function.rfind('.') + 1) : "");
    const auto words = ownWordsOf(exception, message);
    for (const auto word : split(words, ' ')) {
        if (gist.size() < longest && word.find_first_of("0123456789/") == std::string_view::npos) gist += word;
    }
    return gist.substr(0, longest);
}

/// Looks for the fewest operations that fail as the recorded graph did. The script is written each time it shrinks.
class Shrinker {
public:
    Shrinker(const Recording& recording, BackendFailure failure, const ReproOptions& options,
             const Installation& installation)
        : recording_(recording),
          failure_(std::move(failure)),
          graph_(finishedGraph(recording, failure_.entry.traced)),
          words_(ownWordsOf(failure_.entry.exception, failure_.entry.message)),
          options_(options),
          trials_(installation),
          deadline_(Trials::Clock::now() + std::chrono::seconds(options.time_limit)) {
        const auto raised = callerPath(recording, failure_.entry.raised_at);
        gist_ = gistOf(failure_.entry.exception, failure_.entry.message, raised.empty() ? "" : raised.front().function);
        for (const auto& each : graph_.nodes) {
            if (isOperation(each)) all_.push_back(each.id);
        }
    }

    int run() {
        tellUser("compiling and running the recording's graph, with the settings that it names");
        const Progress progress("Trying the graph");
        Operations suspects;
        for (const auto& each : failure_.suspects) {
            if (std::ranges::count(all_, each.id) > 0) suspects.push_back(each.id);
        }
        // The backend often names the operation, which spares compiling the whole graph.
        if (suspects.empty() || suspects == all_ || !tryPart(suspects)) {
            const auto script = scriptOf(all_);
            outcome_ = *trials_.run(script);
            refuseIfHopeless(outcome_);
            keep(all_, script);
            if (!isAlike(outcome_)) return report();
            whole_runs_uncompiled_ = !outcome_.fails_uncompiled;
        }
        shrink();
        if (!outcome_.is_fresh) {
            trials_.stop();
            outcome_ = *trials_.run(scriptOf(kept_));
        }
        return report();
    }

private:
    Graph partOf(const Operations& chosen) const {
        return chosen == all_ ? graph_ : subgraphWith(graph_, {chosen.begin(), chosen.end()});
    }

    std::string scriptOf(const Operations& chosen) const {
        return reproScript(recording_, partOf(chosen), {failure_.entry.backward, "The recorded failure: " + words_});
    }

    bool isAlike(const TrialOutcome& outcome) const {
        return !outcome.exception.empty() && gistOf(outcome.exception, outcome.message, outcome.function) == gist_;
    }

    static void refuseIfHopeless(const TrialOutcome& outcome) {
        if (outcome.exception == "ModuleNotFoundError" && contains(outcome.message, "'torch'"))
            throw Error("repro needs PyTorch, and this Python has none");
        if (outcome.exception == "InvalidBackend")
            throw Error("a script cannot name this backend: `unspool export` writes the graph that it was given");
    }

    void keep(const Operations& chosen, const std::string& script) {
        writeWhole(options_.output, stamped(script, Remark::python), replaceAnyIf(options_.force));
        kept_ = chosen;
    }

    bool tryPart(const Operations& chosen) {
        out_of_time_ |= Trials::Clock::now() >= deadline_;
        if (out_of_time_ || !tried_.insert(chosen).second) return false;
        std::string script;
        try {
            script = scriptOf(chosen);
        } catch (const NotExportable&) {
            return false;
        }
        const auto outcome = trials_.run(script, deadline_);
        out_of_time_ = !outcome;
        if (!outcome) return false;
        refuseIfHopeless(*outcome);
        // A part that is itself a mistake shows nothing about the backend.
        if (!isAlike(*outcome) || (whole_runs_uncompiled_ && outcome->fails_uncompiled)) return false;
        outcome_ = *outcome;
        keep(chosen, script);
        if (!isTerminal(STDERR_FILENO))
            tellUser(formatted("it still fails with {}", counted(std::ssize(kept_), "operation")));
        return true;
    }

    /// Leaves out ever shorter stretches, the later ones first, since earlier ones feed them.
    void shrink() {
        for (auto length = (kept_.size() + 1) / 2; length > 0 && !out_of_time_;
             length = length == 1 ? 0 : (length + 1) / 2) {
            const auto stretches = (kept_.size() + length - 1) / length;
            for (auto stretch = stretches; stretch-- > 0 && !out_of_time_;) {
                auto rest = kept_;
                rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(stretch * length),
                           rest.begin() + static_cast<std::ptrdiff_t>(std::min(rest.size(), (stretch + 1) * length)));
                Progress::reach(formatted("Shrinking {}: leaving out a part", counted(std::ssize(kept_), "operation")),
                                stretches - stretch - 1, stretches);
                if (!rest.empty()) tryPart(rest);
            }
        }
    }

    int report() const {
        Progress::end();
        Page page;
        const auto count = std::ranges::count_if(partOf(kept_).nodes, isOperation);
        page.line("Wrote {}, with {} of the graph's {}.", options_.output, count,
                  counted(std::ssize(all_), "operation"));
        if (out_of_time_) page.line("The time limit ended the shrinking. --time-limit gives it longer.");
        const auto words = sentence(ownWordsOf(outcome_.exception, outcome_.message));
        if (isAlike(outcome_)) {
            page.paragraph("It was run, and fails in the same way: " + words, "", "  ");
            page.line("{}", outcome_.fails_uncompiled ? "It fails uncompiled too, so the mistake may be the program's."
                                                      : "Uncompiled, it runs well.");
        } else {
            page.paragraph(outcome_.exception.empty() ? "It was run, and does not fail here."
                                                      : "It was run, and fails in another way: " + words,
                           "", "  ");
            page.paragraph(
                "A recording holds no tensor's data, so the script's inputs are made up. A failure may also need the "
                "recorded machine, or code of yours that the graph calls.",
                "", "  ");
        }
        if (contains(scriptOf(kept_), "def withheld("))
            page.paragraph(
                "The recording lacks some of the graph's constants, and withheld() marks their stand-ins. "
                "`unspool record --keep-data` keeps them.",
                "", "  ");
        print(page.text);
        return isAlike(outcome_) ? 0 : 1;
    }

    const Recording& recording_;
    const BackendFailure failure_;
    const Graph graph_;
    const std::string words_;
    const ReproOptions& options_;
    Trials trials_;
    const Trials::Clock::time_point deadline_;
    std::string gist_;
    Operations all_, kept_;
    std::set<Operations> tried_;
    TrialOutcome outcome_;  // of what is kept
    bool whole_runs_uncompiled_ = false;
    bool out_of_time_ = false;
};

}  // namespace

int repro(const ReproOptions& options, const Installation& installation) {
    const logs::Input input(options.file);
    const Recording recording(input.first());
    if (recording.facts().fromLog())
        throw Error("a log lacks what a repro needs: run the program under `unspool record`");
    const auto& finding = chosenFinding(recording, options.finding);
    requireReplaceable(options.output, replaceAnyIf(options.force));
    if (finding.cause == Cause::wrong_result) return reproOfWrongResult(recording, finding, options, installation);
    return Shrinker(recording, *failureOf(recording, finding), options, installation).run();
}

}  // namespace unspool::cli
