#include "recorder/report/explanation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "recorder/format/text.h"
#include "recorder/replay/provenance.h"
#include "recorder/report/causes.h"

namespace unspool {
namespace {

class Story {
public:
    explicit Story(const Recording& recording) : recording_(recording) {}

    Explanation told;

    /// A second remark on a line joins the first.
    void cite(const SourceLine& at, const std::string& remark, StepId step = {}) {
        if (at.path.empty()) return;
        const auto same = std::ranges::find(told.evidence, at, &Evidence::at);
        if (same == told.evidence.end()) return told.evidence.push_back({at, recording_.sourceAt(at), remark, step});
        same->remark += "; " + remark;
    }

    void citeStep(StepId step, const std::string& remark) { cite(usersLineAt(recording_, step), remark, step); }

    void citeProvenance(const Provenance& each) {
        if (given(each.fixed)) citeStep(each.fixed, fmt::format("fixes {} to {}", each.subject, each.value));
        if (given(each.made)) {
            citeStep(each.made, (given(each.fixed) ? "first uses " : "makes the value, ") + each.subject);
        } else if (!given(each.fixed)) {
            told.notes.push_back(fmt::format("The value comes from the input {}.", each.subject));
        }
    }

    /// The line that stopped the tracer, the library line under it, and the user's calls that led there.
    void citeStop(const Problem& problem, const std::string& remark) {
        const auto& row = problem.first;
        cite(problem.at, remark, row.step);
        if (!given(row.step)) return;
        const auto frames = framesAt(recording_, row.step);
        if (frames.front().line != problem.at) cite(frames.front().line, "inside " + frames.front().function, row.step);
        for (const auto& each : provenanceOf(recording_, row)) citeProvenance(each);
        if (given(row.verdict)) citeRefusal(verdictOf(recording_, recording_.get<VerdictRow>(row.verdict)));
        if (row.cause == Cause::tracer_fault && given(row.subject)) citeLostCell(row);
        if (const auto& root = frames.back(); row.kind != ProblemKind::error && root.user && root.line != problem.at) {
            cite(root.line,
                 row.kind == ProblemKind::skip ? "the call that leads there"
                                               : "so the graph of " + root.function + " ends here",
                 root.step.id);
        }
    }

    void citeRefusal(const Verdict& verdict) {
        if (verdict.row.note == "applied") cite(verdict.at, "disables " + verdict.function.name);
        if (const auto* rule = verdict.rule(); rule != nullptr && verdict.row.cause == Cause::rule) {
            told.notes.push_back(fmt::format("{} is skipped by {}{}{}.", verdict.function.qualname, rule->list,
                                             rule->entry.empty() ? "" : ": ", rule->entry));
        }
    }

private:
    void citeLostCell(const ProblemRow& row) {
        const auto cell = cellAt(recording_, {}, row.subject, row.step);
        const auto start = firstStepOf(recording_, cell.owner_frame);
        const auto holder = given(start) ? positionAt(recording_, start) : FramePosition{};
        told.notes.push_back(
            fmt::format("While binding the call of {}, the tracer looked for the cell '{}' and did not find it.",
                        recording_.code(recording_.get<VerdictRow>(row.verdict).code).name, cell.contents.name));
        if (given(start))
            cite(recording_.line(holder.code.file, holder.code.line), "this frame had owned the cell, and has returned",
                 start);
    }

    const Recording& recording_;
};

std::string because(Cause cause) {
    return fmt::format("because {}{}", phraseFor(cause).starts_with("it ") ? "" : "of ", phraseFor(cause));
}

/// "because of the call of print", or what the cause is in general.
std::string culprit(const Recording& recording, const ProblemRow& row, Cause cause) {
    if (given(row.verdict)) {
        const auto& name = recording.code(recording.get<VerdictRow>(row.verdict).code).qualname;
        if (cause == Cause::c_function)
            return fmt::format("because of the call of {}, a built-in that cannot be traced", name);
        if (cause == Cause::rule) return fmt::format("because of the call of {}, which a rule skips", name);
        if (cause == Cause::disabled) return fmt::format("because of the call of {}, which is disabled", name);
    }
    if (cause == Cause::data_dependent && given(row.subject)) return "because of a branch on a tensor's value";
    return because(cause);
}

std::string changeOf(const std::string& guard, const std::string& was, const std::string& now) {
    if (!was.empty() && !now.empty()) return fmt::format("{} was {}, now {}", guard, was, now);
    if (!was.empty()) return fmt::format("{} is no longer {}", guard, was);
    return now.empty() ? "this no longer held: " + guard : fmt::format("{} changed, and is now {}", guard, now);
}

std::string recompileAdvice(const ProblemRow& row) {
    if (!contains(row.guard, ".size(") && !contains(row.guard, ".stride("))
        return std::string(adviceFor(Cause::guard_failed));
    return "Compile with dynamic=True. For a parameter, also set torch._dynamo.config.force_parameter_static_shapes = "
           "False.";
}

void tellRecompile(Story& story, const Problem& problem) {
    const auto& row = problem.first;
    story.told.headline =
        fmt::format("{} was recompiled{}: {}.", problem.function.name,
                    row.count > 1 ? " " + counted(row.count, "time") : "", changeOf(row.guard, row.was, row.now));
    story.cite(problem.at, "adds the guard", row.step);
    std::vector<std::string> later;
    for (std::size_t index = 1; index < problem.changes.size() && !problem.changes[index].second.empty(); ++index) {
        later.push_back(problem.changes[index].second);
    }
    if (!later.empty())
        story.told.notes.push_back(
            fmt::format("Then {}{}.", fmt::join(later, ", "), std::ssize(later) + 1 < row.count ? ", …" : ""));
    if (problem.reached_limit) story.told.notes.emplace_back("The next change hit the recompile limit.");
    story.told.advice = recompileAdvice(row);
}

void tellHazard(Story& story, const Problem& problem) {
    const auto& row = problem.first;
    if (row.cause == Cause::lru_cache) {
        story.told.headline = fmt::format(
            "The tracer looked through the lru_cache of {}, so results can differ from Python's.", row.title);
        story.cite(problem.at, "runs the function again, ignoring the cache", row.step);
    } else {
        story.told.headline =
            fmt::format("A generator escapes {} as a plain iterator: it is run to its end, and has no send or throw.",
                        problem.function.name);
        story.cite(problem.at, "lets the generator out", row.step);
    }
}

std::string ordinalCall(const Recording& recording, const ProblemRow& row) {
    const auto earlier = recording.database().first<int>("SELECT count(*) FROM compile WHERE code = ? AND id < ?",
                                                         row.code, row.compile);
    return *earlier == 0 ? "during its first call" : "when it was traced again";
}

void tellSkip(const Recording& recording, Story& story, const Problem& problem) {
    const auto& row = problem.first;
    const auto verdict = recording.database()
                             .first<VerdictRow>("SELECT * FROM verdict WHERE problem = ?", row.id)
                             .value_or(VerdictRow{});
    const auto& code = recording.code(row.code);
    const auto name = given(code.original)
                          ? fmt::format("The rest of {}, from line {},", problem.function.name, code.line)
                          : problem.function.name;
    const auto* lasting = !given(verdict.id) ? ""
                          : verdict.persists ? "; later calls stay uncompiled"
                                             : "; a later call may be compiled";
    auto& told = story.told;

    if (row.cause == Cause::recompile_limit) {
        told.headline =
            fmt::format("{} hit the recompile limit; later calls that match no earlier compile stay uncompiled.", name);
        story.cite(problem.at, "is no longer compiled");
        if (!row.guard.empty()) story.citeStep(row.step, changeOf(row.guard, row.was, row.now));
    } else if (row.trigger != Cause::unknown) {
        const auto block = recording.line(row.block_file, row.block_line);
        const auto inside = !row.block.empty() ? fmt::format(", inside the {} at line {}", row.block, row.block_line)
                            : row.cause == Cause::break_in_loop  ? ", inside a loop"
                            : row.cause == Cause::break_in_block ? ", inside a block"
                                                                 : "";
        const bool partly = verdict.outcome == Outcome::partly_compiled;
        told.headline =
            fmt::format("{} is {}, {}, at line {}{}, {}{}.", name, partly ? "only partly compiled" : "not compiled",
                        culprit(recording, row, row.trigger), problem.at.line, inside, ordinalCall(recording, row),
                        partly ? "; the rest stays uncompiled in later calls" : lasting);
        story.citeStop(problem, row.cause == Cause::suppressed_error ? row.title : "breaks the graph");
        story.cite(block, row.cause == Cause::break_in_loop ? "tracing cannot resume inside this loop"
                                                            : "tracing cannot resume inside this block");
        if (partly)
            story.cite(recording.lineOf(recording.get<CompileRow>(row.compile).last_step), "compiled up to here");
    } else {
        told.headline = fmt::format("{} is not compiled, {}{}.", name, because(row.cause), lasting);
        story.cite(problem.at, verdict.note == "applied" ? "disables it" : "is skipped", row.step);
        if (given(verdict.id) && row.cause == Cause::rule) story.citeRefusal(verdictOf(recording, verdict));
        if (row.cause == Cause::rule)
            told.advice =
                "Call it from a function of your own and compile that: more is inlined than is compiled alone.";
    }
    if (verdict.note == "recursive") told.notes.emplace_back("The functions that it calls are not compiled either.");
}

std::string placeOf(Place place) {
    switch (place) {
        case Place::frame_entry: return "as its frame was entered";
        case Place::inlined_call: return "as the call was to be inlined";
        case Place::wrapped: return "when the function value was wrapped";
        case Place::call: break;
    }
    return "at the call";
}

void tellCall(const Recording& recording, Story& story, const Verdict& verdict) {
    const auto& row = verdict.row;
    const auto& name = verdict.function.qualname;
    const auto times = row.count > 1 ? ", " + counted(row.count, "time") : "";
    auto& told = story.told;
    if (row.outcome == Outcome::inlined || row.outcome == Outcome::in_graph) {
        const auto* how = row.cause == Cause::modelled         ? "was worked out by the tracer itself, in"
                          : row.cause == Cause::allow_in_graph ? "is marked allow_in_graph, and became one node in"
                          : row.outcome == Outcome::in_graph   ? "became a graph node in"
                          : row.cause == Cause::dont_skip_tracing
                              ? "would be skipped, but dont_skip_tracing had it inlined into"
                              : "was inlined into";
        told.headline = fmt::format("{} {} {}{}.", name, how, verdict.caller.name, times);
        return story.cite(verdict.at, "calls it", row.step);
    }
    const auto reason = verdict.problem && row.outcome == Outcome::failed
                            ? culprit(recording, verdict.problem->first, row.cause)
                            : because(row.cause);
    told.headline =
        row.cause == Cause::c_function && row.outcome == Outcome::skipped
            ? fmt::format("{} is a built-in with no Python code, so it cannot be traced{}.", name, times)
            : fmt::format("{} could not be inlined into {}, {}{}.", name, verdict.caller.name, reason, times);
    story.citeStep(row.step, row.outcome == Outcome::failed ? "stops the tracer" : "calls it");
    story.citeRefusal(verdict);
    told.advice = adviceFor(row.cause);
    if (!verdict.problem) return;
    const auto kind = verdict.problem->first.kind;
    const auto root = framesAt(recording, row.step).back();
    story.cite(root.line,
               kind == ProblemKind::error  ? "so compiling " + root.function + " fails"
               : kind == ProblemKind::skip ? "so " + root.function + " is skipped"
                                           : "so the graph of " + root.function + " ends here",
               root.step.id);
    const auto second_life = recording.database().first<VerdictRow>(
        "SELECT * FROM verdict WHERE code = ? AND place = 'frame_entry' AND id > ? AND count > 0", row.code, row.id);
    if (second_life && kind != ProblemKind::error) {
        told.notes.push_back(fmt::format("Python then called it, and it was offered as a frame of its own: {}.",
                                         word(second_life->outcome)));
    }
}

}  // namespace

std::string counted(std::int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Explanation explain(const Recording& recording, const Problem& problem) {
    const auto& row = problem.first;
    Story story(recording);
    auto& told = story.told;
    told.step = row.step;
    told.advice = adviceFor(row.cause);
    switch (row.kind) {
        case ProblemKind::error: {
            const auto compiled = given(row.compile)
                                      ? recording.original(recording.get<CompileRow>(row.compile).code).name
                                      : problem.function.name;
            told.headline = row.cause == Cause::interrupted
                                ? fmt::format("Compiling {} was interrupted.", compiled)
                                : fmt::format("Compiling {} failed, {}.", compiled, culprit(recording, row, row.cause));
            story.citeStop(problem, row.title.empty() ? "stops the tracer" : row.title);
            const auto graph =
                given(row.step) ? recording.find<GraphRow>(attemptAt(recording, row.step).graph) : std::nullopt;
            if (row.cause == Cause::backend_error && graph && graph->number > 0)
                told.notes.push_back(fmt::format("The backend was given graph {}.", graph->number));
            break;
        }
        case ProblemKind::break_:
            told.headline =
                fmt::format("The graph breaks in {}, {}.", problem.function.name, culprit(recording, row, row.cause));
            story.citeStop(problem, row.cause == Cause::unsupported ? row.title : "breaks the graph");
            break;
        case ProblemKind::skip: tellSkip(recording, story, problem); break;
        case ProblemKind::recompile: tellRecompile(story, problem); break;
        case ProblemKind::hazard: tellHazard(story, problem);
    }
    return std::move(told);
}

Explanation explain(const Recording& recording, const Verdict& verdict) {
    const auto& row = verdict.row;
    Story story(recording);
    auto& told = story.told;
    told.step = row.step;
    const auto name = verdict.resumed_at == 0
                          ? verdict.function.name
                          : fmt::format("The rest of {}, from line {},", verdict.function.name, verdict.resumed_at);
    if (row.place != Place::frame_entry) {
        tellCall(recording, story, verdict);
    } else if (verdict.problem) {
        told = explain(recording, *verdict.problem);
        if (row.cause == Cause::graph_break && given(row.step)) {
            told.headline = fmt::format("{} is compiled up to line {}, and resumed after it. {}", name,
                                        framesAt(recording, row.step).back().line.line, told.headline);
        }
    } else {
        told.headline =
            fmt::format("{} was compiled whole{}.", name, row.count > 1 ? ", " + counted(row.count, "time") : "");
        for (const auto& each : specialisationsOf(recording, row.compile)) story.citeProvenance(each);
    }
    if (row.place == Place::frame_entry && row.count > 1) {
        for (const auto& each : problemsOf(recording)) {
            if (each.first.kind == ProblemKind::recompile && each.first.code == row.code)
                told.notes.push_back(explain(recording, each).headline);
        }
    }
    if (const auto* rule = verdict.rule(); rule != nullptr && (rule->list != "default" || row.cause == Cause::rule)) {
        told.notes.push_back(
            fmt::format("The rules were asked {}. {}", placeOf(row.place),
                        !verdict.dependsOnCaller()        ? "Whether its caller is inlined makes no difference."
                        : row.place == Place::frame_entry ? "Under an inlined caller it would have been inlined."
                                                          : "It is inlined only because its caller is being traced."));
    }
    return std::move(told);
}

Explanation explainUnseen(const Recording& recording, const Match& match) {
    Story story(recording);
    story.told.headline = match.qualname + " was never offered to the tracer.";
    story.cite(match.defined, "defines it");
    for (const auto& each : match.shadowed_by) {
        story.cite(recording.line(each.function.file, each.function.line),
                   "mentions it, and nothing that runs under " + each.function.name + " is offered", each.row.step);
    }
    story.told.notes.emplace_back(
        "It was not called, or only outside torch.compile, under a recursive disable or skip, or under an eager "
        "stance.");
    return std::move(story.told);
}

std::string describeRule(const RuleRow& rule) {
    const auto entry = rule.entry.empty() ? "" : " " + rule.entry;
    switch (rule.result) {
        case RuleResult::no_match: return rule.list + ": no match";
        case RuleResult::not_applicable:
            return fmt::format("{}: only for inlined calls{}", rule.list,
                               entry.empty() ? "" : ", where" + entry + " would match");
        case RuleResult::matched: break;
    }
    return fmt::format("{}: matched{} → {}", rule.list, entry,
                       rule.effect == RuleEffect::in_graph ? "one graph node" : word(rule.effect));
}

std::string describeCell(const Cell& cell) {
    std::string out = cell.origin == "existing" ? "existed before the trace"
                      : cell.origin != "new"    ? "the tracer holds only its contents"
                                                : "made by " + (cell.owner.empty() ? "the trace" : cell.owner);
    if (cell.sharers.size() > 1) out += fmt::format("; shared by {}", fmt::join(cell.sharers, ", "));
    return out;
}

std::string describeKind(const Value& value) {
    if (value.kind == ValueKind::lazy) return "lazy: not read yet";
    if (value.function == FunctionKind::none) return value.tracker;
    if (value.function == FunctionKind::context_manager) return "context manager · " + value.tracker;
    const bool is_noun = value.function == FunctionKind::method || value.function == FunctionKind::partial ||
                         value.function == FunctionKind::wrapper;
    return fmt::format("{}{} · {}", word(value.function), is_noun ? "" : " function", value.tracker);
}

std::vector<std::string> caveatsOf(const Recording& recording) {
    const auto& facts = recording.facts();
    std::vector<std::string> caveats;
    if (facts.live) {
        caveats.emplace_back("It is still being recorded.");
    } else if (!facts.fault.empty()) {
        caveats.push_back("Recording stopped early: " + facts.fault + ".");
    } else if (!facts.complete) {
        caveats.emplace_back("The trace was cut off.");
    }
    if (!facts.complete && facts.steps > 0) {
        const auto last = usersLineAt(recording, recording.lastStep());
        caveats.back() +=
            fmt::format(" The last step begun is {}, at {}: {}", facts.steps, last.brief(), recording.sourceAt(last));
    }
    if (!facts.gaps.empty())
        caveats.push_back(
            fmt::format("This PyTorch has no hook for these, so they are missing: {}.", fmt::join(facts.gaps, "; ")));
    return caveats;
}

}  // namespace unspool
