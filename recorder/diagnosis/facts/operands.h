// Follows the operands of a failed instruction back to where they came from.
#pragma once

#include "recorder/diagnosis/explanation_builder.h"
#include "recorder/replay/values.h"

namespace unspool {

/// The values that the expression at a step is about to use.
std::vector<Value> operandsAt(const Recording& recording, StepId step);
/// The name of the NumPy value from outside the trace that an operand was made from. Empty if it is not one.
std::string numpySourceOf(const Recording& recording, const Value& operand);
/// The buffers that a value is computed from. Empty unless all else that it comes from is constants and sizes.
std::vector<std::string> buffersBehind(const Recording& recording, const Value& value, StepId step);

/// Whether the value that a step loads or reads is at once used to look something up in a Python container.
bool isLookedUpWith(const Recording& recording, StepId step);

/// Cites where a None among the operands came from. False if there is none.
bool citeNone(const Recording& recording, ExplanationBuilder& builder, StepId step);
/// Cites the lines that made the tensors among the operands, and names those that were inputs.
void citeTensors(const Recording& recording, ExplanationBuilder& builder, StepId step);

}  // namespace unspool
