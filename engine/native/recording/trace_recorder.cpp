// Frames and steps.
#include "engine/native/recording/trace_recorder.h"

#include "engine/capture/privacy.h"
#include "engine/native/recording/listing.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"

namespace unspool::native {

TraceRecorder::TraceRecorder(std::shared_ptr<SharedRecordingState> shared, Handle subject, bool fullgraph,
                             OutsideObjects& outside, Graphs& graphs, const std::vector<Frame*>& frames)
    : shared_(std::move(shared)),
      writer_(shared_->writer),
      outside_(outside),
      frames_(frames),
      subject_(shared_->codes.ofCallable(subject)),
      compile_{
          writer_.next<CompileId>(), subject_.row.id, {}, CompileState::running, fullgraph, writer_.lastStep() + 1, {}},
      attempt_{writer_.next<AttemptId>(), compile_.id, 1, {}, {}, AttemptEnding::running, {}},
      nodes_(writer_, outside.guards(), graphs, attempt_),
      values_(writer_, shared_->codes, outside, graphs, nodes_) {
    auto& [number, earlier] =
        shared_->compiles.try_emplace(subject_.row.id, shared_->compiles.size(), std::vector<CompileId>())
            .first->second;
    compile_.label = formatted("{}/{}", number, earlier.size());
    if (!earlier.empty()) earlier_ = earlier.back();
    earlier.push_back(compile_.id);
    compile_.engine = EngineKind::native;
    compile_.began = writer_.now();
    compile_.caller = shared_->callers.store(capture::CallStack::here());
    writer_.append(compile_);
    writer_.append(attempt_);
    attempt_.graph = nodes_.idOf(graphs.current());
}

void TraceRecorder::calling(Handle callee, Arguments arguments) {
    callee_ = hold(callee);
    invocation_.positional = static_cast<int>(arguments.count());
    invocation_.keywords.clear();
    for (PyObject* name : items(arguments.names))
        invocation_.keywords += (invocation_.keywords.empty() ? "" : ",") + python::text(name);
}

void TraceRecorder::enter(VerdictId verdict) {
    const Untraced scope;
    auto& frame = *frames_.back();
    const auto* caller = frames_.size() > 1 ? frames_[frames_.size() - 2] : nullptr;
    frame.code = &shared_->codes.of(asObject(frame.live.code()));
    if (frame.code->instructions.empty()) {
        storeInstructions(writer_, *frame.code, frame);
        shared_->codes.keepSource(*frame.code, frame.live.globals());
    }
    const bool announced = std::exchange(callee_, Object()).is(frame.live.function());
    if (!given(frame.id)) {
        auto row = announced ? invocation_ : FrameRow{.positional = frame.live.code()->co_argcount};
        row.id = frame.id = writer_.nextFrame();
        row.attempt = attempt_.id;
        row.code = frame.code->row.id;
        row.verdict = verdict;
        row.callee = values_.idOf(frame.live.function(), 1);
        writer_.append(row);
        for (int index = 0; index < static_cast<int>(frame.tags.size()); ++index) {
            if (caller == nullptr) capture::noteArgument(writer_.screen(), frame.live.local(index));
            if (frame.live.local(index)) localWritten(frame, index);
        }
    }
    frame.run = {writer_.next<RunId>(), frame.id, {}, {}, static_cast<int>(frames_.size()) - 1, {}, {},
                 RunEnding::running,    {}};
    if (caller != nullptr) {
        frame.run.parent = caller->run.id;
        frame.run.call_step = caller->step;
    } else if (!given(attempt_.run)) {
        attempt_.run = frame.run.id;
        writer_.append(attempt_);
    }
}

void TraceRecorder::describeStack(Frame& frame) {
    auto& stack = frame.stack;
    auto first = stack.size();
    while (first > 0 && !given(stack[first - 1].link)) --first;
    for (auto at = first; at < stack.size(); ++at) {
        auto& value = stack[at];
        if (!given(value.tag.id)) value.tag.id = values_.idOf(value.object);
        if (at + 1 == stack.size()) break;
        value.link = writer_.next<LinkId>();
        writer_.append(LinkRow{value.link, value.tag.id, at > 0 ? stack[at - 1].link : LinkId{}});
    }
}

void TraceRecorder::step() {
    const Untraced scope;
    auto& frame = *frames_.back();
    if (given(frame.step)) values_.maker = frame.step;
    values_.update(frames_.size());
    describeStack(frame);
    values_.expectOld({});
    outside_.step = values_.maker = frame.step = writer_.next<StepId>();
    outside_.line = {frame.blamed->code->row.file,
                     frame.blamed->code->instructions[static_cast<std::size_t>(frame.blamed->at)].line};
    if (!given(frame.run.first_step)) {
        frame.run.first_step = frame.step;
        writer_.append(frame.run);
    }
    const auto& stack = frame.stack;
    writer_.append(StepRow{frame.step, frame.run.id, frame.code->first_instruction + frame.at,
                           stack.empty() ? ValueId{} : stack.back().tag.id,
                           stack.size() > 1 ? stack[stack.size() - 2].link : LinkId{}});
}

void TraceRecorder::leave(Frame& frame, RunEnding ending, ValueId result) {
    frame.run.ending = ending;
    frame.run.result = result;
    frame.run.last_step = writer_.lastStep();
    if (given(frame.run.first_step)) writer_.append(frame.run);
    if (!frames_.empty()) outside_.step = values_.maker = frames_.back()->step;
}

void TraceRecorder::unwind(Handle exception, bool caught) {
    const Untraced scope;
    const auto id = values_.idOf(exception);
    values_.expectOld(exception);
    if (given(frames_.back()->step)) writer_.append(UnwindRow{frames_.back()->step, id, caught});
}

void TraceRecorder::localWritten(Frame& frame, int index) {
    const auto value = frame.live.local(index);
    auto& id = frame.tags[static_cast<std::size_t>(index)].id;
    if (value && !given(id)) id = values_.idOf(value);
    writer_.write(owner(frame.id), SlotKind::local, raw(values_.nameOf(frame.variable(index))), value ? id : ValueId{});
}

void TraceRecorder::cellBound(Frame& frame, int index, bool owned) {
    const Untraced scope;
    const auto name = values_.nameOf(frame.variable(index));
    auto& id = frame.tags[static_cast<std::size_t>(index)].id;
    if (given(id)) writer_.write(owner(frame.id), SlotKind::local, raw(name), {});  // a parameter has moved into it
    id = values_.idOf(frame.live.local(index));
    writer_.write(owner(frame.id), SlotKind::cell, raw(name), id);
    writer_.append(ShareRow{id, frame.code->row.id, name, owned ? frame.id : FrameId{}});
}

void TraceRecorder::globalWritten(Handle name, Handle value) {
    const Untraced scope;
    writer_.write(owner(frames_.front()->id), SlotKind::attribute, raw(values_.nameOf(name)),
                  value ? values_.idOf(value, 1) : ValueId{});
}

// Only what has a source is the object's state. Anything else was computed, by a property say.
void TraceRecorder::attributeRead(Handle owner, Handle name, Value& value) {
    if (familyOf(owner) != Family::object || outside_.sourceOf(value.object) == no_source) return;
    const Untraced scope;
    values_.maker = frames_.back()->step;
    value.tag.id = values_.idOf(value.object);
    values_.seen(owner, name, value.object, value.tag.id);
}

void TraceRecorder::ranUntraced(Handle operands) {
    const Untraced scope;
    values_.refresh(operands, 0);
    // A closure, or a function of the same module, reaches more than it was given.
    constexpr int as_if_nested = 2;
    const auto& frame = *frames_.back();
    for (std::size_t index = 0; index < std::min(frame.tags.size(), limits::value_children); ++index) {
        Handle value = frame.live.local(static_cast<int>(index));
        if (value && PyCell_Check(value.ptr())) value = PyCell_GET(value.ptr());
        if (value) values_.refresh(value, as_if_nested);
    }
    const auto names = items(frame.live.code()->co_names);
    for (PyObject* name : names.first(std::min(names.size(), limits::value_children))) {
        if (const auto value = python::entry(frame.live.globals(), name)) values_.refresh(value, as_if_nested);
    }
}

void TraceRecorder::givesData() {
    if (!frames_.empty()) writer_.screen().givesData(frames_.back()->step);
}

void TraceRecorder::noteData(Handle number) {
    capture::noteData(writer_.screen(), number);
}

void TraceRecorder::nodeMade(GraphIndex graph, NodeIndex node, Handle result, bool symbolic) {
    const Untraced scope;
    nodes_.store(graph, node, result, symbolic, frames_.empty() ? StepId{} : frames_.back()->step);
}

}  // namespace unspool::native
