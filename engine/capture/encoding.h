// Turns what a graph node refers to into the JSON that docs/format.md describes.
#pragma once

#include <functional>

#include "engine/capture/tensor.h"
#include "recorder/format/ids.h"

namespace unspool::capture {

/// Gives the id of an fx.Node.
using NodeLookup = std::function<NodeId(python::Handle)>;
/// Gives the id of a GraphModule's graph.
using GraphLookup = std::function<GraphId(python::Handle)>;

/// A callable, or the name of a method or attribute.
std::string encodeTarget(python::Handle target);
/// `[[positional…]]`, or `[[positional…], {keywords…}]`.
std::string encodeArguments(python::Handle arguments, python::Handle keywords, const NodeLookup& node);

struct EncodedResult {
    std::string json;
    std::string brief;  // of a tensor or a symbolic number
    std::vector<std::string> symbols;
};

/// A node's example value: its metadata, never its data.
EncodedResult encodeResult(python::Handle example);

/// A module's attribute: a subgraph, a module, a tensor or a plain value. Only a constant's data is kept.
std::string encodeAttribute(python::Handle value, bool constant, const GraphLookup& graph);

}  // namespace unspool::capture
