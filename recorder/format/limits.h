// The stated limits of a recording. docs/format.md lists them for users.
#pragma once

#include <cstddef>

namespace unspool::limits {

inline constexpr std::size_t value_text = 200;         // bytes of a value's description
inline constexpr std::size_t value_children = 256;     // items kept of one container
inline constexpr int value_depth = 32;                 // nesting followed into a new value
inline constexpr std::size_t message = 64 << 10;       // bytes of a message or traceback
inline constexpr std::size_t source_file = 4 << 20;    // bytes of one source file
inline constexpr std::size_t constant_items = 65'536;  // elements of a tensor constant whose data is kept
inline constexpr std::size_t field = 8 << 20;          // bytes of any one field, packed or unpacked
inline constexpr std::size_t frame_depth = 10'000;     // nested frames at one step
inline constexpr std::size_t stack_depth = 100'000;    // items on one frame's stack
inline constexpr std::size_t step_values = 200'000;    // on the stacks and in the variables of one step's frames
inline constexpr int argument_depth = 64;              // nesting of a graph node's arguments, and of subgraphs

/// Ends a text that was cut at a limit.
inline constexpr const char* cut_mark = "…[cut]";

}  // namespace unspool::limits
