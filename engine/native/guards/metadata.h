// What is guarded about a tensor or an array.
#pragma once

#include "engine/native/cpython/api.h"

namespace unspool::native {

/// The dtype, shape, strides, device, requires_grad and layout of a tensor, or the first three for an array.
Object metadataOf(Handle value);

/// `mode_on` is `isFunctionModeOn()`, which is the same for all the tensors of a call.
bool hasMetadata(Handle value, Handle expected, bool mode_on);

}  // namespace unspool::native
