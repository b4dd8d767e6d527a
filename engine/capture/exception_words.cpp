#include "engine/capture/exception_words.h"

#include "engine/capture/literal.h"
#include "engine/python/traceback.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/format/triton_error.h"

namespace unspool::capture {

using namespace python;

std::string wordsOf(Handle exception) {
    // Triton's arguments are a kernel's source and a node of its syntax.
    const auto worded = inherits(exception, "CompilationError") ? text(peek(exception, "message"_py)) : "";
    if (!worded.empty()) return cut(trimmed(worded), limits::message, limits::cut_mark);
    const auto arguments = peek(exception, "args"_py);
    std::string words;
    for (PyObject* each : items(arguments)) {
        if (!words.empty()) words += ", ";
        if (PyUnicode_Check(each) && !inherits(exception, "KeyError")) {
            words += text(each);
        } else {
            words += inherits(each, "OpOverload") ? callableName(each) : describe(each);
        }
    }
    return cut(trimmed(words), limits::message, limits::cut_mark);
}

std::string causesOfTritonError(Handle exception) {
    constexpr int most_causes = 16;
    std::string words;
    auto each = hold(exception);
    for (int count = 0; count < most_causes && inherits(each, "CompilationError"); ++count) {
        each = earlierThan(each);
        if (!present(each)) break;
        words += std::string(caused_by) + std::string(typeName(each)) + ": " + wordsOf(each);
    }
    return words;
}

}  // namespace unspool::capture
