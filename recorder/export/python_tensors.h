// Python expressions that make tensors like the recorded ones.
#pragma once

#include "recorder/export/python_syntax.h"
#include "recorder/replay/graphs.h"

namespace unspool {

/// What a graph does with an input, as far as that limits its example values.
struct InputUse {
    std::int64_t below = 0;  // it indexes a table of this many rows
    bool divides = false;
    bool written = false;
};

std::map<NodeId, InputUse> inputUsesOf(const Graph& graph);

/// Floats lie in [0, 1). Integers are zero, which is a valid index into anything, unless `use` says more.
std::string exampleTensor(Expressions& expressions, const Json& tensor, const InputUse& use = {});
/// A tensor, or a symbolic number's value in the recorded trace.
std::string exampleInput(Expressions& expressions, const Node& input, const InputUse& use);
std::string constantTensor(Expressions& expressions, const Json& tensor, const Json& data);

}  // namespace unspool
