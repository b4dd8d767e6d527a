// Facts about Python objects, looked up by identity.
#pragma once

#include <bit>
#include <deque>
#include <vector>

#include "engine/python/object.h"
#include "recorder/format/error.h"

namespace unspool::python {

/// Addresses are reused, so each object is held while its fact is. `sweep` lets go of those that nobody else holds,
/// which keeps a long trace's memory flat. References to facts stay valid until then.
///
/// An open-addressed table: the tracer evicts our data from the cache between any two steps, so each pointer
/// that a lookup follows is a miss.
template <class Fact>
class Held {
public:
    Held() = default;
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() {
        for (const auto& each : table_) Py_XDECREF(each.object);
    }

    Fact* find(Handle object) { return placeOf(object.ptr()).fact; }

    Fact& add(Handle object, Fact fact) {
        if (!object) throw Error("this PyTorch lacks a field that unspool needs");
        if (auto* known = find(object)) return *known = std::move(fact);
        if (2 * ++size_ > table_.size()) rebuild(2 * table_.size());
        if (spare_.empty()) spare_.push_back(&facts_.emplace_back());
        auto* place = spare_.back();
        spare_.pop_back();
        placeOf(object.ptr()) = {object.inc_ref().ptr(), place};
        return *place = std::move(fact);
    }

    template <class Visit>
    void each(const Visit& visit) {
        for (const auto& entry : table_) {
            if (entry.object != nullptr) visit(Handle(entry.object), *entry.fact);
        }
    }

    /// Constant time a call on average: it looks only once the table has doubled.
    void sweep() {
        if (size_ < threshold_) return;
        for (auto& entry : table_) {
            if (entry.object == nullptr || Py_REFCNT(entry.object) > 1) continue;
            Py_DECREF(entry.object);
            spare_.push_back(entry.fact);
            entry = {};
            --size_;
        }
        threshold_ = std::max(smallest_threshold, 2 * size_);
        rebuild(std::bit_ceil(2 * threshold_));
    }

private:
    struct Entry {
        PyObject* object = nullptr;
        Fact* fact = nullptr;
    };

    // Few enough that garbage goes before Python's collector counts it.
    static constexpr std::size_t smallest_threshold = 120;

    Entry& placeOf(PyObject* object) {
        constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
        for (auto index = reinterpret_cast<std::uintptr_t>(object) * golden_ratio >> 32U;; ++index) {
            auto& entry = table_[index & (table_.size() - 1)];
            if (entry.object == object || entry.object == nullptr) return entry;
        }
    }

    void rebuild(std::size_t capacity) {
        std::vector<Entry> before(capacity);
        before.swap(table_);
        for (const auto& entry : before) {
            if (entry.object != nullptr) placeOf(entry.object) = entry;
        }
    }

    std::vector<Entry> table_ = std::vector<Entry>(16);
    std::deque<Fact> facts_;
    std::vector<Fact*> spare_;
    std::size_t size_ = 0;
    std::size_t threshold_ = smallest_threshold;
};

}  // namespace unspool::python
