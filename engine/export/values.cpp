#include "engine/export/values.h"

#include <algorithm>

#include "engine/capture/literal.h"
#include "engine/capture/privacy.h"
#include "engine/capture/tensor.h"
#include "recorder/format/text.h"

namespace unspool::exporting {

using namespace python;

namespace {

ValueKind kindOf(Handle object) {
    PyObject* raw = object.ptr();
    if (Values::isConstant(object)) return ValueKind::constant;
    if (capture::isTensor(object)) return ValueKind::tensor;
    if (capture::isSymbolic(object)) return ValueKind::symbol;
    if (PyList_Check(raw) || PyTuple_Check(raw)) return ValueKind::sequence;
    if (PyDict_Check(raw)) return ValueKind::mapping;
    if (PyAnySet_CheckExact(raw)) return ValueKind::set;
    if (PyCell_Check(raw)) return ValueKind::cell;
    if (PyGen_Check(raw)) return ValueKind::generator;
    if (PyExceptionInstance_Check(raw)) return ValueKind::exception;
    if (PyFunction_Check(raw) || PyMethod_Check(raw) || PyCFunction_Check(raw) || Py_IS_TYPE(raw, &PyMethodDescr_Type))
        return ValueKind::function;
    const bool is_instance = !PyType_Check(raw) && PyType_HasFeature(Py_TYPE(raw), Py_TPFLAGS_HEAPTYPE) != 0;
    return is_instance || typeName(object) == "types.SimpleNamespace" ? ValueKind::object : ValueKind::other;
}

/// A dict's keys and values alternate.
std::size_t firstItemsOf(Handle container, ValueKind kind, std::vector<Object>& first) {
    if (kind == ValueKind::mapping) {
        PyObject* key = nullptr;
        PyObject* value = nullptr;
        for (Py_ssize_t at = 0;
             first.size() < 2 * limits::value_children && PyDict_Next(container.ptr(), &at, &key, &value) != 0;)
            first.insert(first.end(), {hold(key), hold(value)});
        return static_cast<std::size_t>(PyDict_Size(container.ptr()));
    }
    if (kind == ValueKind::set) {
        const auto iterator = attempt(PyObject_GetIter(container.ptr()));
        while (iterator &&
               first.size() < std::min(limits::value_children, static_cast<std::size_t>(PySet_Size(container.ptr()))))
            first.push_back(attempt(PyIter_Next(iterator.ptr())));
        return static_cast<std::size_t>(PySet_Size(container.ptr()));
    }
    const auto sequence = kind == ValueKind::exception ? peek(container, "args"_py) : hold(container);
    const auto all = items(sequence);
    for (PyObject* each : all.first(std::min(all.size(), limits::value_children))) first.push_back(hold(each));
    return all.size();
}

bool hasItems(ValueKind kind) {
    return kind == ValueKind::sequence || kind == ValueKind::mapping || kind == ValueKind::set ||
           kind == ValueKind::exception;
}

}  // namespace

const PyObject* identityOfModule(Handle module) {
    return present(module) && inherits(module, "Module") ? attempt(PyObject_GenericGetDict(module.ptr(), nullptr)).ptr()
                                                         : nullptr;
}

// Up to 2.5, the model is traced through a wrapper that turns its in-place operations into pure ones.
Object fakeTensorIn(Handle object) {
    if (typeName(object) != "FunctionalTensor") return typeName(object) == "FakeTensor" ? hold(object) : Object();
    auto inner = call(peek(imported("torch"_py), "_from_functional_tensor"_py), peek(object, "elem"_py));
    return typeName(inner) == "FakeTensor" ? inner : Object();
}

Values::Values(capture::RowWriter& writer, capture::Codes& codes, capture::FxGraphs& graphs, Handle model)
    : writer_(writer), codes_(codes), graphs_(graphs) {
    nameModules(model, "self", 0);
}

void Values::nameModules(Handle module, const std::string& path, int depth) {
    constexpr int deepest = 100;
    if (!present(module) || !modules_.try_emplace(identityOfModule(module), WeakIdentity(module), path).second) return;
    const auto children = peek(module, "_modules"_py);
    PyObject* name = nullptr;
    PyObject* child = nullptr;
    for (Py_ssize_t at = 0; children && PyDict_Check(children.ptr()) && depth < deepest &&
                            PyDict_Next(children.ptr(), &at, &name, &child) != 0;)
        nameModules(child, path + "." + text(name), depth + 1);
}

bool Values::isConstant(Handle object) {
    return capture::isLiteral(object) || PyBytes_CheckExact(object.ptr());
}

Values::Known* Values::find(const PyObject* address) {
    auto* found = known_.find(address);
    return found != nullptr && (found->strong || found->weak.watches(address)) ? found : nullptr;
}

ValueRow Values::describe(Handle object, ValueKind kind) {
    ValueRow row{writer_.nextValue(), maker};
    std::string_view type = typeName(object);
    auto name = inherits(object, "Module") ? "Module" : type;
    auto function = FunctionKind::none;
    if (kind == ValueKind::tensor) {
        const auto fake = fakeTensorIn(object);
        const auto traced = traced_.find(fake.ptr());
        if (traced != traced_.end() && traced->second.tensor.saw(fake)) {
            const auto& node = graphs_.describe(traced->second.node);
            row.target = raw(node.id);
            if (capture::isTensor(capture::FxGraphs::exampleOf(traced->second.node))) row.text = node.brief;
        }
        if (row.text.empty()) row.text = capture::describe(fake ? fake : hold(object));
        type = "Tensor";
    } else if (kind == ValueKind::symbol) {
        row.text = capture::readNumber(object).text;
    } else if (kind == ValueKind::function) {
        const auto& code = codes_.ofCallable(object);
        row.target = raw(code.row.id);
        row.text = code.row.qualname;
        function = PyMethod_Check(object.ptr()) ? FunctionKind::method
                   : code.in_torch              ? FunctionKind::torch
                   : code.path.empty()          ? FunctionKind::builtin
                   : code.generator             ? FunctionKind::generator
                                                : FunctionKind::user;
    } else if (!hasItems(kind)) {
        row.text = capture::describe(object);
        row.target = capture::lengthOfText(object);
    }
    row.tracker = writer_.tracker(name, type, kind, function);
    return row;
}

ValueId Values::idOf(Handle object, const std::string& source, int depth) {
    if (!object) {
        if (!given(null_))
            writer_.append(
                ValueRow{null_ = writer_.nextValue(), {}, writer_.tracker("NULL", "NULL", ValueKind::null), "NULL"});
        return null_;
    }
    if (const auto* known = find(object.ptr())) return known->id;

    const auto kind = depth > limits::value_depth ? ValueKind::other : kindOf(object);
    const auto* identity = kind == ValueKind::object ? identityOfModule(object) : nullptr;
    const auto module = identity == nullptr ? modules_.end() : modules_.find(identity);
    const auto& path = module != modules_.end() && module->second.first.object() ? module->second.second : source;
    auto row = describe(object, kind);
    row.source = writer_.text(path);
    if (kind == ValueKind::cell) row.text = source.empty() ? "new" : "existing";
    writer_.append(row);
    const bool is_real = kind == ValueKind::tensor && !fakeTensorIn(object);
    if (is_real) writer_.screen().holdsData(row.id);
    if (capture::isNumpyNumber(object) && writer_.screen().isData(row.id)) capture::noteData(writer_.screen(), object);
    // NumPy refuses to resize an array that has another reference, even a weak one.
    if (kind == ValueKind::constant || depth > limits::value_depth || inherits(object, "numpy.ndarray")) return row.id;

    auto& known = known_[object.ptr()] = {row.id, kind, path};
    // torch.utils.swap_tensors refuses a tensor that has a weak reference.
    if (Py_TYPE(object.ptr())->tp_weaklistoffset != 0 && !is_real) {
        known.weak = WeakIdentity(object);
    } else {
        known.strong = hold(object);
        newest_held_.push_back(object.ptr());
    }
    storeItems(known, 0, depth + 1);
    return row.id;
}

void Values::storeItems(Known& known, std::int64_t step, int depth) {
    const auto object = known.object();
    if (known.kind == ValueKind::cell) {
        const auto contents = hold(PyCell_GET(object.ptr()));
        writer_.append(SlotRow{owner(known.id), SlotKind::contents, 0, step,
                               contents ? idOf(contents, step == 0 ? known.source : "", depth) : ValueId{}});
    }
    if (!hasItems(known.kind)) return;
    const bool keyed = known.kind == ValueKind::mapping;
    std::vector<Object> first;
    const auto length = firstItemsOf(object, known.kind, first);
    std::vector<PyObject*> addresses;
    addresses.reserve(first.size());
    for (const auto& each : first) addresses.push_back(each.ptr());
    known.items.store(writer_, owner(known.id), step, addresses, keyed, length, [&](std::size_t at) {
        if (step != 0 || known.source.empty() || (keyed && at % 2 == 0)) return idOf(first[at], {}, depth);
        return idOf(first[at],
                    known.source + "[" + (keyed ? capture::describe(first[at - 1]) : std::to_string(at)) + "]", depth);
    });
}

void Values::refresh(Known& known) {
    storeItems(known, raw(writer_.lastStep()), 1);
}

void Values::attributeRead(Known& owner, Handle name, ValueId value) {
    const auto key = nameOf(name);
    if (owner.kind != ValueKind::object || owner.seen.size() >= limits::value_children ||
        std::ranges::count(owner.seen, key) > 0)
        return;
    owner.seen.push_back(key);
    writer_.write(unspool::owner(owner.id), SlotKind::seen, raw(key), value);
}

void Values::tensorMadeBy(Handle tensor, Handle node) {
    traced_[tensor.ptr()] = {WeakIdentity(tensor), hold(node)};
    if (find(tensor.ptr()) != nullptr) changed_.push_back(tensor.ptr());
}

void Values::update() {
    constexpr std::size_t most_newest = 32;
    constexpr std::size_t least_sweep = 256;
    graphs_.storeNewNodes();
    for (const auto* address : std::exchange(changed_, {})) {
        const auto* known = find(address);
        if (known == nullptr) continue;
        const auto row = describe(known->object(), known->kind);
        writer_.append(row);
        writer_.write(owner(known->id), SlotKind::version, 0, row.id);
    }

    // Letting go may run a finaliser, so it comes after the tables are in order.
    std::vector<Object> released;
    const auto is_gone = [&](Known& each) {
        if (each.strong && Py_REFCNT(each.strong.ptr()) == 1) released.push_back(std::move(each.strong));
        return !each.object();
    };
    std::erase_if(newest_held_, [&](const PyObject* address) {
        auto* known = find(address);
        if (known != nullptr && !is_gone(*known)) return false;
        known_.erase(address);
        return true;
    });
    if (newest_held_.size() > most_newest) newest_held_.erase(newest_held_.begin(), newest_held_.end() - most_newest);
    if (known_.size() < sweep_at_) return;
    std::vector<const PyObject*> gone;
    known_.each([&](const PyObject* address, Known& each) {
        if (is_gone(each)) gone.push_back(address);
    });
    for (const auto* address : gone) known_.erase(address);
    std::erase_if(traced_, [](const auto& each) { return !each.second.tensor.object(); });
    sweep_at_ = std::max(least_sweep, 2 * known_.size());
}

}  // namespace unspool::exporting
