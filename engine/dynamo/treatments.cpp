#include "engine/dynamo/treatments.h"

#include "engine/capture/rule_trail.h"

namespace unspool::dynamo {

using namespace python;

namespace {

constexpr std::array kinds{
    std::pair{Cause::allow_in_graph, FunctionKind::in_graph},
    std::pair{Cause::nonstrict_trace, FunctionKind::in_graph},
    std::pair{Cause::constant_result, FunctionKind::constant_result},
    std::pair{Cause::reordered, FunctionKind::reordered},
    std::pair{Cause::collective, FunctionKind::collective},
    std::pair{Cause::triton_kernel, FunctionKind::triton_kernel},
    std::pair{Cause::config_patch, FunctionKind::config_patch},
    std::pair{Cause::polyfill, FunctionKind::polyfill},
};

/// The tracker says so when the mark was applied inside the trace. A marked method has an ordinary tracker.
bool isNonstrict(Handle tracker, Handle callable) {
    if (isTrue(peek(tracker, "nonstrict_traceable"_py)) ||
        text(peek(tracker, "kind"_py, "_value_"_py)) == "nonstrict_trace")
        return true;
    const auto ids =
        peek(imported("torch._dynamo.trace_rules"_py), "_nonstrict_trace_callable_ids"_py, "function_ids"_py);
    return ids && PySet_Check(ids.ptr()) &&
           PySet_Contains(ids.ptr(), own(PyLong_FromVoidPtr(callable.ptr())).ptr()) == 1;
}

}  // namespace

Cause treatmentOf(Handle tracker, FunctionKind kind, Handle callable) {
    const auto* by_class = std::ranges::find(kinds, kind, &std::pair<Cause, FunctionKind>::second);
    if (by_class != kinds.end()) return by_class->first;
    if (PyCFunction_Check(callable.ptr()) && kind != FunctionKind::torch) return Cause::unknown;
    if (PyFunction_Check(callable.ptr())) {
        if (isTrue(peek(callable, "_dynamo_marked_constant"_py))) return Cause::constant_result;
        if (isNonstrict(tracker, callable)) return Cause::nonstrict_trace;
        if (peek(imported("torch._dynamo.decorators"_py), "patch_dynamo_config"_py).is(callable))
            return Cause::config_patch;
    }
    return kind == FunctionKind::torch && capture::RuleTrails::allowedInGraph(callable) ? Cause::allow_in_graph
                                                                                        : Cause::unknown;
}

Object treatedFunction(Cause treatment, Object callable) {
    if (treatment == Cause::nonstrict_trace || treatment == Cause::collective) {
        const auto marked = peek(callable, "__wrapped__"_py);
        return present(marked) ? marked : callable;
    }
    constexpr int most_wrappers = 16;  // autotune and heuristics, then jit
    for (int layer = 0; treatment == Cause::triton_kernel && layer < most_wrappers; ++layer) {
        if (auto inner = peek(callable, "fn"_py); present(inner)) callable = std::move(inner);
    }
    return callable;
}

FunctionKind kindFor(Cause treatment, FunctionKind usual) {
    const auto* found = std::ranges::find(kinds, treatment, &std::pair<Cause, FunctionKind>::first);
    return found == kinds.end() ? usual : found->second;
}

bool becomesNode(Cause treatment) {
    return treatment == Cause::allow_in_graph || treatment == Cause::nonstrict_trace ||
           treatment == Cause::triton_kernel;
}

}  // namespace unspool::dynamo
