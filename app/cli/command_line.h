// The `unspool` command.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace unspool::cli {

/// Where this copy of unspool keeps its parts.
struct Installation {
    std::filesystem::path python;
    std::string python_version;
    std::filesystem::path package;

    /// Holds the sitecustomize module that attaches the engine.
    std::filesystem::path boot() const { return package / "_boot"; }
    std::filesystem::path window() const { return package / "unspool-view"; }
};

/// Gives the exit status.
int run(std::vector<std::string> arguments, const Installation& installation);

}  // namespace unspool::cli
