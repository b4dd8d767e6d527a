#include "recorder/replay/breakpoint_condition.h"

#include <algorithm>
#include <charconv>

#include "recorder/format/text.h"
#include "recorder/replay/calls.h"
#include "recorder/replay/inline_values.h"

namespace unspool {
namespace {

using Operand = BreakpointCondition::Operand;
using Test = BreakpointCondition::Comparison;

bool isInName(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || (letter & 0x80) != 0;
}

std::optional<double> parsedNumber(std::string_view text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

class ConditionReader {
public:
    explicit ConditionReader(std::string_view text) : rest_(trimmed(text)) {}

    bool atEnd() const { return rest_.empty(); }

    bool take(std::string_view token) {
        const bool goes_on = isInName(token.back()) && rest_.size() > token.size() && isInName(rest_[token.size()]);
        if (!rest_.starts_with(token) || goes_on) return false;
        takeBytes(token.size());
        return true;
    }

    Test comparison() {
        Test made;
        made.negated = take("not");
        made.left = operand();
        for (const auto* each : {"==", "!=", "<=", ">=", "<", ">", "in", "is", "not"}) {
            if (made.relation.empty() && take(each)) made.relation = each;
        }
        if (made.relation == "not") expect("in");
        if (made.relation == "not" || made.relation == "!=" || (made.relation == "is" && take("not")))
            made.negated = !made.negated;
        if (made.relation == "not") made.relation = "in";
        if (made.relation == "is" || made.relation == "!=") made.relation = "==";
        if (!made.relation.empty()) made.right = operand();
        return made;
    }

    [[noreturn]] void refuse() const {
        throw Error("the condition cannot be read " + (atEnd() ? "to its end" : "from “" + std::string(rest_) + "”") +
                    ". Write comparisons, such as x.shape[1] > 8 and \"layers.5\" in module");
    }

private:
    std::string takeBytes(std::size_t count) {
        std::string taken(rest_.substr(0, count));
        rest_ = trimmed(rest_.substr(taken.size()));
        return taken;
    }

    void expect(std::string_view token) {
        if (!take(token)) refuse();
    }

    std::string name() {
        const auto length = static_cast<std::size_t>(std::ranges::find_if_not(rest_, isInName) - rest_.begin());
        if (length == 0) refuse();
        return takeBytes(length);
    }

    /// As Python prints it. Empty if none is next.
    std::string literal() {
        if (rest_.starts_with('"') || rest_.starts_with('\'')) {
            const auto close = rest_.find(rest_[0], 1);
            if (close == std::string_view::npos) refuse();
            return "'" + takeBytes(close + 1).substr(1, close - 1) + "'";
        }
        for (const auto* each : {"None", "True", "False"}) {
            if (take(each)) return each;
        }
        const auto number = rest_.substr(0, rest_.find_first_not_of("0123456789.-+e"));
        return parsedNumber(number) ? takeBytes(number.size()) : "";
    }

    int dimension(std::string_view close) {
        constexpr double most_dimensions = 64;
        const auto number = parsedNumber(literal());
        if (!number || std::abs(*number) > most_dimensions) refuse();
        expect(close);
        return static_cast<int>(*number);
    }

    Operand operand() {
        Operand made{Operand::Kind::literal, literal()};
        if (!made.literal.empty()) return made;
        made.path = {name()};
        const bool is_length = made.path[0] == "len" && take("(");
        made.kind = is_length ? Operand::Kind::length : Operand::Kind::value;
        if (is_length) made.path = {name()};
        for (;;) {
            if (take("[")) {
                made.path.push_back("[" + literal() + "]");
                expect("]");
                continue;
            }
            if (!take(".")) break;
            const auto part = name();
            if ((part == "shape" && take("[")) || (part == "size" && take("(")))
                return {Operand::Kind::size, {}, made.path, dimension(part == "shape" ? "]" : ")")};
            if (part == "ndim") return {Operand::Kind::rank, {}, made.path};
            made.path.push_back(part);
        }
        if (is_length) expect(")");
        if (made.path.size() == 2 && made.path[0] == "torch") return {Operand::Kind::literal, "torch." + made.path[1]};
        return made;
    }

    std::string_view rest_;
};

/// "2" and "Max(1, s0)" for "f32[2, Max(1, s0)] cpu".
std::optional<std::vector<std::string>> sizesIn(std::string_view text) {
    const auto open = text.find('[');
    if (open == std::string_view::npos) return std::nullopt;
    std::vector<std::string> sizes;
    int depth = 0;
    for (const char letter : text.substr(open + 1, text.find(']') - open - 1)) {
        depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
        if (sizes.empty() || (letter == ',' && depth == 0)) sizes.emplace_back();
        if (letter != ',' && letter != ' ') sizes.back() += letter;
    }
    return sizes;
}

struct Scope {
    const Recording& recording;
    RunRow run;
    StepId at{};

    std::optional<std::string> module() const {
        for (auto each = run;; each = recording.run(each.parent)) {
            if (const auto place = moduleOfRun(recording, each); !place.type.empty()) return "'" + place.path + "'";
            if (!given(each.parent)) return std::nullopt;
        }
    }

    std::optional<std::string> textOf(const Operand& operand) const {
        if (operand.kind == Operand::Kind::literal) return operand.literal;
        const auto found = lookUp(recording, run.frame, operand.path, at, run.last_step + 1);
        if (!found) return operand.path == std::vector<std::string>{"module"} ? module() : std::nullopt;
        const auto& value = found->value;
        if (operand.kind == Operand::Kind::value)
            return value.kind == ValueKind::symbol ? std::nullopt : std::optional(value.text);
        const bool has_items =
            value.kind == ValueKind::sequence || value.kind == ValueKind::mapping || value.kind == ValueKind::set;
        if (operand.kind == Operand::Kind::length && has_items) return std::to_string(value.length);
        const bool may_be_tensor = value.kind == ValueKind::tensor || value.kind == ValueKind::lazy;
        const auto sizes = may_be_tensor ? sizesIn(value.text) : std::nullopt;
        if (!sizes) return std::nullopt;
        if (operand.kind == Operand::Kind::rank) return std::to_string(sizes->size());
        const auto index =
            static_cast<std::size_t>(operand.dimension + (operand.dimension < 0 ? std::ssize(*sizes) : 0));
        return index < sizes->size() && parsedNumber((*sizes)[index]) ? std::optional((*sizes)[index]) : std::nullopt;
    }

    std::optional<bool> answer(const Test& test) const {
        const auto left = textOf(test.left);
        const auto right = textOf(test.right);
        if (!left || !right) return std::nullopt;
        const auto one = parsedNumber(*left);
        const auto other = parsedNumber(*right);
        if (test.relation.empty()) {
            if (one) return *one != 0;
            if (*left == "True" || *left == "False" || *left == "None") return *left == "True";
            return left->starts_with('\'') ? std::optional(left->size() > 2) : std::nullopt;
        }
        if (test.relation == "in") {
            const bool are_strings = left->starts_with('\'') && right->starts_with('\'');
            return are_strings ? std::optional(contains(*right, left->substr(1, left->size() - 2))) : std::nullopt;
        }
        if (test.relation == "==") return one && other ? *one == *other : *left == *right;
        if (!one || !other) return std::nullopt;
        return *one == *other ? test.relation.ends_with('=') : (*one < *other) == test.relation.starts_with('<');
    }
};

}  // namespace

BreakpointCondition::BreakpointCondition(std::string_view text) {
    ConditionReader reader(text);
    if (reader.atEnd()) return;
    do {
        auto& all = alternatives_.emplace_back(1, reader.comparison());
        while (reader.take("and")) all.push_back(reader.comparison());
    } while (reader.take("or"));
    if (!reader.atEnd()) reader.refuse();
}

bool BreakpointCondition::holds(const Recording& recording, StepId step, StepId at) const {
    if (alternatives_.empty()) return true;
    const Scope scope{recording, recording.run(recording.step(step).run), at};
    return std::ranges::any_of(alternatives_, [&](const auto& all) {
        return std::ranges::all_of(all, [&](const Test& each) { return scope.answer(each) == !each.negated; });
    });
}

}  // namespace unspool
