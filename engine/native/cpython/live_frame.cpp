#include "engine/native/cpython/live_frame.h"

#include <cstring>

#include "engine/python/frame_layout.h"

namespace unspool::native {
namespace {

using namespace python::frame_layout;

Object takeSlot(Slot slot) {
    return (slot & uncounted) != 0 ? hold(peekSlot(slot)) : own(peekSlot(slot));
}

Slot toSlot(Object value) {
    PyObject* raw = value.release().ptr();
#if PY_MINOR_VERSION >= 14
    if (raw == nullptr || _Py_IsImmortal(raw)) return reinterpret_cast<Slot>(raw) | uncounted;
#endif
    return reinterpret_cast<Slot>(raw);
}

_PyInterpreterFrame*& innermost(PyThreadState* thread) {
#if PY_MINOR_VERSION >= 13
    return thread->current_frame;
#else
    return thread->cframe->current_frame;
#endif
}

int& callsLeft(PyThreadState* thread) {
#if PY_MINOR_VERSION >= 12
    return thread->py_recursion_remaining;
#else
    return thread->recursion_remaining;
#endif
}

Unit* unitsOf(PyCodeObject* code) {
    return reinterpret_cast<Unit*>(code->co_code_adaptive);
}

FrameHook::Evaluate installed = nullptr;
_PyFrameEvalFunction displaced = nullptr;

PyObject* onEveryFrame(PyThreadState* thread, _PyInterpreterFrame* frame, int throwing) {
    if (mode() != Mode::off && installed != nullptr) return installed(LiveFrame(frame), throwing != 0);
    // The hook that ours displaced may since have been put over ours, and would hand the frame back for ever.
    thread_local _PyInterpreterFrame* passed_on = nullptr;
    if (passed_on == frame) return _PyEval_EvalFrameDefault(thread, frame, throwing);
    const Scoped passing(passed_on, frame);
    return python::mayTakeGil([&] { return displaced(thread, frame, throwing); });
}

}  // namespace

LiveFrame LiveFrame::ofGenerator(Handle generator) {
#if PY_MINOR_VERSION >= 14
    struct Generator {
        PyObject head;
        PyObject *weak_references, *name, *qualname;
        _PyErr_StackItem handled;
        PyObject* origin;
        std::array<char, 4> flags;
        Layout frame;
    };
    return LiveFrame(&reinterpret_cast<Generator*>(generator.ptr())->frame);
#else
    return LiveFrame(reinterpret_cast<PyGenObject*>(generator.ptr())->gi_iframe);
#endif
}

PyCodeObject* LiveFrame::code() const {
    return reinterpret_cast<PyCodeObject*>(peekSlot(layout(raw_).code));
}

Handle LiveFrame::function() const {
    return peekSlot(layout(raw_).function);
}

Handle LiveFrame::globals() const {
    return layout(raw_).globals;
}

Handle LiveFrame::builtins() const {
    return layout(raw_).builtins;
}

Handle LiveFrame::names() const {
    return layout(raw_).names;
}

bool LiveFrame::resumesGenerator() const {
    return layout(raw_).owner == owned_by_generator;
}

Handle LiveFrame::local(int index) const {
    return peekSlot(layout(raw_).slots()[index]);
}

Object LiveFrame::exchangeLocal(int index, Object value) const {
    return takeSlot(std::exchange(layout(raw_).slots()[index], toSlot(std::move(value))));
}

int LiveFrame::nextUnit() const {
    return static_cast<int>(layout(raw_).instruction - unitsOf(code())) + instruction_lag;
}

void LiveFrame::setNextUnit(int unit) const {
    setCurrentUnit(unit - instruction_lag);
}

void LiveFrame::setCurrentUnit(int unit) const {
    layout(raw_).instruction = unitsOf(code()) + unit;
}

std::vector<LiveFrame::Entry> LiveFrame::takeStack() const {
    auto& frame = layout(raw_);
    std::vector<Entry> stack;
    for (int index = code()->co_nlocalsplus; index < stackTop(frame); ++index) {
        const Slot slot = frame.slots()[index];
        const bool position = uncounted != 0 && (slot & unboxed) == unboxed;
        stack.push_back({position ? own(PyLong_FromSize_t(slot >> 2U)) : takeSlot(slot), position});
    }
    setStackTop(frame, code()->co_nlocalsplus);
    return stack;
}

void LiveFrame::push(Entry entry) const {
    auto& frame = layout(raw_);
    const int top = stackTop(frame);
    frame.slots()[top] = uncounted != 0 && entry.position ? PyLong_AsSize_t(entry.object.ptr()) << 2U | unboxed
                                                          : toSlot(std::move(entry.object));
    setStackTop(frame, top + 1);
}

bool LiveFrame::link() const {
    PyThreadState* thread = PyThreadState_Get();
    if (callsLeft(thread) <= 0) return false;
    --callsLeft(thread);
    layout(raw_).previous =
        reinterpret_cast<Layout*>(std::exchange(innermost(thread), static_cast<_PyInterpreterFrame*>(raw_)));
    return true;
}

void LiveFrame::unlink() const {
    PyThreadState* thread = PyThreadState_Get();
    ++callsLeft(thread);
    innermost(thread) = reinterpret_cast<_PyInterpreterFrame*>(layout(raw_).previous);
}

PyObject* LiveFrame::handOver(bool throwing) const {
    return python::mayTakeGil([&] {
        return _PyEval_EvalFrameDefault(PyThreadState_Get(), static_cast<_PyInterpreterFrame*>(raw_), throwing ? 1 : 0);
    });
}

FrameHook::FrameHook(Evaluate evaluate) {
    PyInterpreterState* interpreter = PyInterpreterState_Get();
    if (const auto current = _PyInterpreterState_GetEvalFrameFunc(interpreter); current != onEveryFrame)
        displaced = current;
    installed = evaluate;
    _PyInterpreterState_SetEvalFrameFunc(interpreter, onEveryFrame);
}

// If another hook has been put over ours since, it will put ours back, which then only passes frames on.
FrameHook::~FrameHook() {
    PyInterpreterState* interpreter = PyInterpreterState_Get();
    installed = nullptr;
    if (_PyInterpreterState_GetEvalFrameFunc(interpreter) == onEveryFrame)
        _PyInterpreterState_SetEvalFrameFunc(interpreter, displaced);
}

Object distinctNumber(Handle value) {
    if (PyFloat_CheckExact(value.ptr())) return checked(PyFloat_FromDouble(PyFloat_AS_DOUBLE(value.ptr())));
    constexpr long shared_below = 1L << 20;
    const auto small = python::integer(value);
    if (!small || *small <= -shared_below || *small >= shared_below)
        return checked(PyNumber_Negative(checked(PyNumber_Negative(value.ptr())).ptr()));
    // CPython shares one object for each small int, so a new one-digit int is made and overwritten.
    auto made = checked(PyLong_FromLong(shared_below));
    auto* raw = reinterpret_cast<PyLongObject*>(made.ptr());
    const auto magnitude = static_cast<digit>(std::abs(*small));
#if PY_MINOR_VERSION >= 12
    constexpr std::uintptr_t one_digit = 8, zero = 1, negative = 2;
    raw->long_value.lv_tag = *small == 0 ? zero : one_digit | (*small < 0 ? negative : 0);
    raw->long_value.ob_digit[0] = magnitude;
#else
    Py_SET_SIZE(raw, (*small > 0) - (*small < 0));
    raw->ob_digit[0] = magnitude;
#endif
    return made;
}

unsigned versionOf(PyTypeObject* type) {
    if (type->tp_version_tag != 0) return type->tp_version_tag;
#if PY_MINOR_VERSION >= 12
    PyUnstable_Type_AssignVersionTag(type);
#else
    _PyType_Lookup(type, ("__class__"_py).ptr());
#endif
    return type->tp_version_tag;
}

Object dictOfClass(PyTypeObject* type) {
#if PY_MINOR_VERSION >= 12
    return own(PyType_GetDict(type));
#else
    return hold(type->tp_dict);
#endif
}

}  // namespace unspool::native
