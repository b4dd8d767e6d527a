#include "recorder/replay/graphs.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

constexpr std::size_t most_graph_bytes = 512 << 20;

class Builder {
public:
    Builder(const Recording& recording, GraphId id) : recording_(recording) {
        graph.row = recording.get<GraphRow>(id);
        graph.function = recording.original(recording.get<CompileRow>(graph.row.compile).code);
        graph.sizes = sizesOf(recording, graph.row.compile);
    }

    Node& add(const NodeRow& row) {
        auto& node = graph.nodes.emplace_back(Node{row.id,
                                                   row.op,
                                                   row.name,
                                                   recording_.text(row.target),
                                                   row.arguments,
                                                   recording_.text(row.result),
                                                   {},
                                                   recording_.text(row.source),
                                                   row.step > recording_.lastStep() ? StepId{} : row.step,
                                                   row.after,
                                                   row.removed});
        if (graph.row.stage != Stage::dynamo) inherit(node);
        if (row.op == NodeOp::get_attr || row.op == NodeOp::call_module) {
            node.attribute = recording_.find<AttributeRow>(row.id).value_or(AttributeRow{}).description.text;
        }
        bytes_ += sizeof(Node) + node.name.size() + node.target.size() + node.arguments.size() + node.result.size() +
                  node.attribute.size() + node.source.size();
        if (bytes_ > most_graph_bytes) throw Damaged("a graph is past the limit");
        return node;
    }

    Graph graph;

private:
    /// A later stage's node was made by no step. It stands at that of the tracer's node that it came from.
    void inherit(Node& node) const {
        const auto origin = recording_.database().first<NodeRow>(
            "SELECT node.* FROM lineage CROSS JOIN node ON node.id = origin WHERE lineage.node = ? ORDER BY origin",
            node.id);
        if (!origin) return;
        if (origin->step <= recording_.lastStep()) node.step = origin->step;
        if (node.op == NodeOp::placeholder) node.source = recording_.text(origin->source);
    }

    const Recording& recording_;
    std::size_t bytes_ = 0;
};

std::set<NodeId> aliveAt(const Recording& recording, StepId at) {
    std::vector<Value> waiting;
    for (const auto& [frame, state] : statesOf(recording, framesAt(recording, at), at)) {
        std::ranges::copy(state.stack, back_inserter(waiting));
        for (const auto& each : state.locals) waiting.push_back(each.value);
        for (const auto& each : state.globals) waiting.push_back(each.value);
        for (const auto& each : state.cells) waiting.push_back(each.contents.value);
    }
    std::set<ValueId> seen;
    std::set<NodeId> alive;
    while (!waiting.empty()) {
        const auto value = std::move(waiting.back());
        waiting.pop_back();
        if (!seen.insert(value.id).second) continue;
        if (value.kind == ValueKind::tensor) alive.insert(value.node);
        if (!value.has_children) continue;
        for (auto& child : childrenAt(recording, value, at)) {
            if (child.slot.kind != SlotKind::seen) waiting.push_back(std::move(child.value));
        }
    }
    return alive;
}

/// The strings that follow a key. Quotes inside strings are always escaped, so a key cannot be mistaken.
template <class Visit>
void eachAfter(std::string_view json, std::string_view key, const Visit& visit) {
    for (auto at = json.find(key); at != std::string_view::npos; at = json.find(key, at + 1))
        visit(json.substr(at + key.size()));
}

}  // namespace

std::string Graph::brief(const Node& node) const {
    return sizes.renamed(briefOf(node.result));
}

std::string Graph::title() const {
    if (given(cut_at)) return formatted("the graph of {} at step {}", function.name, raw(cut_at));
    if (row.number > 0) return formatted("graph {}, of {}", row.number, function.name);
    if (!row.nested && row.stage != Stage::dynamo)
        return formatted("the {} graph of {}", word(row.stage), function.name);
    return formatted("{} of {}", row.nested ? "a subgraph" : "the unfinished graph", function.name);
}

std::vector<GraphRow> numberedGraphs(const Recording& recording) {
    return recording.database().all<GraphRow>("SELECT * FROM graph WHERE number > 0 ORDER BY number");
}

std::vector<GraphRow> graphsOf(const Recording& recording, AttemptId attempt) {
    return recording.database().all<GraphRow>("SELECT * FROM graph WHERE attempt = ? ORDER BY id", attempt);
}

GraphId graphAt(const Recording& recording, StepId step) {
    const auto attempt = attemptAt(recording, step);
    auto found = attempt.graph;
    const auto earlier = [&](const GraphRow& row) {
        found = row.id;
        return row.finished < step;
    };
    recording.database().each<GraphRow>("SELECT * FROM graph WHERE attempt = ? AND NOT nested ORDER BY id", earlier,
                                        attempt.id);
    return found;
}

std::string titleOf(const Recording& recording, const GraphRow& graph) {
    return Builder(recording, graph.id).graph.title();
}

Graph finishedGraph(const Recording& recording, GraphId id) {
    Builder builder(recording, id);
    const auto add = [&](const MemberRow& member) {
        auto row = recording.get<NodeRow>(member.node);
        if (!member.name.empty()) row.name = member.name;
        if (!member.arguments.empty()) row.arguments = member.arguments;
        builder.add(row);
        return true;
    };
    recording.database().each<MemberRow>("SELECT * FROM member WHERE graph = ? ORDER BY position", add, id);
    return std::move(builder.graph);
}

Graph numberedGraph(const Recording& recording, int number) {
    const auto id = recording.database().first<GraphId>("SELECT id FROM graph WHERE number = ? AND number > 0", number);
    if (id) return finishedGraph(recording, *id);
    const int count = recording.facts().graphs;
    if (count > 0) throw Error(formatted("there is no graph {}: the graphs are 1 to {}", number, count));
    if (recording.facts().fromLog()) throw Error("the log has no graph");
    throw Error(recording.facts().steps == 0
                    ? "the recording has no graph: nothing was traced"
                    : "no graph reached a backend; use --step N or --step failure for the partial graph");
}

Graph tracedGraph(const Recording& recording, GraphId id) {
    Builder builder(recording, id);
    recording.database().each<NodeRow>(
        "SELECT * FROM node WHERE graph = ? ORDER BY id",
        [&](const NodeRow& row) {
            builder.add(row);
            return true;
        },
        id);
    return std::move(builder.graph);
}

Graph partialGraph(const Recording& recording, StepId at) {
    const auto id = graphAt(recording, at);
    if (!given(id)) throw Error(formatted("the trace at step {} made no graph", raw(at)));
    auto graph = tracedGraph(recording, id);
    graph.cut_at = at;
    graph.row.number = 0;
    std::erase_if(graph.nodes, [&](const Node& node) { return !node.existsAt(at) || node.op == NodeOp::output; });
    std::stable_partition(graph.nodes.begin(), graph.nodes.end(),
                          [](const Node& node) { return node.op == NodeOp::placeholder; });
    const auto alive = aliveAt(recording, at);
    std::vector<std::string> outputs;
    for (const auto& node : graph.nodes) {
        if (alive.contains(node.id)) outputs.push_back(formatted(R"({{"node":{}}})", raw(node.id)));
    }
    graph.nodes.push_back({{},
                           NodeOp::output,
                           "output",
                           R"({"name":"output"})",
                           formatted(R"([[{{"tuple":[{}]}}]])", fmt::join(outputs, ","))});
    return graph;
}

std::vector<NodeId> nodesIn(std::string_view arguments) {
    std::vector<NodeId> nodes;
    eachAfter(arguments, R"({"node":)", [&](std::string_view rest) {
        std::int64_t id = 0;
        std::from_chars(rest.data(), rest.data() + rest.size(), id);
        if (id > 0) nodes.push_back(NodeId{id});
    });
    return nodes;
}

std::string briefOf(std::string_view result) {
    std::vector<std::string_view> briefs;
    const auto keep = [&](std::string_view rest) { briefs.push_back(rest.substr(0, rest.find('"'))); };
    eachAfter(result, R"("brief":")", keep);
    if (briefs.empty()) eachAfter(result, R"("symbol":")", keep);
    if (briefs.empty()) return {};
    const auto first = cut(briefs.front(), limits::value_text, "…");
    return briefs.size() == 1 ? first : formatted("({}, … {} in all)", first, briefs.size());
}

}  // namespace unspool
