#include "engine/native/recording/node_rows.h"

#include <fmt/format.h>

#include "engine/capture/encoding.h"
#include "engine/native/values/family.h"

namespace unspool::native {

GraphRow& NodeRows::rowOf(GraphIndex graph) {
    auto& row = rows_[graph];
    if (given(row.id)) return row;
    row = {ledger_.next<GraphId>(), attempt_, graphs_[graph].nested, 0, {}, capture::gradEnabled(),
           capture::autocastState()};
    ledger_.append(row);
    return row;
}

TextId NodeRows::sourceText(SourceIndex source) {
    if (source == no_source) return {};
    const auto index = static_cast<std::size_t>(source);
    if (index >= sources_.size()) sources_.resize(guards_.sources.size());
    if (!given(sources_[index])) {
        const auto [before, piece] = guards_.spelling(source);
        const auto id = ledger_.text(piece, sourceText(before));
        sources_[index] = id;
    }
    return sources_[index];
}

void NodeRows::store(GraphIndex graph, NodeIndex index, Handle result, bool symbolic, StepId step) {
    const auto& node = graphs_.node(index);
    NodeRow row{ledger_.next<NodeId>(), idOf(graph), step, ledger_.lastStep(), {}, node.op, node.name};
    auto& target = targets_[node.target.ptr()];
    if (!given(target)) target = ledger_.text(capture::encodeTarget(node.target));
    row.target = target;
    row.arguments = capture::encodeArguments(node.arguments, node.keywords, [&](Handle reference) {
        return referent(reference) == no_node ? NodeId{} : stored(referent(reference)).id;
    });
    row.source = sourceText(node.source);
    Stored kept{row.id, {}};
    if (symbolic && result && !PyList_Check(result.ptr()) && !PyTuple_Check(result.ptr())) {
        kept.brief = fmt::format("u{}", symbols_++);
        row.result = ledger_.text(fmt::format(R"({{"symbol":"{}","hint":""}})", kept.brief));
        ledger_.append(SymbolRow{attempt_, kept.brief, step, {}, {}, {}});
    } else if (result && !symbolic) {
        auto encoded = capture::encodeResult(result);
        row.result = ledger_.text(encoded.json);
        kept.brief = std::move(encoded.brief);
    }
    ledger_.append(row);
    nodes_.resize(static_cast<std::size_t>(index));
    nodes_.push_back(std::move(kept));
    if (node.op != NodeOp::get_attr) return;
    ledger_.append(
        AttributeRow{row.id,
                     {node.subgraph != no_graph
                          ? fmt::format(R"({{"graph":{}}})", raw(idOf(node.subgraph)))
                          : capture::encodeAttribute(node.attribute, false, [](Handle) { return GraphId{}; })}});
}

void NodeRows::finish(GraphIndex index) {
    const auto& graph = graphs_[index];
    auto& row = rowOf(index);
    row.nested = graph.nested;
    row.finished = ledger_.lastStep();
    if (!graph.nested && graph.operations > 0) row.number = ledger_.nextGraphNumber();
    int position = 0;
    for (const auto* part : {&graph.inputs, &graph.body}) {
        for (const auto each : *part) ledger_.append(MemberRow{row.id, ++position, stored(each).id, {}, {}});
    }
    ledger_.append(row);
}

}  // namespace unspool::native
