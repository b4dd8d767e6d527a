#include "app/cli/child.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace unspool::cli {
namespace {

sigset_t signalSet(std::initializer_list<int> signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int each : signals) sigaddset(&set, each);
    return set;
}

/// An idle process in our group. A signal that it got too went to the whole group, as Ctrl-C does, so the
/// program has it already. Passing that on would deliver it twice, and interrupt the program's own clean-up.
class GroupSignalProbe {
public:
    GroupSignalProbe() {
        std::array<int, 2> ends{};
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
        process_ = fork();
        if (process_ == 0) {
            close(ends[0]);
            for (char signal = 0; read(ends[1], &signal, 1) == 1;) {
                const auto wanted = signalSet({signal});
                const timespec patience{0, 20'000'000};
                const char got = sigtimedwait(&wanted, nullptr, &patience) == signal ? 1 : 0;
                if (write(ends[1], &got, 1) != 1) break;
            }
            _exit(0);
        }
        close(ends[1]);
        socket_ = ends[0];
    }
    GroupSignalProbe(const GroupSignalProbe&) = delete;
    GroupSignalProbe& operator=(const GroupSignalProbe&) = delete;
    ~GroupSignalProbe() {
        close(socket_);
        if (process_ > 0) waitpid(process_, nullptr, 0);
    }

    bool gotToo(int signal) const {
        auto message = static_cast<char>(signal);
        return send(socket_, &message, 1, MSG_NOSIGNAL) == 1 && read(socket_, &message, 1) == 1 && message == 1;
    }

private:
    pid_t process_ = -1;
    int socket_ = -1;
};

}  // namespace

SignalRelay::SignalRelay() {
    sigfillset(&held_);
    for (const int stopping : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&held_, stopping);  // a shell waits for us to stop
    sigprocmask(SIG_BLOCK, &held_, &blocked_before_);
    const struct sigaction by_default {};
    sigaction(SIGCHLD, &by_default, &child_action_before_);
}

SignalRelay::~SignalRelay() {
    const timespec at_once{};
    while (sigtimedwait(&held_, nullptr, &at_once) > 0) continue;
    sigaction(SIGCHLD, &child_action_before_, nullptr);
    sigprocmask(SIG_SETMASK, &blocked_before_, nullptr);
}

Ending SignalRelay::runToEnd(const std::vector<std::string>& command, Output output, const Variables& variables) const {
    const GroupSignalProbe probe;
    ProcessOptions options{.variables = variables, .blocked = blocked_before_};
    if (output == Output::to_stderr) options.descriptors[STDOUT_FILENO] = STDERR_FILENO;
    Process program(command, options);
    while (!program.poll()) {
        const int signal = sigwaitinfo(&held_, nullptr);
        if (signal > 0 && signal != SIGCHLD && !probe.gotToo(signal)) program.send(signal);
    }
    return program.wait();
}

int imitate(const Ending& ending) {
    if (ending.signal == 0) return ending.status;
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(ending.signal, SIG_DFL);
    const auto only = signalSet({ending.signal});
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(ending.signal);
    return 128 + ending.signal;
}

}  // namespace unspool::cli
