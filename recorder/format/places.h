// A log has no steps, only stacks. Each frame of such a stack is stored as a step that has no opname and no values,
// which we call a place. So whatever finds a line by a step works for a log too. Its number is never shown.
#pragma once

#include "recorder/format/row.h"

namespace unspool {

/// The `argument` of a place's instruction if the log names only the function. Its line is then the function's first.
inline constexpr const char* line_unknown = "line unknown";

/// The `exception` of an export that failed. A log does not have it.
inline constexpr const char* unknown_exception = "unknown";

/// A line that the log quotes, of a file whose text is not known. All are in a bundle of the first compile.
struct QuoteEntry {
    FileId file{};
    int line = 0;
    std::string text;
    UNSPOOL_ROW("quotes", file, line, text)
};

}  // namespace unspool
