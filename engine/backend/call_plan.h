// Which calls of a compiled function are sampled, and which of those run uncompiled.
#pragma once

#include "engine/python/object.h"

namespace unspool::backend {

/// Of each compiled object. Later calls only add to its totals, and are never run uncompiled.
inline constexpr std::int64_t most_sampled_calls = 4096;

/// For a compiled object's calls, counted from 0. It depends on nothing else, so all ranks of a job agree.
bool isEagerTurn(std::int64_t call);

/// `frame` is that of the wrapper which torch.compile returned.
/// PyTorch compiles for its own ends too, as in `torch.cond` and in an export. Those calls must stay compiled.
bool isPyTorchsOwn(python::Handle frame);
/// Activation checkpointing runs a call again in the backward, and both runs must save the same tensors.
bool isCheckpointed(python::Handle frame);
/// Makes the call that `frame` is about to make run uncompiled.
void runUncompiled(python::Handle frame);

/// Equal for calls that should take equally long. `object` tells the compiled objects apart.
std::int64_t hashOfInputs(python::Handle frame, int object);

}  // namespace unspool::backend
