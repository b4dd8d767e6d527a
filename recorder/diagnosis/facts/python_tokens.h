// Splits Python's source into tokens.
#pragma once

#include <string>
#include <vector>

#include "recorder/diagnosis/facts/syntax.h"

namespace unspool {

struct PythonToken {
    /// An f-string is `format_start`, the tokens of each field followed by `field_end`, and `format_end`.
    enum class Kind : std::uint8_t {
        name,
        number,
        string,
        symbol,
        format_start,
        field_end,
        format_end,
        newline,
        indent,
        dedent,
        end,
    };
    Kind kind{};
    std::string_view text;
    Span span;
};

/// It takes any text. The last token is `end`. The tokens point into `source`.
std::vector<PythonToken> tokensOf(std::string_view source);

}  // namespace unspool
