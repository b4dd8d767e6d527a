#include "engine/backend/call_plan.h"

#include "engine/backend/clock.h"
#include "engine/capture/tensor.h"
#include "engine/python/frame.h"
#include "recorder/format/text.h"

namespace unspool::backend {

using namespace python;

namespace {

bool runsIn(Handle frame, std::initializer_list<std::string_view> places) {
    const auto path = text(peek(codeOf(frame), "co_filename"_py));
    return std::ranges::any_of(places, [&](std::string_view each) { return contains(path, each); });
}

void describeInput(Handle value, int depth, int& tensors_left, std::string& words) {
    constexpr int deepest = 3;
    constexpr std::size_t most_items = 64;
    if (!value || tensors_left == 0) return;
    if (capture::isTensor(value)) {
        --tensors_left;
        words += capture::readTensor(value).brief();
    } else if (PyBool_Check(value.ptr()) || value.is_none()) {
        words += value.is_none() ? 'N' : isTrue(value) ? 'T' : 'F';
    } else if (depth < deepest) {
        const auto held = PyDict_Check(value.ptr()) ? attempt(PyDict_Values(value.ptr())) : hold(value);
        for (std::size_t index = 0; index < std::min(items(held).size(), most_items); ++index)
            describeInput(hold(items(held)[index]), depth + 1, tensors_left, words);
    }
}

}  // namespace

// Calls take turns in runs, so that most find the processor's caches as their own kind left them. After the first
// pair of runs the order is shuffled, lest it keep step with something that the program does at regular times.
bool isEagerTurn(std::int64_t call) {
    constexpr std::int64_t first = 5;
    constexpr std::int64_t run_length = 4;
    constexpr std::int64_t dense_runs = 64;
    if (call < first || call >= most_sampled_calls) return false;
    const auto run = (call - first) / run_length;
    const std::int64_t group_size = run < dense_runs ? 2 : 16;
    const auto shuffled = static_cast<std::uint64_t>(run / group_size) * 0x9E3779B97F4A7C15U >> 56U;
    return run % group_size == static_cast<std::int64_t>(shuffled) * group_size / 256;
}

bool isPyTorchsOwn(Handle frame) {
    const auto caller = callerOf(frame);
    return isTrue(peek(variableNamed(frame, "self"_py), "export"_py)) ||
           (caller && runsIn(caller, {"/torch/_higher_order_ops/", "/torch/nn/attention/", "/torch/_functorch/",
                                      "/torch/_dynamo/compiled_autograd.py", "/torch/_export/", "/torch/export/"}));
}

bool isCheckpointed(Handle frame) {
    const auto core = imported("torch._C"_py);
    if (integer(call(peek(core, "_current_graph_task_id"_py))).value_or(-1) != -1) return true;
    // The checkpointing that hooks into a module leaves no frame, but it does take over the saving of tensors.
    const auto hooks = call(peek(core, "_autograd"_py, "_top_saved_tensors_default_hooks"_py), Handle(Py_True));
    if (!items(hooks).empty() && contains(text(attribute(items(hooks)[0], "__module__"_py)), "checkpoint")) return true;
    for (auto each = callerOf(frame); each; each = callerOf(each)) {
        if (runsIn(each, {"/torch/utils/checkpoint.py"})) return true;
    }
    return false;
}

void runUncompiled(Handle frame) {
    setFrameCallback(Py_None);
    // Under fullgraph=True, the wrapper raises if no frame was compiled.
    if (!isTrue(variableNamed(frame, "fullgraph_count_enabled"_py))) return;
    const auto count = peek(imported("torch._dynamo.eval_frame"_py), "set_fullgraph_compiled_frame_count"_py);
    for (const long value : {-1, 1}) call(count, own(PyLong_FromLong(value)));
}

std::int64_t hashOfInputs(Handle frame, int object) {
    constexpr std::size_t stored_bits = (std::size_t{1} << 47U) - 1;
    auto words = std::to_string(object) + (capture::gradEnabled() ? "g" : "");
    int tensors_left = 16;
    for (const Handle name : {"args"_py, "kwargs"_py})
        describeInput(variableNamed(frame, name), 0, tensors_left, words);
    return static_cast<std::int64_t>(std::hash<std::string>()(words) & stored_bits);
}

}  // namespace unspool::backend
