#include "engine/native/calls/tensors.h"

#include "engine/capture/literal.h"
#include "engine/native/calls/call.h"
#include "engine/native/calls/items.h"
#include "engine/native/calls/operation.h"
#include "engine/native/cpython/python_half.h"
#include "engine/native/trace/obstacles.h"
#include "engine/native/trace/reach.h"
#include "engine/native/values/contents.h"

namespace unspool::native {
namespace {

std::uint64_t unknownSizes(Trace& trace, Handle value) {
    const auto* binding = trace.graphs.find(value);
    return binding == nullptr ? 0 : binding->unknown_sizes;
}

/// A call that cannot be a node is a break.
Object operateOrBreak(Trace& trace, const Operation& operation) {
    Object unusable;
    if (auto result = operate(trace, operation, unusable)) return result;
    trace.graphBreak(obstacles::unusableArgument(view(operation.name), unusable));
    return compute(trace, operation.callable, operation.arguments);
}

/// One size of a tensor whose sizes depend on data: a symbol if that one does.
Object sizeAt(Trace& trace, Handle tensor, std::size_t dimension, Handle known) {
    if ((unknownSizes(trace, tensor) >> dimension & 1U) == 0) return hold(known);
    const auto position = number(static_cast<std::int64_t>(dimension));
    const auto function = familyOf(tensor) == Family::array ? fromModule<"numpy", "size">() : Handle("size"_py);
    const std::array all{tensor.ptr(), position.ptr()};
    return operateOrBreak(trace, {"size"_py, fact::reads, function, {all}, {}, known});
}

Object symbolicShape(Trace& trace, Handle tensor, Handle shape) {
    std::vector<Object> sizes;
    for (PyObject* each : items(shape)) sizes.push_back(sizeAt(trace, tensor, sizes.size(), each));
    return untraced(asObject(typeOf(shape)), tupleOf(sizes));
}

/// Answers from metadata alone, with no node. Null if it takes an operation after all.
Object askMetadata(Trace& trace, Handle callable, Handle name, int facts, Arguments arguments) {
    bool sizes_known = true;
    for (PyObject* each : arguments.all) {
        const bool is_dimension = each != arguments.all[0] && (view(name) == "size" || view(name) == "stride");
        if (!isGraphValue(familyOf(each)) || is_dimension) {
            inspect(trace, each, Reach::deep);
            continue;
        }
        if (isOverridden(each)) return {};
        if (trace.graphs.find(each) == nullptr) trace.outside.readMetadata(each);
        sizes_known &= unknownSizes(trace, each) == 0;
    }
    const bool is_size = view(name) == "size" && arguments.count() > 0 && familyOf(arguments[0]) == Family::tensor;
    if (!sizes_known && (facts & fact::sized) != 0 && !is_size) return {};
    auto result = compute(trace, callable, arguments);
    if (sizes_known || !is_size) return result;
    if (arguments.all.size() == 1 || arguments.all[1] == Py_None) return symbolicShape(trace, arguments[0], result);
    const auto rank = Py_SIZE(untraced(fromModule<"builtins", "getattr">(), arguments[0], "shape"_py).ptr());
    const auto dimension = (python::integer(arguments.all[1]).value_or(0) + rank) % rank;
    return sizeAt(trace, arguments[0], static_cast<std::size_t>(dimension), result);
}

/// A dry run has no data, so it goes each way in turn, which ends any loop.
bool guess(Trace& trace) {
    return python::isTrue(untraced(member(trace.options.dry_run, "guess"_py),
                                   number(trace.frames.empty() ? 0 : trace.frames.back()->line())));
}

bool isKnownConstant(Trace& trace, Handle value) {
    const auto* binding = trace.graphs.find(value);
    return binding != nullptr && binding->epoch == trace.graphs.epoch;
}

/// The node of the tensor whose `data_ptr()` this number is, if it is one.
NodeIndex addressed(Trace& trace, Handle value) {
    if (!trace.graphs.isSymbol(value)) return no_node;
    const auto& node = trace.graphs.node(trace.graphs.find(value)->node);
    return node.op == NodeOp::call_method && view(node.target) == "data_ptr" ? referent(items(node.arguments)[0])
                                                                             : no_node;
}

/// Whether two tensors start at one address follows from how they were made, not from their data. So the trace may
/// branch on it, and the graph tests it again.
void settleAliasing(Trace& trace, Arguments operands, Handle answer) {
    const auto left = addressed(trace, operands[0]);
    const auto right = addressed(trace, operands[1]);
    if (trace.pending.truth == no_node || left == no_node || right == no_node) return;
    if (trace.options.forecast && left != right) return;  // Dynamo knows it of one tensor alone
    trace.graphs.speculates = true;
    trace.graphs.node(std::exchange(trace.pending.truth, no_node)).test = untraced(pythonHalf().identity_test, answer);
}

/// `tensor.data = value` as a node. False if what the trace knows of the tensor would no longer hold.
bool replaceData(Trace& trace, Handle tensor, Handle value) {
    if (!value || familyOf(value) != Family::tensor || isOverridden(tensor) || isOverridden(value)) return false;
    const auto read = [&](Handle each) { return bindingOf(trace, each).unknown_sizes != 0; };
    if (read(tensor) || read(value) || isScalarTensor(tensor) != isScalarTensor(value)) return false;
    trace.graphs.irreversible |= trace.outside.find(tensor) != nullptr;
    const std::array all{tensor.ptr(), ("data"_py).ptr(), value.ptr()};
    const auto name = "kernel:setattr"_py;
    operateOrBreak(trace, {name, factsOf(name), fromModule<"builtins", "setattr">(), {all}});
    return true;
}

}  // namespace

Object callOperation(Trace& trace, Handle callable, Handle name, Arguments arguments) {
    const auto facts = factsOf(name);
    const auto method = python::text(name).substr(view(name).find_last_of(".:") + 1);
    if ((facts & fact::refused) != 0 || (trace.options.dry_run && method == "data_ptr")) {
        trace.graphBreak(obstacles::refusedOperation(method));
        return compute(trace, callable, arguments);
    }
    if ((facts & fact::opaque) != 0 && method.ends_with('_') && arguments[0] &&
        trace.outside.find(arguments[0]) != nullptr)
        trace.graphs.irreversible = true;
    if (view(name) == "__bool__" && arguments.count() == 1) return boolean(tensorTruth(trace, arguments[0]));
    // `x.type()` names the type, and `x.type(t)` converts.
    const bool converts = view(name) == "type" && arguments.all.size() > 1;
    if ((facts & fact::metadata) != 0 && !converts) {
        if (auto known = askMetadata(trace, callable, name, facts, arguments)) return known;
    }
    Operation operation{name, facts, callable, arguments};
    const auto attribute = own(PyUnicode_InternFromString(method.c_str()));
    if (arguments[0] && special(arguments[0], attribute).is(callable)) operation.target = attribute;
    if ((facts & fact::objects) != 0 && view(name).starts_with("override:")) trace.effects.inlined_override = true;
    if (!isFunction(callable)) return operateOrBreak(trace, operation);
    const auto given_value = [&](PyObject* each) {
        return isGraphValue(familyOf(each)) ||
               std::ranges::any_of(items(each), [](PyObject* part) { return isGraphValue(familyOf(part)); });
    };
    Object unusable;
    const bool is_node =
        (facts & (fact::literal | fact::state)) != 0 || std::ranges::any_of(arguments.all, given_value);
    return is_node ? operate(trace, operation, unusable) : Object();
}

Object tensorOperator(Trace& trace, Handle name, Arguments operands) {
    auto callable = hold(python::entry(fromModule<"operator", "__dict__">(), name));
    const bool on_tensor =
        std::ranges::any_of(operands.all, [](PyObject* each) { return isGraphValue(familyOf(each)); });
    int facts = fact::deterministic | (on_tensor ? 0 : fact::reads);
    facts |= name.is("getitem"_py) ? fact::indexes : name.is("matmul"_py) ? 0 : fact::pointwise;
    if (name.is("setitem"_py)) facts |= fact::effect;
    if (familyOf(operands[0]) == Family::array) facts |= fact::reads;
    if (name.is("pow"_py) && familyOf(operands[0]) == Family::atom) {
        // Whether a power of numbers is an int, a float or complex depends on their values.
        if (!on_tensor && !(PyLong_CheckExact(operands[1].ptr()) && trace.isFixed(operands[1])) &&
            !(trace.isFixed(operands[1]) && PyFloat_Check(operands[1].ptr()) && trace.graphs.isSymbol(operands[0])))
            inspect(trace, operands.positional(), Reach::deep);
        if (!on_tensor && PyFloat_Check(operands[1].ptr())) callable = hold(pythonHalf().real_power);
        // FX writes `(-2) ** x` without the parentheses.
        else if (trace.isFixed(operands[0]))
            callable = hold(fromModule<"builtins", "pow">());
    }
    Object unusable;
    if (auto result = operate(trace, {name, facts, callable, operands}, unusable)) {
        if (name.is("eq"_py) || name.is("ne"_py)) settleAliasing(trace, operands, result);
        return result;
    }
    // The other operand may have a reflected method, or an __index__, written in Python.
    const auto frames = trace.progress.frames_begun;
    const bool reflects = familyOf(unusable) == Family::object && operands.count() == 2 && unusable.is(operands[1]) &&
                          !name.is("getitem"_py);
    if (!reflects) trace.graphBreak(obstacles::unusableArgument(view(name), unusable));
    auto result = reflects ? invoke(callable, operands) : compute(trace, callable, operands);
    if (reflects && frames == trace.progress.frames_begun && !isConstant(result))
        trace.graphBreak(obstacles::unusableArgument(view(name), unusable));
    return result;
}

Object numericOperation(Trace& trace, Handle callable, Arguments arguments) {
    const auto name = member(callable, "__name__"_py);
    const auto facts = fact::reads | fact::deterministic | fact::pointwise;
    if (view(name) == "pow" && arguments.count() == 2) return tensorOperator(trace, "pow"_py, arguments);
    return operateOrBreak(trace, {name, facts, callable, arguments});
}

Object tensorProperty(Trace& trace, Handle tensor, Handle name, Handle descriptor) {
    const auto getattr = fromModule<"builtins", "getattr">();
    const std::array all{tensor.ptr(), name.ptr()};
    const auto facts = factsOf(string((familyOf(tensor) == Family::array ? "array." : "tensor.") + python::text(name)));
    if (isOverridden(tensor) && familyOf(tensor) == Family::tensor && (facts & fact::refused) == 0) {
        trace.effects.inlined_override = true;
        return readPlace(tensor, descriptor);
    }
    if ((facts & fact::metadata) != 0) {
        if (trace.graphs.find(tensor) == nullptr) trace.outside.readMetadata(tensor);
        const bool sizes_known = unknownSizes(trace, tensor) == 0 || (facts & fact::sized) == 0;
        if (sizes_known || view(name) == "shape") {
            auto value = compute(trace, getattr, {all});
            return sizes_known ? value : symbolicShape(trace, tensor, value);
        }
    } else if ((facts & fact::state) != 0) {  // autograd's record of it, which no operation of this graph changes
        const auto* binding = trace.graphs.find(tensor);
        const Untraced scope;
        auto value = readPlace(tensor, descriptor);
        const bool untouched = binding == nullptr || trace.graphs.node(binding->node).op == NodeOp::placeholder ||
                               (view(name) == "grad_fn" && value.is_none());
        const bool from_outside = trace.outside.find(tensor) != nullptr;
        if (from_outside && (untouched || view(name) == "grad")) trace.outside.readPlace(tensor, descriptor, value);
        if (from_outside ? untouched || view(name) == "grad" : view(name) != "_base") return value;
    }
    if (view(name) == "data" && (facts & fact::refused) == 0) stopCountingWrites(trace, tensor);
    if ((facts & (fact::refused | fact::state)) == 0)
        return operateOrBreak(trace, {name, facts | fact::deterministic, getattr, {all}});
    trace.graphBreak(obstacles::refusedOperation("Tensor." + python::text(name)));
    return compute(trace, getattr, {all});
}

bool setTensorProperty(Trace& trace, Handle tensor, Handle name, Handle descriptor, Handle value) {
    const auto word = view(name);
    if (word == "requires_grad" && !trace.options.forecast && value && PyBool_Check(value.ptr())) {
        callWith(trace, special(tensor, "requires_grad_"_py), tensor, value);
        return true;
    }
    if (word == "data" && replaceData(trace, tensor, value)) return true;
    const auto* binding = value ? trace.graphs.find(value) : nullptr;
    if (word == "grad" && trace.outside.find(tensor) != nullptr && !(trace.options.dry_run && binding != nullptr)) {
        trace.outside.writePlace(tensor, descriptor);
    } else {
        trace.graphBreak(obstacles::refusedOperation("Assigning to Tensor." + python::text(name)));
        if (trace.options.dry_run && value) {
            compute(trace, fromModule<"builtins", "setattr">(), {std::array{tensor.ptr(), name.ptr(), value.ptr()}});
            return true;
        }
    }
    const Untraced scope;
    writePlace(tensor, descriptor, value);
    return true;
}

Object tensorLength(Trace& trace, Handle tensor) {
    if (trace.graphs.find(tensor) == nullptr) trace.outside.readMetadata(tensor);
    const auto shape = untraced(fromModule<"builtins", "getattr">(), tensor, "shape"_py);
    return items(shape).empty() ? untraced(fromModule<"builtins", "len">(), tensor)
                                : sizeAt(trace, tensor, 0, items(shape)[0]);
}

Object arrayRows(Trace& trace, Handle array) {
    const auto length = tensorLength(trace, array);
    inspect(trace, length, Reach::deep);
    auto rows = checked(PyList_New(0));
    for (std::int64_t index = 0; index < python::integer(length).value_or(0); ++index)
        checked(PyList_Append(rows.ptr(), getItem(trace, array, number(index)).ptr()));
    return rows;
}

void breakAtBranch(Trace& trace, Handle value) {
    auto obstacle = obstacles::branchOnData(value);
    obstacle.subject = trace.pending.tested;
    if (trace.options.dry_run)
        obstacle.explanation += " A dry run has no data, so the way that it took from here is a guess.";
    trace.graphBreak(std::move(obstacle));
}

bool tensorTruth(Trace& trace, Handle value) {
    if (trace.options.forecast || !isKnownConstant(trace, value)) breakAtBranch(trace, value);
    const Untraced scope;
    const int truth = PyObject_IsTrue(value.ptr());
    if (truth >= 0 || !trace.options.dry_run) return checked(truth) != 0;
    forgive(PyExc_RuntimeError);
    return guess(trace);
}

Object negateTruth(Trace& trace, NodeIndex node, Handle value) {
    auto result = boolean(!python::isTrue(value));
    trace.pending.truth = trace.addNode(
        {NodeOp::call_function, hold(fromModule<"operator", "not_">()), pack(referTo(node)), {}, "not_"}, result, true);
    return result;
}

bool assertInGraph(Trace& trace, Handle condition, NodeIndex node) {
    if (node == no_node && (isKnownConstant(trace, condition) || isOverridden(condition))) return false;
    if (!trace.options.dry_run) {
        const Untraced scope;
        if (PyObject_IsTrue(condition.ptr()) != 1) {
            PyErr_Clear();
            return false;
        }
    }
    const auto check = node == no_node ? fromModule<"torch", "_assert_async">() : fromModule<"torch", "_check">();
    const auto checked_node = node == no_node ? bindingOf(trace, condition).node : node;
    // Backends drop an assertion that has no message.
    const auto arguments =
        node == no_node ? pack(referTo(checked_node), "an assertion failed"_py) : pack(referTo(checked_node));
    trace.addNode({NodeOp::call_function, hold(check), arguments, {}, "check"}, {});
    return true;
}

bool isCheckFunction(Handle callable) {
    return callable.is(fromModule<"torch", "_check">()) || callable.is(fromModule<"torch", "_assert">());
}

}  // namespace unspool::native
