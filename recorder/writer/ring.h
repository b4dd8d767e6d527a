// The queue between the traced thread and the writer: a file mapped into memory, so that it survives a crash.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>

#include "recorder/format/error.h"
#include "recorder/writer/owner.h"

namespace unspool {

class AlreadyRecording : public Error {
public:
    using Error::Error;
};

/// One producer, one consumer. Positions count bytes since the start and never wrap.
/// The file is mapped twice, back to back, so any stretch of it is contiguous in memory. No descriptor stays open:
/// the mapping holds the file's lock, and a forked child inherits neither.
class Ring {
public:
    enum class State : std::uint8_t {
        absent,
        in_use,
        abandoned,  // its process is dead
        silent,     // its process is on another host, and has given no sign of life for a while
    };

    /// The ring that belongs beside a recording.
    static std::filesystem::path pathFor(const std::filesystem::path& recording);
    static State stateOf(const std::filesystem::path& path);
    static bool inUse(const std::filesystem::path& path) { return stateOf(path) == State::in_use; }

    /// Makes the file, and locks it until this object or process ends. Of two processes, only one succeeds.
    /// Takes less room on a disk that is nearly full.
    static std::unique_ptr<Ring> create(const std::filesystem::path& path, std::uint64_t token);
    /// Maps a ring that is not in use, for reading, and locks it. Null if it is no ring, or another has it.
    static std::unique_ptr<Ring> adopt(const std::filesystem::path& path);
    /// Tells other hosts that the ring is still in use. It must be called every few seconds.
    static void showSignOfLife(const std::filesystem::path& path);

    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;
    ~Ring();

    std::size_t capacity() const { return capacity_; }
    /// Pairs the ring with its recording.
    std::uint64_t token() const { return header_->token; }
    std::uint64_t head() const { return header_->head.load(std::memory_order_acquire); }
    /// Where the producer publishes its position.
    std::atomic<std::uint64_t>& sharedHead() { return header_->head; }
    char* at(std::uint64_t position) const { return data_ + (position & (capacity_ - 1)); }
    /// Takes the page faults of this stretch, so that the traced thread does not.
    void prepare(std::uint64_t from, std::uint64_t to) const;

private:
    struct Header {
        std::uint64_t token;
        std::atomic<std::uint64_t> head;
        RingOwner owner;  // all zeros in format 1
    };

    Ring(int descriptor, std::size_t capacity, int access);

    std::size_t capacity_;
    Header* header_ = nullptr;
    char* data_ = nullptr;
};

}  // namespace unspool
