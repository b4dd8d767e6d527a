// The stated limits of a log. docs/logs.md lists them for users.
#pragma once

#include <cstddef>

namespace unspool::logs {

inline constexpr std::size_t longest_line = 32 << 20;
inline constexpr std::size_t longest_head = 4 << 20;        // the JSON on a record's first line
inline constexpr std::size_t longest_payload = 8 << 20;     // that is kept of one record
inline constexpr std::size_t longest_preamble = 256 << 20;  // of other output, before the first record
inline constexpr std::size_t most_processes = 256;          // in one file
inline constexpr std::size_t most_frames = 1000;            // of one stack

}  // namespace unspool::logs
