// A function was never compiled, though nothing broke.

#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

void tellSwitchedOff(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto& how = teller.lead.context;
    const auto tell = [&](std::string_view reason, std::string_view advice, const std::vector<Code>& lines) {
        teller.told.headline =
            formatted("{} ran uncompiled, because {}.", listed(teller.finding.cost.uncompiled), reason);
        teller.citeOrigin("is not compiled");
        teller.citeEach(lines, "switches compiling off");
        teller.suggest(replacing(manual(std::string(advice)), lines.empty() ? Code() : lines.back(), {}));
    };
    const auto file = teller.usersFile();
    if (how == "TORCHDYNAMO_DISABLE")
        return tell(how + " is set", "Unset TORCHDYNAMO_DISABLE.", usersChoicesOf(recording, file, how));
    if (how == "disable=True") {
        const auto choices = usersChoicesOf(recording, file, "disable");
        const auto call = choices.empty() ? Code() : choices.back().to(choices.back()->parent);
        if (call.resolved() == "torch.compile")
            teller.suggest(
                withKeyword(safe(SuggestionKind::option, "disable", "Remove disable=True."), call, "disable", {}));
        return tell("torch.compile was given disable=True", "Remove disable=True.", choices);
    }
    if (how.empty())
        return tell("Dynamo is switched off", adviceFor(Cause::dynamo_disabled, recording.facts()),
                    usersAssignments(recording, file, "disable"));
    tell("the stance is " + how, "Call it outside that torch.compiler.set_stance.",
         usersCalls(recording, file, {"set_stance"}));
}

void tellBypassed(FindingTeller& teller) {
    const auto& method = teller.lead.context;
    teller.told.headline = formatted(
        "{} runs uncompiled under {}(): that method belongs to the original module, and torch.compile wraps only a "
        "call of the module that it returns.",
        teller.lead.title, method);
    teller.citeOrigin("runs the original module");
    const auto wraps = [](const Code& each) { return each->is(Syntax::call) && each.resolved() == "torch.compile"; };
    const auto calls = usersCalls(teller.recording, teller.usersFile(), wraps);
    const auto call = calls.empty() ? Code() : calls.back();
    teller.citeAll({call.line()}, "compiles the module");
    const auto module = call.to(call->argument("model", 0));
    const bool is_named = module.isKnown() && isStored(*module);
    const auto name = is_named ? module.text() : "model";
    auto forward =
        safe(SuggestionKind::boundary, "compile_forward",
             formatted("Compile what {1}() calls, with {0}.forward = torch.compile({0}.forward).", name, method));
    forward.at = call.span();
    const auto statement = call.statement();
    if (is_named && calls.size() == 1 && statement->is(Syntax::assignment) && statement->part(1) == &*call &&
        statement.part(0).text() == name) {
        forward.edits = {{{forward.at.path, statement->part(0)->span.after()}, ".forward"},
                         {{forward.at.path, module->span.after()}, ".forward"}};
    }
    teller.suggest(std::move(forward));
    teller.suggest(manual(formatted("Compile the method itself, with torch.compile({}.{}).", name, method)));
}

void tellSkippedFrame(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto& row = teller.lead;
    auto& told = teller.told;
    const auto problem = problemOf(recording, row);
    const auto verdict = verdictOn(recording, row.id).value_or(VerdictRow{});
    const auto& code = recording.code(row.code);
    const auto name = given(code.original)
                          ? formatted("The rest of {}, from line {},", problem.function.name, code.line)
                          : problem.function.name;
    const auto cause = teller.finding.cause;
    if (row.kind == ProblemKind::error) {
        told.headline = cause == Cause::interrupted
                            ? formatted("Compiling {} was interrupted.", teller.entry())
                            : formatted("Compiling {} failed, {}.", teller.entry(), because(recording, cause));
        teller.citeStop(problem, row.title.empty() ? "stops the tracer" : row.title);
    } else if (cause == Cause::not_replayable) {
        told.headline =
            formatted("{} was traced whole, but later calls run as plain Python, {}.", name, because(recording, cause));
        teller.cite(problem.at, row.title.empty() ? "lets it out" : row.title, row.step);
    } else {
        const auto* lasting = !given(verdict.id) ? ""
                              : verdict.persists ? "; later calls stay uncompiled"
                                                 : "; a later call may be compiled";
        told.headline = formatted("{} is not compiled, {}{}.", name, because(recording, cause), lasting);
        teller.cite(problem.at, verdict.note == "applied" ? "disables it" : "is skipped", row.step);
        if (given(verdict.id) && cause == Cause::rule) teller.citeRefusal(verdictOf(recording, verdict));
    }
    if (verdict.note == "recursive") told.notes.emplace_back("The functions that it calls are not compiled either.");
    if (const auto* call = usersIn(teller.path)) teller.citeAll({call->at}, "your call");
    teller.suggest(
        manual(cause == Cause::rule
                   ? "Call it from a function of your own and compile that: more is inlined than is compiled alone."
                   : std::string(adviceFor(cause, recording.facts()))));
}

}  // namespace

void tellNotCompiled(FindingTeller& teller) {
    const auto& row = teller.lead;
    if (teller.finding.topic == Topic::switched_off) return tellSwitchedOff(teller);
    if (teller.finding.topic == Topic::bypassed) return tellBypassed(teller);
    if (teller.finding.topic == Topic::never_called) {
        teller.told.headline =
            formatted("{} was given to torch.compile, but what that returned was never called.", row.title);
        teller.citeOrigin("compiles it");
        if (!teller.finding.expected)
            teller.suggest(manual("Call the object that torch.compile returns: the original stays uncompiled."));
    } else if (row.cause == Cause::precompiled) {
        teller.told.headline =
            formatted("{} was served by a precompile cache, so there was no trace to record.", row.title);
        teller.citeOrigin("loads it");
    } else {
        tellSkippedFrame(teller);
    }
}

std::optional<Topic> matchNotCompiled(const Recording& /*recording*/, const ProblemRow& problem) {
    switch (problem.cause) {
        case Cause::never_called: return Topic::never_called;
        case Cause::bypassed: return Topic::bypassed;
        case Cause::dynamo_disabled: return Topic::switched_off;
        default: return std::nullopt;
    }
}

std::optional<Topic> matchGivingUp(const Recording& /*recording*/, const Obstacle& obstacle) {
    const auto cause = obstacle.cause;
    const bool gave_up = cause == Cause::interrupted || cause == Cause::trace_limit || cause == Cause::skip_frame;
    return gave_up ? std::optional(Topic::skipped_frame) : std::nullopt;
}

}  // namespace unspool
