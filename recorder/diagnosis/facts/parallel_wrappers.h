// The code that DDP and FSDP run around a module's forward.
#pragma once

#include "recorder/diagnosis/facts/obstacle.h"

namespace unspool {

enum class ParallelWrapper : std::uint8_t { none, ddp, fsdp };

/// The one whose own code stopped the tracer. None if it was the module inside it that did.
ParallelWrapper parallelWrapperAt(const Recording& recording, const Obstacle& obstacle);

}  // namespace unspool
