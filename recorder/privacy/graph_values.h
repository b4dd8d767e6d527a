// Takes what may not be shown out of the JSON of a graph's nodes, which docs/format.md describes.
#pragma once

#include "recorder/privacy/redactor.h"

namespace unspool::privacy {

/// Which values must be public to stay. Any other stays unless it is known to be private.
struct Doubted {
    bool listed = false;  // numbers in a list: the node makes a tensor of them
    bool floats = false, integers = false;
    bool strings = false;      // unless they are names
    bool distinctive = false;  // numbers that are
};

/// For a node's arguments, its result or what it refers to. Sizes become public. True if a number was left out.
bool redactNode(Redactor& redactor, std::string& json, Doubted doubted = {});

}  // namespace unspool::privacy
