// Whether two engines' descriptions of a value can be of the same value.
#pragma once

#include "recorder/replay/values.h"

namespace unspool {

struct Sighting {
    const Recording& recording;
    Value value;
    StepId at{};
};

/// Addresses, and numbers as long as they are, differ from run to run without anything being wrong.
enum class Accidents : std::uint8_t { ignored, counted };

/// Whether the recording left out a value that the trace may have used: it could differ between two runs unseen.
bool isWithheld(const Value& value);

/// True only where both sides know enough: a symbol, or an object that is known by its class alone, fits anything.
bool contradict(const Sighting& left, const Sighting& right, Accidents accidents);

}  // namespace unspool
