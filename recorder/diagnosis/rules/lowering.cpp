// The model was traced, but its decomposition or its translation to ONNX failed.

#include <algorithm>

#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/graphs.h"

namespace unspool {
namespace {

/// The last operation that takes a complex tensor and gives a real one.
std::optional<Node> endOfComplexWork(const Recording& recording, StepId step) {
    if (!given(step) || !given(graphAt(recording, step))) return std::nullopt;
    std::set<NodeId> complex;
    std::optional<Node> last;
    for (const auto& node : tracedGraph(recording, graphAt(recording, step)).nodes) {
        const auto is_complex = [&](NodeId each) { return complex.contains(each); };
        if (const auto brief = briefOf(node.result); brief.starts_with("c64") || brief.starts_with("c128")) {
            complex.insert(node.id);
        } else if (given(node.step) && std::ranges::any_of(nodesIn(node.arguments), is_complex)) {
            last = node;
        }
    }
    return last;
}

}  // namespace

void tellLowering(FindingTeller& teller) {
    const auto& lead = teller.lead;
    const bool by_onnx = lead.context == "onnx";
    teller.told.headline = formatted("The model was traced, but {} failed{}: {}",
                                     by_onnx ? "its translation to ONNX" : "run_decompositions",
                                     lead.guard.empty() ? "" : " at " + lead.guard, exportErrorOf(lead));
    teller.citeOrigin(lead.guard.empty() ? "makes the call" : "makes the node");
    if (lead.guard.empty())
        return teller.told.notes.push_back("PyTorch was not working on any one node, so the model's line is unknown.");
    if (const auto end =
            says(lead, Sign::complex_input) ? endOfComplexWork(teller.recording, lead.step) : std::nullopt) {
        teller.citeOriginOf(end->step, "is the last to take a complex tensor");
        teller.told.notes.emplace_back(
            "ONNX has no complex tensors, and only a few operations on them are translated.");
        teller.suggestEdit(
            manual("Write all the work between these lines with real tensors, one for the real part and one for the "
                   "imaginary."));
        return teller.suggest(
            manual("End the exported model before the first complex tensor, and do the rest outside it."));
    }
    if (isOneOf(lead.guard, {"cond", "while_loop"})) {
        teller.told.notes.emplace_back("The operation at fault may be any in the functions that it is given.");
        teller.suggestEdit(
            manual("Make no tensors inside those functions: use Python numbers, or pass the tensors in as operands."));
        return teller.suggestEdit(
            manual("Compute without it: for torch.cond, compute both sides and choose with torch.where."));
    }
    teller.suggestEdit(manual("Write the line with other operations."));
    teller.suggest(manual(by_onnx ? "Give torch.onnx.export a translation of the operator, in custom_translation_table."
                                  : "Leave the operator out of the decomposition table."));
}

std::optional<Topic> matchLowering(const Recording& /*recording*/, const ProblemRow& problem) {
    return problem.cause == Cause::lowering_error ? std::optional(Topic::lowering) : std::nullopt;
}

}  // namespace unspool
