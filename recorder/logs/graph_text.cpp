#include "recorder/logs/graph_text.h"

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool::logs {
namespace {

std::string jsonString(std::string_view text) {
    return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool isWholeNumber(std::string_view text) {
    constexpr std::size_t most_digits = 18;
    return !text.empty() && text.size() <= most_digits && std::ranges::all_of(text, isDigit) &&
           (text[0] != '0' || text.size() == 1);
}

/// "float32" for "f32".
std::string dtypeNamed(std::string_view brief) {
    if (brief == "b8") return "bool";
    const auto digits = std::min(brief.find_first_of("0123456789"), brief.size());
    const auto letters = brief.substr(0, digits);
    const auto* kind = letters == "f"    ? "float"
                       : letters == "bf" ? "bfloat"
                       : letters == "i"  ? "int"
                       : letters == "u"  ? "uint"
                       : letters == "c"  ? "complex"
                                         : nullptr;
    return kind == nullptr ? std::string(brief) : kind + std::string(brief.substr(digits));
}

/// For "f32[s0, 3][3, 1]cpu" or "Sym(s0)". Empty for anything else.
std::string resultOf(std::string_view annotation) {
    if (annotation.size() > limits::value_text) return {};
    if (annotation.starts_with("Sym(") && annotation.ends_with(')'))
        return formatted(R"({{"symbol":{}}})", jsonString(annotation.substr(4, annotation.size() - 5)));
    if (!contains(annotation, "[") || !contains(annotation, "]")) return {};
    const auto device = annotation.substr(annotation.rfind(']') + 1);
    std::vector<std::string> shape;
    for (auto size : split(between(annotation, "[", "]"), ',')) {
        size = trimmed(size);
        shape.push_back(isWholeNumber(size) ? std::string(size) : formatted(R"({{"symbol":{}}})", jsonString(size)));
    }
    const auto brief = formatted("{} {}", annotation.substr(0, annotation.find(']') + 1), device);
    return formatted(R"({{"tensor":{},"brief":{},{}"shape":[{}]}})",
                     jsonString(dtypeNamed(between(annotation, "", "["))), jsonString(trimmed(brief)),
                     device.empty() ? "" : "\"device\":" + jsonString(device) + ",", fmt::join(shape, ","));
}

std::string dottedName(const SyntaxNode* node) {
    std::string rest;
    for (; node->is(Syntax::attribute) && rest.size() < limits::value_text; node = node->part(0))
        rest.insert(0, "." + node->text);
    return node->is(Syntax::name) ? node->text + rest : "";
}

std::string_view operatorNamed(const SyntaxNode& node) {
    static const std::map<std::string_view, std::string_view> binary{
        {"+", "add"}, {"-", "sub"},     {"*", "mul"},     {"/", "truediv"}, {"//", "floordiv"},
        {"%", "mod"}, {"**", "pow"},    {"@", "matmul"},  {"&", "and_"},    {"|", "or_"},
        {"^", "xor"}, {"<<", "lshift"}, {">>", "rshift"}, {"<", "lt"},      {"<=", "le"},
        {">", "gt"},  {">=", "ge"},     {"==", "eq"},     {"!=", "ne"}};
    if (node.is(Syntax::subscript)) return "getitem";
    if (node.parts.size() == 1)
        return node.text == "-" ? "neg" : node.text == "+" ? "pos" : node.text == "~" ? "invert" : "not_";
    const auto found =
        binary.find(node.is(Syntax::update) ? std::string_view(node.text).substr(0, node.text.size() - 1) : node.text);
    return found == binary.end() ? "unknown" : found->second;
}

/// "l_self_modules_fc_" for "L_self_modules_fc_", and for the source "self._modules['fc']".
std::string lettersOf(std::string_view name) {
    auto letters = lowered(name);
    std::erase_if(letters, [](char letter) { return letter == '_' || !isWordLetter(letter); });
    return letters;
}

class NodeReader {
public:
    NodeReader(Rows& rows, Places& places, Trace& trace, GraphId graph, Inputs& inputs)
        : rows_(rows), places_(places), trace_(trace), graph_(graph) {
        for (auto& each : inputs.looks) {
            if (each.second.sizes) tensors_[(each.first.starts_with("G[") ? "" : "l") + lettersOf(each.first)] = &each;
        }
    }

    void readParameters(std::string_view header) {
        bool quoted = false;
        int depth = 0;
        for (std::size_t start = header.find('(') + 1, at = start; at < header.size() && depth >= 0; ++at) {
            const char letter = header[at];
            quoted ^= letter == '"';
            if (quoted) continue;
            depth += letter == '(' || letter == '[' ? 1 : letter == ')' || letter == ']' ? -1 : 0;
            if (depth > 0 || (letter != ',' && depth == 0)) continue;
            const auto parameter = header.substr(start, at - start);
            addInput(trimmed(between(parameter, "", ":")), between(parameter, "\"", "\""));
            start = at + 1;
        }
    }

    void readLine(std::string_view line) {
        if (line.starts_with('#')) {
            if (const auto frame = frameInComment(line)) step_ = places_.place(trace_, {&*frame, 1}).step;
            if (line.starts_with("# No stacktrace")) step_ = {};
            return;
        }
        const auto name = line.substr(0, line.find_first_of(": [;"));
        const bool is_annotated = line.substr(name.size()).starts_with(": \"");
        const auto annotation = is_annotated ? between(line, "\"", "\"") : "";
        const auto rest = is_annotated ? line.substr(std::min(name.size() + annotation.size() + 4, line.size()))
                                       : line.substr(name.size());
        syntax_.clear();
        parsePython(std::string(name) + std::string(rest) + "\n", syntax_);
        const auto& statements = syntax_.back().parts;
        if (!statements.empty())
            readStatement(*statements.front(), statements.size() > 1 ? statements[1] : nullptr, annotation);
    }

private:
    using Parts = std::vector<const SyntaxNode*>;

    void addInput(std::string_view name, std::string_view annotation) {
        if (name.empty() || name == "self") return;
        const auto tensor = tensors_.find(lettersOf(name));
        const auto id = add(NodeOp::placeholder, lowered(name), name, {}, annotation,
                            tensor == tensors_.end() ? "" : tensor->second->first);
        nodes_[std::string(name)] = id;
        if (tensor != tensors_.end()) unused_[id] = &tensor->second->second;
    }

    // An operation in place is printed as two statements, of which the second names it: `x += 1;  iadd = x`.
    void readStatement(const SyntaxNode& statement, const SyntaxNode* next, std::string_view annotation) {
        const auto* target = statement.part(0);
        if (statement.is(Syntax::return_)) {
            step_ = {};
            add(NodeOp::output, "output", "output", statement.parts, {});
            return;
        }
        if (statement.parts.size() != 2 || (!statement.is(Syntax::assignment) && !statement.is(Syntax::update))) return;
        const auto* value = statement.part(1);
        const auto later = next != nullptr && next->is(Syntax::assignment) ? next->part(0)->text : "";
        if (statement.is(Syntax::update)) {
            add(NodeOp::call_function, later, formatted("operator.i{}", operatorNamed(statement)), statement.parts,
                annotation);
        } else if (target->is(Syntax::subscript)) {
            add(NodeOp::call_function, later, "operator.setitem", {target->part(0), target->part(1), value},
                annotation);
        } else if (value->is(Syntax::name) && nodes_.contains(value->text)) {
            const auto same = nodes_[value->text];
            nodes_[target->text] = same;
        } else if (target->is(Syntax::name)) {
            readValue(target->text, *value, annotation);
        }
    }

    void readValue(const std::string& name, const SyntaxNode& value, std::string_view annotation) {
        const auto* head = value.is(Syntax::call) ? value.part(0) : &value;
        auto callee = dottedName(head);
        const bool of_node = head->is(Syntax::attribute) && nodes_.contains(dottedName(head->part(0)));
        const bool of_self = callee.starts_with("self.");
        if (of_self) callee.erase(0, callee.find('.') + 1);
        if (value.is(Syntax::call)) {
            Parts arguments(value.parts.begin() + 1, value.parts.end());
            if (of_node) arguments.insert(arguments.begin(), head->part(0));
            add(of_node   ? NodeOp::call_method
                : of_self ? NodeOp::call_module
                          : NodeOp::call_function,
                name, of_node ? head->text : callee, arguments, annotation);
        } else if (of_node) {
            const SyntaxNode attribute{Syntax::constant, "'" + head->text + "'", {}, {}};
            add(NodeOp::call_function, name, "getattr", {head->part(0), &attribute}, annotation);
        } else if (of_self) {
            add(NodeOp::get_attr, name, callee, {}, annotation);
        } else if (!value.parts.empty()) {
            add(NodeOp::call_function, name, formatted("operator.{}", operatorNamed(value)), value.parts, annotation);
        }
    }

    std::string encodedAll(const Parts& parts, int depth) {
        std::string items;
        for (const auto* each : parts) items += (items.empty() ? "" : ",") + encoded(*each, depth);
        return "[" + items + "]";
    }

    static std::string encodedConstant(const std::string& text, std::string_view sign) {
        if (isWholeNumber(text)) return std::string(sign) + text;
        if (isDigit(text[0])) return formatted(R"({{"float":{}}})", jsonString(std::string(sign) + text));
        if (text.size() > 1 && text[0] == '\'' && !contains(text, "\\"))
            return jsonString(text.substr(1, text.size() - 2));
        return text == "None"                      ? "null"
               : text == "True" || text == "False" ? lowered(text)
                                                   : R"({"opaque":"a constant"})";
    }

    std::string encoded(const SyntaxNode& node, int depth) {
        if (depth > limits::argument_depth / 4) return R"({"opaque":"…"})";
        if (node.is(Syntax::constant)) return encodedConstant(node.text, "");
        if (node.is(Syntax::operation, "-") && node.parts.size() == 1 && node.part(0)->is(Syntax::constant))
            return encodedConstant(node.part(0)->text, "-");
        if (node.is(Syntax::collection, "[")) return encodedAll(node.parts, depth + 1);
        if (node.is(Syntax::collection, "(")) return R"({"tuple":)" + encodedAll(node.parts, depth + 1) + "}";
        const auto name = dottedName(node.is(Syntax::call) ? node.part(0) : &node);
        if (node.is(Syntax::call) && name == "slice")
            return R"({"slice":)" + encodedAll({node.parts.begin() + 1, node.parts.end()}, depth + 1) + "}";
        const auto known = nodes_.find(name);
        if (known == nodes_.end() || node.is(Syntax::call))
            return formatted(R"({{"{}":{}}})", name.empty() || node.is(Syntax::call) ? "opaque" : "name",
                             jsonString(name.empty() ? "…" : name));
        if (auto input = unused_.extract(known->second)) input.mapped()->first_use = step_;
        return formatted(R"({{"node":{}}})", raw(known->second));
    }

    NodeId add(NodeOp op, const std::string& name, std::string_view target, const Parts& arguments,
               std::string_view annotation, const std::string& source = {}) {
        Parts positional;
        std::string keywords;
        for (const auto* each : arguments) {
            if (!each->is(Syntax::keyword)) positional.push_back(each);
            if (each->is(Syntax::keyword))
                keywords += formatted("{}{}:{}", keywords.empty() ? "" : ",", jsonString(each->text),
                                      encoded(*each->part(0), 0));
        }
        auto all = formatted("[{}{}]", encodedAll(positional, 0), keywords.empty() ? "" : ",{" + keywords + "}");
        if (all.size() > limits::source_file) all = R"([[{"opaque":"…"}]])";
        const auto id = rows_.next<NodeId>();
        rows_.append(NodeRow{id,
                             graph_,
                             step_,
                             {},
                             {},
                             op,
                             cut(name, limits::value_text, ""),
                             rows_.text(formatted(R"({{"name":{}}})", jsonString(cut(target, limits::value_text, "")))),
                             std::move(all),
                             rows_.text(resultOf(annotation)),
                             rows_.text(source)});
        rows_.append(MemberRow{graph_, ++position_, id, {}, {}});
        return nodes_[name] = id;
    }

    Rows& rows_;
    Places& places_;
    Trace& trace_;
    GraphId graph_;
    std::unordered_map<std::string, std::pair<const std::string, Look>*> tensors_;
    std::unordered_map<NodeId, Look*> unused_;
    std::unordered_map<std::string, NodeId> nodes_;
    std::deque<SyntaxNode> syntax_;
    StepId step_{};
    int position_ = 0;
};

}  // namespace

void storeNodes(Rows& rows, Places& places, Trace& trace, GraphId graph, std::string_view text, Inputs& inputs) {
    NodeReader reader(rows, places, trace, graph, inputs);
    enum class Part : std::uint8_t { before, parameters, body, result } part = Part::before;
    std::string joined;  // the parameters and the result may each take many lines
    for (auto line : split(text, '\n')) {
        line = trimmed(line);
        if (part == Part::before && line.starts_with("def forward(")) part = Part::parameters;
        if (part == Part::body && line.starts_with("return ")) part = Part::result;
        if (part == Part::body && !line.empty() && line.size() <= limits::message) reader.readLine(line);
        if (part == Part::before || part == Part::body) continue;
        if (part == Part::result && line.empty()) break;
        joined += between(line, "", "  # ");
        if (part == Part::parameters && joined.ends_with(':')) {
            reader.readParameters(std::exchange(joined, {}));
            part = Part::body;
        }
    }
    if (part == Part::result) reader.readLine(joined);
}

std::optional<Frame> lastLineIn(std::string_view text) {
    const auto at = text.rfind("# File: ");
    return at == std::string_view::npos ? std::nullopt : frameInComment(firstLine(text.substr(at)));
}

}  // namespace unspool::logs
