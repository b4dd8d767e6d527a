// The model changes state that the exported program does not have.

#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

void tellMutation(FindingTeller& teller) {
    const auto& lead = teller.lead;
    if (lead.guard.empty()) return tellExportFailure(teller);
    if (teller.finding.expected) {
        teller.told.headline = formatted("PyTorch's own {} renews {}, which the exported program does not need.",
                                         torchsLineIn(teller.path)->function, lead.guard);
        return teller.citeOrigin("calls it");
    }
    if (lead.kind == ProblemKind::error) {
        teller.told.headline =
            formatted("{} changes {}, which is not a buffer, and export cannot keep such a change: {}",
                      teller.subject(), lead.guard, exportErrorOf(lead));
    } else if (!lead.now.empty()) {
        teller.told.headline =
            formatted("{} changes {} from {} to {}. The exported program does not: every call behaves as the first.",
                      teller.subject(), lead.guard, lead.was, lead.now);
    } else {
        teller.told.headline = formatted(
            "{} stores a tensor in {}, which is not a buffer. The exported program does not, so no later call sees it.",
            teller.subject(), lead.guard);
    }
    teller.citeOrigin("changes it");
    if (teller.isInLibrary())
        teller.suggest(manual("If a later call needs it, pass it in and out of a wrapper module."));
    teller.suggestEdit(
        unsafe(SuggestionKind::rewrite, "buffer",
               "If a later call needs it, make it a tensor under register_buffer, and change it in place.",
               std::string("The state_dict gains an entry. ") + loses_earlier_value));
    teller.suggestEdit(
        skippedWhenCompiling(teller.code.statement(), "An exported or compiled model then leaves it as it is."));
}

}  // namespace

void tellExportState(FindingTeller& teller) {
    if (teller.finding.topic == Topic::mutation) return tellMutation(teller);
    teller.told.headline = formatted(
        "{} leaves a fake tensor in {}. It has no data, so code that reads it after the export fails or is wrong.",
        teller.subject(), teller.lead.guard);
    teller.citeOrigin("stores it");
    teller.suggestEdit(skippedWhenCompiling(
        teller.code.statement(), "That is true during an export, but torch.compile then leaves the store out too."));
    teller.suggest(manual("Export a copy.deepcopy of the model, if the model is what holds it."));
}

std::optional<Topic> matchExportState(const Recording& /*recording*/, const ProblemRow& problem) {
    if (problem.cause == Cause::mutated_state) return Topic::mutation;
    if (problem.cause == Cause::leaked_fake) return Topic::leaked_fake;
    return std::nullopt;
}

}  // namespace unspool
