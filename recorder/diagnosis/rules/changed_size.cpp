// A tensor's size changed.

#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

Suggestion paddingInputs() {
    return unsafe(SuggestionKind::rewrite, "pad", "Pad the inputs to a few sizes.",
                  "The padding must be masked wherever it would count, as in a sum or in attention.");
}

/// A call for each size that changed along with this one. Sizes that must be equal have to be marked alike.
std::string marksFor(const FindingTeller& teller, const Recompile& recompile, std::string_view mark) {
    constexpr std::size_t most_marks = 6;
    std::vector<std::string> calls;
    for (const auto& row : teller.finding.showing) {
        for (const auto& each : changesOf(row)) {
            if (each.aspect != Aspect::size ||
                (teller.finding.topic == Topic::size_one && each.now != recompile.change.now))
                continue;
            addOnce(calls, formatted("torch._dynamo.{}({}, {})", mark,
                                     nameOfValue(teller.recording, each.source, each.guarded), each.dimension));
        }
    }
    return listed(calls, most_marks);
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
                teller.suggest(manual(formatted("To save even that, call {} before the first call.",
                                                marksFor(teller, recompile, "maybe_mark_dynamic"))));
            return "The first graph is made for fixed sizes. A size that changes is dynamic from then on, so this "
                   "happens once for each.";
        case Topic::size_one:
            if (is_passed) {
                teller.suggest(
                    unsafe(SuggestionKind::rewrite, "mark_unbacked",
                           formatted("To save the one more graph, call {} before each call.",
                                     marksFor(teller, recompile, "decorators.mark_unbacked")),
                           "The size then no longer broadcasts when it is 1, and a line that branches on it fails."));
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
