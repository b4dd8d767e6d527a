// Tells an exception that is control flow from one that is a failure.
#pragma once

#include "engine/python/object.h"

namespace unspool::capture {

/// Whether a running frame is about to catch the exception by the name of its class, and go on.
/// A handler that takes every exception, reports this one or ends the program does not count.
bool isExpected(python::Handle exception);

}  // namespace unspool::capture
