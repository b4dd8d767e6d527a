#include "engine/backend/caches.h"

#include "recorder/format/cache_key.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::backend {

using namespace python;

CacheEntry readCache(CacheKind kind, Handle details, bool backward) {
    const auto field = [&](Handle name) { return cut(text(entry(details, name)), limits::message, limits::cut_mark); };
    CacheEntry cache{kind, fromWord<CacheState>(field("cache_state"_py)).value_or(CacheState::off), backward,
                     field("key"_py)};
    cache.reason = field(cache.state == CacheState::bypass ? "cache_bypass_reason"_py : "cache_status_detailed"_py);
    if (cache.state == CacheState::miss) cache.guard = field("cache_status_guard_expr"_py);
    cache.saved = integer(entry(details, "time_saved_ns"_py)).value_or(0) / 1000;
    if (const auto saved = entry(details, "time_saved_ms"_py); saved && PyFloat_Check(saved.ptr()))
        cache.saved = static_cast<Microseconds>(PyFloat_AS_DOUBLE(saved.ptr()) * 1000);
    cache.parts = keyParts(entry(details, "components"_py));
    return cache;
}

std::string keyParts(Handle lines) {
    std::string parts;
    for (PyObject* each : items(lines)) addKeyPart(parts, text(each));
    return parts;
}

std::string keyParts(Handle pickler, Handle details) {
    if (!pickler || !details) return {};
    PyObject* lines = PyObject_CallMethodOneArg(pickler.ptr(), ("debug_lines"_py).ptr(), details.ptr());
    // The pickler has exceptions of its own, which the program would never have met.
    if (lines == nullptr && PyErr_ExceptionMatches(PyExc_Exception) != 0 &&
        PyErr_ExceptionMatches(PyExc_TimeoutError) == 0)
        PyErr_Clear();
    return keyParts(attempt(lines));
}

}  // namespace unspool::backend
