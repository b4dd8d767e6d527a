// The model needs a tensor's data, or a real kernel, and an export has neither.

#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

void tellMissingKernel(FindingTeller& teller) {
    const auto& lead = teller.lead;
    const auto name = lead.guard.empty() ? nameIn(lead, Named::custom_operator) : lead.guard;
    teller.told.headline =
        lead.now.empty()
            ? formatted("{} calls {}, which has no fake kernel, so export cannot tell the shape of its result.",
                        teller.subject(), name)
            : formatted("{} calls {}, whose fake kernel disagrees with the real one: {}", teller.subject(), name,
                        sentence(inUsersWords(lead.now)));
    teller.citeOrigin("calls the operator");
    teller.suggest(manual(formatted(
        "{} with torch.library.register_fake, which returns empty tensors with the real result's shapes and dtypes.",
        lead.now.empty() ? "Give it one" : "Replace it")));
}

}  // namespace

void tellExportData(FindingTeller& teller) {
    if (teller.finding.topic == Topic::missing_fake) return tellMissingKernel(teller);
    const bool by_numpy = says(teller.lead.title, Sign::numpy_array);
    teller.told.headline =
        formatted("{} {}, but export's tensors are fake, and have no data.", teller.subject(),
                  by_numpy ? "turns a tensor into a NumPy array" : "takes a pointer to a tensor's memory");
    teller.citeOrigin("needs the data");
    if (by_numpy) teller.suggestEdit(manual("Use torch's own operations in place of NumPy's."));
    teller.suggest(
        manual("Wrap the call in a custom operator, with torch.library.custom_op and a register_fake kernel."));
}

std::optional<Topic> matchExportData(const Recording& /*recording*/, const ProblemRow& problem) {
    if (problem.cause == Cause::fake_data) return Topic::fake_data;
    if (problem.cause == Cause::missing_kernel) return Topic::missing_fake;
    return std::nullopt;
}

}  // namespace unspool
