// Typical times from noisy samples, with how far they can be trusted.
#pragma once

#include <vector>

namespace unspool {

/// The true value is between `low` and `high`, about 19 times in 20.
struct Estimate {
    double value = 0, low = 0, high = 0;
};

/// The median, which a few slow calls do not move. There must be a sample.
Estimate medianOf(std::vector<double> samples);
/// For two positive estimates that were made apart.
Estimate ratioOf(const Estimate& above, const Estimate& below);

}  // namespace unspool
