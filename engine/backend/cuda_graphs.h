// Reads why PyTorch records a CUDA graph.
#pragma once

#include "engine/python/hook.h"
#include "recorder/format/timings.h"

namespace unspool::backend {

/// For a call of `CUDAGraphTreeManager.record_function` that has not run yet. It leaves the caller out.
CaptureEntry readCapture(const python::Call& call);

}  // namespace unspool::backend
