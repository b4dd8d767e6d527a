#include "recorder/replay/estimate.h"

#include <algorithm>
#include <cmath>

namespace unspool {

// How many samples fall below the true median is binomial, whatever their distribution. Calls that follow each other
// meet the same noise, so two of them count as one.
Estimate medianOf(std::vector<double> samples) {
    std::ranges::sort(samples);
    const auto count = samples.size();
    const auto reach = static_cast<std::size_t>(std::ceil(0.98 * std::sqrt(2.0 * static_cast<double>(count))));
    const auto below = (count - 1) / 2;
    return {(samples[below] + samples[count / 2]) / 2, samples[below - std::min(below, reach)],
            samples[std::min(count / 2 + reach, count - 1)]};
}

Estimate ratioOf(const Estimate& above, const Estimate& below) {
    const double value = above.value / below.value;
    const double down = std::hypot(std::log(above.value / above.low), std::log(below.high / below.value));
    const double up = std::hypot(std::log(above.high / above.value), std::log(below.value / below.low));
    return {value, value * std::exp(-down), value * std::exp(up)};
}

}  // namespace unspool
