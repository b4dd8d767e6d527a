// A tensor's size changed.

#include <algorithm>
#include <map>

#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

Suggestion paddingInputs() {
    return unsafe(SuggestionKind::rewrite, "pad", "Pad the inputs to a few sizes.",
                  "The padding must be masked wherever it would count, as in a sum or in attention.");
}

/// What the call behind a compile passes for a parameter, if that is a variable.
Code variablePassed(const Recording& recording, CompileId compile, const std::string& parameter) {
    const auto& row = compileOf(recording, compile);
    const auto path = callerPath(recording, row.caller);
    const auto* site = originIn(path);
    // A log's stacks may lack the innermost call.
    if (site == nullptr || site->owner != Owner::user || !row.function.empty() || recording.facts().fromLog())
        return {};
    auto names = split(recording.code(row.code).parameters, ',');
    std::erase_if(names, [](std::string_view each) { return each == "self" || each == "/"; });
    const auto named = std::ranges::find(names, parameter);
    const auto statement = statementOn(recording, site->at);
    std::vector<Code> found;
    for (const auto* each : statement->header()) {
        // Callers have no columns. Builtins and imported functions are not the compiled one.
        if (!each->is(Syntax::call) || !statement.to(each).resolved().empty() || named == names.end()) continue;
        const auto* argument = each->argument(parameter, static_cast<std::size_t>(named - names.begin()));
        if (argument != nullptr) found.push_back(statement.to(argument));
    }
    const bool is_plain = found.size() == 1 && isStored(*found.front()) &&
                          found.front()->inside(Syntax::comprehension) == nullptr &&
                          found.front()->inside(Syntax::lambda) == nullptr && statement->kind > Syntax::try_;
    return is_plain ? found.front() : Code();
}

/// Fills the title's "{}" with a call for each size that changed along with this one, since sizes that must be equal
/// have to be marked alike.
Suggestion marking(const FindingTeller& teller, const Recompile& recompile, std::string_view mark,
                   Suggestion suggestion) {
    constexpr std::size_t most_marks = 6;
    const auto& recording = teller.recording;
    std::vector<std::string> calls;
    std::map<int, std::pair<Code, std::vector<std::string>>> by_line;
    bool is_complete = true;
    for (const auto& row : teller.finding.showing) {
        for (const auto& each : changesOf(row)) {
            if (each.aspect != Aspect::size ||
                (teller.finding.topic == Topic::size_one && each.now != recompile.change.now))
                continue;
            const auto call = [&](const std::string& name) {
                return formatted("torch._dynamo.{}({}, {})", mark, name, each.dimension);
            };
            addOnce(calls, call(nameOfValue(recording, each.source, each.guarded)));
            for (const auto compile : {row.earlier, row.compile}) {
                const auto variable = variablePassed(recording, compile, each.source);
                is_complete &= variable.isKnown();
                auto& [place, marks] = by_line[variable.statement()->span.line];
                place = variable;
                addOnce(marks, call(variable.text()));
            }
        }
    }
    suggestion.title = formatted(fmt::runtime(suggestion.title), listed(calls, most_marks));
    for (const auto& [line, each] : by_line) {
        for (const auto& statement : is_complete ? each.second : std::vector<std::string>())
            suggestion = runningBefore(std::move(suggestion), each.first, statement);
    }
    return suggestion;
}

}  // namespace

std::string readSizeChange(FindingTeller& teller, const Recompile& recompile) {
    const auto& change = recompile.change;
    if (teller.recording.facts().byNative()) {
        teller.suggest(paddingInputs());
        return "The native engine traces once for each shape.";
    }
    const bool is_passed = change.holder == Holder::argument &&
                           !given(teller.recording.code(teller.lead.code).original) &&
                           libraryThatCalls(teller.recording, teller.lead).empty() && teller.finding.parent.empty();
    switch (teller.finding.topic) {
        case Topic::size:
            if (is_passed)
                teller.suggest(marking(teller, recompile, "maybe_mark_dynamic",
                                       manual("To save even that, call {} before the first call.")));
            return "The first graph is made for fixed sizes. A size that changes is dynamic from then on, so this "
                   "happens once for each.";
        case Topic::size_one:
            if (is_passed) {
                teller.suggest(marking(
                    teller, recompile, "decorators.mark_unbacked",
                    unsafe(SuggestionKind::rewrite, "mark_unbacked",
                           "To save the one more graph, call {} before each call.",
                           "The size then no longer broadcasts when it is 1, and a line that branches on it fails.")));
            }
            return "Sizes 0 and 1 always get graphs of their own, even where the size is dynamic.";
        case Topic::size_condition:
            if (equatesSizes(change)) {
                teller.suggest(manual("Give those sizes different values in the first call."));
                return formatted(
                    "The graph holds only while {}. Sizes that are equal in the first call are taken to be one size.",
                    inUsersWords(change.check));
            }
            teller.suggest(unsafe(SuggestionKind::rewrite, "pad",
                                  "Keep the sizes on one side of that condition, as by padding.",
                                  paddingInputs().changes));
            return formatted(
                "The size is dynamic, but the graph holds only while {}. Each side of that condition gets a graph.",
                inUsersWords(change.check));
        case Topic::parameter_size:
            teller.suggest(bySetting(teller, "force_parameter_static_shapes", false, "which lets them be dynamic"));
            return "A parameter's sizes are always fixed in a graph.";
        default: break;
    }
    std::string reason = "The size stays fixed in each new graph.";
    if (given(recompile.fixed)) {
        const auto path = tracedPath(teller.recording, recompile.fixed);
        if (const auto* site = originIn(path); site != nullptr && site->owner == Owner::user)
            teller.suggest(
                replacing(manual("Rewrite that line with tensor operations."), codeAt(teller.recording, *site), {}));
        reason = "The size was to be dynamic, but a line needs it as a plain number, which fixes it again.";
    } else if (teller.settings.areSizesFixed()) {
        teller.suggest(allowingDynamicSizes(teller));
        reason = "Dynamic sizes are switched off, so each size gets a graph.";
    }
    teller.suggest(paddingInputs());
    return reason;
}

}  // namespace unspool
