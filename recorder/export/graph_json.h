// A graph as JSON. schemas/graph.schema.json describes it.
#pragma once

#include "recorder/replay/graphs.h"

namespace unspool {

std::string toGraphJson(const Recording& recording, const Graph& graph);

/// The name of a node's target: "torch.add", "relu", "weight".
std::string targetNameOf(const Node& node);
/// The body that a get_attr node holds for a higher-order operator, if it holds one.
GraphId subgraphOf(const Node& node);

}  // namespace unspool
