#include "engine/backend/backward_timer.h"

#include <map>
#include <unordered_set>

#include "engine/capture/tensor.h"

namespace unspool::backend {

using namespace python;

namespace {

/// By their numbers, the latest first. Those that only add to a leaf's gradient have none.
std::map<std::int64_t, Object, std::greater<>> nodesUnder(Handle roots) {
    std::vector<Object> found;
    std::unordered_set<PyObject*> seen;
    const auto add = [&](Handle node) {
        if (present(node) && seen.insert(node.ptr()).second) found.push_back(hold(node));
    };
    for (PyObject* each : items(roots))
        add(capture::isTensor(each) ? capture::gradFnOf(each) : attribute(each, "node"_py));
    std::map<std::int64_t, Object, std::greater<>> numbered;
    for (std::size_t index = 0; index < found.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows
        const auto node = found[index];
        const auto edges = attribute(node, "next_functions"_py);
        for (PyObject* edge : items(edges)) add(items(edge).empty() ? nullptr : items(edge)[0]);
        if (const auto number = integer(call(attribute(node, "_sequence_nr"_py)))) numbered.emplace(*number, node);
    }
    return numbered;
}

}  // namespace

struct BackwardTimer::State {
    std::vector<Forward> forwards;
    std::vector<Part> parts = {};
    bool is_open = false;  // the last part has not ended

    void cross(std::optional<std::size_t> forward) {
        if (std::exchange(is_open, false)) {
            auto& part = parts.back();
            part.span.host = nanosecondsFrom(part.began, HostClock::now());
            part.span.ended = forwards[part.forward].clock.mark();
        }
        if (!forward) return;
        auto event = forwards[*forward].clock.mark();
        parts.push_back({*forward, HostClock::now(), {0, std::move(event)}});
        is_open = true;
    }
};

struct BackwardTimer::Border {
    std::weak_ptr<State> state;
    std::optional<std::size_t> forward;  // none for nodes that no timed call made
};

std::int64_t nextNodeNumber() {
    return integer(call(peek(imported("torch._C"_py), "_autograd"_py, "_get_sequence_nr"_py))).value_or(0);
}

PyObject* BackwardTimer::reached(PyObject* self, PyObject* /*gradients*/) {
    const auto& border = *static_cast<Border*>(PyCapsule_GetPointer(self, nullptr));
    try {
        const Untraced untraced;
        if (const auto state = border.state.lock()) state->cross(border.forward);
    } catch (Interruption& interruption) {
        raise(std::move(interruption.exception));
        return nullptr;
    }
    return Py_NewRef(Py_None);
}

BackwardTimer::BackwardTimer(Handle roots, std::vector<Forward> forwards)
    : state_(std::make_shared<State>(State{std::move(forwards)})) {
    static PyMethodDef definition{"timed", reached, METH_O, nullptr};
    const auto& all = state_->forwards;
    std::optional<std::size_t> running;
    for (const auto& [number, node] : nodesUnder(roots)) {
        const auto next = std::ranges::upper_bound(all, number, {}, &Forward::end_node);
        std::optional<std::size_t> owner;
        if (next != all.end() && next->first_node <= number) owner = static_cast<std::size_t>(next - all.begin());
        if (std::exchange(running, owner) == owner) continue;
        const auto capsule = attempt(PyCapsule_New(new Border{state_, owner}, nullptr, [](PyObject* self) {
            delete static_cast<Border*>(PyCapsule_GetPointer(self, nullptr));
        }));
        const auto hook = capsule ? attempt(PyCFunction_New(&definition, capsule.ptr())) : Object();
        hooks_.push_back(call(attribute(node, "register_prehook"_py), hook));
    }
}

void BackwardTimer::setAside(SetAside why) {
    if (state_->is_open) state_->parts.back().aside = std::max(state_->parts.back().aside, why);
}

std::vector<BackwardTimer::Part> BackwardTimer::finish() {
    state_->cross(std::nullopt);
    for (const auto& each : std::exchange(hooks_, {})) call(attribute(each, "remove"_py));
    return std::move(state_->parts);
}

}  // namespace unspool::backend
