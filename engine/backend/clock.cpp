#include "engine/backend/clock.h"

#include <cmath>

namespace unspool::backend {

using namespace python;

DeviceClock::DeviceClock(const std::string& device)
    : module_(imported(("torch." + device.substr(0, device.find(':'))).c_str())),
      device_(attempt(PyUnicode_FromString(device.c_str()))) {
    const auto event = peek(module_, "Event"_py);
    if (peek(module_, "current_stream"_py) && attribute(event, "elapsed_time"_py)) event_ = event;
}

bool DeviceClock::isCapturing() const {
    return event_ && isTrue(call(peek(module_, "is_current_stream_capturing"_py)));
}

Object DeviceClock::mark() const {
    if (!event_ || isCapturing()) return {};
    auto event = call(event_, Handle(Py_True));
    const auto stream = call(peek(module_, "current_stream"_py), device_);
    return call(attribute(event, "record"_py), stream) ? event : Object();
}

void DeviceClock::keepBusy() const {
    constexpr long cycles = 400'000;  // about 0.2 ms, which is several launches
    if (event_ && !isCapturing()) call(peek(module_, "_sleep"_py), own(PyLong_FromLong(cycles)));
}

// An event that cannot be asked, as after a device's error, will never say more.
bool Span::hasEnded() const {
    return !began || !ended || call(attribute(ended, "query"_py)).ptr() != Py_False;
}

std::int64_t Span::onDevice() const {
    const auto milliseconds = call(attribute(began, "elapsed_time"_py), ended);
    if (!milliseconds || !PyFloat_Check(milliseconds.ptr())) return 0;
    return std::max<std::int64_t>(1, std::llround(PyFloat_AS_DOUBLE(milliseconds.ptr()) * 1e6));
}

Object setFrameCallback(Handle callback) {
    const auto set = peek(imported("torch._C"_py), "_dynamo"_py, "eval_frame"_py, "set_eval_frame"_py);
    auto before = set && callback ? own(PyObject_CallOneArg(set.ptr(), callback.ptr())) : Object();
    if (!before) PyErr_Clear();
    return before;
}

Untraced::Untraced() : callback_(setFrameCallback(Py_None)) {}

Untraced::~Untraced() {
    if (present(callback_)) setFrameCallback(callback_);
}

}  // namespace unspool::backend
