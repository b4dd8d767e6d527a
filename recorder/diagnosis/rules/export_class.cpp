// An export's input or result holds an object of a class that it does not know.

#include "recorder/diagnosis/facts/conditions.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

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
    teller.suggest(manual(formatted("Register {} with torch.utils._pytree.register_pytree_node.", type)));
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
            teller.suggest(unsafe(SuggestionKind::rewrite, "argument",
                                  formatted("If you do not need it, call the model with {}=False.", flag->name),
                                  "The result no longer holds it."));
        }
    }
    teller.suggest(
        manual(is_input ? "Pass the tensors that it holds."
                        : "Return only the tensors that you need, from a wrapper module if the model is not yours."));
    teller.suggest(
        manual(formatted("Register {}: a dataclass with torch.export.register_dataclass, and any other class with "
                         "torch.utils._pytree.register_pytree_node.",
                         lead.now)));
}

}  // namespace unspool
