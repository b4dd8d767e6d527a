// The queue between the traced thread and the writer: a file mapped into memory, so that it survives a crash.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <string_view>

namespace unspool {

/// One producer, one consumer. Positions count bytes since the start and never wrap.
/// The file is mapped twice, back to back, so any stretch of it is contiguous in memory.
class Ring {
public:
    /// The ring that belongs beside a recording.
    static std::filesystem::path pathFor(const std::filesystem::path& recording);

    /// Makes the file and locks it until this process ends. Takes less room on a disk that is nearly full.
    static std::unique_ptr<Ring> create(const std::filesystem::path& path, std::uint64_t token);
    /// The ring that a dead process left. Null if there is none, or its process is alive.
    static std::unique_ptr<Ring> adopt(const std::filesystem::path& path);
    static bool inUse(const std::filesystem::path& path);

    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;
    ~Ring();

    std::size_t capacity() const { return capacity_; }
    /// Pairs the ring with its recording. Zero if the file is no ring.
    std::uint64_t token() const { return header_ == nullptr ? 0 : header_->token; }
    std::uint64_t head() const { return header_->head.load(std::memory_order_acquire); }
    void publish(std::uint64_t head) { header_->head.store(head, std::memory_order_release); }
    char* at(std::uint64_t position) const { return data_ + (position & (capacity_ - 1)); }

private:
    struct Header {
        std::uint64_t token;
        std::atomic<std::uint64_t> head;
    };

    explicit Ring(int descriptor) : descriptor_(descriptor) {}
    void map(std::size_t capacity);

    int descriptor_;
    std::size_t capacity_ = 0;
    Header* header_ = nullptr;
    char* data_ = nullptr;
};

}  // namespace unspool
