// Turns each read of an outside object into a guard.
#include "engine/native/cpython/python_half.h"

#include <functional>
#include "engine/capture/literal.h"
#include "engine/native/cpython/live_frame.h"
#include "engine/native/guards/metadata.h"
#include "engine/native/guards/outside.h"
#include "engine/native/values/contents.h"

namespace unspool::native {
namespace {

constexpr int deepest_tuple = 500;

/// Stand in for a key where a fact about the whole container is read.
const char length_key = 0, emptiness_key = 0, address_key = 0, identity_key = 0;

Object boundTo(Handle builtin) {
    if (PyCFunction_Check(builtin.ptr())) return hold(PyCFunction_GET_SELF(builtin.ptr()));
    return python::typeName(builtin) == "method-wrapper" ? member(builtin, "__self__"_py) : Object();
}

/// A function that says which of a set's slots are in use, or were. That decides where a new member goes, and so the
/// order of the set from then on.
Handle setLayout() {
    const auto layoutOf = [](PyObject*, PyObject* object) -> PyObject* {
        if (!PyAnySet_Check(object)) return Py_NewRef(Py_None);
        const auto& set = *reinterpret_cast<PySetObject*>(object);
        auto layout = static_cast<std::size_t>(set.finger);
        for (const auto& each : std::span(set.table, static_cast<std::size_t>(set.mask) + 1))
            layout = layout * 1'000'003 + (each.key == nullptr ? 1 : each.hash == -1 ? 2 : 3);
        return PyLong_FromSize_t(layout);
    };
    static PyMethodDef definition{"layout_of_set", layoutOf, METH_O, nullptr};
    static const Handle function = PyCFunction_New(&definition, nullptr);
    return function;
}

Source labelled(Source source, std::string label) {
    if (!label.empty()) source.edit().label = std::move(label);
    return source;
}

}  // namespace

SourceIndex OutsideObjects::add(Source source) {
    guards_.sources.push_back(std::move(source));
    return static_cast<SourceIndex>(guards_.sources.size()) - 1;
}

void OutsideObjects::guard(Check check, SourceIndex source, Handle expected, std::int64_t number) {
    guards_.checks.push_back({check, source, hold(expected), number, step, line});
}

void OutsideObjects::adopt(Handle value, SourceIndex source, int depth) {
    const bool pinned = guards_.sources[static_cast<std::size_t>(source)].access == Access::pinned;
    if (!value) return guard(Check::absent, source);
    if (isConstant(value)) return guard(Check::equal, source, value);
    const auto family = familyOf(value);
    const bool by_identity = family == Family::type || family == Family::module || family == Family::builtin ||
                             family == Family::scalar || depth > deepest_tuple;
    if (const auto* found = known_.find(value.ptr()))
        return by_identity ? guard(Check::identical, source, value) : guard(Check::alias, source, {}, found->source);

    if (by_identity && !pinned) {
        guard(Check::identical, source, value);
        if (family == Family::type || family == Family::module) return pin(value);  // for its shorter name
    } else if (!pinned) {
        guard(Check::type, source, asObject(typeOf(value)));
    }
    if (auto& known = known_[value.ptr()]; !known.object) known = {hold(value), source};
    if (family != Family::method && family != Family::builtin) guards_.distinct.push_back(source);
    if (isPythonClass(typeOf(value))) pin(asObject(typeOf(value)));
    if (depth > deepest_tuple) return;

    if (family == Family::type && isPythonClass(asType(value))) {
        guard(Check::version, source, pack(asType(value)->tp_mro, checked(PyDict_Copy(asType(value)->tp_dict))),
              versionOf(asType(value)));
        for (PyObject* base : items(asType(value)->tp_mro)) pin(base);
    } else if (family == Family::tuple) {
        adoptItems(value, source, false, depth + 1);
    } else if (family == Family::slice) {
        open(value);
    } else if (family == Family::method) {
        for (const Handle name : {"__func__"_py, "__self__"_py}) adoptPlace(value, source, name, depth + 1);
    } else if (const auto self = family == Family::builtin ? boundTo(value) : Object()) {
        pin(self);
    }
}

void OutsideObjects::adoptPlace(Handle object, SourceIndex source, Handle name, int depth) {
    const auto place = special(object, name);
    const auto added = add({Access::place, source, hold(place)});
    if (isFirstRead(object, place.ptr())) read_[{object.ptr(), place.ptr()}] = {added};
    adopt(native::readPlace(object, place), added, depth);
}

void OutsideObjects::adoptItems(Handle tuple, SourceIndex source, bool keyed, int depth) {
    guard(Check::length, source, {}, Py_SIZE(tuple.ptr()));
    for (std::size_t index = 0; index < items(tuple).size(); ++index) {
        Source item{Access::index, source, {}, static_cast<Py_ssize_t>(index)};
        if (keyed && index % 2 == 0) item.edit().label = ".keys()[" + std::to_string(index / 2) + "]";
        if (keyed && index % 2 == 1 && isConstant(items(tuple)[index - 1])) item.key = hold(items(tuple)[index - 1]);
        adopt(items(tuple)[index], add(std::move(item)), depth);
    }
}

void OutsideObjects::addArgument(Handle value, Py_ssize_t position, std::string name) {
    const auto source = add(labelled({.access = Access::argument, .index = position}, std::move(name)));
    if (familyOf(value) != Family::atom) return adopt(value, source);
    unused_.emplace_back(hold(value), source);
    arguments_.push_back(unused_.back());
}

void OutsideObjects::guardUnused(Handle value) {
    std::erase_if(unused_, [&](const auto& each) {
        if (each.first.is(value)) guard(Check::equal, each.second, value);
        return each.first.is(value);
    });
}

void OutsideObjects::useAll() {
    while (!unused_.empty()) guardUnused(Object(unused_.front().first));
}

void OutsideObjects::pin(Handle object, std::string name) {
    if (known_.contains(object.ptr())) return readIdentity(object);
    if (isConstant(object)) return;
    adopt(object, add(labelled({.access = Access::pinned, .key = hold(object)}, std::move(name))));
}

// A function that C code found on a class arrives here unannounced. The guard on the class vouches for it.
OutsideObjects::Known* OutsideObjects::find(Handle object) {
    auto* found = known_.find(object.ptr());
    if (found == nullptr && isFunction(object) && !made_functions_.contains(object.ptr())) {
        pin(object);
        found = known_.find(object.ptr());
    }
    return found;
}

SourceIndex OutsideObjects::sourceOf(Handle value) const {
    if (value.ptr() == latest_.first) return latest_.second;
    if (const auto* found = known_.find(value.ptr())) return found->source;
    if (step != StepId{}) return no_source;
    for (const auto& [argument, source] : arguments_) {
        if (argument.is(value)) return source;
    }
    return no_source;
}

void OutsideObjects::enter(Handle function) {
    auto* known = find(function);
    if (known == nullptr || std::exchange(known->entered, true)) return;
    const auto* raw = reinterpret_cast<PyFunctionObject*>(function.ptr());
    guard(Check::function, known->source, pack(raw->func_code, raw->func_globals));
    const auto* code = reinterpret_cast<PyCodeObject*>(raw->func_code);
    const auto readPart = [&](Handle name) {
        const auto place = special(function, name);
        auto value = native::readPlace(function, place);
        readPlace(function, place, value);
        return value;
    };
    if (raw->func_defaults != nullptr) readPart("__defaults__"_py);
    if (raw->func_kwdefaults != nullptr) open(readPart("__kwdefaults__"_py));
    if (code->co_nfreevars > 0) {
        const auto first = guards_.sources.size();
        readPart("__closure__"_py);
        // A cell's contents go by the name of their variable.
        for (int index = 0; index < code->co_nfreevars; ++index) {
            const auto* cell = find(PyTuple_GET_ITEM(raw->func_closure, index));
            if (cell == nullptr || static_cast<std::size_t>(cell->source) < first) continue;
            const Handle name =
                PyTuple_GET_ITEM(code->co_localsplusnames, code->co_nlocalsplus - code->co_nfreevars + index);
            guards_.sources[static_cast<std::size_t>(cell->source)].edit().variable = hold(name);
        }
    }
    const bool is_first = !std::exchange(has_globals_, true);
    pin(raw->func_globals,
        is_first ? "G" : python::text(python::entry(raw->func_globals, "__name__"_py)) + ".__dict__");
    pin(raw->func_builtins, "builtins");
}

bool OutsideObjects::isFirstRead(Handle object, const void* key) {
    const auto before = read_.size();
    read_[{object.ptr(), key}];
    return read_.size() > before;
}

void OutsideObjects::read(const Known& known, const void* key, Handle value, Source source) {
    const Pair place{known.object.ptr(), key};
    const auto* found = read_.find(place);
    const bool is_new = found == nullptr;
    const auto [index, first] = is_new ? read_[place] = {add(std::move(source)), value.ptr()} : *found;
    if (first != nullptr) checkUnchanged(first, value);
    if (is_new) adopt(value, index);
    latest_ = {value.ptr(), index};
}

void OutsideObjects::readMetadata(Handle tensor) {
    auto* known = find(tensor);
    if (known == nullptr || std::exchange(known->entered, true)) return;
    const auto metadata = metadataOf(tensor);
    guard(Check::metadata, known->source, metadata);
    if (items(metadata)[1] == Py_None) readIdentity(tensor);  // a nested tensor has no shape to guard
}

void OutsideObjects::readAddress(Handle object) {
    const auto* known = find(object);
    if (known == nullptr) own_addresses_.insert(reinterpret_cast<std::intptr_t>(object.ptr()));
    if (known != nullptr && isFirstRead(object, &address_key))
        guard(Check::address, known->source, {}, reinterpret_cast<std::intptr_t>(object.ptr()));
}

void OutsideObjects::readIdentity(Handle object) {
    const auto* known = find(object);
    if (known == nullptr || guards_.sources[static_cast<std::size_t>(known->source)].access == Access::pinned) return;
    if (isFirstRead(object, &identity_key)) guard(Check::identical, known->source, object);
}

void OutsideObjects::compareIdentities(Handle left, Handle right) {
    const auto type = python::typeName(left);
    const auto number = python::integer(left).value_or(INT64_MAX);
    const bool is_shared = (number >= -5 && number <= 256) || (PyTuple_CheckExact(left.ptr()) && items(left).empty());
    const bool is_unique = is_shared || left.is_none() || PyBool_Check(left.ptr()) || left.ptr() == Py_Ellipsis ||
                           left.ptr() == Py_NotImplemented || type == "torch.dtype" || type == "torch.layout" ||
                           type == "torch.memory_format";
    if (is_unique || typeOf(left) != typeOf(right) || !isConstant(left) || !isConstant(right) ||
        !sameConstant(left, right))
        return;
    pinConstant(left);
    pinConstant(right);
}

void OutsideObjects::pinConstant(Handle constant) {
    const std::function<bool(Handle)> holds = [&](Handle whole) {
        const bool has_parts =
            PyFrozenSet_Check(whole.ptr()) || PySlice_Check(whole.ptr()) || PyTuple_Check(whole.ptr());
        const auto parts = has_parts ? contentsOf(whole) : Object();
        return whole.is(constant) || std::ranges::any_of(items(parts), holds);
    };
    for (auto& each : guards_.checks) {
        const auto access = guards_.sources[static_cast<std::size_t>(each.source)].access;
        if (each.check != Check::equal || access == Access::probe || !holds(each.expected)) continue;
        each.check = access == Access::contents ? Check::same_items : Check::identical;
    }
}

void OutsideObjects::readLength(Handle container) {
    const auto* known = find(container);
    if (known == nullptr) return;
    if (known->before) {
        ++reads_of_written_;
        // Whether a key or member that the trace added was there already is not known.
        if (familyOf(container) != Family::list) return open(container);
    }
    if (!known->opened && isFirstRead(container, &length_key))
        guard(Check::length, known->source, {}, sizeOf(known->before ? Handle(known->before) : container));
}

void OutsideObjects::readEmptiness(Handle container) {
    const auto* known = find(container);
    if (known == nullptr) return;
    if (known->before || sizeOf(container) == 0) return readLength(container);
    if (isFirstRead(container, &emptiness_key)) guard(Check::nonempty, known->source);
}

void OutsideObjects::readIndex(Handle list, Py_ssize_t index) {
    const auto* known = find(list);
    if (known == nullptr) return;
    const auto size = Py_SIZE(list.ptr());
    if (known->before) {
        ++reads_of_written_;
        const bool appended = !known->opened && index < 0 && index + size >= sizeOf(known->before);
        return appended ? void() : open(list);
    }
    if (known->opened) return;
    const auto at = index < 0 ? index + size : index;
    read(*known, reinterpret_cast<const void*>(index * 2 + 1),  // NOLINT(performance-no-int-to-ptr): odd, so no address
         at >= 0 && at < size ? PyList_GET_ITEM(list.ptr(), at) : nullptr, {Access::index, known->source, {}, index});
}

void OutsideObjects::readKey(Handle container, Handle key) {
    const auto* known = find(container);
    if (known == nullptr) return;
    const bool is_dict = PyDict_Check(container.ptr());
    const bool fixed_key = isConstant(key) || (familyOf(key) == Family::type && find(key) != nullptr);
    if (!fixed_key || known->replaced || PyObject_Hash(key.ptr()) == -1) {
        PyErr_Clear();
        return open(container);
    }
    if (known->written && python::entry(known->written, key)) {
        ++reads_of_written_;
        return;
    }
    if (known->opened) return;
    if (const auto* found = read_.find({container.ptr(), key.ptr()})) {
        const auto [source, first] = *found;
        latest_ = {is_dict ? python::entry(container, key).ptr() : nullptr, source};
        checkUnchanged(
            first, is_dict ? latest_.first : boolean(checked(PySet_Contains(container.ptr(), key.ptr())) != 0).ptr());
    } else if (is_dict) {
        read(*known, key.ptr(), python::entry(container, key), {Access::key, known->source, hold(key)});
    } else {
        read(*known, key.ptr(), boolean(checked(PySet_Contains(container.ptr(), key.ptr())) != 0),
             {Access::member, known->source, hold(key)});
    }
}

void OutsideObjects::readPlace(Handle object, Handle place, Handle value) {
    const auto* known = find(object);
    if (known == nullptr) return;
    if (!written_.empty() && written_.contains({object.ptr(), place.ptr()})) {
        ++reads_of_written_;
        return;
    }
    if (value && !isConstant(value) && !known_.contains(value.ptr()))
        read_.erase({object.ptr(), place.ptr()});  // this getter makes a new object each time
    read(*known, place.ptr(), value, {Access::place, known->source, hold(place)});
}

Handle OutsideObjects::dictOf(Handle object) {
    auto* known = find(object);
    if (known == nullptr) return {};
    if (!known->dict && (known->dict = instanceDict(object))) adopt(known->dict, add({Access::dict, known->source}));
    return known->dict;
}

void OutsideObjects::open(Handle object) {
    auto* known = find(object);
    if (known == nullptr) return;
    if (known->before) ++reads_of_written_;
    const auto family = familyOf(object);
    if (std::exchange(known->opened, true) || family == Family::tuple) return;
    const auto contents = contentsOf(known->before ? Handle(known->before) : object);
    if (isContainer(family))
        guard(Check::length, known->source, {}, Py_SIZE(contents.ptr()) / (family == Family::dict ? 2 : 1));
    if (family == Family::dict && python::inherits(object, "collections.defaultdict"))
        adoptPlace(object, known->source, "default_factory"_py, 0);
    if (family == Family::deque) adoptPlace(object, known->source, "maxlen"_py, 0);
    if (family == Family::set && !known->before && isConstant(contents))
        probe(setLayout(), {std::array{object.ptr()}}, invokeWith(setLayout(), object));
    if (isContainer(family) && items(contents).empty()) return;
    const auto source = add({Access::contents, known->source});
    if (items(contents).size() > 8 && isConstant(contents)) return guard(Check::equal, source, contents);
    adoptItems(contents, source, family == Family::dict, 0);
}

Handle OutsideObjects::classAttribute(PyTypeObject* type, Handle name, std::size_t first) {
    Handle found;
    PyObject* owner = asObject(type);
    if (first == 0) found = _PyType_Lookup(type, name.ptr());
    if (first == 0 && (!found || (familyOf(found) == Family::builtin && !boundTo(found)))) return found;
    found = {};
    for (auto index = first; !found && index < items(type->tp_mro).size(); ++index) {
        owner = items(type->tp_mro)[index];
        found = python::entry(dictOfClass(asType(owner)), name);
    }
    if (!found || (isPythonClass(asType(owner)) && !known_.contains(owner))) return found;
    if (std::ranges::any_of(class_writes_,
                            [&](const Place& each) { return each.object.ptr() == owner && each.place.equal(name); })) {
        ++reads_of_written_;
    } else if (known_.contains(found.ptr())) {
        readIdentity(found);
    } else if (isFunction(found)) {
        pin(found);
    } else if (!isConstant(found)) {
        pin(found, std::string(asType(owner)->tp_name) + "." + python::text(name));
    }
    return found;
}

bool OutsideObjects::canProbe(Arguments arguments) {
    return std::ranges::all_of(arguments.all, [&](PyObject* each) {
        const auto family = familyOf(each);
        if (isConstant(each) || find(each) != nullptr) return true;
        if (family == Family::tuple && PyTuple_CheckExact(each)) return canProbe({items(each)});
        return (family == Family::type && !isPythonClass(asType(each))) ||
               (family == Family::builtin && !boundTo(each));
    });
}

SourceIndex OutsideObjects::operand(Handle value) {
    if (const auto* known = find(value)) return known->source;
    if (isConstant(value) || !PyTuple_CheckExact(value.ptr())) return add({Access::pinned, no_source, hold(value)});
    Source tuple{Access::probe};
    tuple.edit().operands.push_back(operand(pythonHalf().pack));
    for (PyObject* each : items(value)) tuple.edit().operands.push_back(operand(each));
    return add(std::move(tuple));
}

bool OutsideObjects::probe(Handle callable, Arguments arguments, Handle result, bool may_run_code) {
    if (!canProbe(arguments)) return false;
    const Untraced scope;
    // Only the first answer to a question describes the state at the trace's start.
    std::vector<Object> question{checked(PyLong_FromVoidPtr(callable.ptr()))};
    for (PyObject* each : arguments.all) {
        const bool by_value = PyUnicode_CheckExact(each) || PyLong_CheckExact(each);
        question.push_back(by_value ? hold(each) : pack(checked(PyLong_FromVoidPtr(each))));
    }
    if (arguments.names) question.push_back(pack(arguments.names));
    if (!probed_) probed_ = checked(PyDict_New());
    const auto key = tupleOf(question);
    if (python::entry(probed_, key) && (isConstant(result) || known_.contains(result.ptr()))) return true;
    checked(PyDict_SetItem(probed_.ptr(), key.ptr(), Gathered(callable, arguments).arguments().positional().ptr()));

    Source source{.access = Access::probe, .key = hold(arguments.names)};
    source.edit().operands.push_back(operand(callable));
    for (PyObject* each : arguments.all) source.edit().operands.push_back(operand(each));
    source.edit().must_not_run = !may_run_code;
    const auto index = add(std::move(source));
    adopt(result, index);
    latest_ = {result.ptr(), index};
    return true;
}

}  // namespace unspool::native
