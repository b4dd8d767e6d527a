// Writes one recording, on a thread of its own.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "recorder/format/rows.h"
#include "recorder/format/sink.h"
#include "recorder/writer/inserter.h"
#include "recorder/writer/live_file.h"

namespace unspool {

/// The thread has a table of descriptors to itself, so the program can neither close ours nor lose its own to us.
class Writer final : public Sink {
public:
    /// Asked once no other process can take the path. False leaves the recording that is there, as `AlreadyRecording`.
    using MayReplace = std::function<bool(const std::filesystem::path&)>;

    /// Creates the recording. An earlier recording at `path` is replaced once the new one exists.
    Writer(const std::filesystem::path& path, const std::vector<MetaRow>& facts, const MayReplace& may_replace = {});
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() override { close(); }

    /// Stores what is left, and seals the file. Later rows are dropped.
    void close();

    void fail(const std::string& reason) override;
    bool failed() override;

    /// Around fork(): the writer thread must not be inside SQLite, whose locks the child would inherit held.
    void pause() { in_sqlite_.lock(); }
    void resume() { in_sqlite_.unlock(); }
    /// In a forked child, which has no ring. The child must then leak this object, not destroy it.
    void disown();

private:
    bool reserve(std::size_t size) override;
    void stop(const std::string& reason);

    // On the writer's thread.
    void createFile(const std::vector<MetaRow>& facts);
    void drain();
    void insertUpTo(std::uint64_t position);
    void commit(bool last);
    void moveToCopy();
    void sealAfterFault();

    std::filesystem::path path_;
    std::unique_ptr<Ring> ring_;

    std::optional<LiveFile> file_;
    std::optional<Inserter> inserter_;
    std::uint64_t inserted_ = 0;
    bool in_transaction_ = false;

    std::mutex mutex_;  // guards the four below
    std::uint64_t committed_ = 0;
    bool closing_ = false, starved_ = false;
    std::string fault_;
    std::condition_variable changed_;

    std::atomic<bool> stopped_ = false, told_ = false;
    std::mutex in_sqlite_;
    std::thread thread_;
};

}  // namespace unspool
