// `unspool view`: hands over to the window, which is a program of its own so that nothing else needs Qt.
#pragma once

#include "app/cli/command_line.h"

namespace unspool::cli {

struct ViewOptions {
    std::vector<std::string> files;
    std::string step, rank, screenshot, source;
    bool force = false;
};

/// Returns only by throwing.
int view(const ViewOptions& options, const Installation& installation);

}  // namespace unspool::cli
