#include "engine/capture/targets.h"

#include <vector>

#include "engine/capture/literal.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

struct Home {
    const char* module;
    const char* within;  // a class or namespace inside the module
};

/// Where PyTorch's and Python's callables are found, most readable first.
constexpr std::array homes{
    Home{"torch", ""},
    Home{"torch.nn.functional", ""},
    Home{"operator", ""},
    Home{"torch", "Tensor"},
    Home{"math", ""},
    Home{"builtins", ""},
    Home{"torch.nn", ""},
    Home{"torch.linalg", ""},
    Home{"torch.fft", ""},
    Home{"torch.special", ""},
    Home{"torch.sparse", ""},
    Home{"torch.nested", ""},
    Home{"torch", "_C"},
    Home{"torch", "_C._nn"},
    Home{"torch", "_C._VariableFunctions"},
    Home{"torch", "_C.TensorBase"},
    Home{"torch", "_C._functorch"},
    Home{"torch", "_C._autograd"},
};

std::string joined(std::string_view head, std::string_view tail) {
    return std::string(head) + (head.empty() || tail.empty() ? "" : ".") + std::string(tail);
}

/// One step of a dotted name, without a module's `__getattr__` or a metaclass.
Object member(Handle parent, std::string_view name) {
    const auto key = own(PyUnicode_FromStringAndSize(name.data(), static_cast<Py_ssize_t>(name.size())));
    if (!parent || !key) return {};
    if (PyType_Check(parent.ptr())) {
        const Handle found = _PyType_Lookup(reinterpret_cast<PyTypeObject*>(parent.ptr()), key.ptr());
        return found && Py_IS_TYPE(found.ptr(), &PyStaticMethod_Type) ? peek(found, "__func__"_py) : hold(found);
    }
    return typeName(parent) == "_VariableFunctionsClass" || typeName(parent) == "torch._C._VariableFunctionsClass"
               ? attribute(parent, key)
               : peek(parent, key);
}

Object resolve(const std::string& module, std::string_view path) {
    auto found = imported(module.c_str());
    for (const auto piece : split(path, '.')) found = member(found, piece);
    return found;
}

bool importable(const std::string& module) {
    return !module.empty() && module != "__main__" && module != "__mp_main__" && imported(module.c_str());
}

/// The name under which a module or class holds the object, whatever the object calls itself.
std::string nameWithin(Handle parent, Handle object) {
    if (!parent) return {};
    Handle names;
    if (PyModule_Check(parent.ptr())) names = PyModule_GetDict(parent.ptr());
    if (PyType_Check(parent.ptr())) names = reinterpret_cast<PyTypeObject*>(parent.ptr())->tp_dict;
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; names && PyDict_Next(names.ptr(), &at, &key, &value) != 0;) {
        if (value == object.ptr()) return text(key);
    }
    return {};
}

std::string moduleOfFile(std::string_view path) {
    PyObject* name = nullptr;
    PyObject* module = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(PyImport_GetModuleDict(), &at, &name, &module) != 0;) {
        if (PyModule_Check(module) && text(entry(PyModule_GetDict(module), "__file__"_py)) == path) return text(name);
    }
    return {};
}

/// The module that gave an operator its implementation for fake tensors.
std::string moduleOfFake(Handle qualified) {
    const auto registered =
        entry(peek(imported("torch._library.simple_registry"_py), "singleton"_py, "_data"_py), qualified);
    const auto holder = peek(registered, "fake_impl"_py);
    const auto kernel = attribute(holder ? holder : peek(registered, "abstract_impl"_py), "kernel"_py);
    const auto place = text(peek(kernel, "source"_py));
    return place.empty() ? "" : moduleOfFile(place.substr(0, place.rfind(':')));
}

/// The module whose import registers an operator such as "mylib::scale".
std::string registrar(const std::string& qualified) {
    auto space = qualified.substr(0, qualified.find(':'));
    if (space == "aten" || space == "prim") return "torch";
    if (space == "prims") {  // Inductor adds some that importing torch does not
        const auto name = qualified.substr(qualified.rfind(':') + 1);
        const auto key = own(PyUnicode_FromString(name.substr(0, name.find('.')).c_str()));
        const bool is_inductors =
            !peek(imported("torch._prims"_py), key) && imported("torch._inductor.inductor_prims"_py);
        return is_inductors ? "torch._inductor.inductor_prims" : "torch";
    }
    const auto bare = own(PyUnicode_FromString(qualified.substr(0, qualified.find('.')).c_str()));
    if (const auto definition =
            call(attribute(peek(imported("torch._library.custom_ops"_py), "OPDEFS"_py), "get"_py), bare);
        present(definition)) {
        return moduleName(peek(definition, "_init_fn"_py));
    }
    const auto dump = text(call(peek(imported("torch._C"_py), "_dispatch_dump"_py), bare));
    constexpr std::string_view mark = "debug: registered at ";
    const auto start = dump.find(mark);
    if (start == std::string::npos) return {};
    auto place = firstLine(std::string_view(dump).substr(start + mark.size()));
    place = place.substr(0, place.rfind(':'));
    if (place.ends_with("/torch/library.py")) {  // `torch.library.define` does not note its caller
        if (auto module = moduleOfFake(bare); !module.empty()) return module;
        if (importable(space)) return space;
    }
    if (place.ends_with(".py")) return moduleOfFile(place);
    // Registered from C++: by PyTorch itself, or by an extension, which by convention is named as its namespace.
    if (contains(place, "/aten/src/") || contains(place, "/torch/csrc/")) return "torch";
    return space;
}

PublicName operatorName(Handle object) {
    const auto qualified = callableName(object);
    auto name = qualified;
    if (const auto colons = name.find("::"); colons != std::string::npos) name.replace(colons, 2, ".");
    if (inherits(object, "OpOverload") && !contains(qualified, ".")) name += ".default";
    const auto module = registrar(qualified);
    return {"torch.ops." + name, importable(module) ? module : ""};
}

PublicName boundName(Handle owner, Handle method) {
    auto found = publicName(owner);
    found.name += "." + text(peek(method, "__name__"_py));
    return found;
}

}  // namespace

PublicName publicName(Handle object) {
    if (inherits(object, "OpOverload") || inherits(object, "OpOverloadPacket")) return operatorName(object);
    if (inherits(object, "HigherOrderOperator")) {
        const auto module = moduleName(reinterpret_cast<PyObject*>(Py_TYPE(object.ptr())));
        return {"torch.ops.higher_order." + callableName(object), importable(module) ? module : ""};
    }
    if (isLiteral(object) && describe(object).starts_with("torch.")) return {describe(object), "torch"};
    if (PyMethod_Check(object.ptr())) {
        return boundName(PyMethod_GET_SELF(object.ptr()), PyMethod_GET_FUNCTION(object.ptr()));
    }
    if (inherits(object, "Enum") || typeName(reinterpret_cast<PyObject*>(Py_TYPE(object.ptr()))) == "pybind11_type") {
        auto label = text(peek(object, "_name_"_py));
        auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object.ptr()));
        if (label.empty()) label = nameWithin(type, object);
        if (!label.empty()) return {publicName(type).name + "." + label, publicName(type).module};
    }

    const auto own_name = text(peek(object, "__name__"_py));
    for (const auto& [module, within] : homes) {
        const auto path = joined(within, own_name);
        if (!own_name.empty() && resolve(module, path).is(object)) return {joined(module, path), module};
    }
    const auto module = moduleName(object);
    const auto qualname = callableName(object);
    if (importable(module) && resolve(module, qualname).is(object)) return {joined(module, qualname), module};
    for (const auto& [home, within] : homes) {
        const auto name = nameWithin(resolve(home, within), object);
        if (!name.empty()) return {joined(home, joined(within, name)), home};
    }
    if (const auto name = nameWithin(imported(module.c_str()), object); importable(module) && !name.empty()) {
        return {joined(module, name), module};
    }
    // A method of a C class, bound afresh on each lookup: a class method, or a property's `__get__`.
    if (const auto self = PyFunction_Check(object.ptr()) ? Object() : peek(object, "__self__"_py);
        present(self) && !PyModule_Check(self.ptr()) && !own_name.empty()) {
        return boundName(self, object);
    }
    return {joined(module, qualname), {}};
}

}  // namespace unspool::capture
