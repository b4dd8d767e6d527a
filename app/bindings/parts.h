// The parts of unspool._native that have a file of their own.
#pragma once

#include <pybind11/pybind11.h>
#include "recorder/replay/recording.h"

namespace unspool {

/// Lets Ctrl-C stop Graphviz.
inline bool interrupted() {
    return PyErr_CheckSignals() != 0;
}

/// Stages, cost and repros.
void bindBackend(pybind11::class_<Recording>& recording);
/// Reports, baselines and the displays of a notebook.
void bindSharing(pybind11::module_& module, pybind11::class_<Recording>& recording);
/// What the Python half of `verify` writes through.
void bindVerify(pybind11::module_& module);

}  // namespace unspool
