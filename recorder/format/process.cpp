#include "recorder/format/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

#include "recorder/format/formatted.h"

namespace unspool {
namespace {

/// glibc has these names only from 2.32 on.
std::string signalName(int signal) {
    static const std::map<int, const char*> names{
        {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGILL, "ILL"},   {SIGTRAP, "TRAP"},
        {SIGABRT, "ABRT"}, {SIGBUS, "BUS"},   {SIGFPE, "FPE"},   {SIGKILL, "KILL"}, {SIGUSR1, "USR1"},
        {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"}, {SIGPIPE, "PIPE"}, {SIGALRM, "ALRM"}, {SIGTERM, "TERM"},
        {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}, {SIGSYS, "SYS"}};
    const auto found = names.find(signal);
    return found == names.end() ? formatted("signal {}", signal) : formatted("SIG{}", found->second);
}

std::vector<std::string> environmentWith(const Variables& variables) {
    std::vector<std::string> entries;
    for (auto* const* each = environ; *each != nullptr; ++each) {
        const std::string entry(*each);
        if (!variables.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
    }
    for (const auto& [name, value] : variables) entries.push_back(formatted("{}={}", name, value));
    return entries;
}

}  // namespace

std::string Ending::described() const {
    return signal == 0 ? formatted("exited with status {}", status) : "was killed by " + signalName(signal);
}

Process::Process(const std::vector<std::string>& command, const ProcessOptions& options) {
    sigset_t ignored_by_python;
    sigemptyset(&ignored_by_python);
    for (const int each : {SIGPIPE, SIGXFSZ}) sigaddset(&ignored_by_python, each);
    const auto environment = environmentWith(options.variables);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_python);
    if (options.blocked) posix_spawnattr_setsigmask(&attributes, &*options.blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | (options.blocked ? POSIX_SPAWN_SETSIGMASK : 0));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const auto& [theirs, ours] : options.descriptors) posix_spawn_file_actions_adddup2(&actions, ours, theirs);
    const int failure = posix_spawnp(&id_, command.at(0).c_str(), &actions, &attributes, argumentVector(command).data(),
                                     argumentVector(environment).data());
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure != 0)
        throw CannotStart(formatted("cannot run {}: {}", command[0], std::generic_category().message(failure)));
}

Process::~Process() {
    send(SIGKILL);
    wait();
}

void Process::reap(int flags) {
    int status = 0;
    const pid_t reaped = waitpid(id_, &status, flags);
    // With SIGCHLD ignored, the system reaps the child itself, and its status is lost.
    if (reaped == id_ || (reaped < 0 && errno != EINTR))
        ending_ = WIFSIGNALED(status) ? Ending{0, WTERMSIG(status)} : Ending{WEXITSTATUS(status), 0};
}

std::optional<Ending> Process::poll() {
    if (!ending_) reap(WNOHANG);
    return ending_;
}

Ending Process::wait() {
    while (!ending_) reap(0);
    return *ending_;
}

void Process::send(int signal) const {
    if (!ending_) kill(id_, signal);
}

std::vector<char*> argumentVector(const std::vector<std::string>& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (const auto& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

}  // namespace unspool
