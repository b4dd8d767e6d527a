// What a call of an export says of its inputs: their names, their examples, and their dynamic sizes.
#pragma once

#include "recorder/diagnosis/facts/compile_call.h"

namespace unspool {

/// "x.size(0)" or "batch['mask'].size(1)", taken apart.
struct InputSize {
    explicit InputSize(std::string_view source);
    std::string input;              // empty if the source is no size of an input
    std::vector<std::string> keys;  // that lead from the input to the tensor
    std::string dimension;
};

struct ExportCall {
    ExportCall(const Recording& recording, CompileId compile, const CompileCall& call);

    Code call;
    Code model;
    Code examples;                    // the positional ones
    std::vector<std::string> inputs;  // the names of forward's parameters, or of those that were passed

    /// The place of an input among `inputs`. It may also be named "args[0]".
    std::optional<std::size_t> positionOf(const InputSize& size) const;
    /// What dynamic_shapes has for a size, such as `batch` in `{0: batch}`, where that is written out.
    Code entryOf(std::string_view source) const;
};

/// The call that makes the Dim of this name.
Code usersDim(const Recording& recording, FileId near, const std::string& name);
/// The program's only export that succeeded. None if it has several.
CompileId onlyExport(const Recording& recording);

}  // namespace unspool
