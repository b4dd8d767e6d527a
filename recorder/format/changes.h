// How a call differs from the one that an earlier graph was made for.
#pragma once

#include "recorder/format/row.h"
#include "recorder/format/words.h"

namespace unspool {

/// `condition` is a guard that is known only by its text.
UNSPOOL_WORDS(Aspect, unknown, size, rank, stride, dtype, device, layout, requires_grad, inference, value, type,
              identity, length, keys, presence, mode, aliasing, backend, condition)

/// Through what the compiled function reaches a value. `module` is any path through an nn.Module.
UNSPOOL_WORDS(Holder, unknown, argument, cell, global, module)

/// A log says less than a recording. These stand for a `Change`'s type where it shows only that a dict has another
/// number of keys, or that a decorator's wrapper holds another function.
inline constexpr const char* counted_keys = "mapping";
inline constexpr const char* wrapped_function = "function under the decorator";

struct Change {
    Aspect aspect{};
    std::string source;    // as Dynamo names it, without L[…]. For a mode, its name
    int dimension = 0;     // of a size
    std::string was, now;  // for keys: those that went, and those that came
    std::string type;      // of the value as it is now
    Holder holder{};
    bool was_dynamic = false;  // the earlier graph took it as a symbol
    std::string check;         // PyTorch's guard, if this is the change that it named
    std::string place;         // "model.py:12", where PyTorch says that a guard on sizes was added
    StepId guarded{};          // the step that added the guard
    StepId written{};          // a step of the earlier trace that changed the value
    UNSPOOL_ROW("changes", aspect, source, dimension, was, now, type, holder, was_dynamic, check, place, guarded,
                written)
};

}  // namespace unspool
