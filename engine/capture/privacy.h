// What the screen needs to be told about Python's objects.
#pragma once

#include "engine/python/object.h"
#include "recorder/privacy/screen.h"

namespace unspool::capture {

/// Whether some code that is loaded has this word as a name, or as a constant that could be one.
bool isNameInCode(std::string_view word);

/// Of a str or bytes object. Zero for anything else.
std::int64_t lengthOfText(python::Handle object);

/// A NumPy scalar, such as an array's element.
bool isNumpyNumber(python::Handle object);

/// The strings and numbers in a value are data.
void noteData(privacy::Screen& screen, python::Handle value);
/// For an argument of a traced call. The numbers in a list are data, such as a batch's, as are NumPy's.
void noteArgument(privacy::Screen& screen, python::Handle value);

}  // namespace unspool::capture
