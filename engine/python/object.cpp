#include "engine/python/object.h"

namespace unspool::python {
namespace {

/// What PyTorch's or Python's own code raises when it cannot answer. Anything else came from a signal handler.
bool isOrdinaryFailure() {
    if (PyErr_ExceptionMatches(PyExc_TimeoutError) != 0) return false;
    const std::array kinds{PyExc_AttributeError, PyExc_TypeError,      PyExc_ValueError,      PyExc_RuntimeError,
                           PyExc_LookupError,    PyExc_AssertionError, PyExc_ArithmeticError, PyExc_OSError,
                           PyExc_SyntaxError,    PyExc_ImportError,    PyExc_MemoryError};
    return std::ranges::any_of(kinds, [](PyObject* kind) { return PyErr_ExceptionMatches(kind) != 0; });
}

}  // namespace

Object peek(Handle object, Handle name) {
    if (!object || !name) return {};
    PyObject* declared = _PyType_Lookup(Py_TYPE(object.ptr()), name.ptr());
    const bool computed = declared != nullptr && Py_TYPE(declared)->tp_descr_get != nullptr &&
                          !Py_IS_TYPE(declared, &PyMemberDescr_Type) && !Py_IS_TYPE(declared, &PyGetSetDescr_Type);
    if (computed) return hold(entry(attempt(PyObject_GenericGetDict(object.ptr(), nullptr)), name));
    // Asking for __dict__ would make CPython build one for each tracker, and slow the tracer's own lookups.
    return attempt(_PyObject_GenericGetAttrWithDict(object.ptr(), name.ptr(), nullptr, 1));
}

Handle entry(Handle dict, Handle key) {
    return dict && key && PyDict_Check(dict.ptr()) ? PyDict_GetItem(dict.ptr(), key.ptr()) : nullptr;
}

std::span<PyObject* const> items(Handle sequence) {
    if (!sequence || !(PyList_Check(sequence.ptr()) || PyTuple_Check(sequence.ptr()))) return {};
    return {PySequence_Fast_ITEMS(sequence.ptr()), static_cast<std::size_t>(Py_SIZE(sequence.ptr()))};
}

Object imported(const char* name) {
    return hold(PyDict_GetItemString(PyImport_GetModuleDict(), name));
}

Object imported(Handle name) {
    return hold(entry(PyImport_GetModuleDict(), name));
}

std::string text(Handle object) {
    if (!object || !PyUnicode_Check(object.ptr())) return {};
    if (PyUnicode_IS_COMPACT_ASCII(object.ptr())) {
        return {static_cast<const char*>(PyUnicode_DATA(object.ptr())),
                static_cast<std::size_t>(PyUnicode_GET_LENGTH(object.ptr()))};
    }
    const auto bytes = attempt(PyUnicode_AsEncodedString(object.ptr(), "utf-8", "backslashreplace"));
    if (!bytes) return {};
    return {PyBytes_AS_STRING(bytes.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

std::optional<std::int64_t> integer(Handle object) {
    if (!object || !PyLong_Check(object.ptr())) return std::nullopt;
    int overflow = 0;
    const auto value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    return overflow == 0 ? std::optional<std::int64_t>(value) : std::nullopt;
}

int smallInteger(Handle object) {
    return static_cast<int>(std::clamp<std::int64_t>(integer(object).value_or(0), 0, INT32_MAX));
}

std::string_view typeName(Handle object) {
    return object ? Py_TYPE(object.ptr())->tp_name : "";
}

bool inherits(Handle object, std::string_view class_name) {
    return object && std::ranges::any_of(items(Py_TYPE(object.ptr())->tp_mro), [&](PyObject* base) {
               const char* name = reinterpret_cast<PyTypeObject*>(base)->tp_name;
               return name[0] == class_name[0] && name == class_name;
           });
}

Object attempt(PyObject* result) {
    if (result == nullptr && PyErr_Occurred() != nullptr) {
        if (!isOrdinaryFailure()) throw Interruption{takeException()};
        PyErr_Clear();
    }
    return own(result);
}

Object attribute(Handle object, Handle name) {
    return object && name ? attempt(PyObject_GetAttr(object.ptr(), name.ptr())) : Object();
}

Object takeException() {
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback != nullptr) PyException_SetTraceback(value, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return own(value);
}

void raise(Object exception) {
    PyObject* value = exception.release().ptr();
    PyErr_Restore(Py_NewRef(Py_TYPE(value)), value, PyException_GetTraceback(value));
}

}  // namespace unspool::python
