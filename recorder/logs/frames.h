// Stacks, in the three ways that a log gives them: as JSON, as Python prints them, and as a graph's comments.
#pragma once

#include <unordered_map>

#include "recorder/logs/record.h"

namespace unspool::logs {

struct Frame {
    std::string path, function;
    int line = 0;
    std::string text = {};           // of the line, without its indentation, if the log quotes it
    int column = 0, end_column = 0;  // in `text`, if the log marks a part of it
    bool line_unknown = false;       // it is somewhere in the function that begins at `line`
};

/// Outermost first.
using Frames = std::vector<Frame>;
/// A log names each path once, and then gives its number.
using Paths = std::unordered_map<std::string, std::string>;

Frames framesInJson(const Json& stack, const Paths& paths);
/// Those of the first stack in the text.
Frames framesPrintedIn(std::string_view text);
/// For "# File: /a/model.py:12 in forward, code: x = x + 1".
std::optional<Frame> frameInComment(std::string_view comment);

/// "step" for "torch_dynamo_resume_in_step_at_12", and any other name as it is.
std::string_view originalName(std::string_view function);
bool isInPyTorch(std::string_view path);
bool isUsersPath(std::string_view path);

}  // namespace unspool::logs
