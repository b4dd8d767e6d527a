// Everything that the graph pane draws, made off the window's thread.
#pragma once

#include <memory>

#include "recorder/export/graphviz.h"
#include "recorder/export/outline.h"
#include "recorder/export/python.h"

namespace unspool::ui {

/// What stays the same while groups open and close.
struct LoadedGraph {
    Graph graph;
    Outline outline;
    PythonFile code;
    std::vector<std::pair<std::string, GraphId>> family;  // the attempt's graphs and subgraphs
};

struct GraphPicture {
    std::shared_ptr<const LoadedGraph> loaded;
    OpenGroups open;
    Drawing drawing;
    Layout layout;
    std::string trouble;  // why there is no layout
};

std::shared_ptr<const LoadedGraph> loadGraph(const Recording& recording, GraphId id);
/// With no `open`, as much is opened as stays readable.
std::shared_ptr<const GraphPicture> pictureOf(std::shared_ptr<const LoadedGraph> loaded, std::optional<OpenGroups> open,
                                              const ShouldStop& should_stop);

}  // namespace unspool::ui
