// Where the value behind a problem came from.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

struct Provenance {
    std::string subject;  // "f32[] cpu", "u0", "L['x'].size()[0]"
    StepId made{};
    StepId fixed{};     // for a size: the step that specialised it
    std::string value;  // and to what
};

/// For a branch on data, the tensor or number that it depends on. For a violated constraint, each size involved.
std::vector<Provenance> provenanceOf(const Recording& recording, const ProblemRow& problem);

/// The dynamic sizes that a compile ended up fixing.
std::vector<Provenance> specialisationsOf(const Recording& recording, CompileId compile);

/// The line of the innermost frame at a step that is the user's, or else of the innermost frame.
SourceLine usersLineAt(const Recording& recording, StepId step);

}  // namespace unspool
