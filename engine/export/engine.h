// The `export` engine: watches torch.export, and the steps that lower what it made.
#pragma once

#include <functional>
#include <memory>

#include "engine/capture/tables.h"
#include "engine/shapes/size_watcher.h"

namespace unspool::backend {
class Watcher;
}

namespace unspool::exporting {

/// Gives the recording's tables. If nothing has been traced yet, the recording is this engine's.
using Open = std::function<std::shared_ptr<capture::Tables>(const std::string& engine)>;
/// Gives the watcher of Inductor, or null if there is none.
using Backend = std::function<backend::Watcher*()>;

/// All methods need the GIL.
class Engine {
public:
    /// Puts the hooks in. torch.export._trace must have been imported. `open` is called when the first export begins.
    Engine(Open open, Backend backend, shapes::SizeWatcher& sizes, bool forecast);
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    ~Engine();

    /// For `check`: this thread's export has been given a tensor's real data.
    void dataWasRead(const std::string& method);
    /// In a forked child: the next export calls `open` again.
    void forgetRecording();

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace unspool::exporting
