// The places in AOTAutograd and Inductor that are watched.
#pragma once

#include <functional>

#include "engine/python/hook_set.h"

namespace unspool::backend {

class Watcher;

/// Gives null while nothing is recorded.
using WatcherSource = std::function<std::shared_ptr<Watcher>()>;

/// Most come into being late, so the watcher keeps trying them.
void addHooks(python::HookSet& hooks, const WatcherSource& watcher);
/// For `record --profile`.
void addTimingHooks(python::HookSet& hooks, const WatcherSource& watcher);

}  // namespace unspool::backend
