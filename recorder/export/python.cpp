#include "recorder/export/python.h"

#include <algorithm>

#include "recorder/export/logged_graph.h"
#include "recorder/export/python_tensors.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/plain_name.h"
#include "recorder/replay/provenance.h"

namespace unspool {
namespace {

constexpr std::string_view as_graph_module = R"(def as_graph_module(body, inputs):
    """Higher-order operators want their bodies as fx graphs."""
    graph = torch.fx.Graph()
    graph.output(graph.call_module("body", tuple(graph.placeholder(f"input_{index}") for index in range(inputs))))
    return torch.fx.GraphModule({"body": body}, graph)
)";

constexpr std::string_view attend =
    R"(def attend(query, key, value, score_mod, block_mask, scale, options, score_inputs=(), mask_inputs=()):
    """Calls flex_attention. torch.compile takes its two bodies as closures, and finds their further inputs itself."""
    operator = torch.ops.higher_order.flex_attention
    if not torch.compiler.is_dynamo_compiling():
        return operator(query, key, value, score_mod, block_mask, scale, options, score_inputs, mask_inputs)

    def score(score, batch, head, query_index, key_index):
        return score_mod(score, batch, head, query_index, key_index, *score_inputs)

    def mask(batch, head, query_index, key_index):
        return block_mask[-1](batch, head, query_index, key_index, *mask_inputs)

    return operator(query, key, value, score, (*block_mask[:-1], mask), scale, options)
)";

constexpr std::string_view rebuilt = R"(def rebuilt(cls, state, parameters, buffers, modules):
    """A module with its recorded settings, and fresh weights."""
    module = cls.__new__(cls)
    torch.nn.Module.__init__(module)
    module.__dict__.update(state)
    module._parameters.update(parameters)
    module._buffers.update(buffers)
    module._modules.update(modules)
    if isinstance(module, torch.nn.RNNBase):
        module._init_flat_weights()
    return module
)";

constexpr std::string_view withheld = R"(def withheld(stand_in):
    """Marks a value that the recording does not hold, so the graph may compute other numbers than it did.

    Put the real one in its place. For a number or a small tensor, `unspool record --keep-data` keeps it.
    """
    return stand_in
)";

const std::map<std::string_view, std::string_view> infix{
    {"operator.add", "+"},    {"operator.sub", "-"},  {"operator.mul", "*"},       {"operator.truediv", "/"},
    {"operator.matmul", "@"}, {"operator.mod", "%"},  {"operator.floordiv", "//"}, {"operator.lt", "<"},
    {"operator.le", "<="},    {"operator.gt", ">"},   {"operator.ge", ">="},       {"operator.eq", "=="},
    {"operator.ne", "!="},    {"operator.and_", "&"}, {"operator.or_", "|"}};

/// Python's own names that the output uses, and nn.Module's that an attribute must not hide.
constexpr std::string_view reserved =
    "self torch float slice range complex dict getattr unavailable withheld attend forward training";

int heightOf(const std::string& text) {
    return static_cast<int>(std::ranges::count(text, '\n'));
}

/// Until it has finished, export calls its inputs "arg0_1" and so on.
std::string parameterFor(const Graph& graph, const Node& node) {
    const bool is_numbered =
        graph.row.stage == Stage::dynamo && node.name.starts_with("arg") && node.name.ends_with("_1");
    if (!is_numbered || node.source.empty()) return node.name;
    auto name = plainName(node.source);
    std::erase_if(name, [](char letter) { return letter == ']' || letter == '\''; });
    return name.starts_with("self.") ? name.substr(name.find('.') + 1) : name;
}

class File {
public:
    File(const Recording& recording, bool lenient) : recording_(recording), expressions_(lenient) {}

    PythonFile write(const Graph& graph) {
        auto top = writeClass(graph, "Graph", 0);
        const auto uses = inputUsesOf(graph);
        std::string inputs;
        for (const auto& node : graph.nodes) {
            if (node.op != NodeOp::placeholder) continue;
            const auto use = uses.find(node.id);
            inputs += formatted("        {},  # {}\n",
                                exampleInput(expressions_, node, use == uses.end() ? InputUse{} : use->second),
                                oneLine(node.source.empty() ? node.name : node.source));
        }
        if (expressions_.made_up) define(withheld);
        // The first line is fixed, and the second is blank: Python would obey a coding line in either.
        auto head = formatted(
            "\"\"\"Exported by unspool. Run it with Graph()(*example_inputs()).\"\"\"\n\n# This is {}, traced by the "
            "{} engine on PyTorch {}.\n",
            oneLine(graph.title()), oneLine(recording_.facts().engine), oneLine(recording_.facts().torch));
        for (const auto& module : expressions_.imports) head += "import " + module + "\n";
        for (const auto& definition : definitions_) head += "\n\n" + definition;
        head += "\n\n";
        for (auto& [node, line] : top.lines) line += heightOf(head);
        top.text = formatted("{}{}\n\ndef example_inputs():\n    return (\n{}    )\n", head, top.text, inputs);
        return top;
    }

private:
    struct Scope {
        Identifiers variables, attributes;
        std::map<NodeId, std::string> names;
        std::map<std::string, std::string> held;  // by target
        std::string constructor;
    };

    void define(std::string_view definition) {
        if (std::ranges::count(definitions_, definition) == 0) definitions_.emplace_back(definition);
    }

    std::string subgraph(GraphId id, int depth) {
        if (depth > limits::argument_depth) throw Damaged("a graph is its own subgraph");
        if (const auto known = subgraphs_.find(id); known != subgraphs_.end()) return known->second;
        const auto graph = finishedGraph(recording_, id);
        const auto name = formatted("Subgraph{}", raw(id));
        definitions_.push_back(writeClass(graph, name, depth + 1).text);
        define(as_graph_module);
        return subgraphs_[id] = formatted("as_graph_module({}(), {})", name,
                                          std::ranges::count(graph.nodes, NodeOp::placeholder, &Node::op));
    }

    std::string heldValue(const Json& held, const std::string& target, int depth) {
        if (held.contains("graph")) return subgraph(GraphId{held["graph"].get<std::int64_t>()}, depth);
        if (held.contains("buffer")) return exampleTensor(expressions_, held["buffer"]);
        if (held.contains("parameter")) {
            auto tensor = held["parameter"];
            const bool trained = tensor.erase("requires_grad") > 0;
            return formatted("torch.nn.Parameter({}{})", exampleTensor(expressions_, tensor),
                             trained ? "" : ", requires_grad=False");
        }
        if (held.contains("constant")) {
            if (held.contains("data")) return constantTensor(expressions_, held["constant"], held["data"]);
            expressions_.made_up = true;
            return "withheld(" + exampleTensor(expressions_, held["constant"]) + ")";
        }
        if (!held.contains("module")) return expressions_.value(held);
        define(rebuilt);
        auto out = "rebuilt(" + expressions_.value(held["module"]);
        for (const auto* part : {"state", "parameters", "buffers", "modules"}) {
            std::string entries;
            for (const auto& [name, each] : held.at(part).items()) {
                entries += formatted("{}{}: {}", entries.empty() ? "" : ", ", pythonString(name),
                                     heldValue(each, target, depth));
            }
            out += ", {" + entries + "}";
        }
        return out + ")";
    }

    std::string attribute(Scope& scope, const Node& node, const std::string& target, int depth) {
        auto& name = scope.held[target];
        if (!name.empty()) return "self." + name;
        name = scope.attributes.take(target);
        const auto held = parsed(node.attribute);
        const auto value = node.attribute.empty() ? expressions_.refuse("the attribute " + target,
                                                                        "was not recorded before the trace was cut off")
                                                  : heldValue(held, target, depth);
        scope.constructor += held.contains("buffer") || held.contains("constant")
                                 ? formatted("        self.register_buffer({}, {})\n", pythonString(name), value)
                                 : formatted("        self.{} = {}\n", name, value);
        return "self." + name;
    }

    /// The graph knows the kernel only by its place in a table of the recorded process.
    std::string refuseKernel(const Node& node) {
        const auto at = recording_.lineOf(node.step);
        const auto kernel = recording_.database().first<CodeId>(
            "SELECT code FROM verdict WHERE cause = ?1 AND (step = ?2 OR (file = ?3 AND line = ?4)) ORDER BY step != "
            "?2",
            Cause::triton_kernel, node.step, at.file, at.line);
        return expressions_.refuse(kernel ? "the Triton kernel " + recording_.code(*kernel).name : "a Triton kernel",
                                   formatted("{}is not a part of the graph, so a script could not launch it",
                                             at.path.empty() ? "" : "at " + at.brief() + " "));
    }

    std::string expression(Scope& scope, const Node& node, int depth) {
        const auto target = parsed(node.target);
        const auto name = target.at("name").get<std::string>();
        auto held =
            node.op == NodeOp::get_attr || node.op == NodeOp::call_module ? attribute(scope, node, name, depth) : "";
        expressions_.node = [&](NodeId id) {
            const auto found = scope.names.find(id);
            return found != scope.names.end()
                       ? found->second
                       : expressions_.refuse(node.name, "uses a node that is not in the graph at this step");
        };
        const auto arguments = parsed(node.arguments);
        const auto& positional = arguments.at(0);
        const bool binary = positional.size() == 2 && arguments.size() == 1;
        const auto receiver = [&] {
            return positional.at(0).contains("node") ? expressions_.value(positional[0])
                                                     : "(" + expressions_.value(positional[0]) + ")";
        };
        switch (node.op) {
            case NodeOp::get_attr: return held;
            case NodeOp::call_module: return formatted("{}({})", held, expressions_.arguments(arguments));
            case NodeOp::call_method:
                return formatted("{}({})", pythonAttribute(receiver(), name), expressions_.arguments(arguments, 1));
            case NodeOp::output: return expressions_.value(positional.at(0));
            default: break;
        }
        if (contains(name, "triton_kernel_wrapper")) return refuseKernel(node);
        if (name == "torch.ops.higher_order.flex_attention") {
            define(attend);
            expressions_.value(target);  // for its import
            return formatted("attend({})", expressions_.arguments(arguments));
        }
        if (binary && name == "operator.getitem")
            return formatted("{}[{}]", receiver(), expressions_.index(positional[1]));
        if (binary && infix.contains(name)) {
            return formatted("{} {} {}", expressions_.value(positional[0]), infix.at(name),
                             expressions_.value(positional[1]));
        }
        return formatted("{}({})", expressions_.value(target), expressions_.arguments(arguments));
    }

    /// The grad and autocast modes that the graph was traced under. They also undo a change that the graph leaves open.
    static std::string modesOf(const Graph& graph) {
        // A later stage has its casts and its gradients written out.
        if (graph.row.stage != Stage::dynamo) return graph.row.nested ? "" : "    @torch.no_grad()\n";
        std::string modes;
        const auto sets_grad = [](const Node& node) { return contains(node.target, "set_grad_enabled"); };
        if (!graph.row.nested && (!graph.row.grad_enabled || std::ranges::any_of(graph.nodes, sets_grad))) {
            modes += graph.row.grad_enabled ? "    @torch.enable_grad()\n" : "    @torch.no_grad()\n";
        }
        for (const auto each : split(graph.row.autocast, ',')) {
            const auto colon = each.find(':');
            modes += formatted("    @torch.autocast({}, dtype={})\n", pythonString(each.substr(0, colon)),
                               pythonAttribute("torch", each.substr(colon + 1)));
        }
        return modes;
    }

    std::string sourceComment(const Node& node) {
        const auto own = recording_.lineOf(node.step);
        if (own.path.empty()) return {};
        const auto users = recording_.isUsers(own.file) ? own : usersLineAt(recording_, node.step);
        return oneLine(formatted("{}: {}{}", own.brief(), recording_.sourceAt(own),
                                 users == own ? "" : "  (from " + users.brief() + ")"));
    }

    PythonFile writeClass(const Graph& graph, const std::string& class_name, int depth) {
        Scope scope;
        for (const auto name : split(reserved, ' ')) {
            scope.variables.reserve(name);
            scope.attributes.reserve(name);
        }
        for (const auto& node : graph.nodes) {  // a variable must not hide a module that a later line needs
            for (const auto* json : {&node.target, &node.arguments}) {
                constexpr std::string_view key = R"("import":")";
                for (auto at = json->find(key); at != std::string::npos; at = json->find(key, at + 1)) {
                    const auto module = std::string_view(*json).substr(at + key.size());
                    scope.variables.reserve(module.substr(0, module.find_first_of(".\"")));
                }
            }
        }
        PythonFile made;
        std::string parameters;
        std::string body;
        std::string last_comment;
        int height = 0;
        for (const auto& node : graph.nodes) {
            if (node.op == NodeOp::placeholder) {
                parameters += formatted("        {},  # {}\n",
                                        scope.names[node.id] = scope.variables.take(parameterFor(graph, node)),
                                        oneLine(graph.brief(node)));
                continue;
            }
            const auto value = expression(scope, node, depth);
            if (auto comment = node.op == NodeOp::output ? "" : sourceComment(node);
                !comment.empty() && comment != last_comment) {
                body += "        # " + (last_comment = std::move(comment)) + "\n";
                ++height;
            }
            const auto brief = oneLine(graph.brief(node));
            body += node.op == NodeOp::output
                        ? "        return " + value + "\n"
                        : formatted("        {} = {}{}{}\n", scope.names[node.id] = scope.variables.take(node.name),
                                    value, brief.empty() ? "" : "  # ", brief);
            made.lines[node.id] = ++height;
        }
        made.text = formatted("class {}(torch.nn.Module):\n", class_name);
        if (!scope.constructor.empty())
            made.text += "    def __init__(self):\n        super().__init__()\n" + scope.constructor + "\n";
        made.text += modesOf(graph) + "    def forward(\n        self,\n";
        int next_parameter = heightOf(made.text);
        made.text += parameters + "    ):\n";
        const int body_start = heightOf(made.text);
        for (const auto& node : graph.nodes)
            made.lines[node.id] = node.op == NodeOp::placeholder ? ++next_parameter : body_start + made.lines[node.id];
        made.text += body.empty() ? "        pass\n" : body;
        return made;
    }

    const Recording& recording_;
    Expressions expressions_;
    std::vector<std::string> definitions_;
    std::map<GraphId, std::string> subgraphs_;
};

}  // namespace

PythonFile toPython(const Recording& recording, const Graph& graph, bool lenient) {
    if (recording.facts().fromLog()) return loggedPython(recording, graph);
    return readingJson([&] { return File(recording, lenient).write(graph); });
}

}  // namespace unspool
