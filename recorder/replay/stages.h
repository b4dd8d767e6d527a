// What a graph became past the tracer, and how each later node and kernel leads back to the tracer's nodes.
#pragma once

#include "recorder/replay/graphs.h"

namespace unspool {

/// One stage of one of the tracer's graphs.
struct StageView {
    /// As `export --stage` takes it: "dynamo", "forward", "optimised", "code", "backward", "backward-optimised" or
    /// "backward-code". Where the backend cut the graph into pieces, the later ones end in "-2", "-3"…
    std::string name;
    Stage stage{};
    bool backward = false;
    bool cached = false;  // a cache was hit, and only its text is known
    CompileId compile{};
    GraphId traced{};
    /// For `finishedGraph`, whose nodes have the step of their first origin. None for code, and for what is cached.
    GraphId graph{};
    int listing = 0;  // for `listingOf`, if there is no graph, or the graph is a log's

    /// "Inductor's code for the backward, from the cache"
    std::string title() const;
};

/// The tracer's own first, then the forward's, then the backward's.
std::vector<StageView> stagesOf(const Recording& recording, GraphId traced);
/// Refuses a name that is none of them, and says why the stage is missing.
StageView stageNamed(const Recording& recording, GraphId traced, std::string_view name);

/// The tracer's nodes that a later node came from. Empty if that is not known, and for one of the tracer's own.
std::vector<NodeId> originsOf(const Recording& recording, NodeId node);

/// A `fused` kernel is generated. A `library` call is one that Inductor chooses, such as a matrix product.
/// A `fallback` is an operator that runs just as it would uncompiled.
UNSPOOL_WORDS(KernelKind, fused, library, fallback)

/// One call in generated code. A kernel that is called twice is here twice, with the nodes of each call.
struct Kernel {
    std::string name;
    KernelKind kind{};
    int first_line = 0, last_line = 0;  // of its definition, from 1. Zero if it has none
    int call_line = 0;
    std::vector<NodeId> nodes;    // of the optimised graph. None on a cache hit
    std::vector<NodeId> origins;  // of the tracer's. On a cache hit, only those that the code's comments name
};

struct Listing {
    std::string text;
    GraphId optimised{};
    std::vector<Kernel> kernels;  // in the order called. None for the text of a graph
};

Listing listingOf(const Recording& recording, const StageView& stage);

/// "aten.sort" for `torch.ops.aten.sort.stable`: generated code may spell an operator otherwise than its node did.
std::string_view stemOf(std::string_view name);
/// Reads ids that are joined by commas.
std::vector<NodeId> nodesListed(std::string_view ids);

}  // namespace unspool
