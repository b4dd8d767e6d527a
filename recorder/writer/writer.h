// Writes one recording, on a thread of its own.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "recorder/format/sink.h"
#include "recorder/storage/database.h"
#include "recorder/writer/ring.h"

namespace unspool {

/// The database uses a rollback journal, not a write-ahead log: after each commit the one file is whole,
/// so it can be read while it grows, and a full disk loses only the batch in hand.
class Writer final : public Sink {
public:
    /// Creates the recording. An earlier recording at `path` is replaced once the new one exists.
    Writer(const std::filesystem::path& path, const std::vector<MetaRow>& facts);
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() override { close(); }

    /// Stores what is left, and seals the file. Later rows are dropped.
    void close();

    void fail(const std::string& reason) override;
    bool failed() const override { return stopped_.load(std::memory_order_relaxed); }

    /// Around fork(): the writer thread must not be inside SQLite, whose locks the child would inherit held.
    void pause() { busy_.lock(); }
    void resume() { busy_.unlock(); }
    /// In a forked child: lets go of the parent's ring. The child must then leak this object, not destroy it.
    void disown();

private:
    char* reserve(std::size_t size) override;
    void publish(const char* end) override;
    void drain();

    std::filesystem::path path_;
    std::unique_ptr<Ring> ring_;
    std::optional<Database> database_;

    std::uint64_t head_ = 0;        // the producer's own copy
    std::uint64_t free_until_ = 0;  // the producer may write up to here without looking at the consumer

    std::mutex mutex_;  // guards the three below
    std::uint64_t stored_ = 0;
    bool closing_ = false;
    std::string fault_;
    std::condition_variable changed_;
    std::atomic<bool> stopped_ = false;
    std::mutex busy_;
    std::thread thread_;
};

}  // namespace unspool
