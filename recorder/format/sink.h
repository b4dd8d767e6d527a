// Where an engine puts its rows.
#pragma once

#include <atomic>
#include <utility>

#include "recorder/format/wire.h"

namespace unspool {

/// Takes rows from one thread at a time. Appending encodes the row in place, and returns.
class Sink {
public:
    virtual ~Sink() = default;

    template <class Row>
    void append(const Row& row) {
        if (const auto size = 1 + roomFor(row); size > room_ && !reserve(size)) return;
        static const char tag = tagOf(Row::table);
        *next_ = tag;
        char* out = putRow(next_ + 1, row);
        const auto used = static_cast<std::size_t>(out - std::exchange(next_, out));
        room_ -= used;
        published_->store(position_ += used, std::memory_order_release);
    }

    /// Ends the recording early, keeps what it has, and tells the user why.
    virtual void fail(const std::string& reason) = 0;
    virtual bool failed() = 0;

protected:
    /// Calls `offer` with room for at least `size` bytes. False once the recording has stopped.
    virtual bool reserve(std::size_t size) = 0;
    /// The next rows go to `next`. After each, `position` is stored in `published`.
    void offer(char* next, std::size_t room, std::atomic<std::uint64_t>& published) {
        next_ = next;
        room_ = room;
        published_ = &published;
    }
    void withdrawRoom() { room_ = 0; }
    /// The bytes of all the rows so far.
    std::uint64_t position() const { return position_; }

private:
    char* next_ = nullptr;
    std::size_t room_ = 0;
    std::uint64_t position_ = 0;
    std::atomic<std::uint64_t>* published_ = nullptr;
};

}  // namespace unspool
