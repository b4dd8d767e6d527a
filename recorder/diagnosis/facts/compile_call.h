// The call of torch.compile, or of an export, that a compile was made for.
#pragma once

#include "recorder/diagnosis/facts/code.h"

namespace unspool {

struct CompileCall {
    SourceLine at;  // empty if it came before the recording began, or the recording is an older one
    bool is_users = false;
    Code call;       // the call, or the name in a decorator that has no arguments
    Code decorator;  // if it is one
    Code subject;    // what is compiled, if the call spells that out

    /// The keyword, with its value.
    Code option(std::string_view name) const;
};

CompileCall compileCallOf(const Recording& recording, CompileId compile);
/// The line above torch.export or torch.onnx on a path.
CompileCall exportCallOn(const Recording& recording, const CallPath& path);

}  // namespace unspool
