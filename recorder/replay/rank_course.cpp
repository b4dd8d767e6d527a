#include "recorder/replay/rank_course.h"

#include <algorithm>

#include "recorder/format/formatted.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/replay/backend_failures.h"
#include "recorder/replay/cost_loops.h"
#include "recorder/replay/provenance.h"

namespace unspool {
namespace {

using RankOperations = std::vector<RankOperation>;

/// To wait for a collective's result is none.
bool isCollective(std::string_view target) {
    return (contains(target, "c10d") || contains(target, "symm_mem.") || contains(target, "_dtensor.")) &&
           !contains(target, "wait_tensor") && !contains(target, "_wrap_tensor");
}

RankOperation collectiveAt(const Recording& recording, std::string name, StepId step) {
    while (name.ends_with('_')) name.pop_back();
    const bool is_known = given(step) && step <= recording.lastStep();
    return {std::move(name), {}, is_known ? usersLineAt(recording, step).brief() : "", is_known ? step : StepId{}};
}

RankOperations collectivesIn(const Recording& recording, const Graph& graph) {
    RankOperations found;
    for (const auto& node : graph.nodes) {
        if (!isOperation(node) || !isCollective(node.target)) continue;
        auto& collective = found.emplace_back(collectiveAt(recording, operationOf(node), node.step));
        const auto brief = briefOf(node.result);
        if (startsWithAny(collective.name, {"all_reduce", "all_gather", "reduce_scatter", "broadcast"}) &&
            node.result.starts_with(R"({"tensor":)") && !contains(node.result, R"("symbol":)"))
            collective.tensor = brief.substr(0, brief.rfind(']') + 1);
    }
    return found;
}

RankOperations collectivesIn(const Recording& recording, const Listing& listing) {
    RankOperations found;
    for (const auto& kernel : listing.kernels) {
        if (!isCollective(kernel.name)) continue;
        const auto stem = stemOf(kernel.name);
        const auto step = kernel.origins.size() == 1 ? recording.get<NodeRow>(kernel.origins.front()).step : StepId{};
        found.push_back(collectiveAt(recording, std::string(stem.substr(stem.find('.') + 1)), step));
    }
    return found;
}

std::optional<RankParting> firstUnlike(const RankOperations& one, const RankOperations& other, bool by_line) {
    const auto [left, right] = std::ranges::mismatch(one, other, [&](const RankOperation& a, const RankOperation& b) {
        return a.name == b.name && (a.tensor == b.tensor || a.tensor.empty() || b.tensor.empty()) &&
               (!by_line || a.line == b.line);
    });
    if (left == one.end() && right == other.end()) return std::nullopt;
    return RankParting{{}, {left == one.end() ? nullptr : &*left, right == other.end() ? nullptr : &*right}};
}

/// Each rank may make a collective on a line of its own. Lines tell only where both have the same ones.
bool haveSameLines(const RankOperations& one, const RankOperations& other) {
    const auto lines = [](const RankOperations& all) {
        std::vector<std::string> sorted;
        for (const auto& each : all) sorted.push_back(each.line);
        std::ranges::sort(sorted);
        return sorted;
    };
    return std::ranges::count(one, "", &RankOperation::line) == 0 && lines(one) == lines(other);
}

}  // namespace

RankCourse courseOf(const Recording& recording) {
    RankCourse course;
    for (const auto& row : numberedGraphs(recording)) {
        const auto graph = finishedGraph(recording, row.id);
        const auto& code = recording.code(recording.get<CompileRow>(row.compile).code);
        auto& made = course.emplace_back();
        made.compile = row.compile;
        made.function = formatted("{}:{}", recording.original(code.id).qualname, code.line);
        for (const auto& node : graph.nodes) {
            // What only works out a size comes and goes with the sizes that a rank has met.
            if (isOperation(node) && !node.result.starts_with(R"({"symbol":)") && operationOf(node) != "size")
                made.operations.push_back({shortNameOf(node), {}, {}, node.step});
        }
        for (const auto& stage : stagesOf(recording, row.id)) {
            if (stage.stage == Stage::code) {
                made.collectives[stage.name] = collectivesIn(recording, listingOf(recording, stage));
            } else if (stage.stage != Stage::optimised && given(stage.graph)) {
                made.collectives[stage.name] = collectivesIn(
                    recording, stage.stage == Stage::dynamo ? graph : finishedGraph(recording, stage.graph));
            }
        }
    }
    return course;
}

std::size_t hashOf(const RankCourse& course) {
    std::string words;
    for (const auto& graph : course) {
        words += "\n" + graph.function;
        for (const auto& each : graph.operations) words += " " + each.name;
        for (const auto& [stage, collectives] : graph.collectives) {
            for (const auto& each : collectives)
                words += formatted(" {} {} {} {}", stage, each.name, each.tensor, each.line);
        }
    }
    return std::hash<std::string>()(words);
}

std::optional<RankParting> partingInGraphs(const RankCourse& one, const RankCourse& other) {
    for (std::size_t index = 0; index < std::max(one.size(), other.size()); ++index) {
        const std::array graphs{index < one.size() ? &one[index] : nullptr,
                                index < other.size() ? &other[index] : nullptr};
        if (graphs[0] == nullptr || graphs[1] == nullptr || graphs[0]->function != graphs[1]->function)
            return RankParting{graphs};
        if (const auto found = firstUnlike(graphs[0]->operations, graphs[1]->operations, false))
            return RankParting{graphs, found->operations};
    }
    return std::nullopt;
}

std::optional<RankParting> partingInCollectives(const RankCourse& one, const RankCourse& other) {
    std::map<std::string, std::vector<const RankGraph*>> others;  // of each function, the last first
    for (auto each = other.rbegin(); each != other.rend(); ++each) others[each->function].push_back(&*each);
    for (const auto& graph : one) {
        auto& twins = others[graph.function];
        if (twins.empty()) continue;
        const auto* twin = twins.back();
        twins.pop_back();
        // The earliest stage that differs is the one that made the difference.
        for (const auto* stage : {"dynamo", "forward", "backward", "code", "backward-code"}) {
            if (!graph.collectives.contains(stage) || !twin->collectives.contains(stage)) continue;
            const auto& own = graph.collectives.at(stage);
            const auto& theirs = twin->collectives.at(stage);
            if (const auto found = firstUnlike(own, theirs, haveSameLines(own, theirs)))
                return RankParting{{&graph, twin}, found->operations, stage};
        }
    }
    return std::nullopt;
}

}  // namespace unspool
