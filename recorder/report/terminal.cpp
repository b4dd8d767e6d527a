#include "recorder/report/terminal.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/sizes.h"
#include "recorder/report/cost.h"
#include "recorder/report/cost_change.h"
#include "recorder/report/page.h"
#include "recorder/report/phrases.h"

namespace unspool {
namespace {

constexpr std::size_t most_why_lines = 200;

void showFrame(Page& page, const Recording& recording, const StatedFrame& stated, StepId at, std::string_view label) {
    const auto& [frame, state] = stated;
    const auto& sizes = sizesOf(recording, attemptAt(recording, at).compile);
    const auto show = [&](const std::string& name, const Value& value, const std::string& remark = {}) {
        if (!given(value.id)) return page.line("    {} is empty  {}", name, remark);
        page.line("    {} = {}   [{}{}{}]  {}", name, sizes.textOf(value), describeKind(value),
                  value.source.empty() ? "" : ", ", value.source, remark);
    };
    page.line("");
    page.line("{} {}  {}:{}  {} {}", label, frame.function, frame.line.path, frame.line.line, frame.opname,
              frame.instruction.argument);
    if (const auto source = recording.sourceAt(frame.line); !source.empty()) page.line("  > {}", source);
    if (state.unwind) {
        page.line("  raises {}, {}", valueAt(recording, state.unwind->exception, at).text,
                  state.unwind->caught ? "caught in this frame" : "which leaves this frame");
    }
    if (!state.stack.empty()) page.line("  stack, top first");
    for (auto index = state.stack.size(); index-- > 0;) show(std::to_string(index), state.stack[index]);
    if (given(frame.frame.callee) && !state.arguments.empty()) page.line("  arguments, as bound");
    for (const auto& each : state.arguments) {
        if (given(frame.frame.callee))
            page.line("    {} = {}   by {}", each.variable.name, sizes.textOf(each.variable.value), each.passed);
    }
    if (!state.locals.empty()) page.line("  locals");
    for (const auto& each : state.locals) show(each.name, each.value);
    if (!state.cells.empty()) page.line("  cells");
    for (const auto& each : state.cells)
        show(each.contents.name, each.contents.value, formatted("cell {}, {}", raw(each.id), describeCell(each)));
}

void showAlignment(Page& page, const Recording& before, const Recording& after, const Alignment& alignment) {
    if (!alignment.disagreement) {
        if (alignment.traces == 0) return page.line("Dynamo traced no code outside PyTorch, so no value was compared.");
        if (alignment.lined_up == 0) return page.line("The two have no trace of the same code on the same inputs.");
        return page.line(
            "The engines agree on every Python value, branch and operation that lines up: {} of {} by Dynamo.",
            alignment.lined_up, counted(alignment.traces, "trace"));
    }
    const auto& found = *alignment.disagreement;
    page.line("");
    page.paragraph(describeDisagreement(before, after, found), "", "  ");
    for (const auto& [name, recording, side] :
         {std::tuple("A", &before, &found.before), std::tuple("B", &after, &found.after)}) {
        const auto at = positionAt(*recording, side->step);
        page.line("  {}: step {}  {}  in {}: {}  ← {}", name, raw(side->step), at.line.brief(), at.function,
                  recording->sourceAt(at.line), side->value.empty() ? "goes on here" : side->value);
    }
    page.line("{} {}", replayLine(before.path(), {}), shellWord(after.path().string()));
}

std::string gainOf(const Recording& before, const Recording& after, const Diff& diff) {
    const auto blockers = [](const std::vector<Problem>& problems) {
        return std::ranges::count_if(problems, isBlocker, &Problem::first);
    };
    return formatted("B removes {} and adds {}. It has {}, where A has {}.", counted(blockers(diff.gone), "blocker"),
                     blockers(diff.come), counted(after.facts().graphs, "graph"), before.facts().graphs);
}

}  // namespace

std::string whyText(const Recording& recording, const WhyAnswer& answer) {
    Page page;
    if (answer.matches.empty()) {
        page.line("No such function: nothing that {}, or that the recorded files define, matches {}.",
                  recording.facts().fromLog() ? "the log mentions" : "the tracer met", answer.question);
        if (!answer.near.empty()) page.line("Did you mean: {}", fmt::join(answer.near, ", "));
    }
    if (answer.matches.size() > 1) page.line("{} matches {} functions.", answer.question, answer.matches.size());
    for (const auto& match : answer.matches) {
        if (page.height() > most_why_lines) {
            page.line("");
            page.line("{} more. Ask by a longer name or by FILE:LINE, or add --json for them all.",
                      &answer.matches.back() - &match + 1);
            break;
        }
        if (page.height() > 0) page.line("");
        const auto& at = match.defined;
        page.line("{}  {}", match.qualname,
                  at.path.empty() ? "(no source file)"
                  : at.line == 0  ? at.path
                                  : formatted("{}:{}", at.path, at.line));
        if (match.verdicts.empty()) page.explanation(explainUnseen(recording, match), "not_seen: ");
        for (const auto& verdict : match.verdicts) {
            page.line("");
            if (page.height() > most_why_lines) {
                page.line("{}, which --json lists.", counted(&match.verdicts.back() - &verdict + 1, "more verdict"));
                break;
            }
            page.explanation(explain(recording, verdict), formatted("{}: ", word(verdict.row.outcome)));
            if (verdict.rule() != nullptr && verdict.rule()->list != "default") {
                for (const auto& rule : verdict.trail) page.line("    {}. {}", rule.position, describeRule(rule));
            }
            if (verdict.problem && !verdict.problem->first.title.empty())
                page.line("  {}: {}", recording.facts().byDynamo() ? "PyTorch" : "The tracer",
                          verdict.problem->first.title);
            if (given(verdict.row.step))
                page.line("  {}", replayLine(recording.name(), recording.shown(verdict.row.step)));
        }
    }
    page.line("");
    page.line("Traced by the {}.", describeEngine(recording.facts()));
    return page.text;
}

std::string showText(const Recording& recording, StepId step) {
    const auto frames = statesOf(recording, framesAt(recording, step), step);
    const auto attempt = attemptAt(recording, step);
    const auto compile = recording.get<CompileRow>(attempt.compile);
    Page page;
    page.line("Step {} of {}: compile {} of {}, attempt {} ({} engine)", raw(step), recording.facts().steps,
              compile.label, recording.original(compile.code).name, attempt.number, recording.facts().engine);
    for (const auto& problem : problemsAt(recording, step)) {
        page.line("");
        page.explanation(explain(recording, problem), labelOf(problem));
        page.tracerWords(problem.first);
    }
    for (std::size_t index = 0; index < frames.size(); ++index)
        showFrame(page, recording, frames[index], step, formatted("#{}", index));
    for (const auto& each : statesOf(recording, suspendedAt(recording, step), step))
        showFrame(page, recording, each, step, "suspended");
    return page.text;
}

std::string diffText(const Recording& before, const Recording& after, const Diff& diff) {
    constexpr std::size_t most_verdicts = 30;
    Page page;
    for (const auto& [side, recording] : {std::pair("A", &before), std::pair("B", &after)}) {
        const auto& facts = recording->facts();
        page.line("{}: {}  {}{}: {}, {}", side, recording->name().string(), describeEngine(facts),
                  facts.python.empty() ? "" : ", Python " + facts.python, describeSteps(facts),
                  counted(facts.graphs, "graph"));
    }
    if (diff.alignment) {
        showAlignment(page, before, after, *diff.alignment);
        page.line("No tensor's data was compared. To find a wrong number, run the program under `unspool verify`.");
    }
    if (const auto change = costChangeOf(before, after); change && !describeCostChange(*change).empty())
        page.paragraph(describeCostChange(*change), "", "  ");
    const auto keys = keyChangesText(keyChanges(before, after));
    if (diff.empty() && (before.facts().fromLog() || after.facts().fromLog()))
        return page.text + "No differences in their problems. A log has no steps to compare.\n" + keys;
    if (diff.empty())
        return page.text + (keys.empty() ? "No differences.\n" : "No differences in what was traced.\n" + keys);
    if (before.facts().byNative() && after.facts().byNative()) page.line("{}", gainOf(before, after, diff));
    const auto list = [&](const char* heading, const Recording& recording, const std::vector<Problem>& problems) {
        if (!problems.empty()) page.text += formatted("\n{}\n", heading);
        for (const auto& each : problems)
            page.paragraph(each.at.brief() + "  " + explain(recording, each).headline, "  " + labelOf(each), "    ");
    };
    const auto list_findings = [&](const char* heading, const Recording& recording, const Recording& other) {
        const auto only = diff.alignment ? std::vector<const Finding*>() : findingsOnlyIn(recording, other);
        if (!only.empty()) page.text += formatted("\n{}\n", heading);
        for (const auto* each : only)
            page.paragraph(each->at.brief() + "  " + explain(recording, *each).headline, "  ", "    ");
    };
    list_findings("Findings gone in B", before, after);
    list_findings("Findings new in B", after, before);
    list(diff.alignment ? "Blockers only in A" : "Problems gone in B", before, diff.gone);
    list(diff.alignment ? "Blockers only in B" : "Problems new in B", after, diff.come);
    if (!diff.verdicts.empty()) page.text += "\nVerdicts changed\n";
    const auto outcomes = [](const std::vector<std::string>& all) {
        return all.empty() ? "not seen" : formatted("{}", fmt::join(all, ", "));
    };
    for (std::size_t index = 0; index < std::min(diff.verdicts.size(), most_verdicts); ++index) {
        const auto& each = diff.verdicts[index];
        page.line("  {}: {} → {}", each.function, outcomes(each.before), outcomes(each.after));
    }
    if (diff.verdicts.size() > most_verdicts)
        page.line("  and {} more, which --json lists", diff.verdicts.size() - most_verdicts);
    page.text += keys;
    if (!diff.parting || diff.alignment) return page.text;
    page.text += "\nThe traces part at\n";
    for (const auto& [side, recording, step] :
         {std::tuple("A", &before, diff.parting->before), std::tuple("B", &after, diff.parting->after)}) {
        if (!given(step)) {
            page.line("  {}: its end", side);
            continue;
        }
        const auto at = positionAt(*recording, step);
        page.line("  {}: step {}  {}  {} {}  in {}: {}", side, raw(step), at.line.brief(), at.opname,
                  at.instruction.argument, at.function, recording->sourceAt(at.line));
    }
    page.line("{} {}", replayLine(before.path(), {}), shellWord(after.path().string()));
    return page.text;
}

}  // namespace unspool
