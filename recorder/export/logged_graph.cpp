#include "recorder/export/logged_graph.h"

#include "recorder/export/export.h"
#include "recorder/format/text.h"
#include "recorder/replay/stages.h"

namespace unspool {

PythonFile loggedPython(const Recording& recording, const Graph& graph) {
    PythonFile file{listingText(recording, stagesOf(recording, graph.row.id).front()), {}};
    std::map<std::string_view, NodeId> waiting;
    for (const auto& node : graph.nodes)
        waiting[node.op == NodeOp::output ? std::string_view("return") : node.name] = node.id;
    int number = 0;
    for (auto line : split(file.text, '\n')) {
        line = trimmed(line);
        ++number;
        if (const auto node = waiting.extract(line.substr(0, line.find_first_of(": "))))
            file.lines[node.mapped()] = number;
    }
    for (const auto& [name, id] : waiting) file.lines[id] = 1;
    return file;
}

}  // namespace unspool
