// Runs the recorded program as if it had been started in our place.
#pragma once

#include <cstdint>

#include "recorder/format/process.h"

namespace unspool::cli {

/// Where the program's standard output goes.
enum class Output : std::uint8_t { inherited, to_stderr };

/// While this lives, signals are the program's: they never cut our own work short.
/// Those that come after the program has ended are dropped.
class SignalRelay {
public:
    SignalRelay();
    SignalRelay(const SignalRelay&) = delete;
    SignalRelay& operator=(const SignalRelay&) = delete;
    ~SignalRelay();

    /// Waits for the command, and passes on the signals that reach only this process.
    Ending runToEnd(const std::vector<std::string>& command, Output output, const Variables& variables = {}) const;

private:
    sigset_t held_{}, blocked_before_{};
    struct sigaction child_action_before_ {};
};

/// Gives the status to exit with. After a signal, dies of the same one instead.
int imitate(const Ending& ending);

}  // namespace unspool::cli
