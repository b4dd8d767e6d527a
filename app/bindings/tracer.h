// unspool._native.tracer: the native engine, for `unspool._tracer`.
#pragma once

#include <pybind11/pybind11.h>

namespace unspool {

void bindTracer(pybind11::module_ module);

}  // namespace unspool
