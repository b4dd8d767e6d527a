#include "engine/capture/node_stack.h"

#include <charconv>

#include "engine/python/frame.h"
#include "engine/python/traceback.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

std::vector<NotedFrame> stackOfNode(Handle node) {
    constexpr std::string_view before_path = "File \"";
    constexpr std::string_view before_line = "\", line ";
    constexpr std::string_view before_function = ", in ";
    const auto noted = text(entry(peek(node, "meta"_py), "stack_trace"_py));
    std::vector<NotedFrame> frames;
    for (auto line : split(noted, '\n')) {
        line = trimmed(line);
        const auto number = line.rfind(before_line);
        const auto function = line.rfind(before_function);
        if (!line.starts_with(before_path) || number == std::string_view::npos || function == std::string_view::npos)
            continue;
        auto& frame = frames.emplace_back();
        frame.path = line.substr(before_path.size(), number - before_path.size());
        frame.function = line.substr(function + before_function.size());
        std::from_chars(line.data() + number + before_line.size(), line.data() + line.size(), frame.line);
    }
    return frames;
}

// A GraphModule keeps, for each line of its code, the position of the node that the line runs.
Object nodeThatRaised(Handle exception) {
    Object found;
    for (const auto& [frame, file_line] : framesPassedBy(exception)) {
        if (!text(peek(codeOf(frame), "co_filename"_py)).starts_with("<eval_with_key>")) continue;
        const auto module = variableNamed(frame, "self"_py);
        const auto line = file_line - smallInteger(peek(codeOf(frame), "co_firstlineno"_py));
        const auto position = integer(entry(peek(module, "_lineno_map"_py), own(PyLong_FromLong(line))));
        const auto nodes = attribute(peek(module, "_graph"_py), "nodes"_py);
        const auto listed = nodes ? attempt(PySequence_List(nodes.ptr())) : Object();
        if (position && *position >= 0 && *position < std::ssize(items(listed)))
            found = hold(items(listed)[static_cast<std::size_t>(*position)]);
    }
    return found;
}

}  // namespace unspool::capture
