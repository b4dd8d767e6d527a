// A container changed, or an object or its class is another.

#include <algorithm>

#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

std::string readContainerChange(FindingTeller& teller, const Recompile& recompile) {
    const bool by_keys = teller.finding.topic == Topic::keys;
    const auto* reason =
        by_keys ? "A graph holds for one set of keys." : "A graph holds for one length of a Python container.";
    if (given(recompile.change.written)) {
        teller.suggest(
            manual(formatted("Return the value, and add it to {} outside the compiled function.", recompile.name)));
        return formatted("{} The compiled code itself changes {}, so every call finds it different.", reason,
                         recompile.name);
    }
    teller.suggest(manual(
        by_keys
            ? "Pass the same keywords or keys on every call, or pick out what the function needs before you call it."
            : "Join the items into one tensor, as with torch.stack, outside the compiled function."));
    return reason;
}

/// A class that a function defines is a new one at each call of that function.
bool suggestDefiningOnce(FindingTeller& teller, const Change& change) {
    const auto file = teller.usersFile();
    if (change.aspect != Aspect::type || !given(file)) return false;
    for (const auto& each : teller.recording.outline(file).statements()) {
        const auto definition =
            each.keyword == "class" ? statementOn(teller.recording, teller.recording.line(file, each.line)) : Code();
        const auto* maker = definition->inside(Syntax::function);
        if (!definition->is(Syntax::class_, change.type) || maker == nullptr) continue;
        teller.citeAll({definition.line()}, "makes a new class each time");
        teller.suggest(replacing(manual(formatted("Make it once: define {} outside {}.", change.type, maker->text)),
                                 definition, {}));
        return true;
    }
    return false;
}

/// It helps only where each function is given to torch.compile itself.
Suggestion isolatingCompiles(const FindingTeller& teller) {
    const auto& recording = teller.recording;
    if (!torchIsAtLeast(recording, 2, 14) || !teller.finding.parent.empty() ||
        teller.finding.entry != teller.lead.compile)
        return {};
    auto suggestion = safe(SuggestionKind::option, "isolate_recompiles",
                           "Give torch.compile isolate_recompiles=True, so that each function has its own cache.");
    std::vector<SourceLine> edited;
    for (const auto& row : teller.finding.showing) {
        for (const auto compile : {row.earlier, row.compile}) {
            const auto call = compileCallOf(recording, compile);
            if (!call.is_users || std::ranges::count(edited, call.at) > 0) continue;
            edited.push_back(call.at);
            suggestion = withKeyword(std::move(suggestion), call.call, "isolate_recompiles", "True");
        }
    }
    return suggestion;
}

std::string readSharedWrapper(FindingTeller& teller) {
    const auto& wrapper = teller.recording.original(teller.lead.code);
    const auto name = withoutLocals(wrapper.qualname);
    const auto decorator = name.substr(0, name.find('.'));
    teller.citeAll({teller.recording.line(wrapper.file, wrapper.line)}, "is the code that is compiled each time");
    if (teller.call.is_users) teller.citeAll({teller.call.at}, "compiles the wrapper");
    teller.suggest(isolatingCompiles(teller));
    teller.suggest(
        manual(formatted("Compile each function under the decorator: put @torch.compile below @{}.", decorator)));
    teller.suggest(manual("Compile one function that calls them all."));
    return formatted(
        "PyTorch keeps graphs by code, and the decorator {} gives every function the same code, {}. So they share one "
        "cache and one limit.",
        decorator, name);
}

}  // namespace

std::string readObjectChange(FindingTeller& teller, const Recompile& recompile) {
    if (sharesWrapper(teller.recording, teller.lead)) return readSharedWrapper(teller);
    switch (teller.finding.topic) {
        case Topic::new_object:
            if (!suggestDefiningOnce(teller, recompile.change))
                teller.suggest(manual("Make it once, and use the same one on every call."));
            return "A graph holds for that very function, class or object, and not for another like it.";
        case Topic::type:
            teller.suggest(manual(
                formatted("Convert {} to one type before the call, or accept a graph for each.", recompile.name)));
            return "A graph holds for one class of each value.";
        case Topic::hooks:
            teller.suggest(manual("Register the hooks once, before the first call."));
            return "A module's hooks are traced into its graph, so adding or removing one needs a new graph.";
        case Topic::compiled_again:
            teller.suggest(manual("Call torch.compile once, and keep what it returns."));
            return "A function's graphs are kept for each backend object.";
        default: return readContainerChange(teller, recompile);
    }
}

}  // namespace unspool
