// The `unspool` command.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "app/cli/fix.h"

namespace unspool::cli {

/// Where this copy of unspool keeps its parts.
struct Installation {
    std::filesystem::path python;
    std::string python_version;
    std::filesystem::path package;
    std::function<int(const FixOptions&)> fix = {};

    /// Holds the sitecustomize module that attaches the engine.
    std::filesystem::path boot() const { return package / "_boot"; }
    std::filesystem::path window() const { return package / "unspool-view"; }
};

/// Gives the exit status.
int run(std::vector<std::string> arguments, const Installation& installation);

}  // namespace unspool::cli
