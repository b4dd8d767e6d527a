// Leads the kernels of a cached backward back to the tracer's nodes, by the text that the cache kept.
#pragma once

#include "recorder/replay/stages.h"

namespace unspool {

using NodesByName = std::map<std::string, std::vector<NodeId>, std::less<>>;

/// For the names in the comments of `code`. `optimised` is the text of its graph, which says each node's line.
/// Each name gets all the tracer's nodes of that line.
NodesByName originsByLine(const Recording& recording, GraphId traced, std::string_view optimised,
                          std::string_view code);

}  // namespace unspool
