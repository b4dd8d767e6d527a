#include "recorder/writer/ring.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <bit>
#include <system_error>

#include "recorder/format/error.h"

namespace unspool {
namespace {

constexpr std::size_t header_size = 64 << 10;  // a whole number of pages, whatever their size
constexpr std::size_t largest_capacity = 8 << 20;
constexpr std::size_t smallest_capacity = 64 << 10;

[[noreturn]] void raise(int code = errno) {
    throw Error(std::generic_category().message(code));
}

/// Leaves most of a small disk or file size limit to the recording itself.
std::size_t affordableCapacity(int descriptor) {
    std::size_t room = SIZE_MAX;
    struct statvfs disk {};
    if (fstatvfs(descriptor, &disk) == 0 && disk.f_blocks > 0) room = disk.f_bavail * disk.f_frsize / 2;
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0) room = std::min<std::size_t>(room, limit.rlim_cur);
    std::size_t capacity = largest_capacity;
    while (capacity > smallest_capacity && header_size + capacity > room) capacity /= 2;
    return capacity;
}

/// File systems without locks report an error other than "would block": there, nobody is taken to hold one.
bool heldByAnother(int descriptor, int kind) {
    return flock(descriptor, kind | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace

std::filesystem::path Ring::pathFor(const std::filesystem::path& recording) {
    return recording.string() + "-ring";
}

std::unique_ptr<Ring> Ring::create(const std::filesystem::path& path, std::uint64_t token) {
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) raise();
    std::unique_ptr<Ring> ring(new Ring(descriptor));
    try {
        flock(descriptor, LOCK_EX);
        const auto capacity = affordableCapacity(descriptor);
        // Real blocks, not a sparse file: a write to a mapped hole on a full disk would kill the program.
        if (const int code = posix_fallocate(descriptor, 0, static_cast<off_t>(header_size + capacity))) raise(code);
        ring->map(capacity);
    } catch (const Error&) {
        unlink(path.c_str());
        throw;
    }
    ring->header_->token = token;
    return ring;
}

std::unique_ptr<Ring> Ring::adopt(const std::filesystem::path& path) {
    const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) return nullptr;
    std::unique_ptr<Ring> ring(new Ring(descriptor));
    struct stat status {};
    if (heldByAnother(descriptor, LOCK_EX) || fstat(descriptor, &status) != 0 || status.st_nlink == 0) return nullptr;
    const auto capacity = static_cast<std::size_t>(status.st_size) - header_size;
    if (std::has_single_bit(capacity) && capacity >= smallest_capacity && capacity <= largest_capacity) {
        ring->map(capacity);
    }
    return ring;
}

bool Ring::inUse(const std::filesystem::path& path) {
    const Ring probe(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    return probe.descriptor_ >= 0 && heldByAnother(probe.descriptor_, LOCK_SH);
}

void Ring::map(std::size_t capacity) {
    void* start = mmap(nullptr, header_size + 2 * capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) raise();  // NOLINT(performance-no-int-to-ptr): the system's own constant
    header_ = static_cast<Header*>(start);
    data_ = static_cast<char*>(start) + header_size;
    capacity_ = capacity;
    constexpr int access = PROT_READ | PROT_WRITE;
    char* mirror = data_ + capacity;
    if (mmap(start, header_size + capacity, access, MAP_SHARED | MAP_FIXED, descriptor_, 0) != start ||
        mmap(mirror, capacity, access, MAP_SHARED | MAP_FIXED, descriptor_, header_size) != mirror) {
        raise();
    }
}

Ring::~Ring() {
    if (header_ != nullptr) munmap(header_, header_size + 2 * capacity_);
    if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace unspool
