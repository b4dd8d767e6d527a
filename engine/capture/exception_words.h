#pragma once

#include <string>

#include "engine/python/object.h"

namespace unspool::capture {

/// An exception's message, from its arguments as they are stored: `str` could run a method of the program's.
std::string wordsOf(python::Handle exception);

/// Triton's compiler gives its reason only in the innermost of its errors. This is the text of those under `exception`,
/// to follow its own. Empty for any other exception.
std::string causesOfTritonError(python::Handle exception);

}  // namespace unspool::capture
