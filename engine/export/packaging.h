// Follows AOTInductor as it compiles an exported graph. That is stored as a compile of its own, which has no steps.
#pragma once

#include "engine/backend/watcher.h"
#include "engine/export/export_trace.h"

namespace unspool::exporting {

/// Runs the call of `aot_compile`.
void watchPackaging(Context& context, backend::Watcher& backend, python::Call& call);

}  // namespace unspool::exporting
