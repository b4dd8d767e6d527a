#include "recorder/diagnosis/source_text.h"

#include <algorithm>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

constexpr std::size_t most_lines = 8;
constexpr std::size_t longest_statement = 400;

/// The line up to its comment. `depth` follows the brackets.
std::string_view codeOf(std::string_view line, int& depth) {
    char quote = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const char letter = line[at];
        if (letter == '\\') {
            ++at;
        } else if (quote != 0) {
            if (letter == quote) quote = 0;
        } else if (letter == '#') {
            return trimmed(line.substr(0, at));
        } else if (letter == '"' || letter == '\'') {
            quote = letter;
        } else {
            depth += contains("([{", {&letter, 1}) ? 1 : contains(")]}", {&letter, 1}) ? -1 : 0;
        }
    }
    return trimmed(line);
}

}  // namespace

std::string statementAt(const Recording& recording, const SourceLine& line) {
    const auto& lines = recording.source(line.file);
    const auto first = static_cast<std::size_t>(line.line) - 1;
    int depth = 0;
    if (lines.empty()) return std::string(codeOf(recording.sourceAt(line), depth));
    std::string out;
    for (auto index = first; index < lines.size() && index < first + most_lines && (index == first || depth > 0);
         ++index) {
        const auto code = codeOf(lines[index], depth);
        const bool tight = out.empty() || out.ends_with('(') || out.ends_with('[') || code.starts_with(')');
        out.append(tight ? "" : " ").append(code);
    }
    return cut(depth > 0 ? out + " …" : out, longest_statement, "…");
}

std::string expressionAt(const Recording& recording, StepId step) {
    const auto& instruction = recording.instruction(recording.step(step).instruction);
    const auto& lines = recording.source(recording.code(instruction.code).file);
    const auto index = static_cast<std::size_t>(instruction.line) - 1;
    const auto start = static_cast<std::size_t>(instruction.column);
    const auto end = static_cast<std::size_t>(instruction.end_column);
    if (index >= lines.size() || instruction.more_lines != 0 || start >= end || end > lines[index].size()) return {};
    return cut(lines[index].substr(start, end - start), longest_statement, "…");
}

}  // namespace unspool
