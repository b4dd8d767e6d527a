#include "app/cli/repro_trials.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "recorder/export/output.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool::cli {
namespace {

/// See unspool/_trials.py.
TrialOutcome outcomeIn(std::string_view reply) {
    auto fields = split(reply, '\x1f');
    fields.resize(4);
    return {std::string(fields[0]), std::string(fields[1]), std::string(fields[3]), fields[2] == "fails"};
}

}  // namespace

Trials::Trials(Installation installation) : installation_(std::move(installation)) {}

void Trials::start() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throwSystemError();
    socket_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    process_.emplace(std::vector{installation_.python.string(), (installation_.package / "_trials.py").string(),
                                 folder_.path().string()},
                     ProcessOptions{.descriptors = {{STDIN_FILENO, theirs.get()},
                                                    {STDOUT_FILENO, nowhere.get()},
                                                    {STDERR_FILENO, nowhere.get()}}});
}

void Trials::stop() {
    process_.reset();
    socket_ = Descriptor();
}

std::optional<TrialOutcome> Trials::run(const std::string& script, Clock::time_point deadline) {
    const auto name = formatted("trial{}.py", ++count_);
    writeWhole(folder_.path() / name, script, Replace::own);
    const bool is_fresh = !process_;
    if (is_fresh) start();
    const auto request = name + "\n";
    send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);

    std::string reply;
    while (!reply.ends_with('\0')) {
        if (Clock::now() >= deadline) {
            stop();
            return std::nullopt;
        }
        // A worker of Inductor's may hold the socket open, so its end is no sure sign of a crash.
        pollfd waited{socket_.get(), POLLIN, 0};
        std::array<char, 4096> bytes{};
        const auto count = poll(&waited, 1, 100) > 0 ? read(socket_.get(), bytes.data(), bytes.size()) : 0;
        if (count > 0) {
            reply.append(bytes.data(), static_cast<std::size_t>(count));
        } else if (const auto ending = process_->poll()) {
            stop();
            return TrialOutcome{"a crash", {}, "Python " + ending->described(), false, is_fresh};
        }
    }
    reply.pop_back();
    auto outcome = outcomeIn(reply);
    outcome.is_fresh = is_fresh;
    // A GPU that has failed once fails every later call of the process.
    if (contains(outcome.message, "CUDA error")) stop();
    return outcome;
}

}  // namespace unspool::cli
