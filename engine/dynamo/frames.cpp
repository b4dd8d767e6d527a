#include "engine/dynamo/frames.h"

#include "engine/dynamo/listing.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

bool sameName(Handle left, Handle right) {
    return left.is(right) || (left && right && PyUnicode_Compare(left.ptr(), right.ptr()) == 0);
}

int blame(const capture::Code& code) {
    return code.user ? 2 : code.in_torch ? 0 : 1;
}

}  // namespace

Frames::Frames(capture::RowWriter& writer, capture::Codes& codes, Sources& sources, capture::FxGraphs& graphs,
               AttemptId attempt, Handle output)
    : writer_(writer),
      codes_(codes),
      attempt_(attempt),
      values_(writer, codes, sources, graphs, output,
              {[this](Handle tracer) { return present(tracer) ? adopt(tracer) : FrameId{}; },
               [this](Handle name, bool of_root) { return cellNamed(name, of_root); }}) {}

Site Frames::site() const {
    if (running_.empty()) return {};
    const auto& frame = *running_.back();
    const auto& blamed = *frame.blamed;
    return {frame.step,
            blamed.code->row.id,
            {blamed.code->row.file, blamed.current().line},
            frame.stack.empty() ? ValueId{} : frame.stack.back().value,
            contains(frame.current().opname, "_IF_") || frame.current().opname == "TO_BOOL"};
}

std::pair<const capture::Code*, int> Frames::rootPosition() const {
    return {running_.front()->code, running_.front()->current().line};
}

FrameId Frames::adopt(Handle tracer, const Invocation& invocation) {
    auto& frame = frames_[tracer.ptr()];
    if (frame.tracer) return frame.row.id;
    const auto code = peek(tracer, "f_code"_py);
    frame.code = &codes_.of(code);
    storeInstructions(writer_, *frame.code, peek(tracer, "instructions"_py));
    if (frame.code->instructions.empty())
        throw Error("this PyTorch's tracer has no instruction list that unspool knows");
    codes_.keepSource(*frame.code, peek(tracer, "f_globals"_py));
    frame.tracer = hold(tracer);
    frame.row = {writer_.nextFrame(),   attempt_,           frame.code->row.id, invocation.verdict, invocation.callee,
                 invocation.positional, invocation.keywords};
    writer_.append(frame.row);
    bindCells(frame, code);
    updateLocals(frame);
    return frame.row.id;
}

void Frames::bindCell(Frame& frame, Cell& cell, ValueId value) {
    if (std::exchange(cell.value, value) == value) return;
    writer_.write(owner(frame.row.id), SlotKind::cell, raw(cell.key), value);
    // To the tracer, an inlined frame that was handed a cell's contents owns them.
    const bool owns = cell.owned || (cell.stand_in && !running_.empty() && &frame != running_.front());
    values_.share(value, frame.code->row.id, cell.key, owns ? frame.row.id : FrameId{});
}

void Frames::bindCells(Frame& frame, Handle code) {
    for (const bool owned : {true, false}) {
        const auto names = peek(code, owned ? "co_cellvars"_py : "co_freevars"_py);
        for (PyObject* name : items(names)) {
            Handle tracker;
            for (const Handle table : {"symbolic_cellvars"_py, "closure_cells"_py, "symbolic_locals"_py}) {
                if (!tracker) tracker = entry(peek(frame.tracer, table), name);
            }
            Cell cell{
                hold(name), writer_.name(text(name)), owned, {}, !tracker || classOf(tracker).kind != ValueKind::cell};
            // An inlined function may be handed only the contents of a cell. Which cell that was is then unknown.
            const auto* origin = owned ? "new" : running_.empty() ? "existing" : "unknown";
            bindCell(frame, cell, cell.stand_in ? values_.standInCell(origin) : values_.idOf(tracker));
            frame.cells.push_back(std::move(cell));
        }
    }
}

ValueId Frames::cellNamed(Handle name, bool of_root) {
    if (running_.empty()) return {};
    for (const auto& cell : (of_root ? running_.front() : running_.back())->cells) {
        if (sameName(cell.name, name)) return cell.value;
    }
    return {};
}

void Frames::writeLocal(Frame& frame, Handle name, Handle tracker) {
    for (auto& cell : frame.cells) {
        if (!sameName(cell.name, name)) continue;
        if (tracker && classOf(tracker).kind == ValueKind::cell) return bindCell(frame, cell, values_.idOf(tracker));
        if (cell.stand_in && tracker)
            return writer_.write(owner(cell.value), SlotKind::contents, 0, values_.idOf(tracker));
        if (!tracker) return;
    }
    const auto key = values_.nameOf(name);
    const bool unbound = !tracker || classOf(tracker).kind == ValueKind::null;
    writer_.write(owner(frame.row.id), SlotKind::local, raw(key), unbound ? ValueId{} : values_.idOf(tracker));
}

// Dicts keep their order, so nearly always this is one pass that compares addresses.
void Frames::updateLocals(Frame& frame) {
    const auto locals = peek(frame.tracer, "symbolic_locals"_py);
    if (!locals || !PyDict_Check(locals.ptr())) return;
    auto& kept = frame.locals;
    PyObject* name = nullptr;
    PyObject* tracker = nullptr;
    std::size_t index = 0;
    for (Py_ssize_t at = 0; PyDict_Next(locals.ptr(), &at, &name, &tracker) != 0; ++index) {
        if (index == kept.size() || !kept[index].name.is(Handle(name))) {
            const auto place = kept.begin() + static_cast<std::ptrdiff_t>(index);
            const auto moved =
                std::find_if(place, kept.end(), [&](const Local& each) { return sameName(each.name, name); });
            if (moved == kept.end()) {
                kept.insert(place, {hold(name), {}});
            } else {
                std::iter_swap(place, moved);
            }
        }
        if (kept[index].tracker.is(Handle(tracker))) continue;
        kept[index].tracker = hold(tracker);
        writeLocal(frame, name, tracker);
    }
    for (; kept.size() > index; kept.pop_back()) writeLocal(frame, kept.back().name, {});
}

void Frames::updateStack(Frame& frame) {
    const auto stack = peek(frame.tracer, "stack"_py);
    auto& kept = frame.stack;
    std::size_t same = 0;
    for (const auto now = items(stack);
         same < std::min(now.size(), kept.size()) && kept[same].tracker.is(Handle(now[same]));)
        ++same;

    if (given(frame.step) && frame.current().opname == "LOAD_ATTR" && same + 1 == kept.size() &&
        same < items(stack).size()) {
        const auto name = peek(frame.tracer, "current_instruction"_py, "argval"_py);
        values_.attributeRead(kept[same].tracker, name, items(stack).back());
    }
    kept.resize(same);
    while (kept.size() < items(stack).size()) {
        auto tracker = hold(items(stack)[kept.size()]);
        const auto value = values_.idOf(tracker);
        if (!kept.empty() && !given(kept.back().link)) {
            kept.back().link = writer_.next<LinkId>();
            writer_.append(
                LinkRow{kept.back().link, kept.back().value, kept.size() > 1 ? kept[kept.size() - 2].link : LinkId{}});
        }
        kept.push_back({std::move(tracker), value, {}});
    }
}

RunId Frames::beginRun(Handle tracer) {
    adopt(tracer);
    auto& frame = frames_.at(tracer.ptr());
    const Frame* caller = running_.empty() ? nullptr : running_.back();
    frame.run = {
        writer_.next<RunId>(), frame.row.id, {}, {}, static_cast<int>(running_.size()), {}, {}, RunEnding::running, {}};
    frame.blamed = &frame;
    if (caller != nullptr) {
        frame.run.parent = caller->run.id;
        frame.run.call_step = caller->step;
        if (blame(*caller->blamed->code) > blame(*frame.code)) frame.blamed = caller->blamed;
    }
    running_.push_back(&frame);
    return frame.run.id;
}

void Frames::finishStep(Frame& frame) {
    if (given(frame.run.first_step)) {
        values_.setMaker(frame.step);
        // Up to 2.5, a write to one of the root frame's cells goes straight into its locals.
        if (frame.current().opname == "STORE_DEREF") updateLocals(*running_.front());
    }
    values_.update(running_.size());
    updateLocals(frame);
}

void Frames::step() {
    auto& frame = *running_.back();
    const auto pointer = integer(peek(frame.tracer, "instruction_pointer"_py));
    if (!pointer) return;
    if (static_cast<std::size_t>(*pointer) >= frame.code->instructions.size()) {
        throw Error("the tracer's instructions for " + frame.code->row.name + " differ from one trace to the next");
    }
    finishStep(frame);
    updateStack(frame);

    frame.instruction = static_cast<std::size_t>(*pointer);
    frame.step = writer_.next<StepId>();
    values_.setMaker(frame.step);
    if (!given(frame.run.first_step)) {
        frame.run.first_step = frame.step;
        writer_.append(frame.run);
    }
    const auto& stack = frame.stack;
    writer_.append(StepRow{frame.step, frame.run.id, frame.code->first_instruction + *pointer,
                           stack.empty() ? ValueId{} : stack.back().value,
                           stack.size() > 1 ? stack[stack.size() - 2].link : LinkId{}});
}

void Frames::unwind(Handle exception, bool caught) {
    if (given(currentStep())) writer_.append(UnwindRow{currentStep(), values_.idOf(exception), caught});
}

VerdictId Frames::endRun(Handle tracer_exception, Handle program_exception) {
    auto& frame = *running_.back();
    auto& run = frame.run;
    const auto opname = frame.current().opname;
    run.ending = RunEnding::stopped;
    if (inherits(tracer_exception, "ObservedException")) {
        run.ending = RunEnding::raised;
        run.result = values_.idOf(program_exception);
    } else if (!tracer_exception && (opname.starts_with("YIELD") || opname == "RETURN_GENERATOR")) {
        run.ending = RunEnding::yielded;
    } else if (!tracer_exception && opname.starts_with("RETURN")) {
        run.ending = RunEnding::returned;
        run.result = values_.idOf(peek(frame.tracer, "symbolic_result"_py));
    }
    if (!tracer_exception && opname.ends_with("_VALUE") && !frame.stack.empty()) run.result = frame.stack.back().value;
    if (running_.size() > 1) finishStep(frame);  // the root frame's locals have been pruned by now
    run.last_step = writer_.lastStep();
    if (given(run.first_step)) writer_.append(run);

    running_.pop_back();
    values_.setMaker(currentStep());
    const auto verdict = frame.row.verdict;
    if (run.ending == RunEnding::stopped) frame.row.verdict = {};
    if (run.ending != RunEnding::yielded && (!frame.code->generator || run.ending != RunEnding::stopped)) {
        const auto tracer = frame.tracer;
        frames_.erase(tracer.ptr());
    }
    return verdict;
}

void Frames::globalStored(Handle name, Handle value) {
    if (running_.empty()) return;
    writer_.write(owner(running_.front()->row.id), SlotKind::attribute, raw(writer_.name(text(name))),
                  values_.idOf(value));
}

}  // namespace unspool::dynamo
