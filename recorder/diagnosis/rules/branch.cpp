// Python forks on a tensor's value: a branch, a loop's test, or a check.

#include <algorithm>

#include "recorder/diagnosis/facts/uses.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/replay/sizes.h"

namespace unspool {
namespace {

/// A test as an expression on tensors. Empty if a part of it is Python's own, such as `mask is not None`.
std::string asTensorTest(const Code& test, const Tensors& tensors, int depth = 0) {
    constexpr int deepest = 8;
    const auto without_item = [&](const Code& each) {
        const bool reads = each->is(Syntax::call) && each->lastName() == "item" && each->part(0)->is(Syntax::attribute);
        return reads ? each.part(0).part(0) : each.resolved() == "bool" && each->is(Syntax::call) ? each.part(1) : each;
    };
    if (test->is(Syntax::logic) && depth < deepest) {
        std::string joined;
        for (const auto* each : test->parts) {
            const auto part = asTensorTest(test.to(each), tensors, depth + 1);
            if (part.empty()) return {};
            joined += formatted("{}({})",
                                test->text == "not"  ? "~"
                                : joined.empty()     ? ""
                                : test->text == "or" ? " | "
                                                     : " & ",
                                part);
        }
        return joined;
    }
    if (test->is(Syntax::comparison) && test->parts.size() == 2 &&
        isOneOf(test->text, {"<", ">", "<=", ">=", "==", "!="})) {
        const auto left = without_item(test.part(0));
        const auto right = without_item(test.part(1));
        if (!tensors.has(left) && !tensors.has(right)) return {};
        if (&*left == test->part(0) && &*right == test->part(1)) return test.text();
        return formatted("({}) {} ({})", left.text(), test->text, right.text());
    }
    const auto tensor = without_item(test);
    if (!tensors.has(tensor)) return {};
    return isOneOf(tensor->lastName(), {"any", "all", "isnan", "isinf", "isfinite"}) ? tensor.text()
                                                                                     : "(" + tensor.text() + ") != 0";
}

Code onlyStatementOf(const Code& block) {
    return block->is(Syntax::block) && block->parts.size() == 1 ? block.part(0) : Code();
}

/// A side that writes into a tensor or draws a number cannot be computed to no effect.
bool isPure(const Code& value) {
    return std::ranges::none_of(value->all(), [](const SyntaxNode* each) {
        return each->is(Syntax::named) || each->is(Syntax::yield) ||
               (each->is(Syntax::call) && each->lastName().ends_with('_'));
    });
}

/// With its edit if each side is one expression, or one assignment or `return` of one.
Suggestion choosingWithWhere(const Code& fork, const Tensors& tensors) {
    auto suggestion = unsafe(SuggestionKind::rewrite, "where", "Compute both sides and choose with torch.where.",
                             "Both then run each time, so they need one shape and dtype, and a NaN on the side not "
                             "chosen can reach the gradient.");
    const auto test = asTensorTest(testOf(fork), tensors);
    const auto where = [&](const Code& yes, const Code& no, const std::string& lead) {
        const auto is_plain = [](const Code& each) {
            return each.isKnown() && !each->is(Syntax::collection) && !each->is(Syntax::constant, "None") &&
                   isPure(each);
        };
        const bool fits = !test.empty() && is_plain(yes) && is_plain(no) && (tensors.has(yes) || tensors.has(no));
        return fits ? formatted("{}torch.where({}, {}, {})", lead, test, yes.text(), no.text()) : "";
    };
    if (fork->is(Syntax::choice)) return replacing(suggestion, fork, where(fork.part(0), fork.part(2), ""));
    const auto yes = onlyStatementOf(fork.part(1));
    auto no = onlyStatementOf(fork.part(2));
    if (!fork->is(Syntax::if_, "if") || (fork.part(2).isKnown() && !no.isKnown()))
        return replacing(suggestion, fork, {});
    if (yes->is(Syntax::assignment) && yes->parts.size() == 2 && yes->part(0)->is(Syntax::name)) {
        const auto& name = yes->part(0)->text;
        const bool is_alike =
            no->is(Syntax::assignment) && no->parts.size() == 2 && no->part(0)->is(Syntax::name, name);
        const auto otherwise = is_alike ? no.part(1) : !no.isKnown() && tensors.has(yes.part(0)) ? yes.part(0) : Code();
        return replacing(suggestion, fork, where(yes.part(1), otherwise, name + " = "));
    }
    const auto& beside = fork->parent->parts;
    if (const auto next = std::ranges::find(beside, &*fork) + 1; !no.isKnown() && next != beside.end())
        no = fork.to(*next);
    const bool both_return = yes->is(Syntax::return_) && no->is(Syntax::return_);
    suggestion = replacing(suggestion, fork, both_return ? where(yes.part(0), no.part(0), "return ") : "");
    if (!suggestion.edits.empty())
        std::tie(suggestion.edits.back().at.span.end_line, suggestion.edits.back().at.span.end_column) = no->span.end();
    return suggestion;
}

bool drawsAtRandom(const Code& code) {
    if (!code->is(Syntax::call)) return false;
    const auto whole = code.resolved();
    return whole == "torch.rand" || startsWithAny(whole, {"random.", "numpy.random."});
}

}  // namespace

void suggestForCheck(FindingTeller& teller, const Code& fork, StepId step) {
    const Tensors tensors(teller.recording, step);
    const bool asserts = fork->is(Syntax::assert_);
    const bool is_negated = !asserts && testOf(fork)->is(Syntax::logic, "not");
    auto test = asTensorTest(is_negated ? testOf(fork).part(0) : testOf(fork), tensors);
    if (!test.empty() && !asserts && !is_negated) test = "~(" + test + ")";
    const auto words = asserts ? fork.part(1) : fork.part(1).part(0).part(0).part(1);
    const bool has_words =
        words->is(Syntax::constant) && (words->text.starts_with('"') || words->text.starts_with('\''));
    const bool can_edit = !test.empty() && (asserts || (fork->text == "if" && fork->parts.size() == 2));
    const auto in_graph = unsafe(SuggestionKind::rewrite, "assert_async",
                                 "Check it inside the graph, with torch._assert_async(condition).",
                                 "A failed check is then a RuntimeError, and on a GPU one that cannot be caught.");
    teller.suggestEdit(
        replacing(in_graph, fork,
                  can_edit ? formatted("torch._assert_async({}{})", test, has_words ? ", " + words->text : "") : ""));
    teller.suggestEdit(skippedWhenCompiling(fork, "The check no longer runs when compiled."));
}

void suggestForBranch(FindingTeller& teller, const Code& fork, StepId step) {
    if (isCheck(fork)) return suggestForCheck(teller, fork, step);
    if (fork->is(Syntax::while_)) {
        if (!isInExport(teller.path))
            teller.suggestEdit(manual("Compile the loop's body as a function, and run the loop outside it."));
        return teller.suggestEdit(manual("Write the loop with torch.while_loop."));
    }
    const auto body = fork->is(Syntax::if_) && fork->parts.size() == 2 ? fork.part(1) : Code();
    const auto reports = [&](const SyntaxNode* each) {
        return each->is(Syntax::evaluation) && isReport(body.to(each).part(0));
    };
    if (body.isKnown() && std::ranges::all_of(body->parts, reports))
        return teller.suggestEdit(skippedWhenCompiling(fork, "Compiled code no longer reports it."));
    if (onlyStatementOf(body)->is(Syntax::other, "continue")) {
        return teller.suggestEdit(
            skippedWhenCompiling(fork,
                                 "Compiled code then does the work that the branch skips, which is right only if that "
                                 "work has no effect, as on an empty tensor."));
    }
    if (onlyStatementOf(body)->is(Syntax::other, "break")) {
        return teller.suggestEdit(unsafe(SuggestionKind::rewrite, "fixed_rounds",
                                         "Run every round of the loop, and keep the finished result with torch.where.",
                                         "The rounds after the last useful one then take time too."));
    }
    teller.suggestEdit(choosingWithWhere(fork, Tensors(teller.recording, step)));
    teller.suggestEdit(
        manual("Put the two sides in functions under torch.cond, which runs only the one that is chosen."));
}

std::string readCheck(FindingTeller& teller, const Obstacle& obstacle, Topic /*topic*/) {
    suggestForCheck(teller, obstacle.code.statement(), obstacle.origin->step);
    return "checks a tensor's value in Python";
}

std::string readBranch(FindingTeller& teller, const Obstacle& obstacle, Topic topic) {
    const auto fork = forkAround(obstacle.code);
    const auto step = obstacle.origin == nullptr ? StepId{} : obstacle.origin->step;
    switch (topic) {
        case Topic::random_branch:
            teller.suggestEdit(
                unsafe(SuggestionKind::rewrite, "draw_outside",
                       "Draw the number outside the compiled function, and pass in the choice as a bool.",
                       "Each choice gets a graph, and the random numbers may be drawn in another order."));
            return "branches on a random number";
        case Topic::number_branch: {
            teller.suggestEdit(unsafe(SuggestionKind::rewrite, "check",
                                      "If the answer is always the same, state it first with torch._check(condition).",
                                      "Data that gives the other answer then raises."));
            if (fork.isKnown()) suggestForBranch(teller, fork, step);
            const auto asked =
                sizesOf(teller.recording, obstacle.row.compile).python(nameIn(obstacle.row, Named::condition));
            return formatted("needs to know whether {}, which depends on a tensor's data", inUsersWords(asked));
        }
        case Topic::data_operator:
            teller.suggestEdit(
                manual("Keep the answer in a tensor, as (a == b).all() and torch.isclose(a, b).all() do."));
            if (fork.isKnown()) suggestForBranch(teller, fork, step);
            return formatted("calls torch.{}, which turns tensors' values into a Python bool",
                             nameIn(obstacle.row, Named::operation));
        default:
            suggestForBranch(teller, fork, step);
            return topic == Topic::while_loop ? "loops while a tensor's value says so" : "branches on a tensor's value";
    }
}

std::optional<Topic> matchBranch(const Recording& recording, const Obstacle& obstacle) {
    if (obstacle.cause != Cause::data_dependent) return std::nullopt;
    const auto statement = obstacle.code.statement();
    const bool tests = forkAround(statement).isKnown() && statement.line() == obstacle.origin->at;
    if (obstacle.says(Sign::bool_operator)) return Topic::data_operator;
    if (tests && isCheck(statement)) return Topic::assertion;
    if (obstacle.says(Sign::undecided)) return Topic::number_branch;
    if (!tests && !obstacle.jumps(recording)) return std::nullopt;
    if (anyIn(statement, drawsAtRandom)) return Topic::random_branch;
    return tests && statement->is(Syntax::while_) ? Topic::while_loop : Topic::branch;
}

}  // namespace unspool
