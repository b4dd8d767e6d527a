// `unspool fix`: its options. The work is done in Python, by unspool._fix.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace unspool::cli {

struct FixOptions {
    std::vector<std::string> program;  // as it was typed
    std::vector<std::string> command;  // as it is started
    std::string output = "run.unspool";
    std::string patch;
    std::int64_t calls = 0;  // zero to stop once compiling has settled
    int time_limit = 0;      // seconds, or zero for the default
    bool apply = false, unsafe = false, allow_network = false, yes = false, json = false;
};

}  // namespace unspool::cli
