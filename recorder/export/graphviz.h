// Runs Graphviz's `dot`.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "recorder/format/error.h"

namespace unspool {

/// Asked often during slow work. True stops it, with `Cancelled`.
using ShouldStop = std::function<bool()>;

class GraphvizMissing : public Error {
public:
    GraphvizMissing() : Error("drawing a graph needs Graphviz's dot: sudo apt-get install graphviz") {}
};

std::string toSvg(const std::string& dot, const ShouldStop& should_stop);

/// In points, with y growing downwards.
struct Layout {
    struct Point {
        double x = 0, y = 0;
    };
    struct Area {
        double left = 0, top = 0, width = 0, height = 0;
    };
    struct Edge {
        std::size_t from = 0, to = 0;
        std::vector<Point> curve;  // cubic Béziers, end to end
        Point tip;
    };
    std::map<std::size_t, Area> boxes, groups;
    std::vector<Edge> edges;
};

/// For the output of `toDot`.
Layout layOut(const std::string& dot, const ShouldStop& should_stop);

}  // namespace unspool
