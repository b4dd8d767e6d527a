// Moments by the host's clock, and by that of a device which runs its work later.
#pragma once

#include <chrono>

#include "engine/python/hook.h"

namespace unspool::backend {

using HostClock = std::chrono::steady_clock;

inline std::int64_t nanosecondsFrom(HostClock::time_point start, HostClock::time_point end) {
    return (end - start) / std::chrono::nanoseconds(1);
}

/// Puts events into the device's current stream. Reading them never makes the program wait.
class DeviceClock {
public:
    DeviceClock() = default;
    /// For a name such as "cuda:0". A device without events that can be timed, as the CPU is, gives no clock.
    explicit DeviceClock(const std::string& device);

    explicit operator bool() const { return static_cast<bool>(event_); }
    /// Whether the stream is being recorded into a CUDA graph. Events may then be neither made nor read.
    bool isCapturing() const;
    /// An event that the device reaches after the work that it has been given so far. Null if there is no clock.
    python::Object mark() const;
    /// Gives the device something to do while the host launches a kernel, so that the launch is not in its time.
    void keepBusy() const;

private:
    python::Object module_, event_, device_;
};

/// A stretch of work, by both clocks.
struct Span {
    std::int64_t host = 0;
    python::Object began = {}, ended = {};  // the device's events, if it has a clock

    bool hasEnded() const;
    /// Nanoseconds. Zero if it is not known.
    std::int64_t onDevice() const;
};

/// While one lives, Dynamo is offered no frame of this thread's, and no hook watches.
class Untraced {
public:
    Untraced();
    Untraced(const Untraced&) = delete;
    Untraced& operator=(const Untraced&) = delete;
    ~Untraced();

private:
    python::Unwatched unwatched_;
    python::Object callback_;
};

/// Gives Dynamo's callback for this thread as it was. With None, frames run as they are.
python::Object setFrameCallback(python::Handle callback);

}  // namespace unspool::backend
