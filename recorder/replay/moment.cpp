#include "recorder/replay/moment.h"

#include <algorithm>

#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// Follows Python's rules from the shape of the call. The values are the ones that the tracer really bound.
std::vector<Argument> argumentsOf(const Recording& recording, const FramePosition& position, const FrameState& now) {
    const auto& frame = position.frame;
    const auto start = firstStepOf(recording, frame.id);
    const auto locals = variablesAt(recording, owner(frame.id), SlotKind::local, start);
    const auto keywords = split(frame.keywords, ',');
    const auto parameters = split(position.code.parameters, ',');
    bool positional_only = std::ranges::count(parameters, "/") > 0;
    bool keyword_only = false;
    int index = 0;
    std::vector<Argument> arguments;
    for (auto name : parameters) {
        std::string passed;
        if (name == "/") positional_only = false;
        if (name.starts_with('*')) {
            keyword_only = true;
            passed = name.starts_with("**") ? "other keywords" : "other positions";
            name.remove_prefix(std::min(name.find_first_not_of('*'), name.size()));
        } else if (name == "/") {
            continue;
        } else if (!keyword_only && index++ < frame.positional) {
            passed = "position " + std::to_string(index);
        } else {
            passed = !positional_only && std::ranges::count(keywords, name) > 0 ? "keyword" : "default";
        }
        if (!given(frame.callee)) passed.clear();
        const auto cell = std::ranges::find(now.cells, name, [](const Cell& each) { return each.contents.name; });
        if (const auto local = std::ranges::find(locals, name, &Variable::name); local != locals.end()) {
            arguments.push_back({*local, passed});
        } else if (cell != now.cells.end()) {
            arguments.push_back({variableAt(recording, std::string(name), cell->contents.slot, start), passed});
        }
    }
    return arguments;
}

}  // namespace

FramePosition positionAt(const Recording& recording, StepId step) {
    FramePosition position;
    position.step = recording.step(step);
    position.run = recording.run(position.step.run);
    position.frame = recording.get<FrameRow>(position.run.frame);
    position.instruction = recording.instruction(position.step.instruction);
    position.code = recording.code(position.frame.code);
    position.line = recording.line(position.code.file, position.instruction.line);
    position.opname = recording.text(position.instruction.opname);
    position.function = recording.original(position.code.id).name;
    position.user = recording.isUsers(position.code.file);
    return position;
}

std::vector<FramePosition> framesAt(const Recording& recording, StepId step) {
    std::vector frames{positionAt(recording, step)};
    while (given(frames.back().run.call_step)) {
        const auto call = frames.back().run.call_step;
        if (call >= frames.back().step.id || frames.size() >= limits::frame_depth)
            throw Damaged("a frame is its own caller");
        frames.push_back(positionAt(recording, call));
    }
    return frames;
}

std::optional<StepId> previousInRun(const Recording& recording, StepId step) {
    const auto run = recording.run(recording.step(step).run);
    for (auto earlier = step - 1; earlier >= run.first_step && given(earlier);) {
        const auto other = recording.step(earlier).run;
        if (other == run.id) return earlier;
        const auto inner = recording.run(other);
        earlier = std::min(earlier - 1, given(inner.call_step) ? inner.call_step : inner.first_step - 1);
    }
    return std::nullopt;
}

StepId firstStepOf(const Recording& recording, FrameId frame) {
    return recording.database()
        .first<StepId>("SELECT first_step FROM run WHERE frame = ? ORDER BY id LIMIT 1", frame)
        .value_or(StepId{});
}

AttemptRow attemptAt(const Recording& recording, StepId step) {
    return recording.get<AttemptRow>(recording.get<FrameRow>(recording.run(recording.step(step).run).frame).attempt);
}

Cell cellAt(const Recording& recording, std::string name, ValueId id, StepId at) {
    Cell cell{variableAt(recording, std::move(name), {owner(id), SlotKind::contents, 0}, at), id,
              recording.get<ValueRow>(id).text};
    for (const auto& share : recording.database().all<ShareRow>("SELECT * FROM share WHERE cell = ? LIMIT 100", id)) {
        const auto& function = recording.original(share.code).name;
        if (cell.contents.name.empty()) cell.contents.name = recording.text(share.name);
        cell.sharers.push_back(function);
        if (!given(share.frame)) continue;
        cell.owner = function;
        cell.owner_frame = share.frame;
    }
    return cell;
}

std::vector<ValueId> stackOf(const Recording& recording, const StepRow& step) {
    std::vector<ValueId> stack;
    if (given(step.top) || given(step.rest)) stack.push_back(step.top);
    for (auto next = step.rest; given(next);) {
        const auto link = recording.get<LinkRow>(next);
        if (link.rest >= next || stack.size() >= limits::stack_depth) throw Damaged("a stack has no bottom");
        stack.push_back(link.value);
        next = link.rest;
    }
    std::ranges::reverse(stack);
    return stack;
}

FrameState stateOf(const Recording& recording, const FramePosition& position, StepId at) {
    FrameState state;
    const auto frame = owner(position.frame.id);
    for (const auto id : stackOf(recording, position.step)) state.stack.push_back(valueAt(recording, id, at));
    state.locals = variablesAt(recording, frame, SlotKind::local, at);
    for (auto& each : variablesAt(recording, frame, SlotKind::cell, at)) {
        state.cells.push_back(cellAt(recording, std::move(each.name), each.value.id, at));
    }
    state.arguments = argumentsOf(recording, position, state);
    const auto root = recording.get<AttemptRow>(position.frame.attempt).run;
    if (given(root)) state.globals = variablesAt(recording, owner(recording.run(root).frame), SlotKind::attribute, at);
    state.unwind = recording.find<UnwindRow>(position.step.id);
    return state;
}

std::vector<StatedFrame> statesOf(const Recording& recording, std::vector<FramePosition> frames, StepId at) {
    std::vector<StatedFrame> all;
    std::size_t values = 0;
    for (auto& each : frames) {
        auto state = stateOf(recording, each, at);
        if (&each != &frames.back()) state.globals.clear();  // they are the same in every frame
        values += state.stack.size() + state.locals.size() + state.cells.size();
        if (values > limits::step_values) throw Damaged("a step holds more values than the limit");
        all.push_back({std::move(each), std::move(state)});
    }
    return all;
}

std::vector<FramePosition> suspendedAt(const Recording& recording, StepId at) {
    constexpr int recent_yields = 200;  // keeps a seek quick where a trace has yielded a million times
    const auto& database = recording.database();
    const auto start = recording.run(attemptAt(recording, at).run).first_step;
    std::vector<FramePosition> suspended;
    for (const auto& run :
         database.all<RunRow>("SELECT * FROM run WHERE ending = 'yielded' AND last_step >= ? AND last_step < ?"
                              " ORDER BY last_step DESC LIMIT ?",
                              start, at, recent_yields)) {
        const auto resumed = database.first<StepId>(
            "SELECT first_step FROM run WHERE frame = ? AND id > ? ORDER BY id LIMIT 1", run.frame, run.id);
        if (!resumed || *resumed > at) suspended.push_back(positionAt(recording, run.last_step));
    }
    return suspended;
}

}  // namespace unspool
