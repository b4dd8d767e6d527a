// Which process, on which host, is writing a recording.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace unspool {

std::string hostName();

/// Stored in a ring as it is.
struct RingOwner {
    std::array<char, 72> host{};
    std::uint64_t process_namespace = 0, process = 0;
    std::uint64_t started = 0;  // tells the process from a later one with its number

    static RingOwner thisProcess();
    /// Unknown for a process on another host, or in another container.
    std::optional<bool> isAlive() const;
};

}  // namespace unspool
