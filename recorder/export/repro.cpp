#include "recorder/export/repro.h"

#include <fmt/ranges.h>
#include <algorithm>

#include "recorder/export/parsed.h"
#include "recorder/export/python.h"
#include "recorder/export/python_syntax.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/backend_failures.h"
#include "recorder/replay/cost_loops.h"

namespace unspool {

namespace {

bool isTensor(const Node& node) {
    return node.result.starts_with(R"({"tensor":)");
}

bool canBeInput(const Node& node) {
    return node.op == NodeOp::placeholder ||
           (isOperation(node) && (isTensor(node) || node.result.starts_with(R"({"symbol":)")));
}

struct SettingLines {
    std::string environment, statements, options;
};

SettingLines settingLines(const Recording& recording, CompileId compile) {
    SettingLines lines;
    Expressions expressions(false);
    expressions.node = [](NodeId) { return "None"; };
    std::string assignments;
    for (const auto& each : changedSettingsOf(recording, compile)) {
        try {
            if (contains(each.value, R"({"withheld":)")) {
                assignments +=
                    formatted("# {} was set too, to something that the recording does not hold.\n",
                              oneLine(each.owner == "environment" ? each.name : each.owner + "." + each.name));
                continue;
            }
            const auto value = expressions.value(parsed(each.value));
            if (each.owner == "environment") {
                lines.environment += formatted("os.environ[{}] = {}\n", pythonString(each.name), value);
            } else if (each.owner == "options") {
                lines.options +=
                    formatted("{}{}: {}", lines.options.empty() ? "" : ", ", pythonString(each.name), value);
            } else if (each.owner.starts_with("torch.") &&
                       std::ranges::all_of(split(each.owner, '.'), isPlainIdentifier) &&
                       std::ranges::all_of(split(each.name, '.'), isPlainIdentifier)) {
                expressions.imports.insert(each.owner);
                assignments += formatted("{}.{} = {}\n", each.owner, each.name, value);
            }
        } catch (const NotExportable&) {
            assignments += formatted("# {} was set too, to something that a script cannot name.\n",
                                     oneLine(each.owner + "." + each.name));
        }
    }
    expressions.imports.erase("torch");
    for (const auto& module : expressions.imports) lines.statements += "import " + module + "\n";
    if (!assignments.empty()) lines.statements += "\n" + assignments + "\n\n";
    return lines;
}

/// Under dynamic=True every size is a symbol, so those that were not are pinned.
std::string staticSizes(const Graph& graph, bool& any_symbol) {
    std::string lines;
    int position = 0;
    for (const auto& node : graph.nodes) {
        if (node.op != NodeOp::placeholder) continue;
        any_symbol |= contains(node.result, R"("symbol":)");
        const auto shape = isTensor(node) ? parsed(node.result).value("shape", Json::array()) : Json::array();
        std::vector<std::size_t> fixed;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            if (shape[axis].is_number()) fixed.push_back(axis);
        }
        if (!fixed.empty())
            lines += formatted("    torch._dynamo.mark_static(inputs[{}], [{}])\n", position, fmt::join(fixed, ", "));
        ++position;
    }
    return any_symbol ? lines : "";
}

std::string backendOf(const Recording& recording, CompileId compile) {
    constexpr std::string_view key = "backend=";
    const auto settings = recording.text(recording.get<CompileRow>(compile).settings);
    for (const auto line : split(settings, '\n')) {
        if (line.starts_with(key)) return std::string(line.substr(key.size()));
    }
    return "inductor";
}

constexpr std::string_view backward_lines =
    R"(    wanted = [each for each in results if isinstance(each, torch.Tensor) and each.requires_grad]
    torch.autograd.backward(wanted, [torch.ones_like(each) for each in wanted])
)";

}  // namespace

Graph subgraphWith(const Graph& graph, const std::set<NodeId>& chosen) {
    std::set<NodeId> kept;
    std::set<NodeId> used_inside;
    std::set<NodeId> used_outside;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
        // A tuple or an attribute cannot be handed in, so what makes it comes along.
        const bool is_kept =
            (isOperation(*node) && chosen.contains(node->id)) || (used_inside.contains(node->id) && !canBeInput(*node));
        if (is_kept) kept.insert(node->id);
        for (const auto input : nodesIn(node->arguments)) (is_kept ? used_inside : used_outside).insert(input);
    }

    Graph part{graph.row, graph.function, {}, {}};
    std::vector<std::string> outputs;
    for (const auto& node : graph.nodes) {
        if (kept.contains(node.id)) {
            part.nodes.push_back(node);
            const bool is_wanted = used_outside.contains(node.id) || !used_inside.contains(node.id);
            const auto inputs = nodesIn(node.arguments);
            const bool writes = operationOf(node) == "setitem" && !inputs.empty();
            if (isOperation(node) && is_wanted && (writes || contains(node.result, R"({"tensor":)")))
                outputs.push_back(formatted(R"({{"node":{}}})", raw(writes ? inputs.front() : node.id)));
        } else if (used_inside.contains(node.id)) {
            part.nodes.push_back({node.id, NodeOp::placeholder, node.name, {}, {}, node.result, {}, node.source});
        }
    }
    std::stable_partition(part.nodes.begin(), part.nodes.end(),
                          [](const Node& node) { return node.op == NodeOp::placeholder; });
    part.nodes.push_back({{},
                          NodeOp::output,
                          "output",
                          R"({"name":"output"})",
                          formatted(R"([[{{"tuple":[{}]}}]])", fmt::join(outputs, ","))});
    return part;
}

std::string reproScript(const Recording& recording, const Graph& graph, const ReproRun& run) {
    return readingJson([&] {
        const auto& facts = recording.facts();
        const auto settings = settingLines(recording, graph.row.compile);
        std::string script = "\"\"\"Written by unspool. It needs only PyTorch.\"\"\"\n\n";
        script += formatted("# Recorded with PyTorch {} and Python {}.\n", oneLine(facts.torch), oneLine(facts.python));
        for (const auto line : split(run.remark, '\n')) script += "# " + oneLine(line) + "\n";
        if (!settings.environment.empty()) script += "import os\n\n" + settings.environment + "\n";

        const auto module = toPython(recording, graph).text;
        script += module.substr(module.find("\nimport ") + 1) + "\n\n" + settings.statements;

        bool dynamic = false;
        script +=
            "def run(model):\n    torch.manual_seed(0)\n    inputs = example_inputs()\n" + staticSizes(graph, dynamic);
        script += run.backward
                      ? "    results = torch.utils._pytree.tree_leaves(model(*inputs))\n" + std::string(backward_lines)
                      : "    model(*inputs)\n";
        return script + formatted("\n\nif __name__ == \"__main__\":\n    run(torch.compile(Graph(), backend={}{}{}))\n",
                                  pythonString(backendOf(recording, graph.row.compile)),
                                  dynamic ? ", dynamic=True" : "",
                                  settings.options.empty() ? "" : ", options={" + settings.options + "}");
    });
}

}  // namespace unspool
