// The `dynamo` engine: watches the TorchDynamo that the program has imported.
#pragma once

#include <functional>
#include <memory>

#include "engine/capture/tables.h"

namespace unspool::backend {
class Watcher;
}

namespace unspool::dynamo {

/// All methods need the GIL.
class Engine {
public:
    /// `open` is called when Dynamo is first offered a frame, so a process that traces nothing leaves no file.
    explicit Engine(std::function<std::shared_ptr<capture::Tables>()> open);
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    /// Takes the hooks out.
    ~Engine();

    /// Puts the hooks in. torch._dynamo must have been imported.
    void attach();
    /// From now on each compiled call is timed. With `against_eager`, some of them run uncompiled.
    void profile(bool against_eager);
    /// For a compile that Dynamo has no part in. It opens the recording, and is null if that has been given up.
    backend::Watcher* backendWatcher();
    /// Stores what is known only at the end. If nothing has been traced, `may_open` says whether that is worth a file.
    void finish(bool program_ends, const std::function<bool()>& may_open);
    /// In a forked child: the next trace calls `open` again.
    void forgetRecording();

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace unspool::dynamo
