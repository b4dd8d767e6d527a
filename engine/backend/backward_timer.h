// Times the part of a backward that belongs to each forward call, compiled or not.
#pragma once

#include <memory>

#include "engine/backend/clock.h"
#include "recorder/format/timings.h"

namespace unspool::backend {

/// The number that autograd will give to this thread's next node.
std::int64_t nextNodeNumber();

/// Autograd runs nodes in the reverse of the order that they were made in, so those of one call run together. While
/// this lives, the first node of each such stretch has a hook that reads the clocks and changes nothing.
class BackwardTimer {
public:
    struct Forward {
        std::int64_t first_node = 0, end_node = 0;
        DeviceClock clock;
    };
    struct Part {
        std::size_t forward = 0;  // its position among those given
        HostClock::time_point began;
        Span span;
        SetAside aside{};
    };

    /// `forwards` are in the order called. `roots` are the tensors or edges that the backward starts from.
    BackwardTimer(python::Handle roots, std::vector<Forward> forwards);
    BackwardTimer(const BackwardTimer&) = delete;
    BackwardTimer& operator=(const BackwardTimer&) = delete;
    ~BackwardTimer() = default;

    /// Holds for the part that is running.
    void setAside(SetAside why);
    /// Takes the hooks out.
    std::vector<Part> finish();

private:
    struct State;
    struct Border;
    static PyObject* reached(PyObject* self, PyObject* gradients);

    std::shared_ptr<State> state_;
    std::vector<python::Object> hooks_;
};

}  // namespace unspool::backend
