// What a break that the native engine traced past would cost under Dynamo.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

/// A frame that Dynamo would give up, since it cannot resume inside one of the frame's statements.
struct LostFrame {
    std::string function;
    std::string keyword;  // "for", "while", "try" or "with"
    SourceLine block;
};

/// Innermost first. A break ends the graph of every caller too, so their loops and blocks count as well.
std::vector<LostFrame> framesLostTo(const Recording& recording, const ProblemRow& problem);

}  // namespace unspool
