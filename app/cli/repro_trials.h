// Runs scripts in one Python, which imports PyTorch once, and tells how each fails.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "app/cli/command_line.h"
#include "recorder/format/files.h"
#include "recorder/format/process.h"

namespace unspool::cli {

struct TrialOutcome {
    std::string exception;  // empty if the script ran well
    std::string function;   // that raised it
    std::string message;
    bool fails_uncompiled = false;
    bool is_fresh = false;  // no other script had run in its process
};

class Trials {
public:
    using Clock = std::chrono::steady_clock;

    explicit Trials(Installation installation);

    /// None if the deadline came first.
    std::optional<TrialOutcome> run(const std::string& script, Clock::time_point deadline = Clock::time_point::max());
    /// The next script gets a new process.
    void stop();

private:
    void start();

    Installation installation_;
    TemporaryFolder folder_;
    Descriptor socket_;
    std::optional<Process> process_;
    int count_ = 0;
};

}  // namespace unspool::cli
