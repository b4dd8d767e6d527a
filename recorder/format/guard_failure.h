// Reads PyTorch's reason for a recompile.
#pragma once

#include "recorder/format/changes.h"

namespace unspool {

/// "x.weight" for `L['x'].weight`.
std::string withoutScope(std::string name);

/// As much as the words alone tell. `check` and `place` are always filled.
Change readGuardFailure(std::string_view reason);

/// Whether a guard's text has this source in it, whole.
bool checkMentions(std::string_view check, std::string_view source);

}  // namespace unspool
