// The graph breaks in the code that DDP or FSDP runs around a module.

#include "recorder/diagnosis/facts/parallel_wrappers.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {

std::optional<Topic> matchDataParallel(const Recording& recording, const Obstacle& obstacle) {
    if (obstacle.cause == Cause::tensor_error || parallelWrapperAt(recording, obstacle) == ParallelWrapper::none)
        return std::nullopt;
    return Topic::data_parallel;
}

void tellDataParallel(FindingTeller& teller) {
    auto& told = teller.told;
    const bool is_sharded =
        parallelWrapperAt(teller.recording, Obstacle(teller.recording, teller.lead)) == ParallelWrapper::fsdp;
    const auto& uncompiled = teller.finding.cost.uncompiled;
    told.headline = formatted(
        "{}, in code that is never traced. {}",
        is_sharded ? "FSDP gathers and frees a module's parameters around its forward"
                   : "DistributedDataParallel prepares the exchange of gradients around the model's forward",
        teller.fails()       ? formatted("The graph must be whole, so compiling {} fails.", teller.entry())
        : uncompiled.empty() ? "The graph breaks there, and the forward is compiled by itself."
                             : formatted("The graph breaks there, and that leaves {} uncompiled.", listed(uncompiled)));
    teller.citeOrigin(teller.fails() ? "stops the tracer" : is_sharded ? "calls a sharded module" : "calls DDP");
    if (teller.finding.expected) return told.notes.push_back("That is how it works, and there is nothing to mend.");
    teller.suggest(
        safe(SuggestionKind::boundary, "compile_inside",
             is_sharded ? "Compile each sharded block in place of the whole model, as with `for block in "
                          "blocks: block.compile()`, so that FSDP's own code stays outside the graphs."
                        : "Compile the model inside DDP, as with `DistributedDataParallel(torch.compile(model))`."));
    teller.suggest(withoutFullgraph(teller));
}

}  // namespace unspool
