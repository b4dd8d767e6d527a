// Starts another program, and tells how it ended.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recorder/format/error.h"

namespace unspool {

struct Ending {
    int status = 0;
    int signal = 0;  // that killed it, if one did

    bool failed() const { return status != 0 || signal != 0; }
    /// "exited with status 1", "was killed by SIGSEGV"
    std::string described() const;
};

using Variables = std::map<std::string, std::string>;

struct ProcessOptions {
    /// Set for the child alone, over those that it inherits.
    Variables variables;
    /// For a descriptor of the child's, the one of ours that it becomes.
    std::map<int, int> descriptors;
    /// The signals that it starts with blocked. By default, those of the calling thread.
    std::optional<sigset_t> blocked;
};

struct CannotStart : Error {
    using Error::Error;
};

/// A child process. One that still runs when this is destroyed is killed.
class Process {
public:
    /// The first word is looked for along PATH, unless it has a slash. Throws `CannotStart`.
    explicit Process(const std::vector<std::string>& command, const ProcessOptions& options = {});
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    /// None while it runs.
    std::optional<Ending> poll();
    Ending wait();
    void send(int signal) const;

private:
    void reap(int flags);

    pid_t id_ = 0;
    std::optional<Ending> ending_;
};

/// For exec: valid while `words` is.
std::vector<char*> argumentVector(const std::vector<std::string>& words);

}  // namespace unspool
