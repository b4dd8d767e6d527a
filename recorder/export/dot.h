// A drawing in Graphviz's language. Box n is named "bn", and open group n "cluster_n".
#pragma once

#include "recorder/export/outline.h"

namespace unspool {

/// The size of the text in a box, in points. Boxes are made to fit a monospace font of this size.
inline constexpr double box_font_size = 10;

std::string toDot(const Graph& graph, const Outline& outline, const Drawing& drawing, const std::string& caption = {});

}  // namespace unspool
