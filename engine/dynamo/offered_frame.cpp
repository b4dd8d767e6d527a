#include "engine/dynamo/offered_frame.h"

#include "engine/dynamo/exceptions.h"
#include "engine/python/traceback.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

using Sign = std::pair<std::string_view, Cause>;

/// In the `skip_reason` of the versions that give one.
constexpr std::array reason_signs{
    Sign{"already started", Cause::already_running},
    Sign{"skipfiles", Cause::rule},
    Sign{"non-recursively disabled", Cause::disabled},
    Sign{"tracing is disabled", Cause::dynamo_disabled},
    Sign{"TORCHDYNAMO_DEBUG_FUNCTION", Cause::dynamo_disabled},
    Sign{"dispatch mode", Cause::dispatch_mode},
    Sign{"no tensor", Cause::no_tensor},
    Sign{"Dynamo-generated", Cause::generated_code},
    Sign{"exec()", Cause::generated_code},
    Sign{"namedtuple", Cause::special_method},
    Sign{"__setattr__", Cause::special_method},
    Sign{"__init__", Cause::special_method},
};

bool inDispatchMode() {
    const auto test = peek(imported("torch.utils._python_dispatch"_py), "is_in_torch_dispatch_mode"_py);
    // 2.4 never skips for a mode. Its test takes no argument, so the call fails there.
    return isTrue(call(test, Handle(Py_False)));
}

/// Older versions give no reason, so this repeats their tests in their order.
Cause causeOf(const OfferedFrame& offer, const capture::Code& code, Handle result) {
    const auto reason = text(peek(result, "skip_reason"_py));
    for (const auto& [sign, cause] : reason_signs) {
        if (contains(reason, sign)) return cause;
    }
    const auto& name = code.row.name;
    if (offer.rule && offer.rule->skipped) return Cause::rule;
    if (offer.has_tensor == false) return Cause::no_tensor;
    if (offer.has_tensor == true && peek(result, "apply_to_code"_py).is(Handle(Py_False))) return Cause::disabled;
    if (isTrue(attribute(imported("torch._dynamo.config"_py), "disable"_py))) return Cause::dynamo_disabled;
    if (inDispatchMode()) return Cause::dispatch_mode;
    if (code.generator)
        return smallInteger(attribute(offer.frame, "f_lasti"_py)) > 0 ? Cause::already_running : Cause::generator;
    if (name == "__setattr__" || name == "__new__" || name == "_make" || name == "__init__")
        return Cause::special_method;
    const auto generated = peek(imported("torch._dynamo.convert_frame"_py), "output_codes"_py, "seen_ids"_py);
    if (code.path == "<string>" ||
        (generated && PySet_Check(generated.ptr()) &&
         PySet_Contains(generated.ptr(), own(PyLong_FromVoidPtr(offer.code.ptr())).ptr()) == 1)) {
        return Cause::generated_code;
    }
    return Cause::unknown;
}

}  // namespace

FrameOutcome OfferedFrame::outcome(Context& context, const Call& call) const {
    const auto result = call.result();
    const auto callees = attribute(peek(result, "frame_exec_strategy"_py), "recursive_action"_py);
    return {static_cast<bool>(call.exception()), !peek(result, "apply_to_code"_py).is(Handle(Py_False)),
            (callees && text(attribute(callees, "name"_py)) != "DEFAULT") ||
                contains(typeName(result), "SkipCodeRecursive"),
            rule ? context.trails.of(context.codes.of(code), {}, false, *rule) : TrailId{}};
}

void OfferedFrame::storeRefusal(Context& context, const Call& call) const {
    const auto& function = context.codes.of(code);
    const auto after = outcome(context, call);
    const auto exception = call.exception();
    if (isInterruption(exception)) return;

    VerdictRow verdict{{},
                       function.row.id,
                       Place::frame_entry,
                       exception ? Outcome::failed : Outcome::skipped,
                       causeOf(*this, function, call.result()),
                       {},
                       function.row.file,
                       function.row.line};
    if (verdict.cause == Cause::unknown && exception) verdict.cause = dynamo::causeOf(exception);
    verdict.persists = after.persists && !exception;
    verdict.trail = after.trail;
    if (verdict.cause == Cause::disabled) context.markDisabled(verdict, code, false);

    ProblemRow problem;
    problem.kind = exception ? ProblemKind::error : ProblemKind::skip;
    problem.cause = verdict.cause;
    problem.code = verdict.code;
    problem.file = verdict.file;
    problem.line = verdict.line;
    problem.folded =
        !exception && (!function.user || (given(function.row.original) && verdict.cause == Cause::no_tensor));
    problem.message.text = exception ? messageOf(exception) : text(peek(call.result(), "skip_reason"_py));
    problem.title = firstLine(problem.message.text);
    if (exception) {
        problem.exception = typeName(exception);
        problem.traceback.text = tracebackOf(exception, true);
    }
    if (!problem.folded && !context.writer.hasVerdict(function.row.id))
        problem.caller = context.callers.store(capture::CallStack::here());
    verdict.problem = context.writer.count(std::move(problem));
    context.writer.count(std::move(verdict));
}

}  // namespace unspool::dynamo
