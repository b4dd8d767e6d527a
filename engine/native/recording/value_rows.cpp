#include "engine/native/recording/value_rows.h"

#include "engine/capture/literal.h"
#include "engine/capture/privacy.h"
#include "engine/native/values/contents.h"
#include "recorder/format/limits.h"

namespace unspool::native {
namespace {

struct Look {
    std::string_view tracker;
    ValueKind kind;
};

Look lookOf(Family family) {
    switch (family) {
        case Family::atom:
        case Family::scalar: return {"Constant", ValueKind::constant};
        case Family::tuple:
        case Family::slice:
        case Family::list:
        case Family::deque: return {"Sequence", ValueKind::sequence};
        case Family::dict: return {"Dict", ValueKind::mapping};
        case Family::set: return {"Set", ValueKind::set};
        case Family::object: return {"Object", ValueKind::object};
        case Family::exception: return {"Exception", ValueKind::exception};
        case Family::iterator: return {"Iterator", ValueKind::other};
        case Family::generator: return {"Generator", ValueKind::generator};
        case Family::function:
        case Family::method:
        case Family::builtin: return {"Function", ValueKind::function};
        case Family::cell: return {"Cell", ValueKind::cell};
        case Family::type: return {"Class", ValueKind::other};
        case Family::module: return {"Module", ValueKind::other};
        case Family::tensor:
        case Family::array: return {"Tensor", ValueKind::tensor};
        default: return {"Opaque", ValueKind::other};
    }
}

bool isPartial(Handle object) {
    return python::typeName(object) == "functools.partial";
}

bool hasIdentity(Family family) {
    return family > Family::slice && family != Family::method && family != Family::builtin &&
           family != Family::iterator && family != Family::super;
}

}  // namespace

TrackerId ValueRows::trackerOf(Handle object, Family family, FunctionKind function) {
    const auto look = lookOf(family);
    auto* type = typeOf(object);
    if (function != FunctionKind::none)
        return writer_.tracker("Function", type->tp_name, ValueKind::function, function);
    auto& [version, id] = trackers_[type];
    if (!given(id) || version != type->tp_version_tag) id = writer_.tracker(look.tracker, type->tp_name, look.kind);
    version = type->tp_version_tag;
    return id;
}

ValueRow ValueRows::describe(Handle object, Family family) {
    ValueRow row{{}, maker, {}, {}, nodes_.sourceText(outside_.sourceOf(object)), 0};
    const auto* binding = isGraphValue(family) || graphs_.hasSymbols() ? graphs_.find(object) : nullptr;
    auto function = FunctionKind::none;
    if (binding != nullptr && (binding->symbol || isGraphValue(family))) {
        row.target = raw(nodes_.stored(binding->node).id);
        row.text = nodes_.stored(binding->node).brief;
        if (binding->symbol) {
            row.tracker = writer_.tracker("Symbol", python::typeName(object), ValueKind::symbol);
            return row;
        }
    } else if (lookOf(family).kind == ValueKind::function) {
        const auto& code = codes_.ofCallable(object);
        row.text = code.row.qualname;
        row.target = raw(code.row.id);
        function = family == Family::builtin
                       ? (code.row.qualname.starts_with("torch.") || code.row.qualname.starts_with("Tensor.")
                              ? FunctionKind::torch
                              : FunctionKind::builtin)
                   : family == Family::method         ? FunctionKind::method
                   : code.generator                   ? FunctionKind::generator
                   : outside_.find(object) != nullptr ? FunctionKind::user
                                                      : FunctionKind::nested;
    } else if (family == Family::cell) {
        row.text = outside_.find(object) != nullptr ? "existing" : "new";
    } else if (family == Family::generator) {
        row.text = python::text(python::peek(object, "__qualname__"_py));
    } else if (family == Family::holder && isPartial(object)) {
        row.text = "partial";
        function = FunctionKind::partial;
    } else if (family < Family::tuple || (family > Family::deque && family != Family::exception)) {
        row.text = capture::describe(object);
        row.target = capture::lengthOfText(object);
    }
    row.tracker = trackerOf(object, family, function);
    return row;
}

ValueId ValueRows::idOf(Handle object, int depth) {
    if (!object) {
        if (!given(null_)) {
            null_ = writer_.nextValue();
            writer_.append(ValueRow{null_, {}, writer_.tracker("Null", "NULL", ValueKind::null), "NULL", {}, 0});
        }
        return null_;
    }
    const auto family = familyOf(object);
    // The names and flags inside containers repeat without end, and it is of no interest which step met each.
    if (depth > 0 && (object.is_none() || PyBool_Check(object.ptr()) ||
                      (PyUnicode_CheckExact(object.ptr()) && PyUnicode_CHECK_INTERNED(object.ptr()) != 0))) {
        if (const auto* known = common_.find(object.ptr())) return known->second;
        const auto id = writer_.nextValue();
        common_[object.ptr()] = {hold(object), id};
        writer_.append(
            ValueRow{id, {}, trackerOf(object, family, FunctionKind::none), capture::describe(object), {}, 0});
        return id;
    }
    if (auto* found = hasIdentity(family) ? known_.find(object.ptr()) : nullptr) {
        auto& known = *found;
        const bool alone = Py_REFCNT(object.ptr()) == 1 && object.ptr() != survivor_ &&
                           (isGraphValue(family) ? graphs_.find(object) == nullptr : depth == 0 || isContainer(family));
        if (known.type == typeOf(object) && known.type != expected_ && !alone) {
            if (!given(known.row.source) && given(known.row.source = nodes_.sourceText(outside_.sourceOf(object))))
                writer_.append(known.row);
            return known.row.id;
        }
    }
    if (typeOf(object) == expected_) expected_ = nullptr;
    if (family <= Family::scalar && depth <= limits::value_depth) {
        auto row = describe(object, family);
        const auto id = row.id = writer_.nextValue();
        writer_.append(std::move(row));
        return id;
    }
    Known made{describe(object, family), typeOf(object)};
    const auto id = made.row.id = writer_.nextValue();
    if (depth > limits::value_depth) {
        made.row = {id, maker, writer_.tracker("Opaque", "", ValueKind::other), limits::cut_mark, {}, 0};
        writer_.append(made.row);
        return id;
    }
    writer_.append(made.row);
    storeParts(object, family, hasIdentity(family) ? known_[object.ptr()] = std::move(made) : made, depth + 1);
    return id;
}

void ValueRows::setAtBirth(ValueId value, Handle name, Handle held, int depth) {
    if (held) writer_.append(SlotRow{owner(value), SlotKind::attribute, raw(nameOf(name)), 0, idOf(held, depth)});
}

void ValueRows::storeParts(Handle object, Family family, Known& known, int depth) {
    const auto id = known.row.id;
    PyObject* raw_object = object.ptr();
    if (family <= Family::deque) {
        storeItems(object, known, 0, depth);
    } else if (family == Family::exception) {
        storeItems(items(contentsOf(object))[0], known, 0, depth);
    } else if (family == Family::method) {
        setAtBirth(id, "__self__"_py, PyMethod_GET_SELF(raw_object), depth);
    } else if (family == Family::cell && PyCell_GET(raw_object) != nullptr) {
        writer_.append(SlotRow{owner(id), SlotKind::contents, 0, 0, idOf(PyCell_GET(raw_object), depth)});
    } else if (family == Family::holder && isPartial(object)) {
        storeItems(member(object, "args"_py), known, 0, depth);
        for (const Handle name : {"func"_py, "keywords"_py}) setAtBirth(id, name, member(object, name), depth);
    } else if (family == Family::function && outside_.find(object) == nullptr) {
        const auto* function = reinterpret_cast<PyFunctionObject*>(raw_object);
        setAtBirth(id, "defaults"_py, function->func_defaults, depth);
        const auto* code = reinterpret_cast<PyCodeObject*>(function->func_code);
        auto variable = code->co_nlocalsplus - code->co_nfreevars;
        for (PyObject* cell : items(function->func_closure)) {
            const Handle name = PyTuple_GET_ITEM(code->co_localsplusnames, variable++);
            setAtBirth(id, name, cell, depth);
            writer_.append(ShareRow{idOf(cell, depth), codes_.ofCallable(object).row.id, nameOf(name), {}});
        }
    } else if (family == Family::object && outside_.find(object) == nullptr && depth == 1) {
        const auto dict = instanceDict(object);
        const auto entries = dict ? contentsOf(dict) : pack();
        for (std::size_t at = 0; at < std::min(items(entries).size(), 2 * limits::value_children); at += 2) {
            noteAttribute(known, items(entries)[at], items(entries)[at + 1]);
            setAtBirth(id, items(entries)[at], items(entries)[at + 1], depth);
        }
    }
}

// An item that an operation puts in exists before the one that it displaces is freed, so addresses tell them apart.
void ValueRows::storeItems(Handle container, Known& known, std::int64_t step, int depth) {
    const auto id = owner(known.row.id);
    const bool keyed = PyDict_Check(container.ptr());
    const auto contents = firstContentsOf(container, limits::value_children);
    const auto now = items(contents);
    const auto length = PySlice_Check(container.ptr()) ? 3 : sizeOf(container);
    known.items.store(writer_, id, step, now, keyed, static_cast<std::size_t>(length), [&](std::size_t at) {
        // The copy of the contents refers to the item too, which must not make it look like an old one.
        if (Py_REFCNT(now[at]) == 2 && !contents.is(container) && isContainer(familyOf(now[at]))) known_.erase(now[at]);
        return idOf(now[at], depth);
    });
}

void ValueRows::computed(Handle value, bool is_new) {
    auto* found = known_.find(value.ptr());
    if (found == nullptr) return;
    if (is_new) {
        known_.erase(value.ptr());
        return;
    }
    auto& known = *found;
    auto row = describe(value, familyOf(value));
    if (known.row.target == 0 && row.text == known.row.text) {  // it has become an input
        known.row.target = row.target;
        return writer_.append(known.row);
    }
    row.id = writer_.nextValue();
    writer_.append(row);
    writer_.write(owner(known.row.id), SlotKind::version, 0, row.id);
}

void ValueRows::generatorMade(Handle generator, FrameId frame) {
    known_.erase(generator.ptr());
    idOf(generator);
    auto& row = known_[generator.ptr()].row;
    row.target = raw(frame);
    writer_.append(row);
}

void ValueRows::setFunctionKind(Handle function, FunctionKind kind) {
    auto* found = known_.find(function.ptr());
    if (found == nullptr) return;
    auto& row = found->row;
    row.tracker = trackerOf(function, familyOf(function), kind);
    writer_.append(row);
}

void ValueRows::suspect(Handle container, std::size_t frame_depth) {
    auto* found = known_.find(container.ptr());
    if (found != nullptr && found->type == typeOf(container)) suspects_.emplace_back(hold(container), frame_depth);
}

void ValueRows::updateSuspects(std::size_t frame_depth) {
    for (const auto& [container, depth] : suspects_) {
        if (auto* found = known_.find(container.ptr())) storeItems(container, *found, raw(writer_.lastStep()), 1);
    }
    std::erase_if(suspects_, [&](const auto& each) { return each.second >= frame_depth; });
}

void ValueRows::refresh(Handle object, int depth) {
    constexpr int deepest = 3;
    const auto family = familyOf(object);
    auto* found = known_.find(object.ptr());
    auto* known = found != nullptr && found->type == typeOf(object) ? found : nullptr;
    if (known != nullptr && isContainer(family)) storeItems(object, *known, raw(writer_.lastStep()), 1);
    if (depth == deepest) return;
    if (family == Family::tuple || (known != nullptr && isContainer(family))) {
        const auto contents = firstContentsOf(object, limits::value_children);
        for (PyObject* each : items(contents)) refresh(each, depth + 1);
    } else if (family == Family::method || family == Family::builtin) {
        if (const auto self = python::peek(object, "__self__"_py)) refresh(self, depth + 1);
    } else if (known != nullptr && family == Family::object) {
        const auto owner_id = owner(known->row.id);
        for (const auto& [name, before] : std::vector(known->attributes)) {
            const auto value = python::peek(object, name);
            if (!value) continue;
            if (value.ptr() != before || familyOf(value) == Family::atom)
                writer_.write(owner_id, SlotKind::attribute, raw(nameOf(name)), idOf(value, 1));
            refresh(value, depth + 1);
        }
    }
}

/// Says whether the name is new.
bool ValueRows::noteAttribute(Known& known, Handle name, Handle value) {
    nameOf(name);  // which keeps it alive
    const auto found = std::ranges::find(known.attributes, name.ptr(), &std::pair<PyObject*, PyObject*>::first);
    if (found != known.attributes.end()) {
        found->second = value.ptr();
        return false;
    }
    if (known.attributes.size() >= limits::value_children) return false;
    known.attributes.emplace_back(name.ptr(), value.ptr());
    return true;
}

void ValueRows::written(Handle object, SlotKind kind, Handle name, Handle value) {
    auto* found = known_.find(object.ptr());
    if (found == nullptr) return;
    const auto id = owner(found->row.id);
    if (name) noteAttribute(*found, name, value);
    writer_.write(id, kind, name ? raw(nameOf(name)) : 0, value ? idOf(value, 1) : ValueId{});
}

void ValueRows::seen(Handle object, Handle name, Handle value, ValueId id) {
    auto* found = known_.find(object.ptr());
    if (found != nullptr && noteAttribute(*found, name, value))
        writer_.write(owner(found->row.id), SlotKind::seen, raw(nameOf(name)), id);
}

}  // namespace unspool::native
