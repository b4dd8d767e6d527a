// `unspool repro`: writes a small script that shows a finding. It needs PyTorch, and runs the recording's graph.
#pragma once

#include <string>
#include "app/cli/command_line.h"

namespace unspool::cli {

struct ReproOptions {
    std::string file;
    std::string output = "repro.py";
    int finding = 0;       // from 1; zero for the first that has a graph
    int time_limit = 300;  // seconds, for shrinking
    bool force = false;
};

int repro(const ReproOptions& options, const Installation& installation);

}  // namespace unspool::cli
