// An export raised, and no other rule knows why.

#include <algorithm>

#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/facts/uses.h"
#include "recorder/diagnosis/rules/declarations.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"
#include "recorder/format/places.h"

namespace unspool {
namespace {

bool isInModel(const FindingTeller& teller) {
    // The innermost of the model's frames is under export only if the model itself was running.
    const auto above =
        std::find_if(teller.path.rbegin(), teller.path.rend(), [](const Site& each) { return isInExport({each}); });
    return teller.origin != nullptr &&
           (given(teller.origin->step) || (above != teller.path.rend() && teller.origin < &*above));
}

}  // namespace

void tellExportFailure(FindingTeller& teller) {
    const bool in_model = isInModel(teller);
    const auto& lead = teller.lead;
    auto& told = teller.told;
    if (teller.recording.facts().fromLog() && lead.exception == unknown_exception) {
        told.headline = "An export failed as it traced the model. The log does not say why.";
        teller.citeOrigin("the last line that it traced");
        return teller.suggest(manual("Run the program under `unspool record`, which names the cause."));
    }
    told.headline =
        formatted("Export failed{}, with {}", in_model ? " in " + teller.subject() : "", exportErrorOf(lead));
    teller.citeOrigin(in_model ? "raises it" : "exports the model");
    if (auto violation = firstViolationIn(lead.message.text); !violation.empty())
        told.notes.push_back(std::move(violation));
    const auto step = teller.origin == nullptr ? StepId{} : teller.origin->step;
    if (given(step) && !(says(lead, Sign::none) && citeNone(teller.recording, teller, step)))
        citeTensors(teller.recording, teller, step);
    if (const auto fixes = suggestedFixesIn(lead.message.text); !fixes.empty()) {
        teller.suggest(manual("Declare the sizes as PyTorch suggests: " + fixes));
    } else if (!in_model) {
        suggestForArguments(teller);
    } else if (says(lead, Sign::symbolic_value)) {
        told.notes.emplace_back("A dynamic size is a SymInt, and not an int.");
        teller.suggestEdit(manual("Use it only in arithmetic and in torch's own operations."));
        teller.suggest(fixingTheSize(teller, {}));
    } else if (says(lead, Sign::fake_operand)) {
        told.notes.emplace_back(
            "The operation needs a tensor's value as a Python number, and export's tensors have no data.");
        teller.suggest(manual(
            "Write the line with operations whose sizes do not depend on data, such as a padded batch with a mask."));
    } else {
        told.notes.emplace_back(
            "If the model runs on these inputs, the line depends on something that export's stand-ins lack.");
        teller.suggest(manual("Call the model on the same inputs, and if it fails too, fix that first."));
    }
}

std::optional<Topic> matchExportFailure(const Recording& recording, const ProblemRow& problem) {
    const bool is_export = compileOf(recording, problem.compile).engine == EngineKind::export_;
    return is_export ? std::optional(Topic::export_failed) : std::nullopt;
}

}  // namespace unspool
