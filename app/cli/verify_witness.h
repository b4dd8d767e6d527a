// A pipe through which the program's processes tell `verify` of each wrong result. It works when the disk is full.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "recorder/format/comparisons.h"

namespace unspool::cli {

class Witness {
public:
    Witness();
    Witness(const Witness&) = delete;
    Witness& operator=(const Witness&) = delete;
    ~Witness();

    /// Where a process opens it. No descriptor is inherited, so the program's own are as they would be.
    std::string path() const;
    /// On another host the path may be something else's. This tells them apart.
    std::uint64_t inode() const;
    /// The latest word on each wrong result.
    std::vector<Comparison> heard() const;

private:
    std::array<int, 2> ends_{};
};

bool isSameFault(const Comparison& first, const Comparison& second);

}  // namespace unspool::cli
