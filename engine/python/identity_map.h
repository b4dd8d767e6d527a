// Facts about Python objects, looked up by identity.
#pragma once

#include <vector>

#include "engine/python/object.h"
#include "recorder/format/error.h"
#include "recorder/format/flat_map.h"

namespace unspool::python {

/// Addresses are reused, so each object is held while its fact is. `sweep` lets go of those that nobody else holds,
/// which keeps a long trace's memory flat. References to facts stay valid until then.
template <class Fact>
class IdentityMap {
public:
    IdentityMap() = default;
    IdentityMap(const IdentityMap&) = delete;
    IdentityMap& operator=(const IdentityMap&) = delete;
    ~IdentityMap() {
        facts_.each([](PyObject* object, const Fact&) { Py_DECREF(object); });
    }

    Fact* find(Handle object) { return facts_.find(object.ptr()); }

    Fact& add(Handle object, Fact fact) {
        if (!object) throw Error("this PyTorch lacks a field that unspool needs");
        if (find(object) == nullptr) young_.push_back(object.inc_ref().ptr());
        return facts_[object.ptr()] = std::move(fact);
    }

    template <class Visit>
    void each(const Visit& visit) {
        facts_.each(visit);
    }

    /// Most trackers die within a few steps. Those go at once, while they are in the cache and before Python's
    /// collector counts them. The rest are looked at whenever the table has doubled.
    void sweep() {
        if (young_.size() < most_young) return;
        const bool whole = facts_.size() >= threshold_;
        if (whole) {
            young_.clear();
            each([this](Handle object, const Fact&) { young_.push_back(object.ptr()); });
        }
        for (PyObject* object : young_) {
            if (Py_REFCNT(object) > 1) continue;
            facts_.erase(object);
            Py_DECREF(object);
        }
        young_.clear();
        if (whole) threshold_ = std::max(smallest_threshold, 2 * facts_.size());
    }

private:
    static constexpr std::size_t most_young = 24;
    static constexpr std::size_t smallest_threshold = 256;

    StableMap<PyObject*, Fact> facts_;
    std::vector<PyObject*> young_;  // added since the last sweep
    std::size_t threshold_ = smallest_threshold;
};

}  // namespace unspool::python
