#include "ui/models/graph_picture.h"

#include "recorder/export/dot.h"

namespace unspool::ui {

std::shared_ptr<const LoadedGraph> loadGraph(const Recording& recording, GraphId id) {
    auto loaded = std::make_shared<LoadedGraph>();
    loaded->graph = tracedGraph(recording, id);
    const auto& row = loaded->graph.row;
    loaded->outline = outlineOf(recording, loaded->graph);
    loaded->code = toPython(recording, given(row.finished) ? finishedGraph(recording, id) : loaded->graph, true);
    int subgraphs = 0;
    for (const auto& each : graphsOf(recording, row.attempt)) {
        const auto name = each.nested       ? "Subgraph " + std::to_string(++subgraphs)
                          : each.number > 0 ? "Graph " + std::to_string(each.number)
                                            : "Unfinished graph";
        loaded->family.emplace_back(name, each.id);
    }
    return loaded;
}

std::shared_ptr<const GraphPicture> pictureOf(std::shared_ptr<const LoadedGraph> loaded, std::optional<OpenGroups> open,
                                              const ShouldStop& should_stop) {
    constexpr std::size_t readable_boxes = 45;
    GraphPicture picture;
    picture.open = open ? *std::move(open) : initiallyOpen(loaded->outline, readable_boxes);
    picture.drawing = drawingOf(loaded->graph, loaded->outline, picture.open, true);
    try {
        picture.layout = layOut(toDot(loaded->graph, loaded->outline, picture.drawing), should_stop);
    } catch (const GraphvizMissing& missing) {
        picture.trouble = missing.what();
    }
    picture.loaded = std::move(loaded);
    return std::make_shared<const GraphPicture>(std::move(picture));
}

}  // namespace unspool::ui
