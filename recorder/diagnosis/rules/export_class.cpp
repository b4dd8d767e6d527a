// An export's input or result holds an object of a class that it does not know.

#include <algorithm>

#include "recorder/diagnosis/facts/conditions.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// For a class of the user's whose state is all in its attributes.
Suggestion registering(const FindingTeller& teller, const std::string& type) {
    const auto definition = usersClass(teller.recording, teller.usersFile(), type);
    const auto is_dataclass = [&](const SyntaxNode* each) {
        return each->is(Syntax::decorator) && definition.to(each).part(0).resolved() == "dataclasses.dataclass";
    };
    const bool is_data = std::ranges::any_of(definition->parts, is_dataclass);
    auto suggestion = unsafe(
        SuggestionKind::setting, "register_class",
        !definition.isKnown()
            ? formatted("Register {}: a dataclass with torch.export.register_dataclass, and any other class with "
                        "torch.utils._pytree.register_pytree_node.",
                        type)
            : formatted("Register {} with {}.", type,
                        is_data ? "torch.export.register_dataclass" : "torch.utils._pytree.register_pytree_node"),
        "An object is then taken apart and made anew, so a change to an input does not reach the caller's.");
    if (is_data)
        return runningAfter(suggestion, definition, formatted("\n\ntorch.export.register_dataclass({})", type));
    // A base class may keep state of its own.
    if (definition->parts.size() != 1) return suggestion;
    return runningAfter(suggestion, definition,
                        formatted(R"(

def _rebuild_{1}(values, names):
    made = object.__new__({0})
    vars(made).update(zip(names, values))
    return made


torch.utils._pytree.register_pytree_node(
    {0},
    lambda made: (list(vars(made).values()), list(vars(made))),
    _rebuild_{1},
    flatten_with_keys_fn=lambda made: (
        [(torch.utils._pytree.GetAttrKey(name), value) for name, value in vars(made).items()],
        list(vars(made)),
    ),
))",
                                  type, lowered(type)));
}

/// Through the user's call of the library's function that has the flag, or else through the export's kwargs.
Suggestion clearingFlag(const FindingTeller& teller, const Condition& flag, const CallPath& made) {
    auto suggestion = unsafe(SuggestionKind::rewrite, "argument",
                             formatted("If you do not need it, call the model with {}=False.", flag.name),
                             "The result no longer holds it.");
    const auto above = std::find_if(originIn(made) + 1, made.data() + made.size(),
                                    [](const Site& each) { return each.owner == Owner::user; });
    if (above != made.data() + made.size())
        return withKeyword(suggestion, callIn(codeAt(teller.recording, *above), {}), flag.name, "False");
    const auto& call = teller.call.call;
    if (call->argument("kwargs", 2) != nullptr || teller.call.option("dynamic_shapes").isKnown()) return suggestion;
    return withOption(teller, suggestion, "kwargs", formatted("{{\"{}\": False}}", flag.name));
}

// It is found as the result is taken apart, which is after the model's last line.
void tellStrictOutput(FindingTeller& teller) {
    constexpr int most_steps = 20'000;
    const auto type = nameIn(teller.lead, Named::output_class);
    teller.told.headline = formatted(
        "The model's result holds a {}, and export can return only tensors, plain values, and containers that it "
        "knows.",
        type);
    auto step = teller.lead.step;
    for (int count = 0; given(step) && count < most_steps; ++count, step = step - 1) {
        const auto owner = ownerOf(teller.recording, teller.recording.lineOf(step));
        if (owner != Owner::user && owner != Owner::library) continue;
        teller.citeOriginOf(step, "returns it");
        break;
    }
    teller.citeOrigin("exports the model");
    teller.suggest(manual("Return the tensors that it holds."));
    teller.suggest(registering(teller, type));
}

}  // namespace

void tellExportClass(FindingTeller& teller) {
    const auto& lead = teller.lead;
    const bool is_input = teller.finding.topic == Topic::unknown_input;
    if (lead.cause != Cause::unregistered_class) return tellStrictOutput(teller);
    if (lead.guard.empty()) return tellExportFailure(teller);
    teller.told.headline = formatted(
        "{} is of the class {}, and export can {} only tensors, plain values, and containers that it knows.",
        is_input ? "The input " + lead.guard : "The model's " + lead.guard, lead.now, is_input ? "take" : "return");
    teller.citeOrigin(is_input ? "passes it" : "returns it");
    if (given(lead.subject) && given(lead.step)) {
        const auto made = tracedPath(teller.recording, valueAt(teller.recording, lead.subject, lead.step).origin);
        const auto* site = originIn(made);
        if (site != nullptr && site->at != teller.finding.at) teller.citeOriginOf(site->step, "makes it");
        if (const auto flag = site == nullptr ? std::nullopt : flagLeadingTo(teller.recording, site->step)) {
            teller.told.notes.push_back(formatted("It is made because {} is True ({}).", flag->name, flag->at.brief()));
            teller.suggest(clearingFlag(teller, *flag, made));
        }
    }
    teller.suggest(
        manual(is_input ? "Pass the tensors that it holds."
                        : "Return only the tensors that you need, from a wrapper module if the model is not yours."));
    teller.suggest(registering(teller, lead.now));
}

std::optional<Topic> matchExportClass(const Recording& /*recording*/, const ProblemRow& problem) {
    if (problem.cause != Cause::unregistered_class) return std::nullopt;
    return problem.context == "input" ? Topic::unknown_input : Topic::unknown_output;
}

std::optional<Topic> matchStrictOutput(const Recording& /*recording*/, const Obstacle& obstacle) {
    return obstacle.says(Sign::unknown_output) ? std::optional(Topic::unknown_output) : std::nullopt;
}

}  // namespace unspool
