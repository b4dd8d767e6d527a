#include "app/cli/verify_witness.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <system_error>

#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/format/wire.h"

namespace unspool::cli {

Witness::Witness() {
    if (pipe2(ends_.data(), O_CLOEXEC | O_NONBLOCK) != 0)
        throw Error("cannot make a pipe: " + std::generic_category().message(errno));
}

Witness::~Witness() {
    for (const int end : ends_) close(end);
}

std::string Witness::path() const {
    return formatted("/proc/{}/fd/{}", getpid(), ends_[1]);
}

std::uint64_t Witness::inode() const {
    struct stat status {};
    fstat(ends_[1], &status);
    return status.st_ino;
}

std::vector<Comparison> Witness::heard() const {
    std::string bytes;
    std::array<char, PIPE_BUF> part{};
    for (ssize_t count = 0; (count = read(ends_[0], part.data(), part.size())) > 0;)
        bytes.append(part.data(), static_cast<std::size_t>(count));
    std::vector<Comparison> faults;
    for (auto& each : takeEntries<Comparison>(bytes)) {
        std::erase_if(faults, [&](const Comparison& earlier) { return isSameFault(earlier, each); });
        faults.push_back(std::move(each));
    }
    return faults;
}

bool isSameFault(const Comparison& first, const Comparison& second) {
    return std::tie(first.number, first.function, first.call, first.subject) ==
           std::tie(second.number, second.function, second.call, second.subject);
}

}  // namespace unspool::cli
