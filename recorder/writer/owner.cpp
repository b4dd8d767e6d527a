#include "recorder/writer/owner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "recorder/format/files.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// When a running process started. Zero for one that has ended, and nothing if /proc does not say.
std::optional<std::uint64_t> startOf(const std::string& process) {
    constexpr std::size_t start_field = 19;  // counting from the state, which follows the name
    const Descriptor file(open(("/proc/" + process + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 1024> bytes{};
    if (!file || read(file.get(), bytes.data(), bytes.size() - 1) <= 0) return std::nullopt;
    const std::string_view line(bytes.data());
    const auto fields = split(trimmed(line.substr(line.rfind(')') + 1)), ' ');
    if (fields.size() <= start_field) return std::nullopt;
    return fields[0] == "Z" ? 0 : std::strtoull(fields[start_field].data(), nullptr, 10);
}

}  // namespace

std::string hostName() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

RingOwner RingOwner::thisProcess() {
    RingOwner made;
    hostName().copy(made.host.data(), made.host.size() - 1);
    if (struct stat status{}; stat("/proc/self/ns/pid", &status) == 0) made.process_namespace = status.st_ino;
    made.process = static_cast<std::uint64_t>(getpid());
    made.started = startOf("self").value_or(0);
    return made;
}

std::optional<bool> RingOwner::isAlive() const {
    if (process == 0) return false;
    const auto self = thisProcess();
    if (host != self.host || process_namespace != self.process_namespace) return std::nullopt;
    if (const auto start = startOf(std::to_string(process))) return *start == started;
    return kill(static_cast<pid_t>(process), 0) == 0 || errno == EPERM;
}

}  // namespace unspool
