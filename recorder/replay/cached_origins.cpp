#include "recorder/replay/cached_origins.h"

#include <charconv>

#include "recorder/format/text.h"
#include "recorder/replay/cost_loops.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

/// By a line's text, and then by its number.
using NodesOfLines = std::map<std::string, std::map<int, std::vector<NodeId>>, std::less<>>;

NodesOfLines nodesOfLinesIn(const Recording& recording, GraphId traced) {
    constexpr std::size_t most_on_a_line = 64;
    NodesOfLines all;
    for (const auto& node : finishedGraph(recording, traced).nodes) {
        if (!isOperation(node) || !given(node.step) || node.step > recording.lastStep()) continue;
        for (const auto& frame : framesAt(recording, node.step)) {
            const auto text = recording.sourceAt(frame.line);
            auto& nodes = all[std::string(trimmed(text))][frame.line.line];
            if (!text.empty() && nodes.size() < most_on_a_line) nodes.push_back(node.id);
        }
    }
    return all;
}

/// For "# File: /a/model.py:12 in forward, code: x = x + 1". The line may have moved since the cache was written.
std::vector<NodeId> nodesUnderComment(const NodesOfLines& lines, std::string_view comment) {
    constexpr std::string_view before_text = ", code: ";
    const auto at = comment.find(before_text);
    const auto alike =
        at == std::string_view::npos ? lines.end() : lines.find(trimmed(comment.substr(at + before_text.size())));
    if (alike == lines.end()) return {};
    if (alike->second.size() == 1) return alike->second.begin()->second;
    const auto place = comment.substr(0, comment.rfind(" in ", at));
    int number = 0;
    std::from_chars(place.data() + place.rfind(':') + 1, place.data() + place.size(), number);
    const auto same = alike->second.find(number);
    return same == alike->second.end() ? std::vector<NodeId>() : same->second;
}

}  // namespace

NodesByName originsByLine(const Recording& recording, GraphId traced, std::string_view optimised,
                          std::string_view code) {
    const auto lines = nodesOfLinesIn(recording, traced);
    NodesByName own;
    std::vector<NodeId> current;
    for (auto line : split(optimised, '\n')) {
        line = trimmed(line);
        if (line.starts_with("class ") && !own.empty()) break;  // a subgraph has names of its own
        if ((line.starts_with('#') && contains(line, " File: ")) || line.starts_with("# No stacktrace"))
            current = nodesUnderComment(lines, line);
        if (!line.starts_with('#') && contains(line, " = "))
            own[std::string(line.substr(0, line.find_first_of(": ")))] = current;
    }
    // A node that is computed again in the backward goes by the tracer's name: "#   hidden => add, mul".
    constexpr std::string_view arrow = " => ";
    auto named = own;
    for (const auto line : split(code, '\n')) {
        if (!line.starts_with("#   ") || !contains(line, arrow)) continue;
        const auto name = trimmed(line.substr(1, line.find(arrow) - 1));
        const auto made = line.substr(line.find(arrow) + arrow.size());
        const auto first = own.find(trimmed(made.substr(0, made.find(','))));
        if (first == own.end() || first->first == name) continue;
        named[std::string(name)] = own.contains(name) ? std::vector<NodeId>() : first->second;
    }
    return named;
}

}  // namespace unspool
