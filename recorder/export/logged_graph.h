// The graph of a log, as Python. A log lacks what it takes to make that run, so this is the log's own text.
#pragma once

#include "recorder/export/python.h"

namespace unspool {

PythonFile loggedPython(const Recording& recording, const Graph& graph);

}  // namespace unspool
