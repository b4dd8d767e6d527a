// Statements and expressions as they stand in the recorded source, to be shown.
#pragma once

#include <string>

#include "recorder/replay/recording.h"

namespace unspool {

/// The line without its comment, joined with the next ones until its brackets close.
std::string statementAt(const Recording& recording, const SourceLine& line);
/// The text of what the instruction at a step evaluates. Empty if the columns were not recorded.
std::string expressionAt(const Recording& recording, StepId step);

}  // namespace unspool
