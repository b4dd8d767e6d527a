// The functions that Dynamo neither inlines nor skips, because they are marked or listed for something else.
#pragma once

#include "engine/python/object.h"
#include "recorder/format/vocabulary.h"

namespace unspool::dynamo {

/// `kind` is what the tracker's class says. Gives `unknown` for a function that gets no treatment of its own.
Cause treatmentOf(python::Handle tracker, FunctionKind kind, python::Handle callable);
/// The function that the user knows, behind what marks it, logs it or makes it a kernel.
python::Object treatedFunction(Cause treatment, python::Object callable);

/// How a function with this treatment is shown, or `usual` if it has none.
FunctionKind kindFor(Cause treatment, FunctionKind usual);
/// Whether a call with this treatment is one graph node.
bool becomesNode(Cause treatment);

}  // namespace unspool::dynamo
