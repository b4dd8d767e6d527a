#include "recorder/format/differences.h"

#include <algorithm>
#include <set>

#include "recorder/format/formatted.h"
#include "recorder/format/guard_failure.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/format/wire.h"

namespace unspool {
namespace {

constexpr std::size_t most_changes = 40;

/// How well a difference that we found answers to the guard that PyTorch named. Zero if not at all.
std::size_t fitOf(const Change& found, const Change& named) {
    if (found.aspect == Aspect::mode || named.aspect == Aspect::mode) {
        const bool is_named = named.source.empty() || contains(named.source, found.source) ||
                              (found.source == "inference" && contains(named.source, "grad"));
        return found.aspect == named.aspect && is_named ? 1 + (found.source == "inference" ? 1 : 0) : 0;
    }
    if (named.aspect == Aspect::inference || named.aspect == Aspect::aliasing ||
        !checkMentions(named.check, found.source))
        return 0;
    if (named.check.starts_with("tensor '")) {
        if (found.source != named.source) return 0;
        if (named.aspect == Aspect::condition)
            return found.aspect == Aspect::size || found.aspect == Aspect::stride ? 0 : 1;
        return found.aspect != named.aspect ? 1 : found.dimension == named.dimension ? 3 : 2;
    }
    const bool on_it = found.aspect == Aspect::size
                           ? contains(named.check, formatted("{}.size()[{}]", found.source, found.dimension))
                           : found.aspect == Aspect::stride && contains(named.check, found.source + ".stride()");
    // What is missing is better told by its container's keys or length.
    return (found.aspect == Aspect::presence ? 1 : 1 + found.source.size()) + (on_it ? named.check.size() : 0);
}

std::string subjectOf(const Change& change) {
    switch (change.aspect) {
        case Aspect::size: return formatted("{}.size({})", change.source, change.dimension);
        case Aspect::stride: return change.source + ".stride()";
        case Aspect::rank: return change.source + ".shape";
        case Aspect::dtype:
        case Aspect::device:
        case Aspect::layout:
        case Aspect::requires_grad: return formatted("{}.{}", change.source, word(change.aspect));
        case Aspect::inference: return change.source + ".is_inference()";
        case Aspect::length: return formatted("len({})", change.source);
        case Aspect::keys: return change.source + ".keys()";
        case Aspect::value:
        case Aspect::type:
        case Aspect::presence:
        case Aspect::identity: return change.source;
        default: return change.check;
    }
}

}  // namespace

std::vector<Change> changesFrom(std::vector<Difference> differences, const Change& named) {
    const auto fit = [&](const Difference& each) { return fitOf(each.change, named); };
    std::vector<Change> all{named};
    if (const auto best = std::ranges::max_element(differences, {}, fit); best != differences.end() && fit(*best) > 0) {
        all.front() = std::move(best->change);
        all.front().check = named.check;
        all.front().place = named.place;
        differences.erase(best);
    }
    for (auto& each : differences) {
        if (each.guarded && all.size() < most_changes) all.push_back(std::move(each.change));
    }
    return all;
}

/// A size changes in many tensors at once, so each aspect counts once, and the number of changes only breaks ties.
std::pair<int, std::size_t> distanceOf(const std::vector<Change>& changes) {
    std::set<Aspect> aspects;
    for (const auto& each : changes) aspects.insert(each.aspect);
    int distance = 0;
    for (const auto each : aspects)
        distance += each == Aspect::size ? 2 : each == Aspect::value || each == Aspect::stride ? 3 : 4;
    return {distance, changes.size()};
}

void storeChanges(ProblemRow& made, const std::vector<Change>& changes, const std::vector<std::string>& reasons) {
    const auto& named = changes.front();
    made.title = made.guard = subjectOf(named);
    if (named.aspect != Aspect::aliasing) {
        made.was = named.was;
        made.now = named.now;
    }
    // These two fields name a dtype as PyTorch's guard does.
    if (const auto worded = readGuardFailure(named.check);
        named.aspect == Aspect::dtype && worded.aspect == Aspect::dtype) {
        made.was = worded.was;
        made.now = worded.now;
    }
    for (const auto& each : reasons) made.message.text += (made.message.text.empty() ? "" : "\n") + each;
    made.message.text = cut(made.message.text, limits::message, limits::cut_mark);
    for (const auto& each : changes) appendEntry(made.changes.text, each);
}

}  // namespace unspool
