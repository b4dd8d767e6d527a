// The tracer crashed. A line that it cannot trace can still be kept from it.

#include <algorithm>

#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

/// The variable on the line that holds a number which the tracer has made dynamic. Empty if there is none.
std::string dynamicNumberOn(const FindingTeller& teller) {
    if (!says(teller.lead, Sign::symbolic_value) || teller.origin == nullptr || !given(teller.origin->step)) return {};
    const auto step = teller.origin->step;
    const auto nodes = teller.code->header();
    for (const auto& each :
         variablesAt(teller.recording, owner(positionAt(teller.recording, step).frame.id), SlotKind::local, step + 1)) {
        const auto is_read = [&](const SyntaxNode* node) { return node->is(Syntax::name, each.name); };
        if (each.value.kind == ValueKind::symbol && std::ranges::any_of(nodes, is_read)) return each.name;
    }
    return {};
}

}  // namespace

void describeFailure(FindingTeller& teller) {
    const auto cause = teller.finding.cause;
    teller.told.headline = formatted("Compiling {} failed, {}: {}", teller.entry(), because(teller.recording, cause),
                                     exceptionOf(teller.lead));
    if (teller.finding.kind != ProblemKind::error) {
        teller.told.notes.push_back(formatted("{}, and {} runs uncompiled.",
                                              teller.settings.isOn("suppress_errors")
                                                  ? "The setting suppress_errors hid it"
                                                  : "PyTorch went on without a word",
                                              teller.entry()));
    }
    teller.citeOrigin(cause == Cause::backend_error ? "ends the graph that the backend was given" : "stops the tracer");
    if (given(teller.lead.step) && cause != Cause::backend_error) {
        const auto problem = problemOf(teller.recording, teller.lead);
        ExplanationBuilder detail(teller.recording);
        detail.citeStop(problem, {});
        for (const auto& each : detail.told.evidence) {
            const auto remark = std::string_view(each.remark).substr(each.remark.starts_with("; ") ? 2 : 0);
            if (!remark.empty() && ownerOf(teller.recording, each.at) != Owner::torch)
                teller.cite(each.at, inUsersWords(remark), each.step);
        }
        std::ranges::move(detail.told.notes, back_inserter(teller.told.notes));
    }
    teller.citeCall("your call");
}

void tellTracerFault(FindingTeller& teller) {
    describeFailure(teller);
    const auto& facts = teller.recording.facts();
    const bool is_dynamic = says(teller.lead, Sign::symbolic_value);
    if (const auto name = dynamicNumberOn(teller); !name.empty())
        teller.told.notes.push_back(
            formatted("The tracer holds {} as a dynamic number, as it does once a number or a size has changed, and "
                      "the line needs a fixed one.",
                      name));
    if (facts.byDynamo() && !isInExport(teller.path) && teller.origin != nullptr && given(teller.origin->step)) {
        teller.suggestEdit(manual("Compute that expression outside the compiled function, and pass its result in."));
        if (!compileOf(teller.recording, teller.lead.compile).fullgraph)
            teller.suggestEdit(asStopgap(manual("Move it into a function under torch.compiler.disable.")));
        if (teller.isInLibrary()) teller.suggest(compilingWholeParts(teller, teller.path, *teller.origin));
        if (is_dynamic)
            teller.suggest(asStopgap(withOption(teller,
                                                safe(SuggestionKind::option, "dynamic",
                                                     "Compile with dynamic=False, which makes a graph for each value."),
                                                "dynamic", "False")));
    }
    if (!is_dynamic || teller.told.suggestions.empty())
        teller.suggest(asStopgap(manual(std::string(adviceFor(Cause::tracer_fault, facts)))));
}

std::optional<Topic> matchTracerFault(const Recording& /*recording*/, const Obstacle& obstacle) {
    return obstacle.cause == Cause::tracer_fault ? std::optional(Topic::tracer_fault) : std::nullopt;
}

}  // namespace unspool
