#include "recorder/export/graph_json.h"

#include <set>

#include "recorder/export/parsed.h"
#include "recorder/replay/stages.h"

namespace unspool {
namespace {

/// The tracer may rename a node after it has made it.
class FinalNames {
public:
    explicit FinalNames(const Recording& /*recording*/) {}

    std::string of(const Recording& recording, NodeId id) const {
        if (!names_.contains(id)) {
            const auto row = recording.get<NodeRow>(id);
            names_[id] = row.name;
            for (auto& node : finishedGraph(recording, row.graph).nodes) names_[node.id] = std::move(node.name);
        }
        return names_[id];
    }

private:
    mutable std::map<NodeId, std::string> names_;
};

void nameNodes(Json& value, const std::map<NodeId, std::string>& names) {
    if (value.contains("node") && value["node"].is_number()) {
        const auto found = names.find(NodeId{value["node"].get<std::int64_t>()});
        value["node"] = found == names.end() ? Json() : Json(found->second);
    } else if (value.is_structured()) {
        for (auto& each : value) nameNodes(each, names);
    }
}

Json nodesOf(const Recording& recording, const Graph& graph, std::vector<GraphId>& subgraphs) {
    std::map<NodeId, std::string> names;
    auto nodes = Json::array();
    for (const auto& node : graph.nodes) {
        auto arguments = parsed(node.arguments);
        if (arguments.size() < 2) arguments.push_back(Json::object());
        for (auto& group : arguments) {
            for (auto& each : group) nameNodes(each, names);
        }
        const auto at = recording.lineOf(node.step);
        Json json{{"name", node.name},       {"op", word(node.op)},       {"target", targetNameOf(node)},
                  {"args", arguments.at(0)}, {"kwargs", arguments.at(1)}, {"result", parsed(node.result)},
                  {"step", nullptr},         {"file", nullptr},           {"line", nullptr}};
        if (given(node.step)) json.update({{"file", at.path}, {"line", at.line}});
        if (given(recording.shown(node.step))) json["step"] = raw(node.step);
        if (graph.row.stage != Stage::dynamo) {
            json["origins"] = Json::array();
            for (const auto origin : originsOf(recording, node.id))
                json["origins"].push_back(recording.derived<FinalNames>().of(recording, origin));
        }
        if (!node.source.empty()) json["source"] = node.source;
        if (!node.attribute.empty()) json["attribute"] = parsed(node.attribute);
        if (given(subgraphOf(node))) subgraphs.push_back(subgraphOf(node));
        nodes.push_back(std::move(json));
        names[node.id] = node.name;
    }
    return nodes;
}

}  // namespace

std::string toGraphJson(const Recording& recording, const Graph& graph) {
    return readingJson([&] {
        std::vector<GraphId> waiting;
        Json json{{"engine", recording.facts().engine},
                  {"torch", recording.facts().torch},
                  {"function", graph.function.name},
                  {"number", graph.row.number > 0 ? Json(graph.row.number) : Json()},
                  {"step", given(graph.cut_at) ? Json(raw(graph.cut_at)) : Json()},
                  {"stage", word(graph.row.stage)},
                  {"grad_enabled", recording.facts().fromLog() ? Json() : Json(graph.row.grad_enabled)},
                  {"nodes", nodesOf(recording, graph, waiting)},
                  {"subgraphs", Json::object()}};
        while (!waiting.empty()) {
            const auto id = waiting.back();
            waiting.pop_back();
            auto& place = json["subgraphs"][std::to_string(raw(id))];
            if (place.is_null()) place = {{"nodes", nodesOf(recording, finishedGraph(recording, id), waiting)}};
        }
        return json.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
    });
}

std::string targetNameOf(const Node& node) {
    return readingJson([&] { return parsed(node.target).at("name").get<std::string>(); });
}

GraphId subgraphOf(const Node& node) {
    if (!node.attribute.starts_with(R"({"graph":)")) return {};
    return readingJson([&] { return GraphId{parsed(node.attribute).at("graph").get<std::int64_t>()}; });
}

}  // namespace unspool
