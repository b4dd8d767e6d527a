#include "engine/native/calls/results.h"

#include "engine/capture/tensor.h"
#include "engine/native/calls/operation.h"

namespace unspool::native {
namespace {

/// Each becomes a node.
constexpr std::size_t most_numbers = 4096;

bool isSequence(Handle value) {
    return PyTuple_Check(value.ptr()) || PyList_Check(value.ptr());
}

bool isPlainNumber(Handle value) {
    return PyLong_CheckExact(value.ptr()) || PyFloat_CheckExact(value.ptr());
}

}  // namespace

bool holdsNumbers(Handle result) {
    if (isSequence(result)) return !items(result).empty() && holdsNumbers(items(result)[0]);
    return !result.is_none() && (familyOf(result) == Family::atom || capture::isSymbolic(result));
}

bool Results::canHold(Handle result, bool nested) const {
    const auto family = familyOf(result);
    if (isGraphValue(family) || capture::isSymbolic(result)) return true;
    if (result.is_none()) return nested || (facts_ & fact::effect) != 0;
    if (isSequence(result)) {
        return (items(result).size() <= most_numbers || !holdsNumbers(result)) && !isPythonClass(typeOf(result)) &&
               std::ranges::all_of(items(result), [&](PyObject* each) { return canHold(each, true); });
    }
    if (family != Family::atom)
        return (facts_ & fact::objects) != 0 && (family == Family::foreign || python::inherits(result, "ScriptObject"));
    if ((facts_ & (fact::reads | fact::sized)) == 0) return false;
    return PyBool_Check(result.ptr()) ? !nested : isPlainNumber(result) || python::inherits(result, "numpy.number");
}

std::uint64_t Results::nextMask(Handle tensor) {
    if (trace_.options.dry_run) return unknownSizesOfFake(trace_, tensor);
    return next_ < masks.size() ? masks[next_++] : 0;
}

Object Results::bind(Object result, NodeIndex node) {
    if (result.is_none()) return result;
    if (isSequence(result)) return bindParts(std::move(result), node);
    if (PyBool_Check(result.ptr())) {
        trace_.pending.truth = node;
        return result;
    }
    auto& graphs = trace_.graphs;
    Binding binding{node};
    if (isGraphValue(familyOf(result))) {
        binding.unknown_sizes = nextMask(result);
        binding.scalar = isScalarTensor(result);
        binding.epoch = constant_ ? graphs.epoch : 0;
        graphs.depends_on_data |= binding.unknown_sizes != 0;
        if (isPythonClass(typeOf(result))) trace_.outside.pin(asObject(typeOf(result)));
    } else {
        if (isPlainNumber(result)) result = distinctNumber(result);
        binding.symbol = holdsNumbers(result);
        binding.kept = result;
        if (trace_.recorder) trace_.recorder->noteData(result);
        (binding.symbol ? graphs.depends_on_data : graphs.opaque) = true;
    }
    const bool is_new = graphs.find(result) == nullptr;
    graphs.bind(result, std::move(binding));
    if (trace_.recorder) trace_.recorder->computed(result, is_new);
    return result;
}

Object Results::bindParts(Object result, NodeIndex node) {
    std::vector<Object> parts;
    bool replaced = false;
    for (PyObject* each : items(result)) {
        Node part{NodeOp::call_function,
                  hold(fromModule<"operator", "getitem">()),
                  pack(referTo(node), number(static_cast<std::int64_t>(parts.size()))),
                  {},
                  "getitem"};
        parts.push_back(each == Py_None ? none()
                                        : bind(hold(each), trace_.addNode(std::move(part), each, holdsNumbers(each))));
        replaced |= parts.back().ptr() != each;
    }
    return replaced ? invokeWith(asObject(typeOf(result)), tupleOf(parts)) : std::move(result);
}

}  // namespace unspool::native
