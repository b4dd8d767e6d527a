// A graph as a Python file that runs with torch alone.
#pragma once

#include "recorder/replay/graphs.h"

namespace unspool {

struct PythonFile {
    std::string text;
    std::map<NodeId, int> lines;  // of the top graph's nodes, from 1
};

/// With `lenient`, for reading only: what cannot be exported is shown by a stand-in.
PythonFile toPython(const Recording& recording, const Graph& graph, bool lenient = false);

}  // namespace unspool
