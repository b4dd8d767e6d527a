#include "engine/python/traceback.h"

#include "engine/python/frame.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::python {

std::vector<FrameAndLine> framesPassedBy(Handle exception) {
    std::vector<FrameAndLine> frames;
    for (auto link = own(PyException_GetTraceback(exception.ptr())); present(link); link = peek(link, "tb_next"_py))
        frames.push_back({peek(link, "tb_frame"_py), smallInteger(attribute(link, "tb_lineno"_py))});
    return frames;
}

std::string printedFramesOf(Handle exception, bool with_source) {
    std::string out = "Traceback (most recent call last):\n";
    for (const auto& [frame, line] : framesPassedBy(exception)) {
        const auto code = codeOf(frame);
        const auto path = peek(code, "co_filename"_py);
        out += formatted("  File \"{}\", line {}, in {}\n", text(path), line, text(peek(code, "co_name"_py)));
        if (!with_source) continue;
        const auto source = text(call(peek(imported("linecache"_py), "getline"_py), path, own(PyLong_FromLong(line))));
        if (!trimmed(source).empty()) out += formatted("    {}\n", trimmed(source));
    }
    return cut(out, limits::message, limits::cut_mark);
}

Object earlierThan(Handle exception) {
    const auto cause = own(PyException_GetCause(exception.ptr()));
    return present(cause) ? cause : own(PyException_GetContext(exception.ptr()));
}

bool isInterruption(Handle exception) {
    return exception && PyErr_GivenExceptionMatches(exception.ptr(), PyExc_Exception) == 0;
}

}  // namespace unspool::python
