// Notices another thread's writes. What is replayed is read at the trace's end, so those would pass for its own.
#include "engine/native/cpython/live_frame.h"
#include "engine/native/guards/outside.h"
#include "engine/native/values/contents.h"

namespace unspool::native {
namespace {

/// A container that is larger cannot be compared after each write, and counts as disturbed.
constexpr Py_ssize_t most_compared = 4096;
/// Of a list that the trace only appends to, the length and this many of the latest items are compared.
constexpr std::size_t most_appended_compared = 256;

std::size_t mixed(std::size_t state, Handle object) {
    return state * 1'000'003 + reinterpret_cast<std::uintptr_t>(object.ptr());
}

}  // namespace

bool OutsideObjects::hasOtherThreads() {
    return PyThreadState_Next(PyInterpreterState_ThreadHead(PyInterpreterState_Get())) != nullptr;
}

void OutsideObjects::checkUnchanged(Handle first, Handle now) {
    if (first.is(now) || !(began_among_threads_ || hasOtherThreads())) return;
    disturbed_ |= !first || !now || !isConstant(now) || !sameConstant(first, now);
}

std::size_t OutsideObjects::stateOf(const Target& target) {
    const Untraced scope;
    if (target.kind == Target::Kind::class_entry)
        return mixed(0, python::entry(dictOfClass(asType(target.object)), target.place));
    if (target.kind == Target::Kind::place) {
        const auto value = native::readPlace(target.object, target.place);
        // A getter may make a new number each time.
        const auto hash = value && familyOf(value) == Family::atom ? PyObject_Hash(value.ptr()) : -1;
        PyErr_Clear();
        return hash == -1 ? mixed(0, value) : static_cast<std::size_t>(hash);
    }
    const auto& known = *find(target.object);
    if (!known.replaced && !known.written) {
        const auto all = items(target.object);
        const auto appended = all.size() - std::min(all.size(), items(known.before).size());
        std::size_t state = all.size();
        for (PyObject* each : all.last(std::min(appended, most_appended_compared))) state = mixed(state, each);
        return state;
    }
    const Handle compared = known.replaced ? target.object : known.written;
    disturbed_ |= sizeOf(compared) > most_compared;
    if (disturbed_) return 0;
    std::size_t state = 0;
    const auto contents = contentsOf(compared);
    for (std::size_t at = 0; at < items(contents).size(); at += known.replaced ? 1 : 2)
        state = mixed(state, known.replaced ? items(contents)[at] : python::entry(target.object, items(contents)[at]));
    return state;
}

void OutsideObjects::beforeWrite(Target target) {
    if (!hasOtherThreads()) return;
    const auto [place, is_new] = targets_.try_emplace({target.object.ptr(), target.place.ptr()}, target);
    auto& kept = place->second;
    if (!is_new && !kept.settled) return;
    if (!is_new) disturbed_ |= stateOf(kept) != kept.state;
    kept.settled = false;
    kept.depth = depth_;
    unsettled_.push_back(&kept);
}

// A write is over when an instruction begins in its frame or a caller's: until then it may be calling Python code.
void OutsideObjects::noteStates() {
    std::erase_if(unsettled_, [this](Target* each) {
        if (each->depth < depth_) return false;
        each->state = stateOf(*each);
        return each->settled = true;
    });
}

bool OutsideObjects::wasDisturbed() {
    for (const auto& [key, each] : targets_) disturbed_ |= each.settled && stateOf(each) != each.state;
    return disturbed_;
}

}  // namespace unspool::native
