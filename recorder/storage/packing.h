// Compression of long text: one Zstandard frame.
#pragma once

#include <string>
#include <string_view>

namespace unspool {

std::string pack(std::string_view text);
/// Refuses a frame that would grow past the limit of a field.
std::string unpack(std::string_view packed);

}  // namespace unspool
