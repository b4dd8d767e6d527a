// `unspool record`: runs the program, and ends as it did, with a few lines on what was recorded.
#pragma once

#include "app/cli/command_line.h"

namespace unspool::cli {

struct RecordOptions {
    std::string output = "run.unspool";
    std::string engine = "dynamo";
    bool profile = false;
    bool against_eager = false;
    bool keep_data = false;
    std::vector<std::string> program;  // a script, `-m` and a module, or `--` and a command; then its arguments
};

int record(const RecordOptions& options, const Installation& installation);

}  // namespace unspool::cli
