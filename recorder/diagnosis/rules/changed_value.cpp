// A Python value that the graph holds as a constant changed.

#include <algorithm>

#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

std::string readNumberChange(FindingTeller& teller, const Recompile& recompile) {
    const auto& [change, name, fixed] = recompile;
    if (teller.finding.expected)
        return "The first graph holds the number as a constant. The second takes it as an input, so this happens once.";
    if (teller.finding.topic == Topic::key || isLookedUpWith(teller.recording, change.guarded)) {
        teller.suggest(manual("Look the item up outside the compiled function, and pass the item in."));
        return "It is used as a key or an index into a Python container, so each value gets a graph.";
    }
    const auto path = tracedPath(teller.recording, fixed);
    const auto user = originIn(path) == nullptr ? Code() : codeAt(teller.recording, *originIn(path));
    const auto is_range = [&](const SyntaxNode* each) {
        return each->is(Syntax::call) && user.to(each).resolved() == "range";
    };
    if (std::ranges::any_of(user->header(), is_range)) {
        teller.suggest(manual("Compile the loop's body, and run the loop outside."));
        return "It sets the length of a loop, which is unrolled, so each value gets a graph.";
    }
    if (teller.finding.topic == Topic::attribute) {
        if (change.type == "int")
            teller.suggest(
                bySetting(teller, "allow_unspec_int_on_nn_module", true, "which makes it an input of the graph"));
        teller.suggest(unsafe(
            SuggestionKind::rewrite, "buffer",
            "Keep it in a buffer and change that in place, with index_copy_ where it is an index.",
            std::string("Whatever reads it gets a tensor, and the state_dict gains an entry. ") + loses_earlier_value));
        return "A number that is a module's attribute is a constant in the graph, so each value gets a graph.";
    }
    if (change.type == "int" && change.holder == Holder::argument && teller.settings.areSizesFixed()) {
        teller.suggest(allowingDynamicSizes(teller));
        return "Dynamic sizes are switched off, and with them dynamic integers, so each value gets a graph.";
    }
    const auto* as_tensor = "It then has a tensor's precision, and Python can no longer branch on it.";
    if (change.holder == Holder::global && !given(fixed)) {
        teller.suggest(manual(formatted("Pass {} as an argument.", name)));
        teller.suggest(unsafe(SuggestionKind::rewrite, "tensor", "Keep it in a tensor that you change in place.",
                              formatted("{} {}", as_tensor, loses_earlier_value)));
    } else {
        teller.suggest(unsafe(SuggestionKind::rewrite, "tensor",
                              formatted("Pass {} as a tensor, and compute with it as one.", name), as_tensor));
    }
    return "The graph holds the number as a constant, so each value gets a graph.";
}

std::string readOptimizerChange(FindingTeller& teller, const Change& change) {
    const auto setting = lastNameIn(change.source);
    if (teller.finding.expected) return "The optimizer's next graph takes it as an input, so this happens once.";
    if (setting == "lr") {
        const auto has_rate = [](const Code& each) {
            return each.resolved().starts_with("torch.optim.") && each->argument("lr") != nullptr;
        };
        const auto calls = usersCalls(teller.recording, teller.usersFile(), has_rate);
        const auto rate = calls.size() == 1 ? calls.front().to(calls.front()->argument("lr")) : Code();
        teller.suggest(replacing(unsafe(SuggestionKind::rewrite, "tensor",
                                        "Give the optimizer its rate as a tensor: lr=torch.tensor(0.001).",
                                        "Whatever reads the rate gets a tensor."),
                                 rate, "torch.tensor(" + rate.text() + ")"));
    } else if (setting == "betas" || setting == "momentum") {
        for (const auto& each : usersCalls(teller.recording, teller.usersFile(), {"OneCycleLR", "CyclicLR"}, 1)) {
            teller.suggest(withKeyword(
                unsafe(SuggestionKind::rewrite, "cycle_momentum",
                       formatted("Pass {} cycle_momentum=False.", each->lastName()),
                       formatted("It then no longer changes {} along with the rate, so the model trains differently.",
                                 setting)),
                each, "cycle_momentum", "False"));
        }
    }
    teller.suggest(asStopgap(manual("Leave the optimizer's step uncompiled.")));
    return "The optimizer's graph holds it as a constant, so each value gets a graph.";
}

}  // namespace

std::string readValueChange(FindingTeller& teller, const Recompile& recompile) {
    const auto& change = recompile.change;
    switch (teller.finding.topic) {
        case Topic::training: return "Training and evaluation each need a graph of their own.";
        case Topic::flag:
            if (given(change.written) || change.aspect == Aspect::presence) {
                const auto call = settingUpFirst(teller, change.written);
                teller.suggest(
                    call.title.empty()
                        ? manual(formatted("To save the second graph, set {} before the first compiled call.",
                                           recompile.name))
                        : call);
            }
            if (change.aspect == Aspect::presence)
                return "The first graph holds only while the object has no such attribute of its own.";
            return "A graph holds for one value of a flag, and for a value being None or not.";
        case Topic::optimizer_setting: return readOptimizerChange(teller, change);
        case Topic::constant:
            teller.suggest(
                manual(formatted("Use {} outside the compiled function, and pass in only what the tensors need of it.",
                                 recompile.name)));
            return formatted("A graph holds for one value of a Python {}.",
                             change.type.empty() ? "constant" : change.type);
        case Topic::guard:
            teller.suggest(manual("Keep what the guard tests the same between calls."));
            return change.aspect == Aspect::condition
                       ? ""
                       : formatted("The graph holds only while {}.", inUsersWords(change.check));
        default: return readNumberChange(teller, recompile);
    }
}

}  // namespace unspool
