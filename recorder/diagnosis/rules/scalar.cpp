// Python takes a number out of a tensor. What the program does with the number decides the remedy.

#include <algorithm>

#include "recorder/diagnosis/facts/uses.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

/// The call that reads the number, if the line spells one out: `loss.item()` or `int(count)`.
Code readingIn(const Obstacle& obstacle) {
    const auto call = callIn(obstacle.code, obstacle.callee.empty() ? "item" : lastNameIn(obstacle.callee));
    const bool reads = isOneOf(call->lastName(), {"item", "tolist"})
                           ? call->part(0)->is(Syntax::attribute)
                           : isOneOf(call.resolved(), {"int", "float", "bool"});
    return reads ? call : Code();
}

Code tensorOf(const Code& reading) {
    return reading.part(0)->is(Syntax::attribute) ? reading.part(0).part(0) : reading.part(1);
}

/// Without detach(), the number's uses would join the gradient.
Suggestion keepingTensor(const Code& reading, std::string title, std::string changes) {
    auto suggestion = unsafe(SuggestionKind::rewrite, "keep_tensor", std::move(title), std::move(changes));
    if (!reading.isKnown() || isOneOf(reading.resolved(), {"int", "bool"})) return suggestion;
    if (reading.part(0)->is(Syntax::attribute)) {
        auto edited = replacing(suggestion, reading, reading.part(0).text());
        edited.edits.back().text.resize(edited.edits.back().text.size() - reading->lastName().size());
        edited.edits.back().text += "detach()";
        return edited;
    }
    return replacing(suggestion, reading, "(" + tensorOf(reading).text() + ").detach()");
}

void offerCapture(FindingTeller& teller, const Obstacle& obstacle, bool is_passed_on) {
    if (obstacle.says(Sign::list_of_floats)) return;
    teller.suggest(bySetting(teller, "capture_scalar_outputs", true,
                             is_passed_on ? "which keeps the number in the graph unless Python branches on it"
                                          : "which keeps the number in the graph"));
}

/// A tensor that the program made from a Python value, only to read the value back.
bool offerPlainValue(FindingTeller& teller, const Code& reading) {
    const auto tensor = tensorOf(reading);
    if (!tensor.isKnown() || !isStored(*tensor)) return false;
    for (const auto& each : usersAssignments(teller.recording, teller.usersFile(), lastNameIn(tensor.text()))) {
        const auto value = each.to(each->parts.back());
        if (!isOneOf(value.resolved(), {"torch.tensor", "torch.as_tensor"})) continue;
        teller.citeAll({each.line()}, "puts it in a tensor");
        teller.suggestEdit(
            replacing(unsafe(SuggestionKind::rewrite, "plain_value",
                             formatted("Keep {} as a plain Python value, and read it as one.", tensor.brief("it")),
                             "Whatever else reads it gets a number, and each value gets a graph."),
                      value, {}));
        return true;
    }
    return false;
}

/// Whether the statement itself stores a number or reports it.
bool keepsNumber(const Code& statement) {
    const auto keeps = [](const Code& each) {
        return isReport(each) || each->is(Syntax::format) ||
               (each->is(Syntax::pair) && each->part(0)->is(Syntax::constant)) ||
               (each->is(Syntax::call) && isOneOf(each->lastName(), {"append", "extend", "update"}));
    };
    if (anyIn(statement, keeps)) return true;
    if (statement->parts.empty()) return false;
    const auto* last = statement->parts.back();
    while (last->is(Syntax::operation) || last->is(Syntax::comparison) || last->is(Syntax::collection, "(")) {
        if (last->parts.empty()) return false;
        last = last->parts.back();
    }
    const auto is_own = [](const Code& each) { return each->is(Syntax::name, "self"); };
    return last->lastName() == "item" && (statement->is(Syntax::return_) || statement->is(Syntax::update, "+=") ||
                                          statement.part(0)->is(Syntax::subscript) || anyIn(statement, is_own));
}

}  // namespace

std::string readScalar(FindingTeller& teller, const Obstacle& obstacle, Topic topic) {
    using Kind = Use::Kind;
    const auto& recording = teller.recording;
    if (obstacle.says(Sign::needs_integer)) {
        teller.suggestEdit(manual("Use a fixed length, and mask what is not wanted with torch.where."));
        return "needs a Python integer, such as a loop's length, that depends on a tensor's data";
    }
    const auto reading = readingIn(obstacle);
    const auto frames = framesUnder(recording, obstacle.path, teller.finding.entry);
    auto uses = reading.isKnown() ? usesOf(recording, reading, frames) : std::vector<Use>();
    if (!reading.isKnown()) {
        const bool loops = callIn(obstacle.code, "range").resolved() == "range";
        const bool slices = obstacle.code->is(Syntax::subscript) || obstacle.code->is(Syntax::slice);
        uses.push_back({loops ? Kind::loop_length : slices ? Kind::index : Kind::passed, obstacle.code});
    }
    // Without values, a number that goes into a tensor's arithmetic looks as if it were only kept.
    if (recording.facts().fromLog() && topic == Topic::scalar && !uses.empty() && uses.front().kind == Kind::kept)
        uses.clear();
    const auto use = uses.empty() ? Use{topic == Topic::logged_scalar ? Kind::kept : Kind::passed, {}} : uses.front();
    const auto how = reading.isKnown() ? formatted(" with {}{}()", reading.part(0)->is(Syntax::attribute) ? "." : "",
                                                   reading->lastName())
                                       : "";
    const auto cite = [&](const std::string& remark) { teller.citeAll({use.code.line()}, remark); };
    switch (use.kind) {
        case Kind::branch:
        case Kind::check:
            cite(use.kind == Kind::check ? "checks it" : "branches on it");
            if (!offerPlainValue(teller, reading)) suggestForBranch(teller, forkAround(use.code), {});
            return formatted("reads a tensor's value{}, and Python then {} it", how,
                             use.kind == Kind::check ? "checks" : "branches on");
        case Kind::loop_length:
            cite("loops that many times");
            if (!offerPlainValue(teller, reading))
                teller.suggestEdit(manual("Read the number outside the compiled function, and pass it in as an int."));
            return "takes the length of a loop from a tensor's value";
        case Kind::index:
            cite("indexes with it");
            if (reading.isKnown()) offerCapture(teller, obstacle, false);
            teller.suggestEdit(manual(
                "Index with a tensor of positions, as in x[start + torch.arange(n)], or pass the bound in as an int."));
            return formatted("takes an index or the bound of a slice from a tensor's value{}", how);
        case Kind::passed:
        case Kind::operand:
            offerCapture(teller, obstacle, use.kind == Kind::passed);
            if (use.kind == Kind::operand && !use.code->is(Syntax::call)) {
                teller.suggestEdit(keepingTensor(
                    reading, "Go on computing with the tensor, under .detach() so that gradients stay as they are.",
                    "Its dtype and shape then have a part in the result's."));
            } else {
                teller.suggestEdit(manual("Read the number outside the compiled function, and pass it in."));
            }
            if (reading.isKnown() || obstacle.callee.empty())
                return "turns a tensor's value into a Python number" + how;
            return formatted("passes {} to {}, which needs its value as a number",
                             obstacle.code.resolved().starts_with("numpy.") ? "an array" : "a tensor",
                             callIn(obstacle.code, {}).part(0).brief(obstacle.callee));
        default:
            // A number that goes into text needs its value, and a call that reports it would break the graph anyway.
            if (std::ranges::count(uses, Kind::reported, &Use::kind) == 0) offerCapture(teller, obstacle, false);
            teller.suggestEdit(keepingTensor(
                reading, "Keep the tensor itself, with .detach(), and read its value outside the compiled function.",
                "Whatever reads it gets a tensor, and not a number."));
            return formatted("reads a tensor's value{}, to keep or report it", how);
    }
}

std::optional<Topic> matchScalar(const Recording& /*recording*/, const Obstacle& obstacle) {
    if (obstacle.cause != Cause::data_dependent) return std::nullopt;
    return keepsNumber(obstacle.code.statement()) ? Topic::logged_scalar : Topic::scalar;
}

}  // namespace unspool
