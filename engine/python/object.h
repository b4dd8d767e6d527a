// Reads Python objects without running the program's code. Every function here accepts a null object.
#pragma once

#include <pybind11/pytypes.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace unspool::python {

using Handle = pybind11::handle;
using Object = pybind11::object;

inline Object own(PyObject* reference) {
    return pybind11::reinterpret_steal<Object>(reference);
}

inline Object hold(Handle object) {
    return pybind11::reinterpret_borrow<Object>(object);
}

template <std::size_t Size>
struct Spelling {
    // NOLINTNEXTLINE(google-explicit-constructor, modernize-avoid-c-arrays): how a literal becomes a template argument
    constexpr Spelling(const char (&text)[Size]) { std::copy_n(text, Size, letters.begin()); }
    std::array<char, Size> letters{};
};

/// An interned name, made once.
template <Spelling Name>
Handle operator""_py() {
    static PyObject* const name = PyUnicode_InternFromString(Name.letters.data());
    return name;
}

/// A stored attribute, or null. Never runs a property, `__getattr__` or `__getattribute__`,
/// so it neither realises a lazy tracker nor reaches the user's code.
Object peek(Handle object, Handle name);

template <class... Names>
Object peek(Handle object, Handle first, Handle second, Names... rest) {
    return peek(peek(object, first), second, rest...);
}

/// An entry of a real dict, or null.
Handle entry(Handle dict, Handle key);
/// The items of a real list or tuple. Valid until Python code runs.
std::span<PyObject* const> items(Handle sequence);
/// A module that is already imported, or null.
Object imported(const char* name);
Object imported(Handle name);

inline bool present(Handle object) {
    return object && !object.is_none();
}

inline bool isTrue(Handle object) {
    return object.ptr() == Py_True;
}

/// The contents of a str. Empty for anything else.
std::string text(Handle object);
/// The value of an int that fits.
std::optional<std::int64_t> integer(Handle object);
int smallInteger(Handle object);

std::string_view typeName(Handle object);
/// Whether a class of this name is among the object's bases. Unlike isinstance, it asks no metaclass.
bool inherits(Handle object, std::string_view class_name);

/// A signal handler raised while unspool was running library code. The exception belongs to the program.
struct Interruption {
    Object exception;
};

/// Takes the result of a C API call that may have run library code. A failure gives null, or an `Interruption`.
Object attempt(PyObject* result);

/// `getattr`, for objects of Python's and PyTorch's own whose properties are known to be harmless.
Object attribute(Handle object, Handle name);

template <class... Arguments>
Object call(Handle function, const Arguments&... arguments) {
    if (!function || (!arguments || ...)) return {};
    return attempt(PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr));
}

/// Runs C code that may wait for the GIL. Python ends a daemon thread at exit by unwinding it from there.
/// Our destructors must not run then, since they need the GIL, so the thread sleeps until the process ends.
template <class Run>
auto mayTakeGil(const Run& run) noexcept {
    try {
        return run();
    } catch (...) {
        for (;;) pause();
    }
}

/// Takes the exception that is being raised, and `raise` puts one back with its traceback.
Object takeException();
void raise(Object exception);

/// A weak reference: tells whether an address still holds the object that it once did.
class WeakIdentity {
public:
    WeakIdentity() = default;
    explicit WeakIdentity(Handle object)
        : reference_(object ? attempt(PyWeakref_NewRef(object.ptr(), nullptr)) : Object()) {}
    bool saw(Handle object) const { return present(object) && watches(object.ptr()); }
    /// Null once it is gone.
    Object object() const {
        const Handle found = reference_ ? reinterpret_cast<PyWeakReference*>(reference_.ptr())->wr_object : nullptr;
        return present(found) ? hold(found) : Object();
    }
    /// The same as `saw`, for an address at which there may be nothing any more.
    bool watches(const PyObject* address) const {
        return reference_ && reinterpret_cast<PyWeakReference*>(reference_.ptr())->wr_object == address;
    }

private:
    Object reference_;
};

}  // namespace unspool::python
