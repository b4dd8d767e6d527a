// Finds the kernels that Inductor's Python wrapper defines and calls.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace unspool {

struct WrapperCall {
    std::string name;
    bool is_operator = false;           // of PyTorch or a library. Otherwise it is a kernel of the wrapper's own
    int first_line = 0, last_line = 0;  // of its definition, from 1. Zero if it has none
    int line = 0;
    std::vector<std::string> sources = {};  // the names of nodes, from the comment above the call
};

/// In the order written.
std::vector<WrapperCall> callsInWrapper(std::string_view code);

}  // namespace unspool
