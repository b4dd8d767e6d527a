#include "recorder/writer/ring.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <bit>

#include "recorder/format/files.h"

namespace unspool {
namespace {

constexpr std::size_t header_size = 64 << 10;  // a whole number of pages, whatever their size
constexpr std::size_t largest_capacity = 8 << 20;
constexpr std::size_t smallest_capacity = 64 << 10;
constexpr std::time_t longest_silence = 60;  // seconds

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

Descriptor openRing(const std::filesystem::path& path) {
    return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

/// A link fails if the name is taken, where a rename would replace another process's ring.
void giveName(const std::filesystem::path& draft, const std::filesystem::path& path) {
    for (bool cleared = false; link(draft.c_str(), path.c_str()) != 0; cleared = true) {
        const bool taken = errno == EEXIST;
        if (Ring::inUse(path) || (taken && cleared)) throw AlreadyRecording("another process is recording to it");
        if (!taken) {  // the file system has no links
            if (rename(draft.c_str(), path.c_str()) != 0) throwSystemError();
            return;
        }
        unlink(path.c_str());
    }
    unlink(draft.c_str());
}

}  // namespace

std::filesystem::path Ring::pathFor(const std::filesystem::path& recording) {
    return recording.string() + "-ring";
}

// A free lock proves nothing: some file systems have none, and on others a lock holds on its own host only.
Ring::State Ring::stateOf(const std::filesystem::path& path) {
    const auto file = openRing(path);
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) return State::absent;
    if (heldByAnother(file.get(), LOCK_SH)) return State::in_use;
    Header header{};
    if (pread(file.get(), &header, sizeof header, 0) != sizeof header) return State::abandoned;
    const auto alive = header.owner.isAlive();
    if (alive == false) return State::abandoned;
    return std::time(nullptr) - status.st_mtime > longest_silence ? State::silent : State::in_use;
}

void Ring::showSignOfLife(const std::filesystem::path& path) {
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

std::unique_ptr<Ring> Ring::create(const std::filesystem::path& path, std::uint64_t token) {
    const auto draft = path.parent_path() / (".unspool-" + std::to_string(token));
    const Descriptor file(open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file) throwSystemError();
    try {
        flock(file.get(), LOCK_EX);
        const auto capacity = affordableCapacity(file.get());
        // Real blocks, not a sparse file: a write to a mapped hole on a full disk would kill the program.
        if (const int code = posix_fallocate(file.get(), 0, static_cast<off_t>(header_size + capacity)))
            throwSystemError(code);
        const Header header{token, 0, RingOwner::thisProcess()};
        if (pwrite(file.get(), &header, sizeof header, 0) != sizeof header) throwSystemError();
        std::unique_ptr<Ring> ring(new Ring(file.get(), capacity, PROT_READ | PROT_WRITE));
        giveName(draft, path);
        return ring;
    } catch (const Error&) {
        unlink(draft.c_str());
        throw;
    }
}

std::unique_ptr<Ring> Ring::adopt(const std::filesystem::path& path) {
    const auto file = openRing(path);
    struct stat status {};
    if (!file || heldByAnother(file.get(), LOCK_EX) || fstat(file.get(), &status) != 0 || status.st_nlink == 0)
        return nullptr;
    const auto capacity = static_cast<std::size_t>(status.st_size) - header_size;
    if (!std::has_single_bit(capacity) || capacity < smallest_capacity || capacity > largest_capacity) return nullptr;
    return std::unique_ptr<Ring>(new Ring(file.get(), capacity, PROT_READ));
}

Ring::Ring(int descriptor, std::size_t capacity, int access) : capacity_(capacity) {
    const auto length = header_size + 2 * capacity;
    void* start = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throwSystemError();  // NOLINT(performance-no-int-to-ptr): the system's own constant
    header_ = static_cast<Header*>(start);
    data_ = static_cast<char*>(start) + header_size;
    char* mirror = data_ + capacity;
    if (mmap(start, header_size + capacity, access, MAP_SHARED | MAP_FIXED, descriptor, 0) != start ||
        mmap(mirror, capacity, access, MAP_SHARED | MAP_FIXED, descriptor, header_size) != mirror) {
        const int code = errno;
        munmap(start, length);
        throwSystemError(code);
    }
    madvise(start, length, MADV_DONTFORK);
    madvise(start, length, MADV_RANDOM);  // reading ahead would fill megabytes that a short trace never uses
}

void Ring::prepare([[maybe_unused]] std::uint64_t from, [[maybe_unused]] std::uint64_t to) const {
#ifdef MADV_POPULATE_WRITE
    from -= from % header_size;
    if (from < to) madvise(at(from), std::min<std::uint64_t>(to - from, capacity_), MADV_POPULATE_WRITE);
#endif
}

Ring::~Ring() {
    munmap(header_, header_size + 2 * capacity_);
}

}  // namespace unspool
