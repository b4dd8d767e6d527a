#include "engine/dynamo/compiled_objects.h"

#include <pybind11/pybind11.h>
#include "engine/capture/literal.h"
#include "engine/python/frame.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

constexpr std::size_t most_objects = 1000;

/// The module, if the callable is one, or is what `Module.compile` passes.
Handle moduleOf(Handle callable) {
    if (PyMethod_Check(callable.ptr()) && capture::callableName(callable).ends_with("_call_impl"))
        callable = PyMethod_GET_SELF(callable.ptr());
    return inherits(callable, "Module") ? callable : Handle();
}

Object codeBehind(Handle callable) {
    if (callable && PyMethod_Check(callable.ptr())) callable = PyMethod_GET_FUNCTION(callable.ptr());
    return callable && PyFunction_Check(callable.ptr()) ? hold(PyFunction_GET_CODE(callable.ptr())) : Object();
}

/// As a decorator's function does.
bool passesArgumentsOn(Handle code) {
    constexpr int flags = CO_VARARGS | CO_NESTED;
    return (reinterpret_cast<PyCodeObject*>(code.ptr())->co_flags & flags) == flags;
}

std::string stanceInForce() {
    return text(peek(imported("torch._dynamo.eval_frame"_py), "_stance"_py, "stance"_py));
}

}  // namespace

std::shared_ptr<CompiledObjects::Compiled> CompiledObjects::add(Handle callable) {
    all_.remove_if(
        [](const auto& each) { return each->cause == Cause::traced && !each->bypass && !each->module.object(); });
    if (!callable || all_.size() >= most_objects) return nullptr;
    const auto module = moduleOf(callable);
    auto function = module ? peek(module, "forward"_py) : hold(callable);
    if (!function) function = hold(_PyType_Lookup(Py_TYPE(module.ptr()), "forward"_py.ptr()));
    const auto code = codeBehind(function);
    if (!code) return nullptr;
    const auto name =
        module ? std::string(typeName(module)) + ".forward" : withoutLocals(capture::callableName(callable));
    return all_.emplace_back(std::make_shared<Compiled>(
        Compiled{WeakIdentity(code), WeakIdentity(module), capture::CallStack::here(), name}));
}

// A context runs each of its `enter_exit_hooks` at every call. Ours takes itself out, so later calls cost nothing.
void CompiledObjects::wrapping(Call& call) {
    const auto hooks = peek(call.argument(0), "enter_exit_hooks"_py);
    if (depth_ > 0 || !inherits(call.argument(0), "OptimizeContext") || !hooks || !PyList_CheckExact(hooks.ptr()))
        return;
    ++depth_;
    call.proceed();
    --depth_;
    if (!call.exception()) calls_->made(peek(call.argument(0), "callback"_py));
    const auto made = call.exception() ? nullptr : add(call.argument(1));
    if (!made) return;
    const auto loaded = python::call(
        peek(imported("torch._C._dynamo.eval_frame"_py), "_debug_get_precompile_entries"_py), made->code.object());
    if (!items(loaded).empty()) {
        made->cause = Cause::precompiled;
        return;
    }
    const auto self = std::make_shared<PyObject*>();
    const pybind11::cpp_function on_first_call([made, self, list = hooks] {
        const auto stance = stanceInForce();
        const bool eager = stance == "force_eager" || stance == "eager_on_recompile";
        if (made->cause != Cause::dynamo_disabled || !eager)
            made->stack = eager ? capture::CallStack::here() : capture::CallStack();
        made->cause = eager ? Cause::dynamo_disabled : Cause::traced;
        made->detail = stance;
        if (!eager && !items(list).empty() && items(list).back() == *self)
            PyList_SetSlice(list.ptr(), std::ssize(items(list)) - 1, std::ssize(items(list)), nullptr);
        return hold(reinterpret_cast<PyObject*>(&PyTuple_Type));  // as what to call afterwards, it does nothing
    });
    *self = on_first_call.ptr();
    PyList_Append(hooks.ptr(), on_first_call.ptr());
}

void CompiledObjects::notWrapping(Call& call) {
    const auto made = add(call.argument(1));
    if (!made) return;
    const char* variable = std::getenv("TORCHDYNAMO_DISABLE");
    made->cause = Cause::dynamo_disabled;
    made->detail = variable != nullptr && std::string_view(variable) == "1" ? "TORCHDYNAMO_DISABLE" : "disable=True";
}

void CompiledObjects::forwarding(Call& call) {
    call.proceed();
    const auto method = call.result();
    if (!method || !PyMethod_Check(method.ptr())) return;
    for (const auto& each : all_) {
        if (!each->module.saw(PyMethod_GET_SELF(method.ptr()))) continue;
        watchForward(each, method, text(call.argument(1)));
        if (each->cause != Cause::never_called && each->cause != Cause::bypassed) continue;
        if (each->detail == text(call.argument(1))) continue;
        each->cause = Cause::bypassed;
        each->detail = text(call.argument(1));
        each->stack = capture::CallStack::here();
    }
}

// Most methods, such as one that saves the model, have no part in its work. One that calls the module does.
void CompiledObjects::watchForward(const std::shared_ptr<Compiled>& compiled, Handle method, std::string name) {
    constexpr int most_looks = 8;
    constexpr int deepest_wrapping = 16;
    const Handle forward = _PyType_Lookup(Py_TYPE(PyMethod_GET_SELF(method.ptr())), "forward"_py.ptr());
    if (compiled->bypass || !forward || !PyFunction_Check(forward.ptr())) return;
    auto function = hold(PyMethod_GET_FUNCTION(method.ptr()));
    for (int depth = 0; depth < deepest_wrapping && peek(function, "__wrapped__"_py); ++depth)
        function = peek(function, "__wrapped__"_py);
    compiled->method = WeakIdentity(codeBehind(function));
    compiled->method_name = std::move(name);
    compiled->looks_left = most_looks;
    if (compiled->forward_calls) return;
    compiled->forward_calls = std::make_unique<CallWatch>(forward, [weak = std::weak_ptr(compiled)](Handle self) {
        if (const auto alive = weak.lock()) forwardCalled(*alive, self);
    });
}

void CompiledObjects::forwardCalled(Compiled& compiled, Handle self) {
    if (!compiled.module.saw(self)) return;
    bool under_method = false;
    bool under_dynamo = false;
    for (auto frame = currentFrame(); frame && !under_dynamo; frame = callerOf(frame)) {
        const auto code = codeOf(frame);
        under_method |= compiled.method.saw(code);
        under_dynamo = contains(text(peek(code, "co_filename"_py)), "/torch/_dynamo/");
    }
    if (under_method && !under_dynamo) {
        auto& entries = compiled.bypass.emplace(capture::CallStack::here()).entries;
        const auto is_method = [&](const auto& each) { return compiled.method.saw(each.code); };
        entries.erase(std::ranges::find_if(entries, is_method), entries.end());
        while (!entries.empty() && passesArgumentsOn(entries.back().code)) entries.pop_back();
    }
    if (compiled.bypass || --compiled.looks_left == 0) compiled.forward_calls.reset();
}

bool CompiledObjects::hasNews() const {
    return std::ranges::any_of(all_, [](const auto& each) { return each->cause != Cause::traced || each->bypass; });
}

void CompiledObjects::store(Context& context) {
    for (const auto& each : std::exchange(all_, {})) {
        each->forward_calls.reset();
        if (each->bypass && each->cause != Cause::dynamo_disabled) {
            each->cause = Cause::bypassed;
            each->detail = each->method_name;
            each->stack = *std::move(each->bypass);
        }
        const auto* at = each->cause == Cause::traced ? nullptr : context.callers.blamed(each->stack);
        if (at == nullptr) continue;
        // What a library compiles as it is imported is not the program's concern.
        const auto asker = std::find_if(each->stack.entries.rbegin(), each->stack.entries.rend(),
                                        [&](const auto& entry) { return !context.codes.of(entry.code).in_torch; });
        const bool on_import = std::any_of(asker, each->stack.entries.rend(), [&](const auto& entry) {
            const auto& code = context.codes.of(entry.code);
            return &entry > at && code.row.name == "<module>";
        });
        const auto code = each->code.object();
        const auto& function = code ? context.codes.of(code) : context.codes.named(each->name);
        const bool by_library = !context.codes.of(asker == each->stack.entries.rend() ? at->code : asker->code).user;
        if (on_import ||
            (each->cause == Cause::never_called && (by_library || context.writer.hasVerdict(function.row.id))))
            continue;
        ProblemRow problem;
        problem.kind = ProblemKind::skip;
        problem.cause = each->cause;
        problem.code = function.row.id;
        problem.file = context.codes.of(at->code).row.file;
        problem.line = at->line;
        problem.title = each->name;
        problem.context = each->detail;
        problem.caller = context.callers.store(each->stack);
        // A module may define compiled functions that this run has no use for.
        problem.folded = each->cause == Cause::precompiled ||
                         (each->cause == Cause::never_called && given(context.writer.lastStep()) &&
                          !each->name.ends_with(".forward"));
        context.writer.count(std::move(problem));
    }
}

}  // namespace unspool::dynamo
