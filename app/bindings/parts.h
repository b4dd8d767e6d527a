// The parts of unspool._native that have a file of their own.
#pragma once

#include <pybind11/pybind11.h>
#include "app/cli/fix.h"
#include "recorder/logs/input.h"
#include "recorder/replay/recording.h"

namespace unspool {

/// Lets Ctrl-C stop Graphviz.
inline bool interrupted() {
    return PyErr_CheckSignals() != 0;
}

inline logs::Input inputOf(const std::filesystem::path& path, const std::filesystem::path& source = {}) {
    return logs::Input(path, source, [] {
        if (interrupted()) throw pybind11::error_already_set();
    });
}

/// Stages, cost and repros.
void bindBackend(pybind11::class_<Recording>& recording);
/// Reports, baselines and the displays of a notebook.
void bindSharing(pybind11::module_& module, pybind11::class_<Recording>& recording);
/// What unspool._fix asks of the rest, and the way from the command line to it.
void bindFix(pybind11::module_& module);
int runFix(const cli::FixOptions& options);
/// What the Python half of `verify` writes through.
void bindVerify(pybind11::module_& module);

}  // namespace unspool
