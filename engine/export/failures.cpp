#include "engine/export/failures.h"

#include <algorithm>
#include <array>

#include "engine/capture/exception_words.h"
#include "engine/capture/literal.h"
#include "engine/capture/tensor.h"
#include "engine/python/frame.h"
#include "engine/python/traceback.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::exporting {

using namespace python;

namespace {

using Sign = std::pair<std::string_view, Cause>;

constexpr std::array class_signs{
    Sign{"GuardOnDataDependentSymNode", Cause::data_dependent},
    Sign{"DataDependentOutputException", Cause::data_dependent},
    Sign{"DynamicOutputShapeException", Cause::data_dependent},
    Sign{"ConstraintViolationError", Cause::constraint},
    Sign{"UnsupportedOperatorException", Cause::missing_kernel},
};

constexpr std::array word_signs{
    Sign{"Constraints violated", Cause::constraint},
    Sign{"Specializations unexpectedly required", Cause::constraint},
    Sign{"conflicts between user-specified ranges", Cause::constraint},
    Sign{"data-dependent expression", Cause::data_dependent},
    Sign{".numpy() is not supported", Cause::fake_data},
    Sign{"Cannot access data pointer", Cause::fake_data},
    Sign{"data is not allocated", Cause::fake_data},
    Sign{"Cannot export tensors that require", Cause::fake_data},
    Sign{"no fake impl", Cause::missing_kernel},
    Sign{"there was no fake impl or Meta kernel", Cause::missing_kernel},
    Sign{"is not a known type", Cause::unregistered_class},
    Sign{"Unsupported input type", Cause::unregistered_class},
    Sign{"unsupported object of type", Cause::unregistered_class},
    Sign{"Only tensors allowed as input", Cause::unregistered_class},
    Sign{"is mutated in the forward", Cause::mutated_state},
    Sign{"assigned during export", Cause::mutated_state},
    Sign{"Mutating module attribute", Cause::mutated_state},
    Sign{"cannot mutate tensors with frozen storage", Cause::mutated_state},
    Sign{"mutating a non-functional tensor", Cause::mutated_state},
};

bool isRegistered(Handle value) {
    const auto nodes = peek(imported("torch.utils._pytree"_py), "SUPPORTED_NODES"_py);
    return static_cast<bool>(entry(nodes, reinterpret_cast<PyObject*>(Py_TYPE(value.ptr()))));
}

}  // namespace

std::vector<Object> chainOf(Handle exception) {
    constexpr std::size_t longest = 8;
    std::vector<Object> chain;
    for (auto each = hold(exception); present(each) && chain.size() < longest; each = earlierThan(each))
        chain.push_back(each);
    return chain;
}

void describeFailure(Handle exception, ProblemRow& problem) {
    const auto given_words = text(peek(exception, "msg"_py));
    problem.message.text = given_words.empty() ? capture::wordsOf(exception)
                                               : cut(trimmed(given_words), limits::message, limits::cut_mark);
    problem.title = cut(firstLine(problem.message.text), limits::value_text, "…");
    problem.exception = typeName(exception);
    problem.traceback.text =
        printedFramesOf(exception, false) + formatted("{}: {}\n", problem.exception, problem.title);
}

Cause causeOfFailure(Handle exception, const std::string& message) {
    if (isInterruption(exception)) return Cause::interrupted;
    for (const auto& [name, cause] : class_signs) {
        if (inherits(exception, name)) return cause;
    }
    // PyTorch can crash as it works out its suggestions, and then never raises the violation that it found.
    for (const auto& [frame, line] : framesPassedBy(exception)) {
        if (text(peek(codeOf(frame), "co_name"_py)) == "prettify_results") return Cause::constraint;
    }
    const auto* found =
        std::ranges::find_if(word_signs, [&](const Sign& each) { return contains(message, each.first); });
    return found == word_signs.end() ? Cause::unknown : found->second;
}

// Each of PyTorch's interpreters and translators has the node in a variable.
Object nodeBeingLowered(Handle exception) {
    Object found;
    for (const auto& each : chainOf(exception)) {
        for (const auto& [frame, line] : framesPassedBy(each)) {
            for (const Handle name : {"node"_py, "n"_py}) {
                const auto node = variableNamed(frame, name);
                if (inherits(node, "Node") && !text(entry(peek(node, "meta"_py), "stack_trace"_py)).empty())
                    found = hold(node);
            }
        }
        if (found) break;
    }
    return found;
}

void findUnknownParts(Handle value, const std::string& path, std::vector<UnknownPart>& found, int depth) {
    constexpr std::size_t most_found = 16;
    if (!value || capture::isLiteral(value) || capture::isTensor(value) || capture::isSymbolic(value) ||
        depth > limits::value_depth || found.size() >= most_found)
        return;
    const bool is_named_tuple =
        PyTuple_Check(value.ptr()) && _PyType_Lookup(Py_TYPE(value.ptr()), "_fields"_py.ptr()) != nullptr;
    if (!isRegistered(value) && !is_named_tuple)
        return found.push_back({path, std::string(typeName(value)), value.ptr()});

    for (std::size_t index = 0; index < items(value).size(); ++index)
        findUnknownParts(items(value)[index], formatted("{}[{}]", path, index), found, depth + 1);
    const bool is_dict = PyDict_Check(value.ptr());
    const auto dict = is_dict                ? hold(value)
                      : items(value).empty() ? attempt(PyObject_GenericGetDict(value.ptr(), nullptr))
                                             : Object();
    PyObject* key = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t at = 0; dict && PyDict_Next(dict.ptr(), &at, &key, &item) != 0;) {
        const bool is_attribute = PyUnicode_Check(key) && peek(value, key).ptr() == item;
        findUnknownParts(item,
                         is_attribute ? path + "." + text(key) : formatted("{}[{}]", path, capture::describe(key)),
                         found, depth + 1);
    }
}

}  // namespace unspool::exporting
