#include "engine/dynamo/exceptions.h"

#include "engine/python/traceback.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/format/tracer_words.h"

namespace unspool::dynamo {

using namespace python;

std::string messageOf(Handle exception) {
    auto message = text(peek(exception, "msg"_py));
    if (message.empty() && exception) message = text(attempt(PyObject_Str(exception.ptr())));
    return withoutAppendix(message);
}

std::string tracebackOf(Handle exception, bool with_source) {
    constexpr int most_exceptions = 4;
    std::string out;
    auto current = hold(exception);
    for (int count = 0; count < most_exceptions && present(current); ++count, current = earlierThan(current)) {
        auto part = printedFramesOf(current, with_source);
        part += formatted("{}: {}\n", typeName(current), firstLine(messageOf(current)));
        out = out.empty() ? part : part + "\nwhich led to:\n\n" + out;
    }
    return cut(out, limits::message, limits::cut_mark);
}

bool isBreak(Handle exception) {
    return inherits(exception, "Unsupported") || inherits(exception, "UserError") ||
           inherits(exception, "StepUnsupported");
}

Cause causeOf(Handle exception) {
    if (isInterruption(exception)) return Cause::interrupted;
    if (const auto cause = causeOfClass([&](std::string_view name) { return inherits(exception, name); }))
        return *cause;
    const bool deliberate =
        inherits(exception, "TorchDynamoException") && !inherits(exception, "InternalTorchDynamoError");
    return deliberate ? causeOfWords(messageOf(exception)) : Cause::tracer_fault;
}

Object localInTraceback(Handle exception, std::string_view function, Handle name) {
    Object found;
    for (const auto& [frame, line] : framesPassedBy(exception)) {
        if (text(peek(frame, "f_code"_py, "co_name"_py)) != function) continue;
        if (const auto locals = peek(frame, "f_locals"_py)) found = attempt(PyObject_GetItem(locals.ptr(), name.ptr()));
    }
    return found;
}

}  // namespace unspool::dynamo
