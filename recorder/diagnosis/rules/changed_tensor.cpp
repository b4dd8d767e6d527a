// A property of a tensor other than its size changed, or a mode did.

#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"

namespace unspool {

std::string readTensorChange(FindingTeller& teller, const Recompile& recompile) {
    const auto& name = recompile.name;
    const auto aspect = word(recompile.change.aspect);
    const auto rewrite = [&](std::string what, std::string title, std::string changes) {
        teller.suggest(unsafe(SuggestionKind::rewrite, std::move(what), std::move(title), std::move(changes)));
    };
    switch (teller.finding.topic) {
        case Topic::rank:
            if (teller.recording.facts().byNative()) return readSizeChange(teller, recompile);
            teller.suggest(manual(formatted(
                "Reshape {} to one number of dimensions before the call, and the result back after it.", name)));
            return "A graph holds for one number of dimensions, even where sizes are dynamic.";
        case Topic::stride:
            rewrite("contiguous", formatted("Pass {}.contiguous().", name),
                    "That may be a copy, so a write into it would not reach the original.");
            return "A graph holds for one order of a tensor in memory, which a transpose, a slice or channels_last "
                   "changes.";
        case Topic::dtype:
            rewrite("convert", formatted("Convert {} to one {} before the call.", name, aspect),
                    formatted("The function then computes with that {}.", aspect));
            return formatted("A graph holds for one {}.", aspect);
        case Topic::requires_grad:
            teller.suggest(asStopgap(manual("Accept the one more graph.")));
            rewrite(
                "requires_grad",
                formatted("Give {} the same requires_grad on every call, with .requires_grad_() or .detach().", name),
                "detach() stops its gradient, and requires_grad_() computes one more.");
            return "A graph that computes a gradient for a tensor differs from one that does not.";
        case Topic::mode:
            if (!teller.finding.expected)
                rewrite("same_mode", "Call the function under the same modes each time.",
                        "A mode decides dtypes, and whether there are gradients.");
            return "Each mode needs a graph of its own.";
        case Topic::inference_tensor:
            teller.suggest(
                manual(formatted("Make {} under the same mode for every call, the warm-up included.", name)));
            return "A tensor that was made under inference_mode is of another kind than one made outside it.";
        default:
            rewrite("clone", "Pass a .clone() where one tensor would be passed twice.",
                    "A write into one no longer shows in the other.");
            return "A graph holds for one pattern of which inputs are the same tensor.";
    }
}

}  // namespace unspool
