#include "engine/native/cpython/api.h"

#include <pthread.h>

namespace unspool::native {

Handle Arguments::named(std::string_view name) const {
    for (std::size_t index = 0; index < items(names).size(); ++index) {
        if (view(items(names)[index]) == name) return all[count() + index];
    }
    return {};
}

Object Arguments::keywords() const {
    auto made = checked(PyDict_New());
    for (std::size_t index = 0; index < items(names).size(); ++index)
        checked(PyDict_SetItem(made.ptr(), items(names)[index], all[count() + index]));
    return made;
}

Gathered::Gathered(Handle first, Arguments rest)
    : all_(checked(PyTuple_New(static_cast<Py_ssize_t>(rest.all.size()) + 1))), names_(hold(rest.names)) {
    Py_ssize_t index = 0;
    PyTuple_SET_ITEM(all_.ptr(), index++, first.inc_ref().ptr());
    for (PyObject* each : rest.all) PyTuple_SET_ITEM(all_.ptr(), index++, Py_NewRef(each));
}

Gathered::Gathered(Handle tuple, Handle dict) : all_(hold(tuple)) {
    if (!python::present(dict) || PyDict_GET_SIZE(dict.ptr()) == 0) return;
    std::vector<PyObject*> all(items(tuple).begin(), items(tuple).end());
    std::vector<PyObject*> names;
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(dict.ptr(), &at, &name, &value) != 0;) {
        if (!PyUnicode_Check(name)) fail(PyExc_TypeError, "keywords must be strings");
        names.push_back(name);
        all.push_back(value);
    }
    all_ = tupleOf(all);
    names_ = tupleOf(names);
}

bool stackRunsLow() {
    static constexpr std::uintptr_t reserve = 192 << 10;
    thread_local const std::uintptr_t lowest = [] {
        pthread_attr_t attributes;
        void* start = nullptr;
        std::size_t size = 0;
        if (pthread_getattr_np(pthread_self(), &attributes) != 0) return std::uintptr_t{0};
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
        return reinterpret_cast<std::uintptr_t>(start) + std::min(reserve, size / 4);
    }();
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) < lowest;
}

Mode& mode() {
    thread_local Mode current = Mode::off;
    return current;
}

void translateException() noexcept {
    try {
        throw;
    } catch (const Raised&) {
        if (PyErr_Occurred() == nullptr)
            PyErr_SetString(PyExc_SystemError, "unspool's native engine lost an exception");
    } catch (python::Interruption& interruption) {
        python::raise(std::move(interruption.exception));
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_Format(PyExc_SystemError, "unspool's native engine failed: %s", error.what());
    }
}

}  // namespace unspool::native
