// Lines up a Dynamo recording with a native one by source position, and finds where they first disagree.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

/// An operation disagrees when the tensor that it gives has another shape, dtype or device.
UNSPOOL_WORDS(DisagreementKind, value, branch, operation)

struct Disagreement {
    struct Side {
        StepId step{};
        std::string value;  // empty for a branch, whose step is the first on the way taken
    };
    DisagreementKind kind{};
    SourceLine at;
    std::string expression;  // for a branch, the last that the two had in common
    Side before, after;
};

struct Alignment {
    int traces = 0;    // of Dynamo's, up to the disagreement
    int lined_up = 0;  // those of them that the native engine also made, on the same inputs
    std::optional<Disagreement> disagreement;
};

/// One recording is Dynamo's and the other the native engine's, in either order.
Alignment align(const Recording& before, const Recording& after);

}  // namespace unspool
