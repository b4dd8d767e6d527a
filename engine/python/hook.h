// Wraps a function of PyTorch's without adding a Python frame: a frame would change what
// `disable(recursive=False)` does, and how deep the tracer can inline.
#pragma once

#include <functional>

#include "engine/python/object.h"

namespace unspool::python {

/// One call of a hooked function. Its result or exception reaches the caller unchanged.
class Call {
public:
    Call(PyObject* function, PyObject* const* arguments, std::size_t flags, PyObject* keywords)
        : function_(function), arguments_(arguments), flags_(flags), keywords_(keywords) {}

    /// The argument at a position, counting `self`, or else the one of this name. Null if it was not passed.
    Handle argument(std::size_t position, Handle name = {}) const;
    /// The first argument of this class, however it was passed.
    Handle argumentOf(std::string_view class_name) const;
    /// All of them, as a new tuple and a new dict.
    Object positional() const;
    Object named() const;

    /// Runs the real function, once. If the watcher does not call this, it runs when the watcher returns.
    void proceed();
    Handle result() const { return result_; }
    Handle exception() const { return exception_; }

private:
    friend class Hook;

    PyObject* function_;
    PyObject* const* arguments_;
    std::size_t flags_;
    PyObject* keywords_;
    bool proceeded_ = false;
    Object result_, exception_;
};

/// While one lives, this thread's hooks only pass their calls on.
class Unwatched {
public:
    Unwatched();
    Unwatched(const Unwatched&) = delete;
    Unwatched& operator=(const Unwatched&) = delete;
    ~Unwatched();

private:
    bool before_;
};

class Hook {
public:
    using Watch = std::function<void(Call&)>;
    using Report = std::function<void(const std::string&)>;

    /// Whether `owner`, a class or module, itself defines `name`.
    static bool fits(Handle owner, Handle name);

    /// `report` hears of any C++ exception from `watch`. The program never does.
    Hook(Handle owner, Handle name, Watch watch, Report report);
    Hook(const Hook&) = delete;
    Hook& operator=(const Hook&) = delete;
    /// Puts the original back. If somebody has wrapped the hook since, it stays, and only passes calls on.
    ~Hook();

private:
    static PyObject* invoke(PyObject* self, PyObject* const* arguments, std::size_t flags, PyObject* keywords);

    Object owner_, name_, original_, wrapper_, installed_;
};

}  // namespace unspool::python
