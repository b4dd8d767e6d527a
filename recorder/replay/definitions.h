// The functions that a source file defines, whether or not they ever ran.
#pragma once

#include <string>
#include <vector>

namespace unspool {

struct Definition {
    std::string name, qualname;
    int first_line = 0;  // of its first decorator
    int line = 0;        // of its `def`
    int last_line = 0;
};

std::vector<Definition> definitionsIn(const std::vector<std::string>& source);

}  // namespace unspool
