// A recording reduced to the expressions that both engines evaluate, whatever each does to the bytecode.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

/// Numbers the functions, and the pairs of source span and opcode, that two recordings have in common.
/// PyTorch's and the standard library's are left out: each engine models some of those instead of tracing them.
class Landmarks {
public:
    struct Mark {
        int place = 0, function = 0;
        bool is_call = false;
        bool consumes = false;  // its value is on the stack before it runs, not after
    };
    using Marks = std::unordered_map<InstructionId, Mark>;

    Landmarks(const Recording& first, const Recording& second);

    Marks of_first, of_second;
    bool unrelated = false;  // one has code to compare, and the other has none of it
};

/// One evaluation of a landmark.
struct Visit {
    int place = 0;
    bool is_call = false;
    StepId step{};
    StepId seen{};  // where `value` tops the stack; none if it was thrown away, or the frame got no further
    ValueId value{};
};

struct Walk {
    int function = 0;
    bool is_root = false;
    std::vector<Visit> visits;
    /// The walks that began under this one, by how many visits it had begun by then.
    std::multimap<std::size_t, std::size_t> calls;
};

/// One for each frame that has a landmark, in the order begun. Attempts that restarted are left out.
std::vector<Walk> walksOf(const Recording& recording, const Landmarks::Marks& marks);

}  // namespace unspool
