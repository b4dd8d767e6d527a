// Reads the tracer's own exceptions.
#pragma once

#include "engine/python/object.h"
#include "recorder/format/vocabulary.h"

namespace unspool::dynamo {

/// Cut at the limit of a message.
std::string messageOf(python::Handle exception);
/// The tracer's traceback, with those of the exceptions that led to it.
std::string tracebackOf(python::Handle exception, bool with_source);

/// Whether it is how the tracer says "I cannot trace this".
bool isBreak(python::Handle exception);

/// What kind of thing stopped the tracer. `unsupported` when neither its class nor its words say more.
Cause causeOf(python::Handle exception);

/// A local of the innermost frame of this name that the exception passed through.
python::Object localInTraceback(python::Handle exception, std::string_view function, python::Handle name);

}  // namespace unspool::dynamo
