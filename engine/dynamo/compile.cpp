#include "engine/dynamo/compile.h"

#include "engine/capture/privacy.h"
#include "engine/dynamo/exceptions.h"
#include "engine/dynamo/listing.h"
#include "engine/python/traceback.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/format/tracer_words.h"

namespace unspool::dynamo {

using namespace python;

namespace {

std::string titleOf(std::string_view message) {
    return cut(firstLine(message), limits::value_text, "…");
}

/// The rest of a function after a break is handed its stack, with whatever the untraced code gave.
void noteInputs(privacy::Screen& screen, Handle locals) {
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; locals && PyDict_Check(locals.ptr()) && PyDict_Next(locals.ptr(), &at, &name, &value) != 0;)
        (text(name).starts_with("___stack") ? capture::noteData : capture::noteArgument)(screen, value);
}

Cause skipCauseOf(const Blocker& blocker) {
    if (blocker.cause == Cause::skip_frame || blocker.cause == Cause::recompile_limit) return blocker.cause;
    if (blocker.exception == "SkipFrame" && blocker.obstacle != Cause::break_in_loop) {
        const bool empty =
            contains(blocker.message, "No ops traced") || contains(blocker.message, "no content in function");
        return empty ? Cause::empty_graph : Cause::skip_frame;
    }
    if (blocker.cause == Cause::backend_error || blocker.cause == Cause::tracer_fault ||
        blocker.cause == Cause::tensor_error || blocker.cause == Cause::constraint) {
        return Cause::suppressed_error;
    }
    return blocker.obstacle == Cause::unknown ? Cause::cannot_resume : blocker.obstacle;
}

}  // namespace

Compile::Compile(Context& context, Handle code, Handle locals, std::string label, const std::string& settings)
    : context_(context), code_(context.codes.of(code)) {
    row_.id = context_.writer.next<CompileId>();
    row_.code = code_.row.id;
    row_.label = std::move(label);
    row_.engine = EngineKind::dynamo;
    row_.began = context_.writer.now();
    auto stack = capture::CallStack::here(entry(locals, "self"_py));
    row_.caller = context_.callers.store(stack);
    row_.function = wrappedFunction(code, locals);
    row_.settings = context_.writer.text(settings);
    row_.module = std::move(stack.module);
    noteInputs(context_.writer.screen(), locals);
    context_.writer.append(row_);
}

void Compile::watchAttempt(Call& call) {
    auto& writer = context_.writer;
    const auto tracer = call.argument(0);
    row_.fullgraph = isTrue(peek(tracer, "one_graph"_py));
    if (!given(row_.first_step)) row_.first_step = writer.lastStep() + 1;
    writer.append(row_);
    if (ending_ == Ending::threw || ending_ == Ending::skipped) blocker_.reset();
    ending_ = Ending::whole;
    specialisations_.clear();
    instructions_ = peek(tracer, "instructions"_py);

    attempt_ = std::make_unique<Attempt>(
        context_, AttemptRow{writer.next<AttemptId>(), row_.id, ++attempts_, {}, {}, {}, {}}, tracer);
    shape_env_ = WeakIdentity(attribute(attempt_->output, "shape_env"_py));
    attempt_->row.graph = attempt_->graphs.root();
    writer.append(attempt_->row);
    attempt_->row.run = attempt_->frames.beginRun(tracer);
    writer.append(attempt_->row);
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
        const auto broke = hold(attempt->blockers.latestBreak());
        if (broke && inherits(exception, "SpeculationRestartAnalysis")) {
            blocker_ = attempt->blockers.describe(broke, attempt->tracer);
            row.reason = "graph break: " + titleOf(blocker_->message);
        } else if (const auto reason = text(peek(exception, "restart_reason"_py)); !reason.empty()) {
            row.reason += ": " + titleOf(reason);
        }
        attempt->graphs.withdraw();
    } else if (exception) {
        blocker_ = attempt->blockers.describe(exception, attempt->tracer);
        ending_ = inherits(exception, "SkipFrame") ? Ending::skipped : Ending::threw;
        row.reason = titleOf(blocker_->message);
    } else if (attempt->calls.isSpentGenerator(last_site_.top)) {
        attempt->calls.generatorEscaped();
    }
    attempt->frames.endRun(exception, {});
    attempt->graphs.close(peek(attempt->output, "nn_modules"_py));
    context_.writer.append(row);
    if (context_.writer.lastStep() >= row_.first_step) row_.last_step = context_.writer.lastStep();
}

// A call that breaks is found in one attempt and cut at in the next. A branch is found and cut at in the same one.
void Compile::graphEnding(Handle reason) {
    const auto words = text(peek(reason, "reason"_py));
    if (!attempt_ || !isTrue(peek(reason, "graph_break"_py))) return;
    ending_ = words == "step_unsupported" ? Ending::rest_skipped : Ending::resumed;
    if (const auto broke = hold(attempt_->blockers.latestBreak())) {
        blocker_ = attempt_->blockers.describe(broke, attempt_->tracer);
    } else if (!blocker_ || words.starts_with("generic_jump")) {
        blocker_.emplace();
        blocker_->site = attempt_->frames.site();
        blocker_->cause = causeOfWords(words);
        blocker_->message = cut(words, limits::message, limits::cut_mark);
        if (blocker_->site.branches) blocker_->subject = blocker_->site.top;
    }
}

void Compile::recompiling(ProblemRow why) {
    why.compile = row_.id;
    recompile_ = std::move(why);
}

void Compile::specialised(Handle shape_env, Handle symbol, Handle number) {
    if (!attempt_ || !owns(shape_env)) return;
    attempt_->graphs.storeNewNodes();
    const auto sources = entry(peek(shape_env, "var_to_sources"_py), symbol);
    const Specialisation made{text(peek(symbol, "name"_py)),
                              items(sources).empty() ? "" : sourceName(items(sources)[0]),
                              text(python::attempt(PyObject_Str(number.ptr()))), attempt_->frames.site()};
    if (std::ranges::count(specialisations_, made.symbol, &Specialisation::symbol) > 0) return;
    context_.writer.append(SymbolRow{attempt_->row.id, made.symbol, attempt_->graphs.stepOf(made.symbol), made.source,
                                     made.site.step, made.value});
    specialisations_.push_back(made);
}

// A violated constraint is found when the guards are built. The line to change is the one that fixed the size.
void Compile::blameSpecialisation(Blocker& blocker) {
    for (const auto& each : specialisations_) {
        // An export's message has the user's name for the size, and not its source. The value is in both.
        const bool named = !each.source.empty() && contains(blocker.message, each.source);
        if (!named && (contains(blocker.message, ".size()[") || !contains(blocker.message, "(" + each.value + ")")))
            continue;
        if (constrained_symbols_.empty()) blocker.site = each.site;
        constrained_symbols_ += (constrained_symbols_.empty() ? "" : ",") + each.symbol;
    }
}

void Compile::end(Handle exception) {
    attempt_.reset();
    if (exception && !inherits(exception, "SkipFrame")) {
        if (ending_ != Ending::threw) {
            blocker_.emplace();
            blocker_->site = last_site_;
            blocker_->cause = causeOf(exception);
            blocker_->message = messageOf(exception);
        } else if (!isBreak(exception)) {
            blocker_->message = messageOf(exception);
        }
        ending_ = Ending::threw;
        blocker_->exception = typeName(exception);
        if (!isBreak(exception) || row_.fullgraph) blocker_->traceback = tracebackOf(exception, true);
        if (isInterruption(exception)) blocker_->cause = Cause::interrupted;
        if (blocker_->cause == Cause::constraint) blameSpecialisation(*blocker_);
    } else if (ending_ != Ending::skipped && attempts_ > 0) {
        storeGeneratedBytecode(context_.writer, row_.id, instructions_);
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
    if (!blocker_) return made;

    const auto& blocker = *blocker_;
    made.step = blocker.site.step;
    if (given(blocker.site.line.file) && cause != Cause::empty_graph) {
        made.file = blocker.site.line.file;
        made.line = blocker.site.line.number;
        if (kind != ProblemKind::skip) made.code = blocker.site.code;
    }
    if (kind == ProblemKind::skip && cause != blocker.cause && cause != Cause::empty_graph)
        made.trigger = blocker.cause;
    made.title = blocker.message.empty() ? blocker.exception : titleOf(blocker.message);
    made.message.text = blocker.message;
    context_.messages.fill(made);
    made.exception = blocker.exception;
    made.traceback.text = blocker.traceback;
    made.verdict = blocker.verdict;
    made.subject = blocker.subject;
    made.guard = constrained_symbols_;
    if (cause == Cause::break_in_block || cause == Cause::break_in_loop) {
        made.block = blocker.block;
        made.block_file = blocker.block_line.file;
        made.block_line = blocker.block_line.number;
    }
    made.folded = cause == Cause::empty_graph && (!code_.user || given(code_.row.original));
    return made;
}

void Compile::storeVerdict(Outcome outcome, Cause cause, const FrameOutcome& ending, const ProblemRow* problem) {
    VerdictRow verdict{{},    row_.code,       Place::frame_entry, outcome,
                       cause, row_.first_step, code_.row.file,     code_.row.line};
    verdict.persists = ending.persists && outcome != Outcome::failed;
    verdict.trail = ending.trail;
    verdict.compile = row_.id;
    if (ending.recursive && outcome == Outcome::skipped) verdict.note = "recursive";
    if (problem != nullptr) {
        verdict.problem = context_.writer.count(*problem);
        verdict.step = problem->step;
        verdict.file = problem->file;
        verdict.line = problem->line;
    }
    verdict_ = context_.writer.count(std::move(verdict)).id;
}

void Compile::conclude(const FrameOutcome& ending) {
    if (!given(row_.last_step)) row_.first_step = {};
    row_.state = CompileState::compiled;
    row_.ended = context_.writer.now();
    auto outcome = Outcome::compiled;
    std::optional<ProblemRow> found;
    if (blocker_ && ending.raised && ending_ == Ending::threw) {
        row_.state = blocker_->cause == Cause::interrupted ? CompileState::interrupted : CompileState::failed;
        outcome = Outcome::failed;
        found = problem(ProblemKind::error, blocker_->cause);
    } else if (blocker_ && (ending_ == Ending::threw || ending_ == Ending::skipped)) {
        row_.state = CompileState::skipped;
        outcome = Outcome::skipped;
        found = problem(ProblemKind::skip, skipCauseOf(*blocker_));
    } else if (blocker_ && ending_ != Ending::whole) {
        outcome = Outcome::partly_compiled;
        found = ending_ == Ending::resumed ? problem(ProblemKind::break_, blocker_->cause)
                                           : problem(ProblemKind::skip, skipCauseOf(*blocker_));
    }

    if (recompile_ && found && attempts_ == 0) {  // refused before tracing, so the failed guard is the whole story
        found->step = recompile_->step;
        found->guard = recompile_->guard;
        found->was = recompile_->was;
        found->now = recompile_->now;
        found->earlier = recompile_->earlier;
        found->changes = recompile_->changes;
    } else if (recompile_) {
        if (!given(recompile_->step)) recompile_->step = row_.first_step;
        context_.writer.count(*recompile_);
    }
    const auto cause = !found ? Cause::traced : found->kind == ProblemKind::break_ ? Cause::graph_break : found->cause;
    storeVerdict(outcome, cause, ending, found ? &*found : nullptr);
    context_.writer.append(row_);
    context_.writer.storeCounts();
    blocker_.reset();
    recompile_.reset();
}

void Compile::failLate(Handle exception) {
    if (row_.state != CompileState::compiled) return;
    context_.writer.uncount(verdict_);
    end(exception);
    conclude({true, false, false, {}});
}

}  // namespace unspool::dynamo
