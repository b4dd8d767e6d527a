#include "engine/python/hook.h"

#include <structmember.h>
#include <unistd.h>

#include <memory>

#include "recorder/format/error.h"

namespace unspool::python {
namespace {

struct Watcher {
    Hook::Watch watch;
    Hook::Report report;
};

// A type of our own rather than a pybind11 function: with vectorcall, a call through it uses up none of
// Python's recursion limit, and costs a few nanoseconds.
struct Wrapper {
    PyObject head;
    vectorcallfunc call;
    PyObject* function;
    std::shared_ptr<Watcher>* watcher;
};

Wrapper* asWrapper(PyObject* object) {
    return reinterpret_cast<Wrapper*>(object);
}

/// True while this thread runs a watcher. Whatever that sets off, such as a finaliser, is not watched.
thread_local bool watching = false;

PyObject* bind(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
    return present(instance) ? PyMethod_New(self, instance) : Py_NewRef(self);
}

PyObject* forwardAttribute(PyObject* self, PyObject* name) {
    return PyObject_GetAttr(asWrapper(self)->function, name);
}

void destroy(PyObject* self) {
    PyTypeObject* type = Py_TYPE(self);
    delete asWrapper(self)->watcher;
    Py_DECREF(asWrapper(self)->function);
    type->tp_free(self);
    Py_DECREF(type);
}

PyTypeObject* wrapperType() {
    static std::array members{
        PyMemberDef{"__vectorcalloffset__", T_PYSSIZET, offsetof(Wrapper, call), READONLY, nullptr}, PyMemberDef{}};
    static std::array slots{PyType_Slot{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                            PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(bind)},
                            PyType_Slot{Py_tp_getattro, reinterpret_cast<void*>(forwardAttribute)},
                            PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                            PyType_Slot{Py_tp_members, members.data()},
                            PyType_Slot{}};
    static PyType_Spec spec{"unspool.Hook", sizeof(Wrapper), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                                Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                            slots.data()};
    static auto* const type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
    return type;
}

Handle definition(Handle owner, Handle name) {
    if (!owner) return {};
    if (PyType_Check(owner.ptr())) return entry(reinterpret_cast<PyTypeObject*>(owner.ptr())->tp_dict, name);
    return PyModule_Check(owner.ptr()) ? entry(PyModule_GetDict(owner.ptr()), name) : Handle();
}

}  // namespace

Unwatched::Unwatched() : before_(std::exchange(watching, true)) {}

Unwatched::~Unwatched() {
    watching = before_;
}

Handle Call::argument(std::size_t position, Handle name) const {
    const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flags_));
    if (position < count) return arguments_[position];
    const auto names = items(keywords_);
    for (std::size_t index = 0; name && index < names.size(); ++index) {
        if (PyUnicode_Compare(names[index], name.ptr()) == 0) return arguments_[count + index];
    }
    return {};
}

Handle Call::argumentOf(std::string_view class_name) const {
    const std::span all(arguments_, static_cast<std::size_t>(PyVectorcall_NARGS(flags_)) + items(keywords_).size());
    const auto found = std::ranges::find_if(all, [&](PyObject* each) { return inherits(each, class_name); });
    return found == all.end() ? nullptr : *found;
}

Object Call::positional() const {
    const auto count = PyVectorcall_NARGS(flags_);
    auto made = attempt(PyTuple_New(count));
    for (Py_ssize_t index = 0; made && index < count; ++index)
        PyTuple_SET_ITEM(made.ptr(), index, Py_NewRef(arguments_[index]));
    return made;
}

Object Call::named() const {
    auto made = attempt(PyDict_New());
    const auto* value = arguments_ + PyVectorcall_NARGS(flags_);
    for (PyObject* name : items(keywords_)) {
        if (!made || PyDict_SetItem(made.ptr(), name, *value++) != 0) return attempt(nullptr);
    }
    return made;
}

void Call::proceed() {
    if (std::exchange(proceeded_, true)) return;
    const bool was_watching = std::exchange(watching, false);
    result_ = own(mayTakeGil([&] { return PyObject_Vectorcall(function_, arguments_, flags_, keywords_); }));
    watching = was_watching;
    if (!result_) exception_ = takeException();
}

PyObject* Hook::invoke(PyObject* self, PyObject* const* arguments, std::size_t flags, PyObject* keywords) {
    PyObject* function = asWrapper(self)->function;
    const auto watcher = *asWrapper(self)->watcher;
    if (!watcher || watching) return PyObject_Vectorcall(function, arguments, flags, keywords);

    Call call(function, arguments, flags, keywords);
    watching = true;
    try {
        watcher->watch(call);
    } catch (Interruption& interruption) {
        call.proceeded_ = true;
        call.exception_ = std::move(interruption.exception);
    } catch (const std::exception& fault) {
        watcher->report(fault.what());
    }
    watching = false;
    call.proceed();
    if (!call.exception_) return call.result_.release().ptr();
    call.result_ = Object();
    raise(std::move(call.exception_));
    return nullptr;
}

bool Hook::fits(Handle owner, Handle name) {
    return static_cast<bool>(definition(owner, name));
}

Hook::Hook(Handle owner, Handle name, Watch watch, Report report)
    : owner_(hold(owner)), name_(hold(name)), original_(hold(definition(owner, name))) {
    const bool is_static = Py_IS_TYPE(original_.ptr(), &PyStaticMethod_Type);
    wrapper_ = attempt(PyType_GenericAlloc(wrapperType(), 0));
    if (!wrapper_) throw std::bad_alloc();
    auto* wrapper = asWrapper(wrapper_.ptr());
    wrapper->call = invoke;
    wrapper->function = (is_static ? peek(original_, "__func__"_py) : Object(original_)).release().ptr();
    wrapper->watcher = new std::shared_ptr(std::make_shared<Watcher>(Watcher{std::move(watch), std::move(report)}));
    installed_ = is_static ? attempt(PyStaticMethod_New(wrapper_.ptr())) : wrapper_;
    if (!installed_ || PyObject_SetAttr(owner.ptr(), name.ptr(), installed_.ptr()) != 0) {
        PyErr_Clear();
        throw Error("cannot wrap " + text(name));
    }
}

Hook::~Hook() {
    asWrapper(wrapper_.ptr())->watcher->reset();
    if (definition(owner_, name_).is(installed_) && PyObject_SetAttr(owner_.ptr(), name_.ptr(), original_.ptr()) != 0) {
        PyErr_Clear();
    }
}

}  // namespace unspool::python
