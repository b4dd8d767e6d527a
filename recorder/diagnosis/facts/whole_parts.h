// The modules of a model that were traced without a break, and so can be compiled by themselves.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool {

/// The largest such modules of one class.
struct WholePart {
    std::string type;
    std::vector<std::string> paths;  // "layers.3.mlp", from the compiled module or from a variable of the function's
    std::string container;           // "layers", if they are all of its items that ran
    bool repeats = false;
    std::int64_t operations = 0;
};

struct WholeParts {
    bool in_module = false;        // a module was compiled, and not a function that calls some
    std::vector<WholePart> parts;  // with the most operations first
};

/// A path in the outermost module, as a path in the one that was compiled. Empty if it is not in there.
std::string pathWithin(const Recording& recording, CompileId entry, const std::string& path);
/// Under one call of torch.compile. No module at or above a path in `left_out` counts.
WholeParts wholePartsOf(const Recording& recording, CompileId entry, const std::string& left_out);
/// Whether any module ran under the one at this path.
bool hasSubmodules(const Recording& recording, CompileId entry, const std::string& path);
/// "model.layers[3].mlp" for "layers.3.mlp" in `model`. Without a root, the path begins with a variable.
std::string expressionOfModule(const std::string& root, std::string_view path);

}  // namespace unspool
