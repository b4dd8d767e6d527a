// Hears of the calls of one Python function, without replacing it or adding a frame.
#pragma once

#include <functional>

#include "engine/python/object.h"

namespace unspool::python {

/// It sees the calls that go through C, such as `forward(*args)` on a bound method. Python may make a plain call
/// from one function to another without it. The program cannot tell that the function is watched.
class CallWatch {
public:
    /// `heard` is given the first argument, before the call.
    CallWatch(Handle function, std::function<void(Handle)> heard);
    CallWatch(const CallWatch&) = delete;
    CallWatch& operator=(const CallWatch&) = delete;
    ~CallWatch();

private:
    static PyObject* called(PyObject* function, PyObject* const* arguments, std::size_t count, PyObject* keywords);

    Object function_;
    std::function<void(Handle)> heard_;
    vectorcallfunc original_ = nullptr;
};

}  // namespace unspool::python
