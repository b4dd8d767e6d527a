// Tells of each instruction that chosen functions run on this thread. CPython runs them as it always does.
#pragma once

#include <string>
#include <vector>

#include "engine/python/identity_map.h"

namespace unspool::exporting {

enum class Interest : std::uint8_t {
    none,
    steps,
    leaf,   // it never leads to a function of interest
    hides,  // whatever it leads to is of no interest
};

/// Watches while it lives. It leaves a debugger or a coverage tool working.
class Stepper {
public:
    class Listener {
    public:
        virtual ~Listener() = default;
        /// Asked once for each code object.
        virtual Interest interestIn(python::Handle code) = 0;
        /// A call begins, or a generator goes on.
        virtual void entered(python::Handle frame) = 0;
        virtual void stepped(python::Handle frame, int offset) = 0;
        virtual void raised(python::Handle frame, python::Handle exception) = 0;
        virtual void left(python::Handle frame, bool by_exception) = 0;
        /// One of the others threw. None is called again.
        virtual void failed(const std::string& fault) = 0;
    };

    explicit Stepper(Listener& listener);
    Stepper(const Stepper&) = delete;
    Stepper& operator=(const Stepper&) = delete;
    ~Stepper();

private:
    struct Events;

    Interest interestIn(PyObject* code);
    void entered(python::Handle frame, Interest interest);
    void left(python::Handle frame, bool by_exception);
    /// False if an exception of the program's has been set.
    template <class Tell>
    bool safely(const Tell& tell);

    Listener& listener_;
    Stepper* outer_;
    python::IdentityMap<Interest> known_;
    const void* hidden_by_ = nullptr;
    std::vector<const void*> open_;  // the frames that are being stepped through
    bool failed_ = false;
};

/// The offset of the instruction that a frame is at.
int offsetOf(python::Handle frame);

}  // namespace unspool::exporting
