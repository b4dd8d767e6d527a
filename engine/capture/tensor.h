// Reads a tensor's metadata, and symbolic numbers, without adding a guard or waking a mode.
#pragma once

#include <vector>

#include "engine/python/object.h"

namespace unspool::capture {

/// A size or other number that may be symbolic.
struct Number {
    std::string text;  // "64", or "2*s0"
    bool symbolic = false;
    bool is_symbol = false;  // a single symbol, not an expression
    std::string hint;        // its value in this trace, if it has one
};

struct TensorFacts {
    std::string type;  // set for a subclass, whose metadata is left unread: asking could run its code
    std::string dtype, device, layout;
    std::optional<std::vector<Number>> shape;
    std::vector<Number> stride;
    bool requires_grad = false;

    /// "f32[2, 64] cpu"
    std::string brief() const;
};

bool isTensor(python::Handle object);
bool isSymbolic(python::Handle object);
/// An int, SymInt, SymFloat or SymBool.
Number readNumber(python::Handle number);
/// A SymPy expression as text. Empty for null.
std::string printed(python::Handle expression);
TensorFacts readTensor(python::Handle tensor, bool with_stride = false);

/// The node of autograd that made a tensor. None for a leaf.
python::Object gradFnOf(python::Handle tensor);

bool gradEnabled();
/// "cpu:bfloat16" for each device type that has autocast on, joined by commas.
std::string autocastState();

/// The elements of a real tensor as nested lists. Null for a fake one, and for one past the limit.
python::Object tensorData(python::Handle tensor);

}  // namespace unspool::capture
