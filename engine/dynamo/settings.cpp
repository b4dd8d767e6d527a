#include "engine/dynamo/settings.h"

#include "engine/capture/literal.h"
#include "engine/capture/source_files.h"
#include "engine/capture/tensor.h"
#include "recorder/format/formatted.h"
#include "recorder/format/setting_names.h"
#include "recorder/format/statements.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

constexpr int deepest_wrapping = 16;

/// An attribute of the first of Dynamo's wrappers, from the outside in, that has it.
Object fromWrappers(Handle outermost, Handle name) {
    auto current = hold(outermost);
    for (int depth = 0; current && depth < deepest_wrapping; ++depth) {
        if (auto found = peek(current, name); present(found)) return found;
        const auto inner = peek(current, "_torchdynamo_orig_backend"_py);
        current = inner ? inner : peek(current, "_torchdynamo_orig_callable"_py);
    }
    return {};
}

std::string nameBehind(Handle callable) {
    auto current = hold(callable);
    for (int depth = 0; depth < deepest_wrapping; ++depth) {
        if (inherits(current, "Module")) return std::string(typeName(current)) + ".forward";
        if (PyMethod_Check(current.ptr())) {
            const bool calls_module = inherits(PyMethod_GET_SELF(current.ptr()), "Module") &&
                                      capture::callableName(current).ends_with("_call_impl");
            current = hold(calls_module ? PyMethod_GET_SELF(current.ptr()) : PyMethod_GET_FUNCTION(current.ptr()));
        } else if (auto inner = peek(current, "__wrapped__"_py)) {
            current = std::move(inner);
        } else {
            return PyFunction_Check(current.ptr()) || PyCFunction_Check(current.ptr())
                       ? withoutLocals(capture::callableName(current))
                       : "";
        }
    }
    return {};
}

}  // namespace

std::string readSettings(Handle callback, Handle backend) {
    const auto config = imported("torch._dynamo.config"_py);
    const auto known = peek(config, "_config"_py);
    std::string lines;
    for (const auto list : {settings_read, settings_noted}) {
        for (const auto names : split(list, ' ')) {
            for (const auto name : split(names, '|')) {
                const auto key = own(PyUnicode_FromStringAndSize(name.data(), std::ssize(name)));
                if (!entry(known, key)) continue;
                lines +=
                    formatted("{}={}\n", name, list == settings_read ? capture::describe(attribute(config, key)) : "");
                break;
            }
        }
    }
    if (const auto limit = integer(fromWrappers(callback, "_recompile_limit"_py)))
        lines += formatted("own_recompile_limit={}\n", *limit);
    if (const auto name = text(fromWrappers(backend, "compiler_name"_py)); !name.empty())
        lines += formatted("backend={}\n", oneLine(name));
    return lines;
}

Object optionsOf(Handle backend) {
    return text(fromWrappers(backend, "compiler_name"_py)) == "inductor" ? fromWrappers(backend, "config"_py)
                                                                         : Object();
}

Modes readModes() {
    const auto torch = imported("torch"_py);
    const auto ask = [&](Handle function) { return capture::describe(call(peek(torch, function))); };
    const auto autocast = capture::autocastState();
    return {{"grad", ask("is_grad_enabled"_py)},
            {"inference", ask("is_inference_mode_enabled"_py)},
            {"autocast", autocast.empty() ? "off" : autocast},
            {"deterministic_algorithms", ask("are_deterministic_algorithms_enabled"_py)},
            {"default_dtype", ask("get_default_dtype"_py)},
            {"num_threads", ask("get_num_threads"_py)}};
}

// A wrapper takes *args, and has the function in a cell. Of several, it is the one that says what it wraps.
std::string wrappedFunction(Handle code, Handle locals) {
    const auto resumed = capture::resumedCode(code);
    const auto original = resumed ? resumed : hold(code);
    if (!original || !PyCode_Check(original.ptr()) ||
        (reinterpret_cast<PyCodeObject*>(original.ptr())->co_flags & CO_VARARGS) == 0)
        return {};
    const auto cells = peek(original, "co_freevars"_py);
    std::vector<std::string> found;
    for (PyObject* cell : items(cells)) {
        const auto held = entry(locals, cell);
        auto name = held ? nameBehind(held) : "";
        if (name.empty()) continue;
        if (const auto usual = text(cell); usual == "func" || usual == "fn" || usual == "f") return name;
        found.push_back(std::move(name));
    }
    return found.size() == 1 ? found.front() : "";
}

}  // namespace unspool::dynamo
