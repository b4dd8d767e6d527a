// What is known of one thing that stopped the tracer.
#pragma once

#include <span>

#include "recorder/diagnosis/facts/code.h"
#include "recorder/diagnosis/facts/messages.h"

namespace unspool {

struct Obstacle {
    Obstacle(const Recording& recording, const ProblemRow& problem);
    Obstacle(const Obstacle&) = delete;
    Obstacle& operator=(const Obstacle&) = delete;

    const ProblemRow& row;
    const Cause cause;  // also where that led on to a skip
    const CallPath path;
    const Site* const origin;  // null if no frame is the user's or a library's
    const Code code;           // at the origin
    /// The function whose call stopped the tracer: "time.time", "Logger.info". Empty if it was no call.
    const std::string callee;
    const Signs signs{row};

    bool says(Sign sign) const { return signs.has(sign); }
    /// The program raised by itself, and not in a tensor operation.
    bool isRaise() const {
        return cause == Cause::raised_at_run || cause == Cause::binding || cause == Cause::user_exception;
    }
    /// Whether it may be the function called that stopped the tracer.
    bool blamesCallee() const { return !isRaise() && cause != Cause::tensor_error; }
    /// Whether the tracer stopped at a jump on a tensor.
    bool jumps(const Recording& recording) const {
        return says(Sign::branching) || (given(row.subject) && !recording.facts().byDynamo());
    }
};

/// Whether the callee, or a frame of PyTorch's or Python's under the origin, is in a file whose path has this part.
bool runsIn(const Recording& recording, const Obstacle& obstacle, std::string_view part);
/// The line of PyTorch's own Python, under the origin, at which the trace stopped. Null if it stopped in no such line.
const Site* torchsLineIn(const CallPath& path);

/// The frames from the origin up to the function that the program called.
std::span<const Site> framesUnder(const Recording& recording, const CallPath& path, CompileId entry);
/// The outermost statement of the user's on that stretch that calls a function of theirs and drops its result.
const Site* sideCallOn(const Recording& recording, const CallPath& path, CompileId entry);
/// For a compile that gave up as it tried to split a function: the call that it had first stopped at, if it was one.
std::optional<VerdictRow> callBehindSplit(const Recording& recording, const ProblemRow& problem);

}  // namespace unspool
