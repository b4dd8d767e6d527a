#include "engine/export/stepper.h"

#include <frameobject.h>
#include <pthread.h>
#include <array>
#include <unordered_map>
#include <vector>

#include "engine/python/frame.h"
#include "engine/python/frame_layout.h"
#include "engine/python/hook.h"

namespace unspool::exporting {

using namespace python;

namespace {

thread_local Stepper* current_stepper = nullptr;
/// On all threads. What they install belongs to the whole interpreter.
int steppers = 0;

/// Calls that nest deeper are not stepped through.
constexpr std::size_t most_open_frames = 1000;

}  // namespace

int offsetOf(Handle frame) {
    auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
#if PY_MINOR_VERSION >= 11
    return PyFrame_GetLasti(raw);
#else
    return 2 * raw->f_lasti;
#endif
}

Interest Stepper::interestIn(PyObject* code) {
    const auto* known = known_.find(code);
    return known != nullptr ? *known : known_.add(code, listener_.interestIn(code));
}

void Stepper::entered(Handle frame, Interest interest) {
    if (hidden_by_ != nullptr) return;
    if (interest == Interest::hides || (interest == Interest::steps && open_.size() == most_open_frames)) {
        hidden_by_ = frame.ptr();
    } else if (interest == Interest::steps) {
        open_.push_back(frame.ptr());
        listener_.entered(frame);
    }
}

void Stepper::left(Handle frame, bool by_exception) {
    if (hidden_by_ == nullptr) listener_.left(frame, by_exception);
    if (!open_.empty() && open_.back() == frame.ptr()) open_.pop_back();
    if (hidden_by_ == frame.ptr()) hidden_by_ = nullptr;
}

template <class Tell>
bool Stepper::safely(const Tell& tell) {
    if (failed_) return true;
    const Unwatched unwatched;
    try {
        tell();
    } catch (Interruption& interruption) {
        raise(std::move(interruption.exception));
        return false;
    } catch (const std::exception& fault) {
        failed_ = true;
        listener_.failed(fault.what());
    }
    return true;
}

#if PY_MINOR_VERSION < 12

// A trace function slows every frame of its thread, and PyTorch runs thousands for each of the model's. So a
// frame-evaluation hook switches tracing on only inside a frame of interest, and takes itself out under a leaf.
struct Stepper::Events {
#if PY_MINOR_VERSION == 11
    using RawFrame = _PyInterpreterFrame;
    static constexpr int tracing_on = 255;
    static PyObject* codeIn(RawFrame* frame) {
        return frame_layout::peekSlot(frame_layout::layout(frame).code);
    }
#else
    using RawFrame = PyFrameObject;
    static constexpr int tracing_on = 1;
    static PyObject* codeIn(RawFrame* frame) {
        return reinterpret_cast<PyObject*>(frame->f_code);
    }
#endif

    /// The program's own trace function, while ours stands in for it.
    static inline thread_local Py_tracefunc displaced = nullptr;

    static void setTracing(PyThreadState* thread, bool on) {
        if (on == (thread->c_tracefunc == trace)) return;
        if (on) displaced = thread->c_tracefunc;
        thread->c_tracefunc = on ? trace : displaced;
        const bool any = thread->c_tracefunc != nullptr || thread->c_profilefunc != nullptr;
        thread->cframe->use_tracing = any && thread->tracing == 0 ? tracing_on : 0;
    }

    static bool swapEvaluator(_PyFrameEvalFunction from, _PyFrameEvalFunction to) {
        auto* interpreter = PyInterpreterState_Get();
        if (_PyInterpreterState_GetEvalFrameFunc(interpreter) != from) return false;
        _PyInterpreterState_SetEvalFrameFunc(interpreter, to);
        return true;
    }

    /// With a hook in place, each call of a Python function takes room on the C stack, which it otherwise would not.
    static bool isStackHalfUsed() {
        static thread_local const char* const middle = [] {
            pthread_attr_t attributes;
            void* lowest = nullptr;
            std::size_t size = 0;
            if (pthread_getattr_np(pthread_self(), &attributes) != 0) return static_cast<const char*>(nullptr);
            pthread_attr_getstack(&attributes, &lowest, &size);
            pthread_attr_destroy(&attributes);
            return static_cast<const char*>(lowest) + size / 2;
        }();
        return std::less<const void*>()(__builtin_frame_address(0), middle);
    }

    static PyObject* evaluateUnhooked(PyThreadState* thread, RawFrame* frame, int thrown) {
        const bool lifted = swapEvaluator(evaluate, _PyEval_EvalFrameDefault);
        PyObject* result = _PyEval_EvalFrameDefault(thread, frame, thrown);
        if (lifted && steppers > 0) swapEvaluator(_PyEval_EvalFrameDefault, evaluate);
        return result;
    }

    static PyObject* evaluate(PyThreadState* thread, RawFrame* frame, int thrown) {
        auto* self = current_stepper;
        const bool is_watched = self != nullptr && thread->tracing == 0 && self->hidden_by_ == nullptr;
        const bool is_too_deep = isStackHalfUsed();
        if (!is_watched && !is_too_deep) return _PyEval_EvalFrameDefault(thread, frame, thrown);
        if (!is_watched) return evaluateUnhooked(thread, frame, thrown);
        const auto interest = is_too_deep ? Interest::hides : self->interestIn(codeIn(frame));
        const bool was_on = thread->c_tracefunc == trace;
        const bool hides = interest == Interest::leaf || interest == Interest::hides;
        setTracing(thread, interest == Interest::steps);
        if (hides) self->hidden_by_ = frame;
        const bool lifts = is_too_deep || (hides && steppers == 1);
        PyObject* result = (lifts ? evaluateUnhooked : _PyEval_EvalFrameDefault)(thread, frame, thrown);
        if (hides) self->hidden_by_ = nullptr;
        setTracing(thread, was_on);
        return result;
    }

    static void tell(Stepper& self, Handle frame, int what, PyObject* argument) {
        if (what == PyTrace_CALL) {
            const auto interest = self.interestIn(codeOf(frame).ptr());
            if (interest == Interest::steps) PyObject_SetAttr(frame.ptr(), "f_trace_opcodes"_py.ptr(), Py_True);
            self.entered(frame, interest);
        } else if (what == PyTrace_RETURN) {
            self.left(frame, argument == nullptr);
        } else if (what == PyTrace_OPCODE && self.hidden_by_ == nullptr) {
            self.listener_.stepped(frame, offsetOf(frame));
        } else if (what == PyTrace_EXCEPTION && self.hidden_by_ == nullptr) {
            self.listener_.raised(frame, items(argument)[1]);
        }
    }

    static int trace(PyObject* object, PyFrameObject* frame, int what, PyObject* argument) {
        auto* self = current_stepper;
        if (self != nullptr && what != PyTrace_LINE &&
            !self->safely([&] { tell(*self, reinterpret_cast<PyObject*>(frame), what, argument); }))
            return -1;
        return displaced == nullptr || what == PyTrace_OPCODE ? 0 : displaced(object, frame, what, argument);
    }

    /// If another tool evaluates frames, they are all traced.
    static void start() {
        swapEvaluator(_PyEval_EvalFrameDefault, evaluate);
        setTracing(PyThreadState_Get(), true);
    }

    static void stop() {
        if (steppers == 0) swapEvaluator(evaluate, _PyEval_EvalFrameDefault);
        if (current_stepper == nullptr) setTracing(PyThreadState_Get(), false);
    }
};

#else

// A function that is of no interest switches its own event off the first time that it starts.
struct Stepper::Events {
    enum Event : std::uint8_t {
        start_event,
        resume_event,
        throw_event,
        instruction_event,
        return_event,
        yield_event,
        raise_event,
        unwind_event
    };
    static constexpr std::array names{"PY_START",  "PY_RESUME", "PY_THROW", "INSTRUCTION",
                                      "PY_RETURN", "PY_YIELD",  "RAISE",    "PY_UNWIND"};

    static inline int tool = -1;

    static std::unordered_map<PyObject*, Object>& instrumented() {
        static auto& codes = *new std::unordered_map<PyObject*, Object>;
        return codes;
    }

    static Handle monitoring() { return PySys_GetObject("monitoring"); }

    template <class... Values>
    static bool ask(const char* function, const char* format, Values... values) {
        return static_cast<bool>(attempt(PyObject_CallMethod(monitoring().ptr(), function, format, values...)));
    }

    static int maskOf(std::initializer_list<Event> events) {
        const auto all = peek(monitoring(), "events"_py);
        int mask = 0;
        for (const auto each : events) mask |= smallInteger(attempt(PyObject_GetAttrString(all.ptr(), names[each])));
        return mask;
    }

    /// False if the event need never come again.
    static bool tell(Stepper& self, Event event, PyObject* const* arguments) {
        PyObject* code = arguments[0];
        const auto interest = self.interestIn(code);
        if (interest != Interest::steps && interest != Interest::hides)
            return event != start_event && event != resume_event;
        const auto frame = currentFrame();
        if (event <= throw_event) {
            if (instrumented().try_emplace(code, hold(code)).second) {
                const auto steps = interest == Interest::steps ? maskOf({instruction_event}) : 0;
                ask("set_local_events", "iOi", tool, code, steps | maskOf({return_event, yield_event}));
            }
            self.entered(frame, interest);
        } else if (event == instruction_event) {
            if (self.hidden_by_ == nullptr) self.listener_.stepped(frame, smallInteger(arguments[1]));
        } else if (event == raise_event) {
            if (self.hidden_by_ == nullptr) self.listener_.raised(frame, arguments[2]);
        } else {
            self.left(frame, event == unwind_event);
        }
        return true;
    }

    static PyObject* notify(PyObject* event, PyObject* const* arguments, Py_ssize_t /*count*/) {
        bool wanted = true;
        auto* self = current_stepper;
        if (self != nullptr &&
            !self->safely([&] { wanted = tell(*self, static_cast<Event>(smallInteger(event)), arguments); }))
            return nullptr;
        return wanted ? Py_NewRef(Py_None) : peek(monitoring(), "DISABLE"_py).release().ptr();
    }

    static void start() {
        static PyMethodDef method{"unspool", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(notify)),
                                  METH_FASTCALL, nullptr};
        if (tool >= 0) return;
        for (const int unreserved : {4, 3}) {
            if (tool < 0 && ask("use_tool_id", "is", unreserved, "unspool")) tool = unreserved;
        }
        for (std::size_t event = 0; tool >= 0 && event < names.size(); ++event) {
            const auto callback = own(PyCFunction_New(&method, own(PyLong_FromSize_t(event)).ptr()));
            ask("register_callback", "iiO", tool, maskOf({static_cast<Event>(event)}), callback.ptr());
        }
        if (tool >= 0)
            ask("set_events", "ii", tool, maskOf({start_event, resume_event, throw_event, raise_event, unwind_event}));
    }

    static void stop() {
        if (steppers > 0 || tool < 0) return;
        const auto monitor = [](const char* function, const char* format, auto... values) {
            own(PyObject_CallMethod(monitoring().ptr(), function, format, values...));
            PyErr_Clear();
        };
        monitor("set_events", "ii", tool, 0);
        for (const auto& each : std::exchange(instrumented(), {}))
            monitor("set_local_events", "iOi", tool, each.first, 0);
        monitor("free_tool_id", "i", std::exchange(tool, -1));
    }
};

#endif

Stepper::Stepper(Listener& listener) : listener_(listener), outer_(current_stepper) {
    Events::start();
    current_stepper = this;
    ++steppers;
}

Stepper::~Stepper() {
    current_stepper = outer_;
    --steppers;
    Events::stop();
}

}  // namespace unspool::exporting
