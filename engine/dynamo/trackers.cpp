#include "engine/dynamo/trackers.h"

#include "engine/capture/literal.h"
#include "engine/dynamo/treatments.h"
#include "recorder/format/flat_map.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

struct Family {
    std::string_view base;
    ValueKind kind;
    std::string_view type = {};
    FunctionKind function = FunctionKind::none;
    std::string_view parts = {};
};

using K = ValueKind;
using F = FunctionKind;

/// Tracker classes of every supported PyTorch, by name. The first that a class inherits from decides.
constexpr std::array families{
    Family{"LazyVariableTracker", K::lazy},
    Family{"NullVariable", K::null, "NULL"},
    Family{"CellVariable", K::cell, "cell"},
    Family{"NewCellVariable", K::cell, "cell"},
    Family{"ClosureVariable", K::cell, "cell"},
    Family{"InlinedClosureVariable", K::cell, "cell"},
    Family{"ConstantVariable", K::constant},
    Family{"EnumVariable", K::constant},
    Family{"NumpyNdarrayVariable", K::tensor, "ndarray"},
    Family{"TensorVariable", K::tensor, "Tensor"},
    Family{"SymNodeVariable", K::symbol},
    Family{"SizeVariable", K::sequence, "torch.Size"},
    Family{"RangeVariable", K::sequence, "range"},
    Family{"SliceVariable", K::sequence, "slice"},
    Family{"DequeVariable", K::sequence, "deque"},
    Family{"ListVariable", K::sequence, "list"},
    Family{"BaseListVariable", K::sequence, "tuple"},
    Family{"FrozensetVariable", K::set, "frozenset"},
    Family{"SetVariable", K::set, "set"},
    Family{"BaseSetVariable", K::set, "set"},
    Family{"DunderDictVariable", K::other, "__dict__"},
    Family{"ConstDictVariable", K::mapping, "dict"},
    Family{"ExceptionVariable", K::exception},
    Family{"LocalGeneratorObjectVariable", K::generator, "generator"},
    Family{"FunctionDecoratedByContextlibContextManagerVariable", K::function, "function", F::context_manager},
    Family{"LocalGeneratorFunctionVariable", K::function, "function", F::generator},
    Family{"ContextWrappedFunctionMixin", K::function, "function", F::context_manager, "wrapped,context"},
    Family{"WrappedUserFunctionVariable", K::function, "function", F::context_manager, "wrapped,context"},
    Family{"WrappedUserMethodVariable", K::function, "method", F::context_manager, "wrapped,context"},
    Family{"UserMethodVariable", K::function, "method", F::method, "im_self,obj"},
    Family{"NestedUserFunctionVariable", K::function, "function", F::nested, "defaults,kwdefaults"},
    Family{"WrapperUserFunctionVariable", K::function, "function", F::wrapper},
    Family{"WrapperUserMethodVariable", K::function, "method", F::wrapper, "obj"},
    Family{"FunctoolsPartialVariable", K::function, "partial", F::partial, "func"},
    Family{"CollectiveFunctionRewriteVariable", K::function, "function", F::collective},
    Family{"TritonKernelVariable", K::function, "kernel", F::triton_kernel},
    Family{"DynamoConfigPatchVariable", K::other, "patch_dynamo_config", F::config_patch},
    Family{"BaseUserFunctionVariable", K::function, "function", F::user},
    Family{"SkipFunctionVariable", K::function, {}, F::skipped},
    Family{"BaseTorchVariable", K::function, {}, F::torch},
    Family{"BuiltinVariable", K::function, {}, F::builtin},
    Family{"DictBuiltinVariable", K::function, "type", F::builtin},
    Family{"PolyfilledFunctionVariable", K::function, {}, F::polyfill},
    Family{"DebuggingVariable", K::function, {}, F::reordered},
    Family{"NumpyVariable", K::function, {}, F::builtin},
    Family{"ItertoolsVariable", K::function, {}, F::builtin},
    Family{"CallMethodVariable", K::function, "method", F::method, "obj"},
    Family{"BoundBuiltinMethodVariable", K::function, "method", F::method, "obj"},
    Family{"GetAttrVariable", K::other, {}, F::none, "obj"},
    Family{"DictViewVariable", K::other, "dict view", F::none, "dv_dict"},
    Family{"MappingProxyVariable", K::other, "mappingproxy", F::none, "dv_dict"},
    Family{"UserDefinedObjectVariable", K::object, {}, F::none, "_dict_vt,_list_vt,_tuple_vt,_set_vt,_base_vt"},
    Family{"NNModuleVariable", K::object},
    Family{"RangeIteratorVariable", K::other, "range iterator"},
    Family{"ListIteratorVariable", K::other, "iterator"},
    Family{"IteratorVariable", K::other, "iterator"},
};

TrackerClass classify(Handle tracker) {
    TrackerClass made;
    made.name = typeName(tracker);
    made.deleted = made.name == "DeletedVariable";
    if (made.name == "ClosureVariable") made.cell_name = TrackerClass::CellName::of_root;
    if (made.name == "InlinedClosureVariable") made.cell_name = TrackerClass::CellName::of_maker;
    const auto* family =
        std::ranges::find_if(families, [&](const Family& each) { return inherits(tracker, each.base); });
    if (family != families.end()) {
        made.kind = family->kind;
        made.function = family->function;
        made.type = family->type;
        for (const auto part : split(family->parts, ',')) {
            made.parts.emplace_back(PyUnicode_InternFromString(std::string(part).c_str()));
        }
    } else if (made.name.ends_with("BuiltinVariable")) {
        made.kind = K::function;
        made.function = F::builtin;
    }
    return made;
}

bool isTracker(Handle object) {
    return inherits(object, "VariableTracker");
}

std::string_view nameOfType(Handle type) {
    return type && PyType_Check(type.ptr()) ? reinterpret_cast<PyTypeObject*>(type.ptr())->tp_name : "";
}

Callee unwrapped(Handle tracker, Object callable, capture::Codes& codes) {
    Callee callee;
    constexpr int most_wrappers = 16;
    for (int layer = 0; layer < most_wrappers; ++layer) {
        if (PyMethod_Check(callable.ptr())) callable = hold(PyMethod_GET_FUNCTION(callable.ptr()));
        const bool disabled = isTrue(peek(callable, "_torchdynamo_disable"_py));
        const bool cached = typeName(callable) == "functools._lru_cache_wrapper";
        callee.disabled |= disabled;
        callee.cached |= cached;
        auto inner = peek(callable, cached ? "__wrapped__"_py : "_torchdynamo_orig_callable"_py);
        if (!present(inner) || inner.is(callable)) break;
        callable = std::move(inner);
    }
    callee.treatment = treatmentOf(tracker, classOf(tracker).function, callable);
    callable = treatedFunction(callee.treatment, std::move(callable));
    callee.code = &codes.ofCallable(callable);
    if (callee.treatment == Cause::allow_in_graph && callee.code->in_torch) callee.treatment = Cause::unknown;
    callee.callable = std::move(callable);
    return callee;
}

}  // namespace

const TrackerClass& classOf(Handle tracker) {
    // Dynamo's classes live as long as the process, and so does this.
    static auto& classes = *new StableMap<PyTypeObject*, TrackerClass>;
    auto* type = Py_TYPE(tracker.ptr());
    if (const auto* known = classes.find(type)) return *known;
    Py_INCREF(type);
    return classes[type] = classify(tracker);
}

Object realised(Handle tracker) {
    if (!tracker || classOf(tracker).kind != K::lazy) return hold(tracker);
    const auto real = peek(tracker, "_cache"_py, "vt"_py);
    return present(real) ? realised(real) : hold(tracker);
}

std::string_view pythonTypeOf(Handle tracker) {
    const auto& known = classOf(tracker);
    if (known.kind == K::constant) return typeName(peek(tracker, "value"_py));
    if (known.kind == K::lazy) return typeName(peek(tracker, "_cache"_py, "value"_py));
    if (known.kind == K::symbol) return typeName(peek(tracker, "sym_num"_py));
    if (known.kind == K::null) return known.type;
    if (known.kind != K::function) {
        for (const Handle field :
             {"value_type"_py, "tuple_cls"_py, "user_cls"_py, "class_type"_py, "exc_type"_py, "module_type"_py}) {
            if (const auto name = nameOfType(peek(tracker, field)); !name.empty()) return name;
        }
    }
    if (!known.type.empty()) return known.type;
    const auto value = peek(tracker, "value"_py);
    return typeName(value ? value : peek(tracker, "fn"_py));
}

Callee calleeOf(Handle tracker, capture::Codes& codes) {
    const auto real = realised(tracker);
    if (!real) return {};
    const auto kind = classOf(real).kind;
    const bool has_receiver = std::ranges::any_of(classOf(real).parts, [](Handle part) { return part.is("obj"_py); });
    for (const Handle field : {"method_name"_py, "name"_py}) {
        if (!has_receiver) break;
        const auto name = text(peek(real, field));
        const auto object = name.empty() ? Object() : realised(peek(real, "obj"_py));
        if (!present(object)) continue;
        if (name == "run" && classOf(object).function == F::triton_kernel) return calleeOf(object, codes);
        const auto type = pythonTypeOf(object);
        return {&codes.named(type.empty() ? name : std::string(type) + "." + name), {}, false, false};
    }
    if (kind != K::function && kind != K::generator && !inherits(real, "UserDefinedClassVariable")) return {};
    for (const Handle field : {"wrapper_obj"_py, "im_func"_py, "fn"_py, "vt"_py, "func"_py, "code"_py, "value"_py,
                               "descriptor"_py, "_fn"_py, "kernel"_py}) {
        auto found = peek(real, field);
        if (!present(found)) continue;
        if (isTracker(found) && classOf(found).kind != K::constant) return calleeOf(found, codes);
        if (isTracker(found)) found = peek(found, "value"_py);
        if (PyCode_Check(found.ptr())) return {&codes.of(found), {}, false, false};
        if (auto traced = peek(found, peek(real, "attr_to_trace"_py)); traced && !peek(found, "__wrapped__"_py)) {
            found = std::move(traced);
        }
        return unwrapped(real, std::move(found), codes);
    }
    return {};
}

}  // namespace unspool::dynamo
