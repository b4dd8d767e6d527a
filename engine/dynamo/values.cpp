#include "engine/dynamo/values.h"

#include "engine/capture/literal.h"
#include "engine/capture/privacy.h"
#include "engine/capture/tensor.h"
#include "engine/dynamo/treatments.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

Object nodeOf(Handle tracker) {
    return peek(tracker, "proxy"_py, "node"_py);
}

bool isContainer(ValueKind kind) {
    return kind == ValueKind::sequence || kind == ValueKind::mapping || kind == ValueKind::set;
}

/// For a tracker of no family: the object that it wraps, or its class's name in plain words.
std::string describeOther(Handle tracker, const TrackerClass& known) {
    if (!known.type.empty()) return std::string(known.type);
    if (const auto value = peek(tracker, "value"_py)) return capture::describe(value);
    return known.name.substr(0, known.name.rfind("Variable"));
}

}  // namespace

Values::Values(capture::RowWriter& writer, capture::Codes& codes, Sources& sources, capture::FxGraphs& graphs,
               Handle output, Scope scope)
    : writer_(writer),
      codes_(codes),
      sources_(sources),
      graphs_(graphs),
      output_(hold(output)),
      scope_(std::move(scope)) {}

TrackerId Values::trackerId(Handle tracker, const TrackerClass& known, FunctionKind function) {
    const auto type = pythonTypeOf(tracker);
    auto& [remembered, id] = trackers_[{&known, {type.data(), function}}];
    if (!given(id) || remembered != type) id = writer_.tracker(known.name, remembered = type, known.kind, function);
    return id;
}

ValueRow Values::describe(Handle tracker, const TrackerClass& known) {
    ValueRow row;
    row.step = maker_;
    auto function = known.function;
    auto source = peek(tracker, "source"_py);
    switch (known.kind) {
        case ValueKind::constant:
        case ValueKind::lazy: {
            const auto value =
                peek(known.kind == ValueKind::lazy ? peek(tracker, "_cache"_py) : hold(tracker), "value"_py);
            row.text = capture::describe(value);
            row.target = capture::lengthOfText(value);
            break;
        }
        case ValueKind::null: row.text = "NULL"; break;
        case ValueKind::tensor:
        case ValueKind::symbol:
            if (const auto node = nodeOf(tracker)) {
                const auto& described = graphs_.describe(node);
                row.target = raw(described.id);
                row.text = described.brief;
            }
            break;
        case ValueKind::cell:
            row.text = present(source) || present(peek(tracker, "pre_existing_contents"_py)) ||
                               contains(typeName(peek(tracker, "mutable_local"_py)), "Existing")
                           ? "existing"
                           : "new";
            break;
        case ValueKind::sequence:
        case ValueKind::mapping:
        case ValueKind::set:
        case ValueKind::exception: break;
        case ValueKind::object: row.text = std::string(pythonTypeOf(tracker)) + " object"; break;
        default: {
            const auto callee = calleeOf(tracker, codes_);
            row.text = callee.code == nullptr ? describeOther(tracker, known) : callee.code->row.qualname;
            if (callee.code == nullptr || known.kind != ValueKind::function) break;
            row.target = raw(callee.code->row.id);
            if (callee.code->generator && function == FunctionKind::user) function = FunctionKind::generator;
            function = kindFor(callee.treatment, function);
        }
    }
    row.tracker = trackerId(tracker, known, function);
    row.source = sources_.idOf(source);
    return row;
}

ValueId Values::idOf(Handle tracker, int depth) {
    if (!present(tracker)) return {};
    if (const auto* value = known_.find(tracker)) return value->id;
    const auto& known = classOf(tracker);
    if (known.deleted) return {};
    if (known.kind == ValueKind::null && given(null_)) return null_;
    if (known.cell_name != TrackerClass::CellName::no) {
        const auto cell =
            scope_.cell_named(peek(tracker, "name"_py), known.cell_name == TrackerClass::CellName::of_root);
        return known_.add(tracker, {given(cell) ? cell : standInCell("unknown"), ValueKind::other}).id;
    }
    auto key = hold(tracker);
    if (known.kind == ValueKind::lazy) {
        if (const auto real = realised(tracker); !real.is(tracker)) return idOf(real, depth);
        key = peek(tracker, "_cache"_py);
        if (const auto* value = known_.find(key)) return value->id;
    }
    if (depth > limits::value_depth) {
        const ValueRow row{writer_.nextValue(), maker_, writer_.tracker(known.name, "", ValueKind::other),
                           limits::cut_mark,    {},     0};
        writer_.append(row);
        return row.id;
    }

    auto row = describe(tracker, known);
    row.id = writer_.nextValue();
    if (known.kind == ValueKind::null) {
        row.step = {};
        null_ = row.id;
    }
    auto& value = known_.add(key, {row.id, known.kind});
    if (known.kind == ValueKind::generator) {  // its frame may hold the generator itself
        writer_.append(row);
        row.target = raw(scope_.frame_of(peek(tracker, "inline_tracer"_py)));
    }
    const auto id = row.id;
    writer_.append(std::move(row));
    if (known.kind != ValueKind::constant && known.kind != ValueKind::lazy)
        storeParts(tracker, known, value, depth + 1);
    return id;
}

void Values::setAtBirth(ValueId value, SlotKind kind, std::int64_t key, ValueId held) {
    if (given(held)) writer_.append(SlotRow{owner(value), kind, key, 0, held});
}

void Values::storeParts(Handle tracker, const TrackerClass& known, Known& value, int depth) {
    for (const Handle part : known.parts) {
        if (const auto held = peek(tracker, part); inherits(held, "VariableTracker")) {
            setAtBirth(value.id, SlotKind::attribute, raw(nameOf(part)), idOf(held, depth));
        }
    }
    if (isContainer(known.kind)) storeItems(peek(tracker, "items"_py), value, 0, depth);
    if (known.kind == ValueKind::exception || known.function == FunctionKind::partial) {
        storeItems(peek(tracker, "args"_py), value, 0, depth);
    }
    if (const auto keywords = known.function == FunctionKind::partial ? peek(tracker, "keywords"_py) : Object();
        keywords && PyDict_Check(keywords.ptr())) {
        const auto pairs = attempt(PyDict_Items(keywords.ptr()));
        for (PyObject* pair : items(pairs)) {
            setAtBirth(value.id, SlotKind::attribute, raw(writer_.name(text(items(pair)[0]))),
                       idOf(items(pair)[1], depth));
        }
    }
    if (known.function == FunctionKind::nested) storeClosure(tracker, value.id, depth);
    if (known.kind == ValueKind::cell) {
        const auto written = entry(peek(output_, "side_effects"_py, "store_attr_mutations"_py), tracker);
        auto contents = hold(entry(written, "cell_contents"_py));
        if (!contents) contents = peek(tracker, "pre_existing_contents"_py);
        setAtBirth(value.id, SlotKind::contents, 0, idOf(contents, depth));
    }
}

void Values::storeClosure(Handle function, ValueId id, int depth) {
    const auto code = peek(function, "code"_py, "value"_py);
    const auto names = peek(code, "co_freevars"_py);
    const auto cells = peek(function, "closure"_py, "items"_py);
    for (std::size_t index = 0; index < std::min(items(names).size(), items(cells).size()); ++index) {
        const auto name = writer_.name(text(items(names)[index]));
        const auto cell = idOf(items(cells)[index], depth);
        setAtBirth(id, SlotKind::attribute, raw(name), cell);
        share(cell, codes_.of(code).row.id, name, {});
    }
}

void Values::storeItems(Handle held, Known& value, std::int64_t step, int depth) {
    std::vector<ValueId> now;
    std::size_t length = items(held).size();
    const bool is_dict = held && PyDict_Check(held.ptr());
    const bool keyed = is_dict && value.kind == ValueKind::mapping;
    if (is_dict) {
        length = static_cast<std::size_t>(PyDict_Size(held.ptr()));
        PyObject* key = nullptr;
        PyObject* item = nullptr;
        Py_ssize_t at = 0;
        for (std::size_t index = 0; index < limits::value_children && PyDict_Next(held.ptr(), &at, &key, &item) != 0;
             ++index) {
            now.push_back(idOf(peek(key, "vt"_py), depth));
            if (keyed) now.push_back(idOf(hold(item), depth));
        }
    }
    for (std::size_t index = 0; index < std::min(items(held).size(), limits::value_children); ++index)
        now.push_back(idOf(hold(items(held)[index]), depth));
    value.items.store(writer_, owner(value.id), step, now, keyed, length, [&](std::size_t at) { return now[at]; });
}

ValueId Values::standInCell(std::string_view origin) {
    const ValueRow row{writer_.nextValue(), maker_, writer_.tracker("", "cell", ValueKind::cell),
                       std::string(origin), {},     0};
    writer_.append(row);
    return row.id;
}

void Values::share(ValueId cell, CodeId code, TextId name, FrameId owner) {
    if (given(cell)) writer_.append(ShareRow{cell, code, name, owner});
}

void Values::suspect(Handle tracker, std::size_t frame_depth) {
    const auto* value = known_.find(tracker);
    if (value == nullptr || !isContainer(value->kind)) return;
    if (std::ranges::none_of(suspects_, [&](const Suspect& each) { return each.tracker.is(tracker); })) {
        suspects_.push_back({hold(tracker), frame_depth});
    }
}

void Values::update(std::size_t frame_depth) {
    graphs_.storeNewNodes();
    for (const auto& example : graphs_.takeReshaped()) redescribeTensors(example);
    if (!suspects_.empty()) {
        for (const auto& each : std::vector(suspects_)) {
            storeItems(peek(each.tracker, "items"_py), *known_.find(each.tracker), raw(writer_.lastStep()), 1);
        }
        std::erase_if(suspects_, [&](const Suspect& each) { return each.frame_depth >= frame_depth; });
    }
    known_.sweep();
    sources_.sweep();
}

void Values::redescribeTensors(Handle example) {
    std::vector<std::pair<Object, ValueId>> changed;
    known_.each([&](Handle tracker, const Known& value) {
        if (value.kind == ValueKind::tensor && capture::FxGraphs::exampleOf(nodeOf(tracker)).is(example)) {
            changed.emplace_back(hold(tracker), value.id);
        }
    });
    for (const auto& [tracker, id] : changed) {
        auto row = describe(tracker, classOf(tracker));
        row.id = writer_.nextValue();
        row.text = capture::describe(example);
        writer_.append(row);
        writer_.write(owner(id), SlotKind::version, 0, row.id);
    }
}

void Values::lazyRealised(Handle cache) {
    if (const auto* lazy = known_.find(cache)) {
        const auto id = lazy->id;
        writer_.write(owner(id), SlotKind::version, 0, idOf(peek(cache, "vt"_py)));
    }
}

void Values::attributeStored(Handle tracker, Handle name, Handle value) {
    const auto id = idOf(tracker);
    if (!given(id)) return;
    const bool is_cell = classOf(tracker).kind == ValueKind::cell;
    writer_.write(owner(id), is_cell ? SlotKind::contents : SlotKind::attribute,
                  is_cell ? 0 : raw(writer_.name(text(name))), idOf(value));
}

// Only what has a source is the object's state. Anything else was computed, by a property say.
void Values::attributeRead(Handle tracker, Handle name, Handle value) {
    auto* object = known_.find(realised(tracker));
    if (object == nullptr || object->kind != ValueKind::object || !present(peek(value, "source"_py)) ||
        classOf(realised(value)).kind == ValueKind::function) {
        return;
    }
    const auto key = nameOf(name);
    if (object->seen.size() >= limits::value_children || std::ranges::count(object->seen, key) > 0) return;
    object->seen.push_back(key);
    writer_.write(owner(object->id), SlotKind::seen, raw(key), idOf(value));
}

}  // namespace unspool::dynamo
