#include "recorder/diagnosis/explanation_builder.h"

#include <algorithm>

#include "recorder/diagnosis/causes.h"
#include "recorder/format/formatted.h"

namespace unspool {

void ExplanationBuilder::cite(const SourceLine& at, const std::string& remark, StepId step) {
    if (at.path.empty()) return;
    if (!recording_.knowsLineOf(step)) {
        if (told.evidence.empty())
            told.evidence.push_back(
                {at, recording_.sourceAt(at), "the log does not say which line of this function", step});
        return;
    }
    const auto same = std::ranges::find(told.evidence, at, &Evidence::at);
    if (same == told.evidence.end()) return told.evidence.push_back({at, recording_.sourceAt(at), remark, step});
    same->remark += "; " + remark;
}

void ExplanationBuilder::citeProvenance(const Provenance& each) {
    if (given(each.fixed)) citeStep(each.fixed, formatted("fixes {} to {}", each.subject, each.value));
    if (given(each.made)) {
        citeStep(each.made, (given(each.fixed) ? "first uses " : "makes the value, ") + each.subject);
    } else if (!given(each.fixed)) {
        told.notes.push_back(formatted("The value comes from the input {}.", each.subject));
    }
}

void ExplanationBuilder::citeStop(const Problem& problem, const std::string& remark) {
    const auto& row = problem.first;
    cite(problem.at, remark, row.step);
    if (!given(row.step)) return;
    const auto frames = framesAt(recording_, row.step);
    if (frames.front().line != problem.at) cite(frames.front().line, "inside " + frames.front().function, row.step);
    for (const auto& each : provenanceOf(recording_, row)) citeProvenance(each);
    if (given(row.verdict)) citeRefusal(verdictOf(recording_, recording_.get<VerdictRow>(row.verdict)));
    if (row.cause == Cause::tracer_fault && given(row.subject)) citeLostCell(row);
    if (const auto& root = compiledAmong(recording_, frames);
        row.kind != ProblemKind::error && root.user && root.line != problem.at) {
        cite(root.line,
             row.kind == ProblemKind::skip ? "the call that leads there"
                                           : "so the graph of " + root.function + " ends here",
             root.step.id);
    }
}

void ExplanationBuilder::citeRefusal(const Verdict& verdict) {
    if (verdict.row.note == "applied") cite(verdict.at, "disables " + verdict.function.name);
    if (const auto* rule = verdict.rule(); rule != nullptr && verdict.row.cause == Cause::rule) {
        told.notes.push_back(formatted("{} is skipped by {}{}{}.", verdict.function.qualname, rule->list,
                                       rule->entry.empty() ? "" : ": ", rule->entry));
    }
}

void ExplanationBuilder::citeLostCell(const ProblemRow& row) {
    const auto cell = cellAt(recording_, {}, row.subject, row.step);
    const auto start = firstStepOf(recording_, cell.owner_frame);
    const auto holder = given(start) ? positionAt(recording_, start) : FramePosition{};
    told.notes.push_back(
        formatted("While binding the call of {}, the tracer looked for the cell '{}' and did not find it.",
                  recording_.code(recording_.get<VerdictRow>(row.verdict).code).name, cell.contents.name));
    if (given(start))
        cite(recording_.line(holder.code.file, holder.code.line), "this frame had owned the cell, and has returned",
             start);
}

const FramePosition& compiledAmong(const Recording& recording, const std::vector<FramePosition>& frames) {
    const auto code = recording.get<CompileRow>(recording.get<AttemptRow>(frames.back().frame.attempt).compile).code;
    const auto found =
        std::find_if(frames.rbegin(), frames.rend(), [&](const FramePosition& each) { return each.code.id == code; });
    return found == frames.rend() ? frames.back() : *found;
}

std::string because(const Recording& recording, Cause cause) {
    const auto phrase = phraseFor(cause, recording.facts());
    return formatted("because {}{}", phrase.starts_with("it ") ? "" : "of ", phrase);
}

std::string culprit(const Recording& recording, const ProblemRow& row, Cause cause) {
    if (given(row.verdict)) {
        const auto& name = recording.code(recording.get<VerdictRow>(row.verdict).code).qualname;
        if (cause == Cause::c_function)
            return formatted("because of the call of {}, a built-in that cannot be traced", name);
        if (cause == Cause::rule) return formatted("because of the call of {}, which a rule skips", name);
        if (cause == Cause::disabled) return formatted("because of the call of {}, which is disabled", name);
    }
    if (cause == Cause::data_dependent && given(row.subject)) return "because of a branch on a tensor's value";
    if (cause == Cause::unsupported && !row.title.empty())
        return formatted("because the tracer does not support this ({})", row.title);
    return because(recording, cause);
}

}  // namespace unspool
