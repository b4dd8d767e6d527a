// Takes apart an error of Triton's compiler, which quotes each function on the way to the line that it refuses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace unspool {

struct TritonQuote {
    std::string function;  // empty if the quote begins below the `def`
    int line = 0;          // counting the `def` as 1
    std::string statement;
};

struct TritonError {
    std::vector<TritonQuote> quotes;  // the kernel first, and then what it calls. None for any other message
    std::string reason;
};

/// What stands between an exception's message and that of its cause.
inline constexpr std::string_view caused_by = "\n\nCaused by ";

/// For a message with its causes, or for the traceback that a compile worker sends.
TritonError tritonErrorIn(std::string_view message);

}  // namespace unspool
