// The program, or a library, asked for the break.

#include <algorithm>

#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"

namespace unspool {

std::string readMark(FindingTeller& teller, const Obstacle& obstacle, Topic topic) {
    const auto& recording = teller.recording;
    const auto called = obstacle.callee.empty() ? "a function" : obstacle.callee;
    if (topic == Topic::explicit_break) {
        const auto statement = obstacle.code.statement();
        const bool is_direct = statement->is(Syntax::evaluation) && statement.part(0)->lastName() == "graph_break";
        teller.suggestEdit(replacing(safe(SuggestionKind::rewrite, "remove_break", "Remove the graph_break call."),
                                     statement, is_direct ? "pass" : ""));
        return "calls graph_break()";
    }
    if (topic == Topic::forbidden) {
        teller.citeEach(usersCalls(recording, teller.usersFile(), {"forbid_in_graph"}), "forbids it");
        teller.suggest(manual("Remove the forbid_in_graph mark, or make the call outside the compiled function."));
        return formatted("calls {}, which is marked forbid_in_graph", called);
    }
    const auto verdict = recording.find<VerdictRow>(obstacle.row.verdict).value_or(VerdictRow{});
    if (verdict.note == "applied" && recording.isUsers(verdict.file)) {
        const auto mark = recording.line(verdict.file, verdict.line);
        teller.cite(mark, "disables it");
        teller.told.notes.clear();  // whoever owns the call, the cause is the user's
        teller.suggest(replacing(manual("Remove the disable."), statementOn(recording, mark), {}));
    }
    teller.suggestEdit(manual("Make the call outside the compiled function."));
    const bool is_wrapped = std::ranges::count(called, '.') > 1;
    return formatted("calls {}, which is under torch.compiler.disable",
                     is_wrapped ? obstacle.code.part(0).brief(called) : called);
}

std::optional<Topic> matchMark(const Recording& /*recording*/, const Obstacle& obstacle) {
    if (obstacle.cause == Cause::disabled) return Topic::disabled;
    if (obstacle.cause == Cause::explicit_break) return Topic::explicit_break;
    return std::nullopt;
}

}  // namespace unspool
