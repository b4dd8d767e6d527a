#include "engine/dynamo/compile.h"

#include "engine/dynamo/exceptions.h"
#include "engine/dynamo/listing.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

std::string titleOf(std::string_view message) {
    return cut(firstLine(message), limits::value_text, "…");
}

Cause skipCauseOf(const Stop& stop) {
    if (stop.cause == Cause::skip_frame || stop.cause == Cause::recompile_limit) return stop.cause;
    if (stop.exception == "SkipFrame" && stop.obstacle != Cause::break_in_loop) {
        const bool empty = contains(stop.message, "No ops traced") || contains(stop.message, "no content in function");
        return empty ? Cause::empty_graph : Cause::skip_frame;
    }
    if (stop.cause == Cause::backend_error || stop.cause == Cause::tracer_fault || stop.cause == Cause::tensor_error ||
        stop.cause == Cause::constraint) {
        return Cause::suppressed_error;
    }
    return stop.obstacle == Cause::unknown ? Cause::cannot_resume : stop.obstacle;
}

}  // namespace

Compile::Compile(Context& context, Handle code, std::string label) : context_(context), code_(context.codes.of(code)) {
    row_.id = context_.ledger.next<CompileId>();
    row_.code = code_.row.id;
    row_.label = std::move(label);
    context_.ledger.append(row_);
}

void Compile::watchAttempt(Call& call) {
    auto& ledger = context_.ledger;
    const auto tracer = call.argument(0);
    row_.fullgraph = isTrue(peek(tracer, "one_graph"_py));
    if (!given(row_.first_step)) row_.first_step = ledger.lastStep() + 1;
    ledger.append(row_);
    if (ending_ == Ending::threw || ending_ == Ending::skipped) stop_.reset();
    ending_ = Ending::whole;
    specialisations_.clear();
    instructions_ = peek(tracer, "instructions"_py);

    attempt_ = std::make_unique<Attempt>(
        context_, AttemptRow{ledger.next<AttemptId>(), row_.id, ++attempts_, {}, {}, {}, {}}, tracer);
    shape_env_ = Witness(attribute(attempt_->output, "shape_env"_py));
    attempt_->row.graph = attempt_->graphs.root();
    ledger.append(attempt_->row);
    attempt_->row.run = attempt_->frames.beginRun(tracer);
    ledger.append(attempt_->row);
    call.proceed();
    endAttempt(call.exception());
}

void Compile::endAttempt(Handle exception) {
    const auto attempt = std::move(attempt_);
    auto& row = attempt->row;
    last_site_ = attempt->frames.site();
    row.ending = exception ? AttemptEnding::abandoned : AttemptEnding::finished;
    if (inherits(exception, "RestartAnalysis")) {
        row.ending = AttemptEnding::restarted;
        row.reason = typeName(exception);
        const auto broke = hold(attempt->stops.latestBreak());
        if (broke && inherits(exception, "SpeculationRestartAnalysis")) {
            stop_ = attempt->stops.describe(broke, attempt->tracer);
            row.reason = "graph break: " + titleOf(stop_->message);
        } else if (const auto reason = text(peek(exception, "restart_reason"_py)); !reason.empty()) {
            row.reason += ": " + titleOf(reason);
        }
        attempt->graphs.withdraw();
    } else if (exception) {
        stop_ = attempt->stops.describe(exception, attempt->tracer);
        ending_ = inherits(exception, "SkipFrame") ? Ending::skipped : Ending::threw;
        row.reason = titleOf(stop_->message);
    } else if (attempt->calls.isSpentGenerator(last_site_.top)) {
        attempt->calls.generatorEscaped();
    }
    attempt->frames.endRun(exception, {});
    attempt->graphs.close();
    context_.ledger.append(row);
    if (context_.ledger.lastStep() >= row_.first_step) row_.last_step = context_.ledger.lastStep();
}

// A call that breaks is found in one attempt and cut at in the next. A branch is found and cut at in the same one.
void Compile::graphEnding(Handle reason) {
    const auto words = text(peek(reason, "reason"_py));
    if (!attempt_ || !isTrue(peek(reason, "graph_break"_py))) return;
    ending_ = words == "step_unsupported" ? Ending::rest_skipped : Ending::resumed;
    if (const auto broke = hold(attempt_->stops.latestBreak())) {
        stop_ = attempt_->stops.describe(broke, attempt_->tracer);
    } else if (!stop_ || words.starts_with("generic_jump")) {
        stop_.emplace();
        stop_->site = attempt_->frames.site();
        stop_->cause = causeOfWords(words);
        stop_->message = cut(words, limits::message, limits::cut_mark);
        if (stop_->site.branches) stop_->subject = stop_->site.top;
    }
}

void Compile::recompiling(Handle reasons, Handle frame, const Compile* earlier) {
    if (items(reasons).empty()) return;
    std::string all;
    auto chosen = text(items(reasons)[0]);
    for (PyObject* each : items(reasons)) {
        const auto reason = text(each);
        if (earlier != nullptr && reason.starts_with(earlier->label() + ":")) chosen = reason;
        all += (all.empty() ? "" : "\n") + reason;
    }
    auto failure = readGuardFailure(chosen, frame);
    const auto origin = earlier == nullptr ? GuardOrigin{} : earlier->guards_.originOf(failure.source);
    auto& made = recompile_.emplace(problem(ProblemKind::recompile, Cause::guard_failed));
    if (given(origin.step)) {
        made.step = origin.step;
        made.file = origin.line.file;
        made.line = origin.line.number;
    }
    made.earlier = earlier == nullptr ? CompileId{} : earlier->id();
    made.title = made.guard = std::move(failure.subject);
    made.was = std::move(failure.was);
    made.now = std::move(failure.now);
    made.message.text = cut(all, limits::message, limits::cut_mark);
}

void Compile::specialised(Handle shape_env, Handle symbol, Handle number) {
    if (!attempt_ || !owns(shape_env)) return;
    attempt_->graphs.storeNewNodes();
    const auto sources = entry(peek(shape_env, "var_to_sources"_py), symbol);
    const Specialisation made{text(peek(symbol, "name"_py)),
                              items(sources).empty() ? "" : sourceName(items(sources)[0]),
                              text(python::attempt(PyObject_Str(number.ptr()))), attempt_->frames.site()};
    if (std::ranges::count(specialisations_, made.symbol, &Specialisation::symbol) > 0) return;
    context_.ledger.append(SymbolRow{attempt_->row.id, made.symbol, attempt_->graphs.stepOf(made.symbol), made.source,
                                     made.site.step, made.value});
    specialisations_.push_back(made);
}

// A violated constraint is found when the guards are built. The line to change is the one that fixed the size.
void Compile::blameSpecialisation(Stop& stop) {
    for (const auto& each : specialisations_) {
        // An export's message has the user's name for the size, and not its source. The value is in both.
        const bool named = !each.source.empty() && contains(stop.message, each.source);
        if (!named && (contains(stop.message, ".size()[") || !contains(stop.message, "(" + each.value + ")"))) continue;
        if (constrained_symbols_.empty()) stop.site = each.site;
        constrained_symbols_ += (constrained_symbols_.empty() ? "" : ",") + each.symbol;
    }
}

void Compile::end(Handle exception) {
    attempt_.reset();
    if (exception && !inherits(exception, "SkipFrame")) {
        if (ending_ != Ending::threw) {
            stop_.emplace();
            stop_->site = last_site_;
            stop_->cause = causeOf(exception);
            stop_->message = messageOf(exception);
        } else if (!isBreak(exception)) {
            stop_->message = messageOf(exception);
        }
        ending_ = Ending::threw;
        stop_->exception = typeName(exception);
        if (!isBreak(exception) || row_.fullgraph) stop_->traceback = tracebackOf(exception, true);
        if (isInterruption(exception)) stop_->cause = Cause::interrupted;
        if (stop_->cause == Cause::constraint) blameSpecialisation(*stop_);
    } else if (ending_ != Ending::skipped && attempts_ > 0) {
        storeGeneratedBytecode(context_.ledger, row_.id, instructions_);
    }
    instructions_ = Object();
}

ProblemRow Compile::problem(ProblemKind kind, Cause cause) const {
    ProblemRow made;
    made.kind = kind;
    made.cause = cause;
    made.code = row_.code;
    made.compile = row_.id;
    made.file = code_.row.file;
    made.line = code_.row.line;
    if (!stop_ || kind == ProblemKind::recompile) return made;

    const auto& stop = *stop_;
    made.step = stop.site.step;
    if (given(stop.site.line.file) && cause != Cause::empty_graph) {
        made.file = stop.site.line.file;
        made.line = stop.site.line.number;
        if (kind != ProblemKind::skip) made.code = stop.site.code;
    }
    if (kind == ProblemKind::skip && cause != stop.cause && cause != Cause::empty_graph) made.trigger = stop.cause;
    made.title = stop.message.empty() ? stop.exception : titleOf(stop.message);
    made.message.text = stop.message;
    made.exception = stop.exception;
    made.traceback.text = stop.traceback;
    made.verdict = stop.verdict;
    made.subject = stop.subject;
    made.guard = constrained_symbols_;
    if (cause == Cause::break_in_block || cause == Cause::break_in_loop) {
        made.block = stop.block;
        made.block_file = stop.block_line.file;
        made.block_line = stop.block_line.number;
    }
    made.folded = cause == Cause::empty_graph && (!code_.user || given(code_.row.original));
    return made;
}

void Compile::storeVerdict(Outcome outcome, Cause cause, const Aftermath& aftermath, const ProblemRow* problem) {
    VerdictRow verdict{{},    row_.code,       Place::frame_entry, outcome,
                       cause, row_.first_step, code_.row.file,     code_.row.line};
    verdict.persists = aftermath.persists && outcome != Outcome::failed;
    verdict.trail = aftermath.trail;
    verdict.compile = row_.id;
    if (aftermath.recursive && outcome == Outcome::skipped) verdict.note = "recursive";
    if (problem != nullptr) {
        verdict.problem = context_.ledger.count(*problem);
        verdict.step = problem->step;
        verdict.file = problem->file;
        verdict.line = problem->line;
    }
    verdict_ = context_.ledger.count(std::move(verdict)).id;
}

void Compile::conclude(const Aftermath& aftermath) {
    if (!given(row_.last_step)) row_.first_step = {};
    row_.state = CompileState::compiled;
    auto outcome = Outcome::compiled;
    std::optional<ProblemRow> found;
    if (stop_ && aftermath.raised && ending_ == Ending::threw) {
        row_.state = stop_->cause == Cause::interrupted ? CompileState::interrupted : CompileState::failed;
        outcome = Outcome::failed;
        found = problem(ProblemKind::error, stop_->cause);
    } else if (stop_ && (ending_ == Ending::threw || ending_ == Ending::skipped)) {
        row_.state = CompileState::skipped;
        outcome = Outcome::skipped;
        found = problem(ProblemKind::skip, skipCauseOf(*stop_));
    } else if (stop_ && ending_ != Ending::whole) {
        outcome = Outcome::partly_compiled;
        found = ending_ == Ending::resumed ? problem(ProblemKind::break_, stop_->cause)
                                           : problem(ProblemKind::skip, skipCauseOf(*stop_));
    }

    if (recompile_ && found && attempts_ == 0) {  // refused before tracing, so the failed guard is the whole story
        found->step = recompile_->step;
        found->guard = recompile_->guard;
        found->was = recompile_->was;
        found->now = recompile_->now;
        found->earlier = recompile_->earlier;
    } else if (recompile_) {
        if (!given(recompile_->step)) recompile_->step = row_.first_step;
        context_.ledger.count(*recompile_);
    }
    const auto cause = !found ? Cause::traced : found->kind == ProblemKind::break_ ? Cause::graph_break : found->cause;
    storeVerdict(outcome, cause, aftermath, found ? &*found : nullptr);
    context_.ledger.append(row_);
    context_.ledger.storeCounts();
    stop_.reset();
    recompile_.reset();
}

void Compile::failLate(Handle exception) {
    if (row_.state != CompileState::compiled) return;
    context_.ledger.uncount(verdict_);
    end(exception);
    conclude({true, false, false, {}});
}

}  // namespace unspool::dynamo
