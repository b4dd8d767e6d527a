// The parts of a cache's key, as `CacheEntry` holds them.
#pragma once

#include <string>

namespace unspool {

/// `line` is one of PyTorch's: "[hash] name: value". Any other is left out.
void addKeyPart(std::string& parts, std::string_view line);

}  // namespace unspool
