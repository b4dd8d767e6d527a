#include "recorder/format/triton_error.h"

#include <algorithm>
#include <charconv>

#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// 10 for a line that ends in "at 10:4:". Zero for any other.
int lineOpeningQuote(std::string_view line) {
    const auto at = line.rfind("at ");
    if (at == std::string_view::npos || !line.ends_with(':') || (at > 0 && line[at - 1] != ' ')) return 0;
    const auto place = line.substr(at + 3);
    if (std::ranges::count(place, ':') != 2 || place.find_first_not_of("0123456789:") != std::string_view::npos)
        return 0;
    int number = 0;
    std::from_chars(place.data(), place.data() + place.size(), number);
    return number;
}

/// "ValueError: no such axis"
bool namesException(std::string_view line) {
    const auto name = line.substr(0, line.find(": "));
    return name.size() < line.size() && (name.ends_with("Error") || name.ends_with("Exception")) &&
           std::ranges::all_of(name, [](char letter) { return isWordLetter(letter) || letter == '.'; });
}

}  // namespace

TritonError tritonErrorIn(std::string_view message) {
    const auto cause_mark = trimmed(caused_by);
    const auto lines = split(message, '\n');
    TritonError error;
    std::vector<std::string_view> reasons;  // in the order written
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const auto line =
            lines[index].starts_with(cause_mark) ? trimmed(lines[index].substr(cause_mark.size())) : lines[index];
        TritonQuote quote{{}, lineOpeningQuote(line), {}};
        if (quote.line == 0) {
            if (namesException(line)) reasons.push_back(line);
            continue;
        }
        for (++index; index < lines.size() && trimmed(lines[index]) != "^"; ++index) {
            quote.statement = trimmed(lines[index]);
            if (lines[index].starts_with("def ")) quote.function = lines[index].substr(4, lines[index].find('(') - 4);
        }
        if (index == lines.size()) break;
        error.quotes.push_back(std::move(quote));
        if (index + 1 < lines.size() && !trimmed(lines[index + 1]).empty()) reasons.push_back(trimmed(lines[++index]));
    }
    // A traceback begins with the root cause.
    if (contains(message, "Traceback (most recent call last)")) {
        std::ranges::reverse(error.quotes);
        std::ranges::reverse(reasons);
    }
    if (!error.quotes.empty() && !reasons.empty()) error.reason = reasons.back();
    return error;
}

}  // namespace unspool
