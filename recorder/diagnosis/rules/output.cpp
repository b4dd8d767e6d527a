// The program prints, logs or warns.

#include <algorithm>

#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

Suggestion listingIn(const FindingTeller& teller, const std::string& set, const std::string& function,
                     const std::string& title, std::string changes) {
    const auto statement = formatted("torch._dynamo.config.{}.add({})", set, function);
    const auto module = contains(function, ".") ? between(function, "", ".") : "";
    return runningFirst(
        teller, unsafe(SuggestionKind::setting, set, formatted("{} with {}.", title, statement), std::move(changes)),
        statement, module);
}

Suggestion ignoringCalls(const FindingTeller& teller, const std::string& function) {
    const auto set = teller.settings.firstOf({"ignore_logging_functions", "ignore_logger_methods"});
    if (set.empty() || (set == "ignore_logger_methods" && !function.starts_with("logging.Logger."))) return {};
    return listingIn(teller, set, function, "Drop such calls from compiled code", "Their messages are lost.");
}

}  // namespace

std::string readOutput(FindingTeller& teller, const Obstacle& obstacle, Topic topic) {
    const auto& callee = obstacle.callee;
    const auto function = topic == Topic::print            ? "print"
                          : topic == Topic::warning        ? "warnings.warn"
                          : callee.starts_with("logging.") ? callee
                                                           : "logging.Logger." + callee.substr(callee.rfind('.') + 1);
    // PyTorch puts off only a call that has no keywords.
    const auto call = callIn(obstacle.code, "print");
    const bool can_wait = topic == Topic::print && !obstacle.says(Sign::not_reorderable) &&
                          teller.settings.has("reorderable_logging_functions") &&
                          std::ranges::count(call->parts, Syntax::keyword, &SyntaxNode::kind) == 0;
    if (can_wait) {
        teller.suggest(listingIn(teller, "reorderable_logging_functions", function, "Let it run after the graph",
                                 "A tensor that is later changed in place is printed with its later value."));
    }
    teller.suggestEdit(manual("Move the call out of the compiled function."));
    if (!can_wait && (topic != Topic::logging || !callee.empty())) teller.suggest(ignoringCalls(teller, function));
    teller.suggestEdit(skippedWhenCompiling(obstacle.code.statement(), "Compiled code then leaves it out."));
    if (topic != Topic::logging) return formatted("calls {}, which cannot be part of a graph", function);
    return formatted("calls {}, and logging cannot be traced, even at a level that prints nothing",
                     callee.empty() ? "a logger" : callee);
}

std::optional<Topic> matchOutput(const Recording& recording, const Obstacle& obstacle) {
    const auto& callee = obstacle.callee;
    if (!obstacle.blamesCallee()) return std::nullopt;
    if (callee == "print") return Topic::print;
    if (runsIn(recording, obstacle, "/logging/") || contains(callee, "Logger.")) return Topic::logging;
    if (callee.ends_with("warnings.warn") || callee == "warn") return Topic::warning;
    return std::nullopt;
}

}  // namespace unspool
