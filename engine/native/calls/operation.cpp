#include "engine/native/calls/operation.h"

#include "engine/native/calls/results.h"
#include "engine/native/cpython/python_half.h"
#include "engine/native/trace/obstacles.h"
#include "engine/native/trace/reach.h"
#include "engine/native/values/contents.h"

namespace unspool::native {
namespace {

/// Whether a tensor in an index could be a mask, or the bound of a slice.
bool indexesByData(Handle index) {
    if (familyOf(index) == Family::tensor) {
        const auto dtype = untraced(fromModule<"builtins", "getattr">(), index, "dtype"_py);
        return dtype.is(fromModule<"torch", "bool">()) || dtype.is(fromModule<"torch", "uint8">());
    }
    if (PySlice_Check(index.ptr())) return !isConstant(index);
    return familyOf(index) == Family::array || std::ranges::any_of(items(index), indexesByData);
}

/// Works out which sizes of the result depend on data. False if even their number does.
bool findUnknownSizes(Trace& trace, const Operation& operation, const Operands& operands, Handle result,
                      Results& results) {
    const auto facts = operation.facts;
    const auto& arguments = operation.arguments;
    const bool sizes_known =
        std::ranges::all_of(operands.unknown, [](const Object& each) { return PyObject_IsTrue(items(each)[1]) == 0; });
    bool suspect =
        (facts & fact::dynamic) != 0 || !operands.unknown.empty() || operands.has_scalar || operands.has_array;
    // The greater of an int and a float is one or the other.
    const auto name = view(operation.name);
    const bool keeps_type = (facts & fact::pointwise) != 0 && name != "max" && name != "min";
    if (((operands.has_symbol && !keeps_type) || (facts & fact::objects) != 0) && familyOf(result) == Family::atom &&
        !result.is_none())
        results.test = untraced(pythonHalf().type_test, result);
    if ((facts & fact::pointwise) != 0 && sizes_known) return true;
    if ((facts & fact::indexes) != 0) suspect = !operands.unknown.empty() || indexesByData(arguments[1]);
    if (name.ends_with("tolist") && !sizes_known) return false;
    if (holdsNumbers(result)) return true;
    if (!suspect || operands.constant || trace.options.dry_run || result.is_none()) return true;
    const auto found = untraced(pythonHalf().unknown_sizes, operation.name, operation.callable, arguments.positional(),
                                arguments.keywords(), tupleOf(operands.unknown), result);
    if (found.is_none()) return false;
    for (PyObject* each : items(items(found)[0])) results.masks.push_back(PyLong_AsUnsignedLongLong(each));
    if (items(found)[1] != Py_None) results.test = hold(items(found)[1]);
    return true;
}

/// What the graph could hold, and a forecast must still report.
std::optional<Obstacle> refusedByDynamo(Trace& trace, const Operation& operation, const Operands& operands,
                                        Handle result, const Results& results) {
    const auto& arguments = operation.arguments;
    const auto first = arguments[0];
    const auto name = view(operation.name);
    for (std::size_t index = 0; trace.options.forecast && index < items(arguments.names).size(); ++index) {
        if (view(items(arguments.names)[index]) == "requires_grad" &&
            arguments.all[arguments.count() + index] == Py_True && name != "requires_grad_")
            return obstacles::unsupported("Making a tensor with requires_grad=True");
    }
    // To Dynamo a number from NumPy is a tensor, whose value a size, an index or a cast would have to read.
    const bool needs_value =
        (operation.facts & (fact::pointwise | fact::objects)) == 0 || name == "int" || name == "float";
    const auto is_numpys = [&](PyObject* each) {
        return std::string_view(Py_TYPE(each)->tp_name).starts_with("numpy.int") && trace.graphs.isSymbol(each);
    };
    const auto holds_numpys = [&](PyObject* each) {
        return is_numpys(each) || std::ranges::any_of(items(each), is_numpys);
    };
    constexpr std::array sized_by_numpy{"numpy:zeros", "numpy:ones", "numpy:full", "numpy:reshape", "numpy:arange"};
    const bool takes_sizes = !name.starts_with("numpy:") || std::ranges::count(sized_by_numpy, name) > 0;
    if (trace.options.breaks_at_numbers && needs_value && takes_sizes &&
        std::ranges::any_of(arguments.all, holds_numpys))
        return obstacles::numberUnderDynamo(name);
    if (!operands.unknown.empty() || (operation.facts & fact::objects) != 0 || operands.has_array) return std::nullopt;
    if (trace.options.breaks_at_numbers && first && familyOf(first) == Family::tensor && holdsNumbers(result))
        return obstacles::numberUnderDynamo(name);
    const bool unknown = trace.options.dry_run
                             ? familyOf(result) == Family::tensor && unknownSizesOfFake(trace, result) != 0
                             : std::ranges::any_of(results.masks, [](auto mask) { return mask != 0; });
    if (trace.options.breaks_at_sizes && unknown) return obstacles::sizeUnderDynamo(name);
    return std::nullopt;
}

Object run(Trace& trace, const Operation& operation) {
    try {
        return compute(trace, operation.callable, operation.arguments);
    } catch (const Raised&) {
        auto error = python::takeException();
        // A failure that the program never got past is still a reason not to keep the graph.
        if (trace.breaks.failed_operation && !error.is(trace.breaks.failure))
            trace.graphBreak(*std::exchange(trace.breaks.failed_operation, std::nullopt));
        trace.breaks.failed_operation =
            trace.here(obstacles::failedOperation(view(operation.name), error), ProblemKind::break_);
        trace.breaks.failure = error;
        python::raise(std::move(error));
        throw;
    }
}

}  // namespace

int factsOf(Handle name) {
    static const Handle known = PyDict_New();
    if (const auto facts = python::entry(known, name)) return python::smallInteger(facts);
    const auto facts = untraced(pythonHalf().facts_of, name);
    checked(PyDict_SetItem(known.ptr(), name.ptr(), facts.ptr()));
    return python::smallInteger(facts);
}

Object compute(Trace& trace, Handle callable, Arguments arguments) {
    const Untraced scope;
    if (!trace.options.dry_run) return invoke(callable, arguments);
    return invokeWith(member(trace.options.dry_run, "run"_py), callable, arguments.positional(), arguments.keywords());
}

bool isScalarTensor(Handle value) {
    if (familyOf(value) != Family::tensor) return false;
    if (isOverridden(value)) return true;
    const Untraced scope;
    return python::integer(python::attempt(PyObject_CallMethodNoArgs(value.ptr(), ("numel"_py).ptr()))) == 1;
}

std::uint64_t unknownSizesOfFake(Trace& trace, Handle value) {
    return PyLong_AsUnsignedLongLong(untraced(member(trace.options.dry_run, "unknown_sizes"_py), value).ptr());
}

Object operate(Trace& trace, const Operation& operation, Object& unusable) {
    const auto facts = operation.facts;
    const auto& arguments = operation.arguments;
    Operands operands(trace, facts);
    std::vector<Object> encoded(arguments.all.size());
    // Meeting a tensor that C code made is a break, which leaves the earlier arguments in the graph before.
    for (auto stops = trace.breaks.count + 1; std::exchange(stops, trace.breaks.count) != trace.breaks.count;) {
        for (std::size_t index = 0; index < encoded.size(); ++index) {
            const bool had_scalar = operands.has_scalar;
            if (!(encoded[index] = operands.encode(arguments.all[index]))) {
                unusable = operands.unusable;
                return Object();
            }
            if (index == 0 && (facts & fact::factory) == 0) operands.has_scalar = had_scalar;
        }
    }
    auto result = hold(operation.result);
    if (!result && (facts & (fact::state | fact::objects)) == 0 && (operands.overridden || isOverridden({}))) {
        trace.effects.inlined_override = true;
        if (isFunction(operation.callable)) return {};
        const auto frames = trace.progress.frames_begun;
        const auto stops = trace.breaks.count;
        result = runWithCallbacks(trace, Reach::none, [&] { return invoke(operation.callable, arguments); });
        if (frames != trace.progress.frames_begun || stops != trace.breaks.count) return result;
    }
    if (!result) result = run(trace, operation);
    if (result.ptr() == Py_NotImplemented) return result;

    const bool constant = operands.constant &&
                          (facts & (operands.has_value ? fact::deterministic : fact::literal)) != 0 &&
                          !trace.options.dry_run && !trace.options.breaks_at_numbers;
    if (operands.has_constant && !constant) ++trace.graphs.epoch;
    if (constant && (holdsNumbers(result) || PyBool_Check(result.ptr()))) {
        if (view(operation.name).starts_with("numpy:") || operands.has_array) readAmbientSettings(trace);
        return result;
    }
    if ((facts & fact::metadata) != 0 && operands.unknown.empty() && !isGraphValue(familyOf(result))) return result;
    Results results(trace, facts, constant);
    const bool keeps_result = (facts & fact::state) == 0 || familyOf(result) == Family::foreign;
    if (keeps_result && !results.canHold(result)) {
        const bool data = holdsNumbers(result) && !arguments.all.empty() && isGraphValue(familyOf(arguments.all[0]));
        trace.graphBreak(data ? obstacles::dataRead(arguments.all[0])
                              : obstacles::refusedOperation(view(operation.name)));
        return result;
    }
    if (keeps_result && !findUnknownSizes(trace, operation, operands, result, results)) {
        trace.graphBreak(obstacles::shapeFromData(view(operation.name)));
        return result;
    }
    if (const auto obstacle = refusedByDynamo(trace, operation, operands, result, results)) {
        trace.graphBreak(*obstacle);
        return result;
    }
    trace.graphs.writes_in_place |=
        std::ranges::any_of(items(arguments.names), [](PyObject* each) { return view(each) == "out"; });
    trace.graphs.writes_in_place |=
        (facts & fact::state) == 0 && (result.is_none() || std::ranges::count(arguments.all, result.ptr()) > 0);
    // PyTorch does not count what is written through an array.
    if (familyOf(result) == Family::array) {
        for (PyObject* each : arguments.all) {
            if (familyOf(each) == Family::tensor) stopCountingWrites(trace, each);
        }
    }
    if ((facts & fact::uncounted) != 0) {
        const auto written = untraced(pythonHalf().hidden_writes, arguments.positional(), arguments.keywords());
        for (PyObject* each : items(written)) stopCountingWrites(trace, each);
        trace.graphs.writes_in_place |= !items(written).empty();
    }
    trace.graphs.opaque |= (facts & fact::opaque) != 0 || operands.has_array;

    const auto target = operation.target ? operation.target : operation.callable;
    const auto name = view(operation.name);
    Node node{PyUnicode_Check(target.ptr()) ? NodeOp::call_method : NodeOp::call_function,
              hold(target),
              tupleOf(std::span(encoded).first(arguments.count())),
              {},
              std::string(name.substr(name.find_last_of(".:") + 1))};
    node.test = std::move(results.test);
    if (!items(arguments.names).empty()) {
        node.keywords = checked(PyDict_New());
        for (std::size_t index = 0; index < items(arguments.names).size(); ++index)
            checked(PyDict_SetItem(node.keywords.ptr(), items(arguments.names)[index],
                                   encoded[arguments.count() + index].ptr()));
    }
    const auto made = trace.addNode(std::move(node), keeps_result ? Handle(result) : Handle(), holdsNumbers(result));
    return keeps_result ? results.bind(std::move(result), made) : result;
}

}  // namespace unspool::native
