// Frames and steps.
#include "engine/native/recording/scribe.h"

#include <fmt/format.h>

#include "engine/native/recording/listing.h"

namespace unspool::native {

Scribe::Scribe(std::shared_ptr<Journal> journal, Handle subject, bool fullgraph, Outside& outside, Graphs& graphs,
               const std::vector<Frame*>& frames)
    : journal_(std::move(journal)),
      ledger_(journal_->ledger),
      outside_(outside),
      frames_(frames),
      subject_(journal_->codes.ofCallable(subject)),
      compile_{
          ledger_.next<CompileId>(), subject_.row.id, {}, CompileState::running, fullgraph, ledger_.lastStep() + 1, {}},
      attempt_{ledger_.next<AttemptId>(), compile_.id, 1, {}, {}, AttemptEnding::running, {}},
      nodes_(ledger_, outside.guards(), graphs, attempt_.id),
      values_(ledger_, journal_->codes, outside, graphs, nodes_) {
    auto& [number, earlier] =
        journal_->compiles.try_emplace(subject_.row.id, journal_->compiles.size(), std::vector<CompileId>())
            .first->second;
    compile_.label = fmt::format("{}/{}", number, earlier.size());
    if (!earlier.empty()) earlier_ = earlier.back();
    earlier.push_back(compile_.id);
    ledger_.append(compile_);
    ledger_.append(attempt_);
    attempt_.graph = nodes_.idOf(graphs.current());
}

void Scribe::calling(Handle callee, Arguments arguments) {
    callee_ = hold(callee);
    invocation_.positional = static_cast<int>(arguments.count());
    invocation_.keywords.clear();
    for (PyObject* name : items(arguments.names))
        invocation_.keywords += (invocation_.keywords.empty() ? "" : ",") + python::text(name);
}

void Scribe::enter(VerdictId verdict) {
    const Untraced scope;
    auto& frame = *frames_.back();
    const auto* caller = frames_.size() > 1 ? frames_[frames_.size() - 2] : nullptr;
    frame.code = &journal_->codes.of(asObject(frame.live.code()));
    if (frame.code->instructions.empty()) {
        storeInstructions(ledger_, *frame.code, frame);
        journal_->codes.keepSource(*frame.code, frame.live.globals());
    }
    const bool announced = std::exchange(callee_, Object()).is(frame.live.function());
    if (!given(frame.id)) {
        auto row = announced ? invocation_ : FrameRow{.positional = frame.live.code()->co_argcount};
        row.id = frame.id = ledger_.nextFrame();
        row.attempt = attempt_.id;
        row.code = frame.code->row.id;
        row.verdict = verdict;
        row.callee = values_.idOf(frame.live.function(), 1);
        ledger_.append(row);
        for (int index = 0; index < static_cast<int>(frame.tags.size()); ++index) {
            if (frame.live.local(index)) localWritten(frame, index);
        }
    }
    frame.run = {ledger_.next<RunId>(), frame.id, {}, {}, static_cast<int>(frames_.size()) - 1, {}, {},
                 RunEnding::running,    {}};
    if (caller != nullptr) {
        frame.run.parent = caller->run.id;
        frame.run.call_step = caller->step;
    } else if (!given(attempt_.run)) {
        attempt_.run = frame.run.id;
        ledger_.append(attempt_);
    }
}

void Scribe::describeStack(Frame& frame) {
    auto& stack = frame.stack;
    auto first = stack.size();
    while (first > 0 && !given(stack[first - 1].link)) --first;
    for (auto at = first; at < stack.size(); ++at) {
        auto& value = stack[at];
        if (!given(value.tag.id)) value.tag.id = values_.idOf(value.object);
        if (at + 1 == stack.size()) break;
        value.link = ledger_.next<LinkId>();
        ledger_.append(LinkRow{value.link, value.tag.id, at > 0 ? stack[at - 1].link : LinkId{}});
    }
}

void Scribe::step() {
    const Untraced scope;
    auto& frame = *frames_.back();
    if (given(frame.step)) values_.maker = frame.step;
    values_.update(frames_.size());
    describeStack(frame);
    values_.expectOld({});
    outside_.step = values_.maker = frame.step = ledger_.next<StepId>();
    outside_.line = {frame.blamed->code->row.file,
                     frame.blamed->code->instructions[static_cast<std::size_t>(frame.blamed->at)].line};
    if (!given(frame.run.first_step)) {
        frame.run.first_step = frame.step;
        ledger_.append(frame.run);
    }
    const auto& stack = frame.stack;
    ledger_.append(StepRow{frame.step, frame.run.id, frame.code->first_instruction + frame.at,
                           stack.empty() ? ValueId{} : stack.back().tag.id,
                           stack.size() > 1 ? stack[stack.size() - 2].link : LinkId{}});
}

void Scribe::leave(Frame& frame, RunEnding ending, ValueId result) {
    frame.run.ending = ending;
    frame.run.result = result;
    frame.run.last_step = ledger_.lastStep();
    if (given(frame.run.first_step)) ledger_.append(frame.run);
    if (!frames_.empty()) outside_.step = values_.maker = frames_.back()->step;
}

void Scribe::unwind(Handle exception, bool caught) {
    const Untraced scope;
    const auto id = values_.idOf(exception);
    values_.expectOld(exception);
    if (given(frames_.back()->step)) ledger_.append(UnwindRow{frames_.back()->step, id, caught});
}

void Scribe::localWritten(Frame& frame, int index) {
    const auto value = frame.live.local(index);
    auto& id = frame.tags[static_cast<std::size_t>(index)].id;
    if (value && !given(id)) id = values_.idOf(value);
    ledger_.write(owner(frame.id), SlotKind::local, raw(values_.nameOf(frame.variable(index))), value ? id : ValueId{});
}

void Scribe::cellBound(Frame& frame, int index, bool owned) {
    const Untraced scope;
    const auto name = values_.nameOf(frame.variable(index));
    auto& id = frame.tags[static_cast<std::size_t>(index)].id;
    if (given(id)) ledger_.write(owner(frame.id), SlotKind::local, raw(name), {});  // a parameter has moved into it
    id = values_.idOf(frame.live.local(index));
    ledger_.write(owner(frame.id), SlotKind::cell, raw(name), id);
    ledger_.append(ShareRow{id, frame.code->row.id, name, owned ? frame.id : FrameId{}});
}

void Scribe::globalWritten(Handle name, Handle value) {
    const Untraced scope;
    ledger_.write(owner(frames_.front()->id), SlotKind::attribute, raw(values_.nameOf(name)),
                  value ? values_.idOf(value, 1) : ValueId{});
}

// Only what has a source is the object's state. Anything else was computed, by a property say.
void Scribe::attributeRead(Handle owner, Handle name, Value& value) {
    if (familyOf(owner) != Family::object || outside_.sourceOf(value.object) == no_source) return;
    const Untraced scope;
    values_.maker = frames_.back()->step;
    value.tag.id = values_.idOf(value.object);
    values_.seen(owner, name, value.tag.id);
}

void Scribe::nodeMade(GraphIndex graph, NodeIndex node, Handle result, bool symbolic) {
    const Untraced scope;
    nodes_.store(graph, node, result, symbolic, frames_.empty() ? StepId{} : frames_.back()->step);
}

}  // namespace unspool::native
