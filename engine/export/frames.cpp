#include "engine/export/frames.h"

#include <algorithm>

#include "engine/capture/tensor.h"
#include "engine/export/stepper.h"
#include "engine/python/frame.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool::exporting {

using namespace python;

namespace {

/// Its result may lie where its operand did.
bool computes(std::string_view opname) {
    return startsWithAny(opname,
                         {"CALL", "BINARY_", "UNARY_", "INPLACE_", "COMPARE_", "FORMAT_", "BUILD_", "LOAD_ATTR"});
}

bool mayChangeOperands(std::string_view opname) {
    return startsWithAny(opname, {"CALL", "BINARY_OP", "INPLACE_", "STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR",
                                  "DELETE_SUBSCR", "LIST_", "SET_ADD", "SET_UPDATE", "MAP_ADD", "DICT_"});
}

int blameOf(const capture::Code& code) {
    return code.user ? 2 : code.in_torch ? 0 : 1;
}

bool isAmong(Handle name, const Object& names) {
    return std::ranges::any_of(items(names), [&](PyObject* each) { return PyUnicode_Compare(each, name.ptr()) == 0; });
}

}  // namespace

Site Frames::site() const {
    return running_.empty() ? Site{} : running_.back().site;
}

std::string Frames::outsideTensor() const {
    if (running_.empty()) return {};
    for (const auto& each : running_.back().stack) {
        const auto* known = values_.find(each.address);
        if (known != nullptr && known->kind == ValueKind::tensor && !known->source.empty() &&
            !fakeTensorIn(known->object()))
            return known->source;
    }
    return {};
}

Frames::Frame Frames::begin(Handle frame, const capture::Code& code) {
    const auto raw_code = codeOf(frame);
    const auto [listing, is_new] = listings_.try_emplace(code.row.id, writer_, code, raw_code);
    if (is_new) tables_.codes.keepSource(code, peek(frame, "f_globals"_py));
    Frame made{frame.ptr(), &code, &listing->second, variableNames(raw_code), writer_.nextFrame()};

    FrameRow row{made.id, attempt_.id, code.row.id};
    if (!running_.empty()) {
        const auto at = site();
        row.verdict = writer_
                          .count(VerdictRow{.code = code.row.id,
                                            .place = Place::inlined_call,
                                            .outcome = Outcome::inlined,
                                            .cause = Cause::traced,
                                            .step = at.step,
                                            .file = at.file,
                                            .line = at.line,
                                            .compile = attempt_.compile})
                          .id;
    }
    writer_.append(row);

    const auto own_cells = attribute(raw_code, "co_cellvars"_py);
    const auto free_cells = attribute(raw_code, "co_freevars"_py);
    for (PyObject* name : items(made.names)) {
        const bool is_free = isAmong(name, free_cells);
        made.variables.push_back({name, is_free || isAmong(name, own_cells), is_free});
    }
    return made;
}

RunId Frames::enter(Handle frame) {
    const auto& code = tables_.codes.of(codeOf(frame));
    // A generator may die unseen, and leave its address to a new one.
    auto earlier = suspended_.extract(frame.ptr());
    const bool resumes = earlier && earlier.mapped().code == &code && offsetOf(frame) >= earlier.mapped().offset - 2;
    auto made = resumes ? std::move(earlier.mapped()) : begin(frame, code);

    made.run = {writer_.next<RunId>(), made.id, {}, {}, static_cast<int>(running_.size()), {}, {},
                RunEnding::running,    {}};
    made.site = {{}, code.row.id, code.row.file, code.row.line};
    made.blame = blameOf(code);
    if (!running_.empty()) {
        const auto& caller = running_.back();
        made.run.parent = caller.run.id;
        made.run.call_step = values_.maker = caller.site.step;
        made.site.step = caller.site.step;
        if (caller.blame > made.blame) std::tie(made.site, made.blame) = std::tie(caller.site, caller.blame);
    }
    values_.update();
    if (!resumes) updateVariables(made, frame, running_.empty() ? std::vector<Item>() : running_.back().stack);
    return running_.emplace_back(std::move(made)).run.id;
}

ValueId Frames::idAmong(PyObject* object, const std::vector<Item>& items, const std::string& source) {
    const auto found =
        std::find_if(items.rbegin(), items.rend(), [&](const Item& each) { return each.address == object; });
    return found != items.rend() && Values::isConstant(object) ? found->value : values_.idOf(object, source);
}

// An object that a frame is handed from nowhere, such as a hook's `self`, existed before the trace.
void Frames::updateVariables(Frame& frame, Handle live, const std::vector<Item>& givers) {
    const bool begins = frame.instruction == nullptr;
    const bool constructs = frame.code->row.name.ends_with("init__") || frame.code->row.name == "__new__";
    for (std::size_t index = 0; index < frame.variables.size(); ++index) {
        auto& each = frame.variables[index];
        PyObject* now = variableOf(live, index).ptr();
        const bool is_cell = each.is_cell && now != nullptr && PyCell_Check(now);
        if (now == each.held.address) {
            auto* cell =
                is_cell && std::exchange(each.contents, PyCell_GET(now)) != each.contents ? values_.find(now) : nullptr;
            if (cell != nullptr) values_.refresh(*cell);
            continue;
        }
        const auto key = values_.nameOf(each.name);
        const bool is_outside = begins && (each.is_free || (index == 0 && !constructs && text(each.name) == "self"));
        const auto source = is_outside ? text(each.name) : "";
        each.held = {now, now == nullptr ? ValueId{} : idAmong(now, givers, source)};
        writer_.write(owner(frame.id), is_cell ? SlotKind::cell : SlotKind::local, raw(key), each.held.value);
        if (!is_cell) continue;
        each.contents = PyCell_GET(now);
        writer_.append(ShareRow{each.held.value, frame.code->row.id, key, each.is_free ? FrameId{} : frame.id});
    }
}

void Frames::noteStores(Frame& frame, std::size_t kept) {
    const auto& instruction = *frame.instruction;
    const bool builds = !computes(instruction.opname) && !contains(instruction.opname, "_SUBSCR") && !instruction.name;
    const auto operands = std::span(frame.stack).subspan(builds ? 0 : kept);
    for (const auto& each : operands) {
        auto* known = values_.find(each.address);
        if (known == nullptr || known->kind == ValueKind::tensor || known->kind == ValueKind::function) continue;
        const auto holder = known->object();
        if (!PyTuple_Check(holder.ptr()) && known->kind != ValueKind::cell) values_.refresh(*known);
        if (known->source.empty() || PyModule_Check(holder.ptr()) || (instruction.name && &each != &operands.back()))
            continue;
        for (const auto& other : operands) {
            if (const auto* operand = values_.find(other.address))
                changes_.mayHaveStored(holder,
                                       instruction.name ? known->source + "." + text(instruction.name) : known->source,
                                       operand->object(), frame.site);
        }
    }
}

void Frames::finishInstruction(Frame& frame, Handle live) {
    const auto& instruction = *frame.instruction;
    const auto& before = frame.stack;
    if (instruction.opname == "STORE_ATTR" && before.size() >= 2) {
        writer_.write(owner(before.back().value), SlotKind::attribute, raw(values_.nameOf(instruction.name)),
                      before[before.size() - 2].value);
    } else if (instruction.opname == "STORE_GLOBAL" && !before.empty()) {
        writer_.write(owner(running_.front().id), SlotKind::attribute, raw(values_.nameOf(instruction.name)),
                      before.back().value);
        const auto globals = peek(live, "f_globals"_py);
        changes_.mayHaveStored(globals, text(instruction.name), entry(globals, instruction.name), frame.site);
    } else if (instruction.opname == "STORE_DEREF") {
        for (const auto& each : frame.variables) {
            const auto* cell =
                each.is_free && each.name.is(instruction.name) ? values_.find(each.held.address) : nullptr;
            if (cell != nullptr && !cell->source.empty() && each.contents != nullptr)
                changes_.mayHaveStored(cell->object(), cell->source, each.contents, frame.site);
        }
    }
}

ValueId Frames::idOfPushed(Frame& frame, PyObject* object) {
    if (object == nullptr || frame.instruction == nullptr || frame.unwinding) return values_.idOf(object);
    const auto& opname = frame.instruction->opname;
    const auto& name = frame.instruction->name;
    if (contains(opname, "LOAD_FAST")) {
        const auto same = [&](const Variable& each) {
            return each.held.address == object && (!name || each.name.is(name));
        };
        if (const auto found = std::ranges::find_if(frame.variables, same); found != frame.variables.end())
            return found->held.value;
    }
    if (opname == "LOAD_GLOBAL") return values_.idOf(object, text(name));
    if (!computes(opname) && opname != "LOAD_METHOD") return idAmong(object, frame.stack, {});

    auto* holder = name && opname.starts_with("LOAD_") && !frame.stack.empty()
                       ? values_.find(frame.stack.back().address)
                       : nullptr;
    if (holder == nullptr || holder->source.empty() || object == frame.stack.back().address)
        return values_.idOf(object);
    // Only what is stored is the object's state. Anything else was computed, by a property say.
    const auto held = holder->object();
    const auto stores = [&](Handle table) { return entry(peek(held, table), name).ptr() == object; };
    if (holder->kind == ValueKind::tensor || (peek(held, name).ptr() != object && !stores("_parameters"_py) &&
                                              !stores("_buffers"_py) && !stores("_modules"_py)))
        return values_.idOf(object);
    const auto id = values_.idOf(object, holder->source + "." + text(name));
    values_.attributeRead(*holder, name, id);
    return id;
}

void Frames::updateStack(Frame& frame, std::size_t kept) {
    std::vector<Item> pushed;
    for (auto at = kept; at < stack_now_.size(); ++at)
        pushed.push_back({stack_now_[at], idOfPushed(frame, stack_now_[at])});
    auto& stack = frame.stack;
    stack.resize(kept);
    for (const auto& each : pushed) {
        if (!stack.empty() && !given(stack.back().link)) {
            stack.back().link = writer_.next<LinkId>();
            writer_.append(LinkRow{stack.back().link, stack.back().value,
                                   stack.size() > 1 ? stack[stack.size() - 2].link : LinkId{}});
        }
        stack.push_back(each);
    }
}

void Frames::step(Handle live, int offset) {
    auto& frame = running_.back();
    const auto unit = frame.listing->units.at(static_cast<std::size_t>(offset) / 2);
    // Some Pythons tell of a prefix and of its instruction, and some of the prefix alone.
    const auto* next = &frame.listing->instructions.at(static_cast<std::size_t>(unit.instruction));
    if (std::exchange(frame.after_prefix, unit.is_prefix) && next == frame.instruction && offset > frame.offset) return;

    readStack(live, *next, stack_now_);
    std::size_t kept = 0;
    while (kept < std::min(stack_now_.size(), frame.stack.size()) && frame.stack[kept].address == stack_now_[kept])
        ++kept;
    if (frame.instruction != nullptr) {
        values_.maker = frame.site.step;
        if (kept == stack_now_.size() && kept > 0 && computes(frame.instruction->opname)) --kept;
        updateVariables(frame, live, frame.stack);
        if (frame.unwinding) writer_.append(UnwindRow{frame.site.step, frame.exception, true});
        if (!frame.unwinding) finishInstruction(frame, live);
        if (mayChangeOperands(frame.instruction->opname)) noteStores(frame, kept);
    }
    updateStack(frame, kept);
    values_.update();

    frame.instruction = next;
    frame.offset = offset;
    frame.unwinding = false;
    values_.maker = frame.site.step = writer_.next<StepId>();
    if (frame.site.code == frame.code->row.id) frame.site.line = next->line;
    if (!given(frame.run.first_step)) {
        frame.run.first_step = frame.site.step;
        writer_.append(frame.run);
    }
    const auto& stack = frame.stack;
    writer_.append(StepRow{frame.site.step, frame.run.id, frame.listing->first + unit.instruction,
                           stack.empty() ? ValueId{} : stack.back().value,
                           stack.size() > 1 ? stack[stack.size() - 2].link : LinkId{}});

    for (std::size_t at = 0; next->opname.starts_with("CALL") && at < stack.size(); ++at)
        frame.stack[at].address = keepReferenceCount(live, at, stack[at].address);

    const auto* holder =
        next->opname == "STORE_ATTR" && stack.size() >= 2 ? values_.find(stack.back().address) : nullptr;
    if (holder != nullptr && !holder->source.empty())
        changes_.assigning(*holder, next->name, stack[stack.size() - 2].address, frame.site);
}

bool Frames::raise(Handle exception) {
    auto& frame = running_.back();
    if (!given(frame.run.first_step) || !PyExceptionInstance_Check(exception.ptr())) return false;
    if (inherits(exception, "StopIteration") &&
        startsWithAny(frame.instruction->opname, {"FOR_ITER", "END_FOR", "SEND", "END_SEND", "YIELD_FROM"}))
        return false;
    values_.maker = frame.site.step;
    frame.exception = values_.idOf(exception);
    frame.unwinding = true;
    return true;
}

void Frames::leave(bool by_exception) {
    auto frame = std::move(running_.back());
    running_.pop_back();
    if (!given(frame.run.first_step)) return;
    auto& run = frame.run;
    const auto& opname = frame.instruction->opname;
    run.ending = by_exception                  ? RunEnding::raised
                 : opname.starts_with("YIELD") ? RunEnding::yielded
                                               : RunEnding::returned;
    if (by_exception) {
        run.result = frame.exception;
        writer_.append(UnwindRow{frame.site.step, frame.exception, false});
    } else if (opname.ends_with("_VALUE") && !frame.stack.empty()) {
        run.result = frame.stack.back().value;
    }
    run.last_step = writer_.lastStep();
    writer_.append(run);
    if (run.ending == RunEnding::yielded) suspended_.insert_or_assign(frame.address, std::move(frame));
}

}  // namespace unspool::exporting
