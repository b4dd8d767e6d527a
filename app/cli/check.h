// `unspool check`: forecasts every blocker of a program from one run under the native engine.
#pragma once

#include "app/cli/command_line.h"

namespace unspool::cli {

struct CheckOptions {
    std::vector<std::string> program;
    std::string output;  // empty if the recording is not to be kept
    std::vector<std::string> inlined, skipped;
    std::int64_t calls = 0;  // zero for no limit
    bool dry_run = false;
    bool json = false;
};

int check(const CheckOptions& options, const Installation& installation);

}  // namespace unspool::cli
