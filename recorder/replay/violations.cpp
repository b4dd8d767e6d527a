#include "recorder/replay/violations.h"

#include <algorithm>
#include <map>
#include <set>

#include "recorder/format/text.h"
#include "recorder/replay/size_expression.h"

namespace unspool {

namespace {

using Number = SizeExpression::Number;

/// PyTorch treats 0 and 1 apart, and asks nothing of them.
constexpr std::int64_t smallest = 2;
constexpr std::int64_t largest = std::int64_t{1} << 30;
constexpr std::int64_t tried_in_a_row = 2048;
constexpr std::size_t most_guards = 400;
constexpr std::size_t most_dims = 32;
constexpr std::size_t most_failing = 4;

/// A symbol as `scale * dim + shift`.
struct Derivation {
    std::string dim;
    Number scale = 1, shift = 0;
};

Derivation derivationOf(const Size& size) {
    if (size.origin.name.empty()) return {size.symbol};
    const SizeExpression name(size.origin.name);
    const auto at = [&](Number root) { return name.value([&](const std::string&) { return root; }).value_or(root); };
    const auto roots = name.symbols();
    return roots.size() == 1 && at(1) > at(0) ? Derivation{roots[0], at(1) - at(0), at(0)}
                                              : Derivation{size.origin.name};
}

/// The sizes that were declared apart, and that guards make equal. Each is tied to the first of its kind.
class Ties {
public:
    explicit Ties(const Sizes& sizes) {
        const auto is_plain = [](const Size* each) {
            return each != nullptr && each->origin.declared == Declared::range &&
                   derivationOf(*each).dim == each->origin.name;
        };
        for (const auto& event : sizes.events) {
            const auto pair = event.what == SizeChange::guard || event.what == SizeChange::assertion
                                  ? SizeExpression(event.expression).equated()
                                  : std::nullopt;
            if (!pair || !is_plain(sizes.find(pair->first)) || !is_plain(sizes.find(pair->second))) continue;
            guards_.insert(&event);
            const auto *one = &rootOf(*sizes.find(pair->first)), *other = &rootOf(*sizes.find(pair->second));
            if (one->origin.name != other->origin.name)
                ties_[std::max(one, other)->origin.name] = {std::min(one, other), &event};
        }
    }

    const Size& rootOf(const Size& size) const {
        const auto* root = &size;
        while (ties_.contains(root->origin.name)) root = ties_.at(root->origin.name).first;
        return *root;
    }
    /// Null for a size that is tied to no earlier one.
    const SizeEvent* guardOf(const Size& size) const {
        return ties_.contains(size.origin.name) ? ties_.at(size.origin.name).second : nullptr;
    }
    bool isTie(const SizeEvent& guard) const { return guards_.contains(&guard); }

private:
    std::map<std::string, std::pair<const Size*, const SizeEvent*>> ties_;  // by the name of the Dim
    std::set<const SizeEvent*> guards_;
};

/// Sizes that are tied change together.
class Trial {
public:
    Trial(const Sizes& sizes, const Ties& ties, const Size& size)
        : sizes_(sizes),
          size_(size),
          own_(derivationOf(size)),
          example_(std::strtoll(size.example.c_str(), nullptr, 10)) {
        for (const auto& each : sizes.all)
            symbols_[each.symbol] = {
                derivationOf(ties.rootOf(each)),
                each.example.empty() ? std::nullopt : std::optional(std::strtold(each.example.c_str(), nullptr))};
        const SizeRange declared(size.origin.expression);
        is_open_ = !declared.high;
        low_ = std::min(std::max(declared.low.value_or(0), smallest), example_);
        high_ = std::clamp(declared.high.value_or(largest), std::min(example_, largest), largest);
        for (const auto& event : sizes.events) {
            if (event.what != SizeChange::guard && event.what != SizeChange::assertion) continue;
            if (ties.isTie(event)) continue;
            SizeExpression guard(event.expression);
            if (guards_.size() < most_guards && concerns(guard)) guards_.emplace_back(&event, std::move(guard));
        }
    }

    std::optional<Violation> run() {
        if (guards_.empty() || example_ < 0 || example_ > largest) return std::nullopt;
        Violation found{Violation::Kind::relation, &size_, own_.dim};
        const auto tried = candidates();
        std::vector<std::int64_t> passing;
        std::set<const SizeEvent*> failed;
        for (const auto value : tried) {
            const auto* guard = firstFailed(value);
            (guard == nullptr ? passing : found.failing).push_back(value);
            if (guard != nullptr) failed.insert(guard);
        }
        found.guards.assign(failed.begin(), failed.end());
        if (found.guards.empty() || passing.empty()) {
            found.kind = Violation::Kind::unproven;
            for (const auto& each : guards_) found.guards.push_back(each.first);
            return found;
        }
        classify(found, tried, passing);
        found.failing.resize(std::min(found.failing.size(), most_failing));
        return found;
    }

private:
    struct Symbol {
        Derivation derivation;
        std::optional<Number> example;
    };

    /// A Dim may be equated with a size that has no name, and a guard on data cannot be tried.
    bool concerns(const SizeExpression& guard) const {
        const auto symbols = guard.symbols();
        const auto is_own = [&](const std::string& each) {
            return symbols_.contains(each) && symbols_.at(each).derivation.dim == own_.dim;
        };
        const auto is_named = [&](const std::string& each) {
            return sizes_.find(each) != nullptr && sizes_.find(each)->origin.declared == Declared::range;
        };
        if (symbols.size() > 1 && (guard.equated() || size_.origin.declared != Declared::range) &&
            !std::ranges::all_of(symbols, is_named))
            return false;
        return std::ranges::any_of(symbols, is_own) && valueOf(guard, example_).value_or(0) != 0;
    }

    /// With every other Dim at its example.
    std::optional<Number> valueOf(const SizeExpression& guard, std::int64_t value) const {
        return guard.value([&](const std::string& name) -> std::optional<Number> {
            const auto found = symbols_.find(name);
            if (found == symbols_.end()) return std::nullopt;
            const auto& [dim, scale, shift] = found->second.derivation;
            return dim == own_.dim ? (static_cast<Number>(value) - own_.shift) / own_.scale * scale + shift
                                   : found->second.example;
        });
    }

    const SizeEvent* firstFailed(std::int64_t value) const {
        const auto found = std::ranges::find_if(
            guards_, [&](const auto& each) { return valueOf(each.second, value).value_or(1) == 0; });
        return found == guards_.end() ? nullptr : found->first;
    }

    std::int64_t step() const {
        return std::clamp<std::int64_t>(static_cast<std::int64_t>(std::min<Number>(own_.scale, largest)), 1, largest);
    }

    /// Every size near the lower end and near the example, and ever fewer beyond.
    std::vector<std::int64_t> candidates() const {
        std::set<std::int64_t> all;
        const auto add = [&](std::int64_t distance) {
            if (const auto value = example_ + distance * step(); value >= low_ && value <= high_) all.insert(value);
        };
        for (std::int64_t index = 0; index < tried_in_a_row; ++index) {
            add((low_ - example_) / step() + index);
            add(index - tried_in_a_row / 2);
        }
        for (auto distance = tried_in_a_row; distance < largest; distance *= 2) add(distance);
        add((high_ - example_) / step());
        return {all.begin(), all.end()};
    }

    /// The passing size that is nearest to one that fails.
    std::int64_t edge(std::int64_t passes, std::int64_t fails) const {
        while (std::abs(fails - passes) > step()) {
            const auto middle = passes + (fails - passes) / step() / 2 * step();
            (firstFailed(middle) == nullptr ? passes : fails) = middle;
        }
        return passes;
    }

    const Size* otherIn(const SizeEvent& guard) const {
        for (const auto& symbol : SizeExpression(guard.expression).symbols()) {
            if (symbols_.contains(symbol) && symbols_.at(symbol).derivation.dim != own_.dim) return sizes_.find(symbol);
        }
        return nullptr;
    }

    void classify(Violation& found, const std::vector<std::int64_t>& tried,
                  const std::vector<std::int64_t>& passing) const {
        const auto first = std::ranges::find(tried, passing.front());
        const auto last = std::ranges::find(tried, passing.back());
        found.allowed = {passing.front(), passing.back()};
        std::stable_partition(found.guards.begin(), found.guards.end(),
                              [&](const SizeEvent* each) { return otherIn(*each) != nullptr; });
        found.other = otherIn(*found.guards.front());
        // What passes was found with the other size at its example, and says nothing of this size by itself.
        if (found.other != nullptr) {
            if (SizeExpression(found.guards.front()->expression).equated()) found.kind = Violation::Kind::equal;
        } else if (passing.size() == 1) {
            found.kind = Violation::Kind::fixed;
        } else if (last - first + 1 == std::ssize(passing)) {
            found.kind = Violation::Kind::narrowed;
            if (first != tried.begin()) found.allowed.low = edge(*first, first[-1]);
            if (last + 1 != tried.end()) found.allowed.high = edge(*last, last[1]);
            found.tightest =
                firstFailed(first != tried.begin() ? *found.allowed.low - step() : *found.allowed.high + step());
            if (last + 1 == tried.end() && is_open_) found.allowed.high.reset();
        } else {
            found.stride = passing[1] - passing[0];
            const auto in_stride = [&](std::int64_t each) { return (each - example_) % found.stride == 0; };
            if (std::count_if(first, last + 1, in_stride) != std::ssize(passing) ||
                !std::ranges::all_of(passing, in_stride))
                return;
            found.kind = Violation::Kind::multiple;
            if (is_open_) found.allowed.high.reset();
            if (!is_open_ && firstFailed(high_ - (high_ - example_) % found.stride) == nullptr)
                found.allowed.high = high_ - (high_ - example_) % found.stride;
        }
    }

    const Sizes& sizes_;
    const Size& size_;
    Derivation own_;
    std::int64_t example_, low_ = 0, high_ = 0;
    bool is_open_ = false;
    std::map<std::string, Symbol> symbols_;
    std::vector<std::pair<const SizeEvent*, SizeExpression>> guards_;
};

/// It lists them in its first line, or else mentions them.
bool isBlamedIn(std::string_view message, const Size& size, const std::string& dim) {
    const auto line = firstLine(message);
    const auto open = line.find('(');
    if (open == std::string_view::npos || !contains(line, ")!")) return true;
    const auto names = split(line.substr(open + 1, line.rfind(")!") - open - 1), ',');
    const auto is_own = [&](std::string_view each) {
        return trimmed(each) == dim || trimmed(each) == size.origin.name || trimmed(each) == size.origin.source;
    };
    return std::ranges::any_of(names, is_own) || (size.origin.name.empty() && contains(message, size.origin.source));
}

}  // namespace

const SizeEvent* refusalOf(const Recording& recording, CompileId compile) {
    const auto& events = sizesOf(recording, compile).events;
    const auto found = std::ranges::find(events, SizeChange::refusal, &SizeEvent::what);
    return found == events.end() ? nullptr : &*found;
}

std::vector<Violation> violationsOf(const Recording& recording, CompileId compile, std::string_view message) {
    const auto& sizes = sizesOf(recording, compile);
    std::vector<Violation> all;
    std::set<std::string> dims;
    const Ties ties(sizes);
    for (const auto& size : sizes.all) {
        if (size.origin.what != SizeChange::made || size.origin.declared == Declared::automatic ||
            dims.size() == most_dims)
            continue;
        const auto dim = derivationOf(size).dim;
        if (const auto* tie = ties.guardOf(size)) {
            if (dims.insert(dim).second) all.push_back({Violation::Kind::equal, &size, dim, &ties.rootOf(size), {tie}});
            continue;
        }
        if (!isBlamedIn(message, size, dim) || !dims.insert(dim).second) continue;
        auto found = Trial(sizes, ties, size).run();
        if (!found || (size.origin.declared == Declared::dynamic && found->kind != Violation::Kind::fixed)) continue;
        const auto is_twin = [&](const Violation& each) { return each.other == &size && found->other == each.size; };
        if (std::ranges::none_of(all, is_twin)) all.push_back(*std::move(found));
    }
    // What cannot be proved is often a long guard that has little to do with the model. It comes last.
    std::ranges::stable_sort(all, {}, [](const Violation& each) {
        return std::pair(each.kind == Violation::Kind::unproven, each.guards.front());
    });
    return all;
}

}  // namespace unspool
