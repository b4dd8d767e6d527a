// What a trace finds out: what the rules say about a function, and what could not be captured.
#pragma once

#include "engine/native/cpython/api.h"
#include "recorder/format/rows.h"

namespace unspool::native {

struct Ruling {
    bool skipped = false;
    Cause cause{};
    int blame = 0;
    /// Rows of (list, effect, result, entry, needs_inlined_caller), or PyTorch's reason if its rules decided.
    Object trail = {};
    /// Filled in when first recorded.
    TrailId trail_id{};
};

struct Obstacle {
    Cause cause{};
    std::string type;
    std::string context;
    std::string explanation;
    std::vector<std::string> hints = {};
    VerdictId verdict{};
    ValueId subject{};

    std::string message() const {
        auto text = type + "\n  Explanation: " + explanation + "\n";
        for (const auto& hint : hints) text += "  Hint: " + hint + "\n";
        return context.empty() ? text : text + "  Context: " + context + "\n";
    }
};

}  // namespace unspool::native
