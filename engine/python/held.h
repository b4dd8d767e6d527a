// Facts about Python objects, looked up by identity.
#pragma once

#include <unordered_map>
#include <vector>

#include "engine/python/object.h"

namespace unspool::python {

/// Addresses are reused, so each object is held while its fact is. `sweep` lets go of those that nobody else holds,
/// which keeps a long trace's memory flat. References to facts stay valid until then.
template <class Fact>
class Held {
public:
    Fact* find(Handle object) {
        const auto found = entries_.find(object.ptr());
        return found == entries_.end() ? nullptr : &found->second.fact;
    }

    Fact& add(Handle object, Fact fact) {
        return entries_.insert_or_assign(object.ptr(), Entry{hold(object), std::move(fact)}).first->second.fact;
    }

    void erase(Handle object) { entries_.erase(object.ptr()); }

    template <class Visit>
    void each(const Visit& visit) {
        for (auto& [address, entry] : entries_) visit(Handle(address), entry.fact);
    }

    /// Constant time a call on average: it looks only once the table has doubled.
    void sweep() {
        if (entries_.size() < threshold_) return;
        std::erase_if(entries_, [](const auto& entry) { return Py_REFCNT(entry.first) == 1; });
        threshold_ = std::max(smallest_threshold, 2 * entries_.size());
    }

private:
    struct Entry {
        Object object;
        Fact fact;
    };

    // Few enough that garbage goes before Python's collector counts it.
    static constexpr std::size_t smallest_threshold = 128;

    std::unordered_map<PyObject*, Entry> entries_;
    std::size_t threshold_ = smallest_threshold;
};

}  // namespace unspool::python
