// Tables for what is looked up at every step. The traced program evicts our data from the cache between any two
// steps, so each pointer that a lookup follows is a miss, and `std::unordered_map` follows three.
#pragma once

#include <cstdint>
#include <deque>
#include <type_traits>
#include <utility>
#include <vector>

namespace unspool {

/// A key is an address, an id, a number or a pair of those, and is never zero. Adding or erasing moves the values.
template <class Key, class Value>
class FlatMap {
public:
    std::size_t size() const { return size_; }
    bool contains(Key key) const { return find(key) != nullptr; }

    const Value* find(Key key) const {
        const auto& entry = table_[placeOf(key)];
        return entry.key == Key{} ? nullptr : &entry.value;
    }
    Value* find(Key key) { return const_cast<Value*>(std::as_const(*this).find(key)); }

    Value valueOrDefault(Key key) const {
        const auto* found = find(key);
        return found == nullptr ? Value{} : *found;
    }

    Value& operator[](Key key) {
        if (auto* known = find(key)) return *known;
        if (2 * ++size_ > table_.size()) grow();
        return (table_[placeOf(key)] = {key, {}}).value;
    }

    /// Moves later entries back into the hole, so that no search ends early at it.
    void erase(Key key) {
        auto hole = placeOf(key);
        if (table_[hole].key == Key{}) return;
        for (auto next = wrapped(hole + 1); table_[next].key != Key{}; next = wrapped(next + 1)) {
            if (wrapped(next - homeOf(table_[next].key)) < wrapped(next - hole)) continue;
            table_[hole] = std::move(table_[next]);
            hole = next;
        }
        table_[hole] = {};
        --size_;
    }

    template <class Visit>
    void each(const Visit& visit) const {
        for (const auto& entry : table_) {
            if (entry.key != Key{}) visit(entry.key, entry.value);
        }
    }

private:
    struct Entry {
        Key key{};
        Value value{};
    };

    template <class Part>
    static std::uint64_t mixed(Part part) {
        constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
        if constexpr (std::is_pointer_v<Part>) {
            return reinterpret_cast<std::uintptr_t>(part) * golden_ratio;
        } else if constexpr (std::is_scalar_v<Part>) {
            return static_cast<std::uint64_t>(part) * golden_ratio;
        } else {
            return (mixed(part.first) + (mixed(part.second) >> 16U)) * golden_ratio;
        }
    }

    std::size_t wrapped(std::size_t index) const { return index & last_; }
    std::size_t homeOf(Key key) const { return wrapped(mixed(key) >> 32U); }

    std::size_t placeOf(Key key) const {
        auto index = homeOf(key);
        while (table_[index].key != key && table_[index].key != Key{}) index = wrapped(index + 1);
        return index;
    }

    void grow() {
        auto before = std::exchange(table_, std::vector<Entry>(2 * table_.size()));
        last_ = table_.size() - 1;
        for (auto& entry : before) {
            if (entry.key != Key{}) table_[placeOf(entry.key)] = std::move(entry);
        }
    }

    std::size_t last_ = 15, size_ = 0;
    std::vector<Entry> table_ = std::vector<Entry>(last_ + 1);
};

/// The same, but a value stays where it is until it is erased.
template <class Key, class Value>
class StableMap {
public:
    StableMap() = default;
    StableMap(const StableMap&) = delete;
    StableMap& operator=(const StableMap&) = delete;

    std::size_t size() const { return places_.size(); }
    bool contains(Key key) const { return places_.contains(key); }
    Value* find(Key key) const { return places_.valueOrDefault(key); }

    Value& operator[](Key key) {
        auto*& place = places_[key];
        if (place != nullptr) return *place;
        if (spare_.empty()) return *(place = &values_.emplace_back());
        place = spare_.back();
        spare_.pop_back();
        return *place;
    }

    /// The value is destroyed last, when the table is in order.
    void erase(Key key) {
        auto* place = find(key);
        if (place == nullptr) return;
        places_.erase(key);
        spare_.push_back(place);
        std::exchange(*place, {});
    }

    template <class Visit>
    void each(const Visit& visit) const {
        places_.each([&](Key key, Value* value) { visit(key, *value); });
    }

private:
    FlatMap<Key, Value*> places_;
    std::deque<Value> values_;
    std::vector<Value*> spare_;
};

}  // namespace unspool
