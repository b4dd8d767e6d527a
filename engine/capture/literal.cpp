#include "engine/capture/literal.h"

#include <fmt/format.h>

#include "engine/capture/tensor.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

bool hasOwnHarmlessRepr(PyObject* object) {
    if (object == Py_None || object == Py_Ellipsis || object == Py_NotImplemented || PyBool_Check(object) ||
        PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyComplex_CheckExact(object) ||
        PyRange_Check(object)) {
        return true;
    }
    const auto type = typeName(object);
    return type == "torch.dtype" || type == "torch.device" || type == "torch.layout" || type == "torch.memory_format";
}

/// The contents of a short str that Python prints as it is. Empty for anything else.
std::string_view plainContentsOf(PyObject* object) {
    if (!PyUnicode_CheckExact(object) || !PyUnicode_IS_COMPACT_ASCII(object)) return {};
    const std::string_view contents(static_cast<const char*>(PyUnicode_DATA(object)),
                                    static_cast<std::size_t>(PyUnicode_GET_LENGTH(object)));
    const auto is_plain = [](char letter) {
        return letter >= ' ' && letter <= '~' && letter != '\'' && letter != '\\';
    };
    return contents.size() <= limits::value_text && std::ranges::all_of(contents, is_plain) ? contents : "";
}

void describeInto(std::string& out, Handle object, int depth);

void describeItems(std::string& out, Handle sequence, std::string_view brackets, int depth) {
    out += brackets[0];
    const auto count = items(sequence).size();
    for (std::size_t index = 0; index < items(sequence).size() && out.size() <= limits::value_text; ++index) {
        if (index > 0) out += ", ";
        describeInto(out, hold(items(sequence)[index]), depth + 1);
    }
    if (count == 1 && brackets[0] == '(') out += ',';
    out += brackets[1];
}

void describeInto(std::string& out, Handle object, int depth) {
    PyObject* raw = object.ptr();
    if (const auto small = PyLong_CheckExact(raw) ? integer(object) : std::nullopt) {
        const fmt::format_int digits(*small);
        out.append(digits.data(), digits.size());
    } else if (raw == Py_None || PyBool_Check(raw)) {
        out += raw == Py_None ? "None" : raw == Py_True ? "True" : "False";
    } else if (const auto plain = plainContentsOf(raw); !plain.empty()) {
        out.append(1, '\'').append(plain) += '\'';
    } else if (hasOwnHarmlessRepr(raw)) {
        const auto repr = text(attempt(PyObject_Repr(raw)));
        out += repr.empty() ? "a very large int" : repr;
    } else if (PyUnicode_CheckExact(raw) || PyBytes_CheckExact(raw)) {
        const auto start = attempt(PySequence_GetSlice(raw, 0, limits::value_text));
        if (start) out += text(attempt(PyObject_Repr(start.ptr())));
    } else if (depth < 3 && (PyTuple_CheckExact(raw) || typeName(raw) == "torch.Size")) {
        describeItems(out, object, "()", depth);
    } else if (depth < 3 && PyList_CheckExact(raw)) {
        describeItems(out, object, "[]", depth);
    } else if (PyDict_CheckExact(raw)) {
        out += "dict of " + std::to_string(PyDict_Size(raw));
    } else if (PyCode_Check(raw)) {
        out += "code of " + text(peek(object, "co_name"_py));
    } else if (PyModule_Check(raw)) {
        out += "module " + text(peek(object, "__name__"_py));
    } else if (PyType_Check(raw)) {
        out += "class " + callableName(object);
    } else if (PyFunction_Check(raw) || PyCFunction_Check(raw) || PyMethod_Check(raw)) {
        out += callableName(object);
    } else if (isTensor(object)) {
        out += readTensor(object).brief();
    } else if (inherits(object, "Enum")) {
        out += std::string(typeName(object)) + "." + text(peek(object, "_name_"_py));
    } else {
        out += std::string(typeName(object)) + " object";
    }
}

}  // namespace

std::string describe(Handle object) {
    std::string out;
    if (object) describeInto(out, object, 0);
    if (out.size() > limits::value_text) return cut(out, limits::value_text, limits::cut_mark);
    return out;
}

bool isLiteral(Handle object) {
    return object && (hasOwnHarmlessRepr(object.ptr()) || PyUnicode_CheckExact(object.ptr()));
}

std::string callableName(Handle callable) {
    if (!callable) return {};
    if (PyMethod_Check(callable.ptr())) return callableName(PyMethod_GET_FUNCTION(callable.ptr()));
    if (inherits(callable, "OpOverload") || inherits(callable, "HigherOrderOperator")) {
        return text(peek(callable, "_name"_py));
    }
    if (inherits(callable, "OpOverloadPacket")) return text(peek(callable, "_qualified_op_name"_py));
    if (inherits(callable, "CustomOpDef")) {
        return text(peek(callable, "_namespace"_py)) + "::" + text(peek(callable, "_name"_py));
    }
    auto name = text(peek(callable, "__qualname__"_py));
    if (name.starts_with("_VariableFunctionsClass.")) return "torch" + name.substr(name.find('.'));
    if (name.starts_with("pybind11_")) return name.substr(name.find('.') + 1);
    if (name.starts_with("TensorBase.")) return "Tensor" + name.substr(name.find('.'));
    if (name.empty()) name = text(peek(callable, "__name__"_py));
    return name.empty() ? std::string(typeName(callable)) : name;
}

std::string moduleName(Handle callable) {
    if (callable && PyType_Check(callable.ptr())) {
        // A class's own entry hides the descriptor from an ordinary lookup, so ask the descriptor directly.
        PyObject* descriptor = _PyType_Lookup(&PyType_Type, ("__module__"_py).ptr());
        return text(attempt(Py_TYPE(descriptor)->tp_descr_get(descriptor, callable.ptr(), nullptr)));
    }
    return text(peek(callable, "__module__"_py));
}

}  // namespace unspool::capture
