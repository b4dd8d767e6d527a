// Sorts breaks and errors by their cause, PyTorch's id or words for them, the function called, and the syntax.
// A topic is a part of a finding's id, so a stored baseline depends on these answers.

#include <algorithm>

#include "recorder/diagnosis/facts/exports.h"
#include "recorder/diagnosis/facts/obstacle.h"
#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

bool anyIn(const Code& statement, const std::function<bool(const Code&)>& test) {
    return std::ranges::any_of(statement->header(), [&](const SyntaxNode* each) { return test(statement.to(each)); });
}

bool drawsAtRandom(const Code& code) {
    if (!code->is(Syntax::call)) return false;
    const auto whole = code.resolved();
    return whole == "torch.rand" || startsWithAny(whole, {"random.", "numpy.random."});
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

Topic topicOfData(const Recording& recording, const Obstacle& obstacle) {
    const auto statement = obstacle.code.statement();
    const bool tests = forkAround(statement).isKnown() && statement.line() == obstacle.origin->at;
    const bool jumps = obstacle.says(Sign::branching) || (given(obstacle.row.subject) && !recording.facts().byDynamo());
    if (obstacle.says(Sign::data_sized) && !jumps) return Topic::data_sized;
    if (obstacle.says(Sign::bool_operator)) return Topic::data_operator;
    if (tests && isCheck(statement)) return Topic::assertion;
    if (obstacle.says(Sign::undecided)) return Topic::number_branch;
    if (!tests && !jumps) return keepsNumber(statement) ? Topic::logged_scalar : Topic::scalar;
    if (anyIn(statement, drawsAtRandom)) return Topic::random_branch;
    return tests && statement->is(Syntax::while_) ? Topic::while_loop : Topic::branch;
}

std::optional<Topic> topicOfCallee(const Recording& recording, const Obstacle& obstacle) {
    const auto& callee = obstacle.callee;
    if (runsIn(recording, obstacle, "/torch/optim/lr_scheduler.py") &&
        containsAny(callee, {"Scheduler.", "LR.", "Plateau."}) && !contains(callee, "wrap_step"))
        return Topic::scheduler;
    if (runsIn(recording, obstacle, "/torch/optim/") || callee.starts_with("Optimizer.")) return Topic::optimizer;
    if (callee.ends_with("seed")) return Topic::seed;
    if (callee == "print") return Topic::print;
    if (runsIn(recording, obstacle, "/logging/") || contains(callee, "Logger.")) return Topic::logging;
    if (callee.ends_with("warnings.warn") || callee == "warn") return Topic::warning;
    if (startsWithAny(callee, {"time.", "datetime."})) return Topic::time;
    if (startsWithAny(callee, {"Random.", "RandomState.", "random.", "Generator."})) return Topic::random;
    return std::nullopt;
}

Topic topicOfError(const Recording& recording, const Obstacle& obstacle) {
    if (obstacle.says(Sign::double_backward)) return Topic::double_backward;
    if (obstacle.says(Sign::donated_buffer)) return Topic::donated_buffer;
    if (obstacle.cause != Cause::tensor_error) return Topic::exception;
    const auto* origin = obstacle.origin;
    if (origin == nullptr || !given(origin->step) || !obstacle.says(Sign::type_error)) return Topic::operands;
    const auto is_numpy = [&](const Value& each) { return !numpySourceOf(recording, each).empty(); };
    return std::ranges::any_of(operandsAt(recording, origin->step), is_numpy) ? Topic::numpy_operand : Topic::operands;
}

}  // namespace

Topic topicOfSkip(const Recording& recording, const ProblemRow& problem) {
    if (const auto topic = topicOfExport(recording, problem)) return *topic;
    switch (problem.cause) {
        case Cause::never_called: return Topic::never_called;
        case Cause::bypassed: return Topic::bypassed;
        case Cause::dynamo_disabled: return Topic::switched_off;
        case Cause::frozen_value: return problem.title == "forward hooks" ? Topic::late_hook : Topic::frozen;
        case Cause::lru_cache: return Topic::cached;
        case Cause::generator_escapes: return Topic::generator;
        default: return Topic::skipped_frame;
    }
}

Topic topicOfBlocker(const Recording& recording, const Obstacle& obstacle) {
    const auto cause = obstacle.cause;
    if (const auto topic = topicOfExport(recording, obstacle.row)) return *topic;
    if (obstacle.says(Sign::unknown_output)) return Topic::unknown_output;
    switch (cause) {
        case Cause::backend_error:
            // The backend meets what the tracer let through, and PyTorch turns that into a break.
            if (obstacle.row.kind == ProblemKind::error || !obstacle.says(Sign::break_by_backend))
                return Topic::backend;
            return obstacle.says(Sign::reads_scalar)      ? Topic::scalar
                   : obstacle.says(Sign::selects_nonzero) ? Topic::data_sized
                                                          : Topic::backend;
        case Cause::constraint: return Topic::constraint;
        case Cause::raised_at_run:
        case Cause::binding:
        case Cause::user_exception: return topicOfError(recording, obstacle);
        case Cause::interrupted:
        case Cause::trace_limit:
        case Cause::skip_frame: return Topic::skipped_frame;
        case Cause::data_dependent: return topicOfData(recording, obstacle);
        default: break;
    }
    if (const auto topic = topicOfCallee(recording, obstacle); topic && cause != Cause::tensor_error) return *topic;
    if (cause == Cause::disabled) return Topic::disabled;
    if (cause == Cause::explicit_break) return Topic::explicit_break;
    const auto hooks = [](const Code& each) { return each->is(Syntax::call) && each->lastName() == "register_hook"; };
    if (cause == Cause::unsupported && anyIn(obstacle.code.statement(), hooks)) return Topic::tensor_hook;
    if (const auto topic = topicNamedBy(obstacle.row)) {
        const bool fits_error = topic == Topic::missing_fake || topic == Topic::forbidden || topic == Topic::extension;
        if (fits_error || (cause != Cause::tensor_error && cause != Cause::tracer_fault)) return *topic;
    }
    if (cause == Cause::tensor_error) return topicOfError(recording, obstacle);
    if (cause == Cause::tracer_fault) return Topic::tracer_fault;
    if (cause == Cause::c_function) return Topic::extension;
    return cause == Cause::rule || obstacle.says(Sign::skipped) ? Topic::skipped_function : Topic::unsupported;
}

}  // namespace unspool
