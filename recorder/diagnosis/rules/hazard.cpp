// The trace is whole, but compiled code can give other results than Python.

#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {

void tellHazard(FindingTeller& teller) {
    const auto& row = teller.lead;
    auto& told = teller.told;
    switch (teller.finding.topic) {
        case Topic::late_hook:
            told.headline = formatted(
                "A forward hook was registered on a {} after {} was compiled. PyTorch does not notice that, so the "
                "compiled code does not call the hook.",
                row.context, teller.entry());
            teller.citeEach(usersCalls(teller.recording, teller.usersFile(),
                                       {"register_forward_hook", "register_forward_pre_hook"}),
                            "registers a hook");
            teller.citeOrigin("calls the module, which had no hook then");
            teller.suggest(manual("Register the hooks before the first call."));
            return teller.suggest(
                bySetting(teller, "skip_nnmodule_hook_guards", false, "which recompiles when the hooks change"));
        case Topic::frozen:
            told.headline = formatted(
                "{} calls {}, which ran once, while tracing. Its result is frozen into the graph as a constant, so "
                "every later call gets the same {}.",
                teller.subject(), row.title, containsAny(row.title, {"getenv", "time"}) ? "value" : "draw");
            teller.citeOrigin("runs only once");
            break;
        case Topic::cached: {
            std::vector<std::string> functions;
            for (const auto& each : teller.finding.showing) addOnce(functions, each.title);
            told.headline = teller.finding.expected
                                ? formatted(
                                      "The tracer ignores the lru_cache of {}, in {}. That is harmless where a "
                                      "function's result depends only on its arguments.",
                                      listed(functions), packageOf(teller.finding.at.path))
                                : formatted(
                                      "{} calls {}, whose lru_cache the tracer ignores. It runs the function again, so "
                                      "results can differ from Python's.",
                                      teller.subject(), row.title);
            teller.citeOrigin("runs the function again");
            break;
        }
        default:
            told.headline =
                formatted("A generator escapes {} as a plain iterator: it is run to its end, and has no send or throw.",
                          teller.subject());
            teller.citeOrigin("lets the generator out");
    }
    if (teller.finding.expected) return;
    teller.suggest(manual(teller.isInLibrary()
                              ? "Leave the function that does this uncompiled, with torch.compiler.disable."
                              : std::string(adviceFor(row.cause, teller.recording.facts()))));
}

std::optional<Topic> matchHazard(const Recording& /*recording*/, const ProblemRow& problem) {
    switch (problem.cause) {
        case Cause::frozen_value: return problem.title == "forward hooks" ? Topic::late_hook : Topic::frozen;
        case Cause::lru_cache: return Topic::cached;
        case Cause::generator_escapes: return Topic::generator;
        default: return std::nullopt;
    }
}

}  // namespace unspool
