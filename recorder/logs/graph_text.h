// Reads the nodes of a graph back from the Python that PyTorch prints for it.
#pragma once

#include "recorder/logs/guards.h"
#include "recorder/logs/places.h"

namespace unspool::logs {

/// Stores the nodes of the outermost `forward`, and notes in `inputs` where each tensor is first used.
void storeNodes(Rows& rows, Places& places, Trace& trace, GraphId graph, std::string_view text, Inputs& inputs);

/// The line behind the last node that names one.
std::optional<Frame> lastLineIn(std::string_view text);

}  // namespace unspool::logs
