// Runs the recorded program as if it had been started in our place.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace unspool::cli {

struct Ending {
    int status = 0;
    int signal = 0;  // that killed it, if one did

    bool failed() const { return status != 0 || signal != 0; }
    /// "exited with status 1", "was killed by SIGSEGV"
    std::string described() const;
    /// Gives the status to exit with. After a signal, dies of the same one instead.
    int imitate() const;
};

/// Where the program's standard output goes.
enum class Output : std::uint8_t { inherited, to_stderr };

/// Waits for the command, and passes on the signals that reach only this process.
/// From then on those signals are held back, so that what follows is not cut short.
Ending runToEnd(const std::vector<std::string>& command, Output output);

/// For exec: valid while `words` is.
std::vector<char*> argumentVector(const std::vector<std::string>& words);

}  // namespace unspool::cli
