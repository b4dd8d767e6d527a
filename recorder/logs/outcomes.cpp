#include "recorder/logs/outcomes.h"

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/format/tracer_words.h"

namespace unspool::logs {
namespace {

bool isResumed(const Frame& function) {
    return originalName(function.function) != function.function;
}

Outcome outcomeOf(const CompileRow& row, const std::optional<ProblemRow>& problem) {
    if (row.state == CompileState::skipped) return Outcome::skipped;
    if (row.state == CompileState::failed || row.state == CompileState::interrupted) return Outcome::failed;
    return problem ? Outcome::partly_compiled : Outcome::compiled;
}

}  // namespace

void Outcomes::add(EndedCompile compile) {
    constexpr std::size_t most_waiting = 200;
    if (isResumed(compile.trace.function) && !compile.logs_breaks) resumedBy(compile);
    waiting_.push_back(std::move(compile));
    if (waiting_.size() > most_waiting) storeFirst(false);
}

void Outcomes::close() {
    while (!waiting_.empty()) storeFirst(waiting_.size() == 1);
}

// A branch on data is the one break that needs no second attempt, and so leaves no reason.
void Outcomes::resumedBy(const EndedCompile& resume) {
    const auto& function = resume.trace.function;
    const auto is_earlier_part = [&](const EndedCompile& each) {
        return each.trace.function.path == function.path && each.trace.function.line <= function.line &&
               originalName(each.trace.function.function) == originalName(function.function);
    };
    const auto part = std::find_if(waiting_.rbegin(), waiting_.rend(), is_earlier_part);
    if (part == waiting_.rend() || !part->has_guards || (part->broke && !part->broke->frames.empty()) ||
        part->row.code == resume.row.code || (!part->broke && !resume.row.label.ends_with("/0")))
        return;
    if (!part->broke && isResumed(part->trace.function) && part->trace.function.line == function.line) return;
    if (!part->broke) part->broke = Stop{"Data-dependent branching, for which this PyTorch logs no reason"};
    part->broke->frames = {{function.path, std::string(originalName(function.function)), function.line}};
    known_breaks_[{part->row.code, std::hash<std::string>()(part->broke->message)}] = part->broke->frames.front();
}

// A break under a call ends the caller's graph. The callee is then compiled by itself, and meets the same break.
void Outcomes::borrowFrames(EndedCompile& compile) {
    Frames frames;
    for (auto& each : waiting_) {
        const auto& stop = each.broke ? each.broke : each.failed;
        if (!stop || stop->message != compile.broke->message ||
            (&each != &compile && (isResumed(each.trace.function) || each.recompile)))
            break;
        const auto known = known_breaks_.find({each.row.code, std::hash<std::string>()(stop->message)});
        auto frame = !stop->frames.empty()          ? stop->frames.back()
                     : known != known_breaks_.end() ? known->second
                                                    : each.trace.function;
        frame.line_unknown = stop->frames.empty() && known == known_breaks_.end();
        if (frame.function.empty()) frame.function = each.trace.function.function;
        frames.push_back(std::move(frame));
    }
    compile.broke->frames = std::move(frames);
}

VerdictId Outcomes::count(VerdictRow verdict) {
    const std::tuple key(verdict.code, verdict.place, verdict.outcome, verdict.cause, verdict.file, verdict.line);
    const auto [known, is_new] = verdicts_.try_emplace(key, std::move(verdict));
    if (is_new) known->second.id = rows_.next<VerdictId>();
    if (!is_new) ++known->second.count;
    rows_.append(known->second);
    return known->second.id;
}

ProblemRow Outcomes::stopped(EndedCompile& compile, const Stop& stop, ProblemKind kind) {
    const auto& function = compile.trace.function;
    auto frames = stop.frames;
    // PyTorch 2.4 and 2.5 give only the innermost line, and not its function.
    if (frames.size() == 1 && frames.front().function.empty()) {
        auto& frame = frames.front();
        const auto* source = places_.sourceOf(frame.path);
        frame.function = source == nullptr ? "a function" : source->functionAt(frame.line);
    }
    const auto under = compile.logs_breaks ? framesUnder(function, frames) : std::span<const Frame>(frames);
    const auto placed = places_.place(compile.trace, under);
    ProblemRow made{{},
                    kind,
                    stop.cause(),
                    {},
                    kind == ProblemKind::skip ? compile.row.code : placed.code,
                    compile.row.id,
                    placed.step,
                    placed.file,
                    placed.line};
    made.title = stop.message.empty() ? stop.exception : cut(firstLine(stop.message), limits::value_text, "…");
    made.message.text = stop.message;
    made.exception = stop.exception.empty() ? "Unsupported" : stop.exception;
    made.traceback.text = stop.traceback;
    made.explanation = messagePart(stop.message, "explanation");
    made.context = messagePart(stop.message, "context");
    made.hints = messagePart(stop.message, "hints");
    made.link = messagePart(stop.message, "link");
    const auto callee = made.cause == Cause::unsupported && stop.isBreak() ? calleeIn(stop.message) : std::nullopt;
    if (!callee) return made;
    made.cause = callee->cause;
    made.verdict = count({{},
                          places_.named(callee->qualname, callee->path),
                          Place::call,
                          Outcome::skipped,
                          callee->cause,
                          placed.step,
                          placed.file,
                          placed.line,
                          false,
                          1,
                          {},
                          compile.row.id});
    return made;
}

void Outcomes::blameBlock(ProblemRow& problem, const EndedCompile& compile, const Stop& stop) {
    const auto& function = compile.trace.function;
    const auto cause = std::exchange(problem.cause, Cause::cannot_resume);
    if (cause == Cause::skip_frame) {
        problem.cause = cause;
        return;
    }
    problem.trigger = cause;
    // Where a break leaves no exception and no graph, it was in a loop.
    if (contains(stop.message, "for/while loop") || (!compile.failed && !stop.skips_rest))
        problem.cause = Cause::break_in_loop;
    if (!stop.isBreak() || cause == Cause::backend_error) problem.cause = Cause::suppressed_error;
    const auto frames = framesUnder(function, stop.frames);
    const auto* source = places_.sourceOf(function.path);
    if (source == nullptr || frames.empty() || frames.front().path != function.path ||
        problem.cause == Cause::suppressed_error)
        return;
    for (const auto& each : source->outline.around(frames.front().line)) {
        const bool fits =
            problem.cause == Cause::break_in_loop
                ? isOneOf(each.keyword, {"for", "while"})
                : each.keyword == "try" || (each.keyword == "with" && contains(lowered(stop.message), "context"));
        if (!fits) continue;
        if (problem.cause != Cause::break_in_loop) problem.cause = Cause::break_in_block;
        problem.block = each.keyword;
        problem.block_file = places_.fileOf(function.path);
        problem.block_line = each.line;
        break;
    }
}

std::optional<ProblemRow> Outcomes::problemOf(EndedCompile& compile, bool is_last) {
    auto& row = compile.row;
    const auto& code = places_.code(row.code);
    const auto& failed = compile.failed;
    if (failed && failed->cause() == Cause::recompile_limit) {
        auto made = std::exchange(compile.recompile, {})
                        .value_or(ProblemRow{{}, {}, {}, {}, row.code, row.id, {}, code.file, code.line});
        made.kind =
            compile.limit_is_error || failed->exception.starts_with("FailOn") ? ProblemKind::error : ProblemKind::skip;
        made.cause = Cause::recompile_limit;
        made.title = firstLine(failed->message);
        made.message.text = failed->message;
        made.context = messagePart(failed->message, "context");
        made.exception = failed->exception;
        row.state = made.kind == ProblemKind::error ? CompileState::failed : CompileState::skipped;
        return made;
    }
    if (failed) {
        const bool is_doubtful = failed->isBreak() && !compile.logs_skips && !compile.broke;
        if (is_doubtful && is_last) rows_.append(MetaRow{"last_may_be_skip", "1"});
        const bool is_error =
            failed->isBreak() ? !compile.broke && (is_last || !is_doubtful) : !compile.errors_suppressed;
        if (is_error || row.engine == EngineKind::export_) {
            row.state = failed->cause() == Cause::interrupted ? CompileState::interrupted : CompileState::failed;
            row.fullgraph = failed->isBreak() && !is_doubtful;
            return stopped(compile, *failed, ProblemKind::error);
        }
    }
    if (row.engine == EngineKind::export_) return std::nullopt;
    if (compile.finished) row.state = compile.has_guards && !failed ? CompileState::compiled : CompileState::skipped;
    const bool is_skipped = row.state == CompileState::skipped;
    if (const auto& stop = failed && (!compile.broke || !failed->isBreak()) ? failed : compile.broke) {
        auto made = stopped(compile, *stop, is_skipped || stop->skips_rest ? ProblemKind::skip : ProblemKind::break_);
        if (made.kind == ProblemKind::skip) blameBlock(made, compile, *stop);
        return made;
    }
    if (!is_skipped) return std::nullopt;
    ProblemRow made{{}, ProblemKind::skip, compile.logs_breaks ? Cause::empty_graph : Cause::unknown,
                    {}, row.code,          row.id,
                    {}, code.file,         code.line};
    made.folded = !isUsersPath(compile.trace.function.path) || given(code.original);
    return made;
}

void Outcomes::storeFirst(bool is_last) {
    auto& compile = waiting_.front();
    auto& row = compile.row;
    if (compile.broke && !compile.logs_breaks) borrowFrames(compile);
    auto problem = problemOf(compile, is_last);
    const auto store = [&](ProblemRow& each) {
        each.id = rows_.next<ProblemId>();
        rows_.append(each);
    };
    if (compile.recompile) store(*compile.recompile);
    std::ranges::for_each(compile.hazards, store);
    if (problem) store(*problem);
    if (!given(row.first_step))
        std::tie(row.first_step, row.last_step) = std::pair(compile.trace.first, compile.trace.last);
    rows_.append(row);
    rows_.append(
        AttemptRow{compile.trace.attempt, row.id, 1, compile.trace.run, compile.graph, AttemptEnding::unknown, {}});
    if (row.state != CompileState::running && row.state != CompileState::unknown) {
        const auto& code = places_.code(row.code);
        const auto cause = !problem                               ? Cause::traced
                           : problem->kind == ProblemKind::break_ ? Cause::graph_break
                                                                  : problem->cause;
        const auto at = problem.value_or(ProblemRow{.file = code.file, .line = code.line});
        count({{},
               row.code,
               Place::frame_entry,
               outcomeOf(row, problem),
               cause,
               at.step,
               at.file,
               at.line,
               row.state == CompileState::skipped,
               1,
               {},
               row.id,
               at.id});
    }
    waiting_.pop_front();
}

}  // namespace unspool::logs
