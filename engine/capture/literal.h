// Short descriptions of real Python objects. None calls a `__repr__` that the user wrote.
#pragma once

#include "engine/python/object.h"

namespace unspool::capture {

/// `3`, `'relu'`, `torch.float32`, `f32[2, 64] cpu`, `Linear object`. Cut at the limit of a value's text.
std::string describe(python::Handle object);

/// Whether `describe` gives the object's whole value, and not only its type.
bool isLiteral(python::Handle object);

/// The qualified name of a function, class or operator, without its module.
std::string callableName(python::Handle callable);
/// The module that a function or class says it is from.
std::string moduleName(python::Handle callable);

}  // namespace unspool::capture
