// The explanation of a verdict, and of there being none.

#include <algorithm>
#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/explanation_builder.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

std::string placeOf(Place place) {
    switch (place) {
        case Place::frame_entry: return "as its frame was entered";
        case Place::inlined_call: return "as the call was to be inlined";
        case Place::wrapped: return "when the function value was wrapped";
        case Place::unknown: return "at an unknown place";
        case Place::call: break;
    }
    return "at the call";
}

/// What became of a call that was no problem. The caller's name follows.
std::string_view treatmentOf(const VerdictRow& row) {
    switch (row.cause) {
        case Cause::modelled: return "was worked out by the tracer itself, in";
        case Cause::allow_in_graph: return "is marked allow_in_graph, and became one node in";
        case Cause::nonstrict_trace: return "is marked nonstrict_trace, and became one node in";
        case Cause::constant_result:
            return "is marked assume_constant_result: it was called while tracing, and its result is a constant in";
        case Cause::reordered: return "is listed in reorderable_logging_functions, so it runs after the graph of";
        case Cause::collective: return "was rewritten to its functional form, in";
        case Cause::triton_kernel: return "is a Triton kernel, and its launch became a node in";
        case Cause::config_patch: return "changed the tracer's settings for its scope, in";
        case Cause::polyfill: return "has a stand-in written in Python, which was traced in its place in";
        case Cause::dont_skip_tracing: return "would be skipped, but dont_skip_tracing had it inlined into";
        default: return row.outcome == Outcome::in_graph ? "became a graph node in" : "was inlined into";
    }
}

/// What a break did to the frame. The break's own rule says what it was.
std::string describeLostFrame(const Recording& recording, const std::string& name, const VerdictRow& verdict,
                              const ProblemRow& problem) {
    const bool partly = verdict.outcome == Outcome::partly_compiled;
    return formatted("{} is {}, {}, {}; {}.", name, partly ? "only partly compiled" : "not compiled",
                     problem.block.empty()
                         ? because(recording, problem.cause)
                         : formatted("because of a break inside the {} at line {}", problem.block, problem.block_line),
                     wasCompiledBefore(recording, problem.code, problem.compile) ? "when it was traced again"
                                                                                 : "during its first call",
                     partly             ? "the rest stays uncompiled in later calls"
                     : verdict.persists ? "later calls stay uncompiled"
                                        : "a later call may be compiled");
}

void tellCall(const Recording& recording, ExplanationBuilder& builder, const Verdict& verdict) {
    const auto& row = verdict.row;
    const auto& name = verdict.function.qualname;
    const auto times = row.count > 1 ? ", " + counted(row.count, "time") : "";
    const auto caller = given(row.compile) && verdict.caller.id == compileOf(recording, row.compile).code &&
                                !compileOf(recording, row.compile).function.empty() &&
                                contains(verdict.caller.qualname, "<locals>")
                            ? nameOfCompiled(recording, row.compile)
                            : verdict.caller.name;
    auto& told = builder.told;
    if (row.outcome == Outcome::inlined || row.outcome == Outcome::in_graph) {
        told.headline = formatted("{} {} {}{}.", name, treatmentOf(row), caller, times);
        return builder.cite(verdict.at, "calls it", row.step);
    }
    const auto reason = verdict.problem && row.outcome == Outcome::failed
                            ? culprit(recording, verdict.problem->first, row.cause)
                            : because(recording, row.cause);
    told.headline = row.cause == Cause::c_function && row.outcome == Outcome::skipped
                        ? formatted("{} is a built-in with no Python code, so it cannot be traced.{}", name,
                                    row.count > 1 ? formatted(" It was called {} times.", row.count) : "")
                        : formatted("{} could not be inlined into {}, {}{}.", name, caller, reason, times);
    builder.citeStep(row.step, row.outcome == Outcome::failed ? "stops the tracer" : "calls it");
    builder.citeRefusal(verdict);
    told.advice = adviceFor(row.cause, recording.facts());
    if (!verdict.problem) return;
    if (auto fitting = explain(recording, *verdict.problem).advice; !fitting.empty()) told.advice = std::move(fitting);
    const auto kind = verdict.problem->first.kind;
    const auto frames = framesAt(recording, row.step);
    const auto& root = compiledAmong(recording, frames);
    const auto& compiled = root.code.id == verdict.caller.id ? caller : root.function;
    builder.cite(root.line,
                 kind == ProblemKind::error  ? "so compiling " + compiled + " fails"
                 : kind == ProblemKind::skip ? "so " + compiled + " is skipped"
                                             : "so the graph of " + compiled + " ends here",
                 root.step.id);
    const auto second_life = laterVerdictAsFrame(recording, row);
    if (second_life && kind != ProblemKind::error) {
        std::string outcome(word(second_life->outcome));
        std::ranges::replace(outcome, '_', ' ');
        told.notes.push_back(
            formatted("Python then called it, and it was offered as a frame of its own: {}.", outcome));
    }
}

}  // namespace

Explanation explain(const Recording& recording, const Verdict& verdict) {
    const auto& row = verdict.row;
    ExplanationBuilder builder(recording);
    auto& told = builder.told;
    told.step = row.step;
    const auto name = verdict.resumed_at == 0
                          ? verdict.function.name
                          : formatted("The rest of {}, from line {},", verdict.function.name, verdict.resumed_at);
    if (row.outcome == Outcome::unknown) {
        told.headline = formatted("What became of {} is unknown to this version of unspool.", verdict.function.name);
    } else if (row.place != Place::frame_entry) {
        tellCall(recording, builder, verdict);
    } else if (row.cause == Cause::graph_break && (recording.facts().byNative() || !verdict.problem)) {
        if (verdict.problem) told = explain(recording, *verdict.problem);
        told.headline = formatted("{} has a graph break, and was traced on past it.{}{}", name,
                                  verdict.problem ? " " : "", told.headline);
    } else if (verdict.problem) {
        told = explain(recording, *verdict.problem);
        if (const auto& problem = verdict.problem->first;
            problem.kind == ProblemKind::skip && problem.trigger != Cause::unknown)
            told.headline = describeLostFrame(recording, name, row, problem) + " " + told.headline;
        if (row.cause == Cause::graph_break && given(row.step) &&
            recording.knowsLineOf(framesAt(recording, row.step).back().step.id)) {
            told.headline = formatted("{} is compiled up to line {}, and resumed after it. {}", name,
                                      framesAt(recording, row.step).back().line.line, told.headline);
        }
    } else {
        told.headline =
            formatted("{} was compiled whole{}.", name, row.count > 1 ? ", " + counted(row.count, "time") : "");
        for (const auto& each : specialisationsOf(recording, row.compile)) builder.citeProvenance(each);
    }
    if (row.place == Place::frame_entry && row.count > 1) {
        for (const auto& each : problemsOf(recording)) {
            if (each.first.kind == ProblemKind::recompile && each.first.code == row.code)
                told.notes.push_back(explain(recording, each).headline);
        }
    }
    // The native engine traces the function that it is given, whatever the rules say of it.
    if (row.place == Place::frame_entry && row.cause != Cause::rule && recording.facts().byNative())
        return std::move(told);
    if (const auto* rule = verdict.rule(); rule != nullptr && (rule->list != "default" || row.cause == Cause::rule)) {
        told.notes.push_back(formatted("The rules were asked {}. {}", placeOf(row.place),
                                       !verdict.dependsOnCaller() ? "Whether its caller is inlined makes no difference."
                                       : row.place == Place::frame_entry
                                           ? "Under an inlined caller it would have been inlined."
                                           : "It is inlined only because its caller is being traced."));
    }
    return std::move(told);
}

Explanation explainUnseen(const Recording& recording, const Match& match) {
    ExplanationBuilder builder(recording);
    builder.cite(match.defined, "defines it");
    if (recording.facts().fromLog()) {
        builder.told.headline = "The log does not say what became of " + match.qualname + ".";
        builder.told.notes.emplace_back(
            "It may have been inlined, skipped or never called. `unspool record` tells which.");
        return std::move(builder.told);
    }
    builder.told.headline = match.qualname + " was never offered to the tracer.";
    for (const auto& each : match.shadowed_by) {
        builder.cite(recording.line(each.function.file, each.function.line),
                     "mentions it, and nothing that runs under " + each.function.name + " is offered", each.row.step);
    }
    builder.told.notes.emplace_back(
        "It was not called, or only outside torch.compile, under a recursive disable or skip, or under an eager "
        "stance.");
    return std::move(builder.told);
}

}  // namespace unspool
