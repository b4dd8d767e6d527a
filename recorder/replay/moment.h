// The frames of the tracer at one step.
#pragma once

#include "recorder/replay/values.h"

namespace unspool {

/// Where one frame stands. A caller stands at its call.
struct FramePosition {
    RunRow run;
    FrameRow frame;
    StepRow step;
    CodeRow code;
    InstructionRow instruction;
    SourceLine line;
    std::string opname;
    std::string function;  // a resume function under its original's name
    bool user = false;
};

/// Innermost first.
std::vector<FramePosition> framesAt(const Recording& recording, StepId step);
FramePosition positionAt(const Recording& recording, StepId step);
/// The step before this one in the same run, if there is one.
std::optional<StepId> previousInRun(const Recording& recording, StepId step);
/// None for a generator that never began.
StepId firstStepOf(const Recording& recording, FrameId frame);
AttemptRow attemptAt(const Recording& recording, StepId step);

struct Cell {
    Variable contents;   // under the cell's name in this frame
    ValueId id{};        // the same in every frame that shares it
    std::string origin;  // "new", "existing" (from before the trace), or "unknown"
    std::string owner;   // the function whose frame made it, if that frame was traced
    FrameId owner_frame{};
    std::vector<std::string> sharers;
};

Cell cellAt(const Recording& recording, std::string name, ValueId cell, StepId at);

struct Argument {
    Variable variable;
    std::string passed;  // "position 1", "keyword", "default"…; empty for a root frame, whose call was not seen
};

struct FrameState {
    std::vector<Value> stack;  // bottom first
    std::vector<Variable> locals;
    std::vector<Cell> cells;
    std::vector<Argument> arguments;  // as they were when the frame began
    std::vector<Variable> globals;    // written by the attempt so far
    std::optional<UnwindRow> unwind;  // the exception that this frame's instruction raises or passes on
};

std::vector<ValueId> stackOf(const Recording& recording, const StepRow& step);
FrameState stateOf(const Recording& recording, const FramePosition& position, StepId at);

struct StatedFrame {
    FramePosition position;
    FrameState state;
};

/// The state of each of these frames. Refuses more values in all than a real trace has at one step.
std::vector<StatedFrame> statesOf(const Recording& recording, std::vector<FramePosition> frames, StepId at);

/// The generators of this attempt that have begun, and are waiting to go on. Each stands at its last yield.
std::vector<FramePosition> suspendedAt(const Recording& recording, StepId at);

}  // namespace unspool
