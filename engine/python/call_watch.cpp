#include "engine/python/call_watch.h"

#include <unordered_map>

namespace unspool::python {
namespace {

std::unordered_multimap<PyObject*, const CallWatch*>& callWatches() {
    static auto& all = *new std::unordered_multimap<PyObject*, const CallWatch*>;
    return all;
}

void setVectorcall(Handle function, vectorcallfunc entry) {
    auto* object = reinterpret_cast<PyFunctionObject*>(function.ptr());
#if PY_VERSION_HEX >= 0x030C0000
    PyFunction_SetVectorcall(object, entry);
#else
    object->vectorcall = entry;
#endif
}

}  // namespace

CallWatch::CallWatch(Handle function, std::function<void(Handle)> heard)
    : function_(hold(function)), heard_(std::move(heard)) {
    const auto other = callWatches().find(function.ptr());
    original_ = other == callWatches().end() ? PyVectorcall_Function(function.ptr()) : other->second->original_;
    callWatches().emplace(function.ptr(), this);
    setVectorcall(function, called);
}

CallWatch::~CallWatch() {
    std::erase_if(callWatches(), [&](const auto& each) { return each.second == this; });
    if (!callWatches().contains(function_.ptr())) setVectorcall(function_, original_);
}

PyObject* CallWatch::called(PyObject* function, PyObject* const* arguments, std::size_t count, PyObject* keywords) {
    const auto [first, last] = callWatches().equal_range(function);
    const auto original = first->second->original_;
    // Hearing may collect garbage, and with it a watch.
    std::vector<std::function<void(Handle)>> hearers;
    for (auto each = first; each != last && PyVectorcall_NARGS(count) > 0; ++each)
        hearers.push_back(each->second->heard_);
    try {
        for (const auto& heard : hearers) heard(arguments[0]);
    } catch (const std::exception&) {
        PyErr_Clear();  // the program's call goes on, unheard
    }
    return original(function, arguments, count, keywords);
}

}  // namespace unspool::python
