// Follows the tracer's frames through one attempt: their steps, stacks, locals and cells.
#pragma once

#include "engine/dynamo/values.h"

namespace unspool::dynamo {

/// Where the trace stands.
struct Site {
    StepId step{};
    CodeId code{};       // of the innermost frame that is the user's; failing that, not PyTorch's; failing that, any
    capture::Line line;  // in that frame
    ValueId top{};       // of the innermost frame's stack
    bool branches = false;
};

/// How a frame came to be called.
struct Invocation {
    VerdictId verdict{};
    ValueId callee{};
    int positional = 0;
    std::string keywords;
};

class Frames {
public:
    Frames(capture::RowWriter& writer, capture::Codes& codes, Sources& sources, capture::FxGraphs& graphs,
           AttemptId attempt, python::Handle output);

    Values& values() { return values_; }
    std::size_t depth() const { return running_.size(); }
    bool isRunning(python::Handle tracer) const { return !running_.empty() && running_.back()->tracer.is(tracer); }
    StepId currentStep() const { return running_.empty() ? StepId{} : running_.back()->step; }
    Site site() const;
    /// The root frame's function, and the line that it has reached.
    std::pair<const capture::Code*, int> rootPosition() const;

    /// Stores a frame that the tracer has built. A generator's may not run until much later.
    FrameId adopt(python::Handle tracer, const Invocation& invocation = {});
    RunId beginRun(python::Handle tracer);
    void step();
    /// The running frame's exception handler ran. `caught` if it had one for this instruction.
    void unwind(python::Handle exception, bool caught);
    /// Gives the verdict that the frame was inlined under, if it has not been given before.
    VerdictId endRun(python::Handle tracer_exception, python::Handle program_exception);

    void globalStored(python::Handle name, python::Handle value);

private:
    struct Local {
        python::Object name, tracker;
    };
    struct Item {
        python::Object tracker;
        ValueId value{};
        LinkId link{};  // made once something is pushed on top
    };
    struct Cell {
        python::Object name;
        TextId key{};
        bool owned = false;
        ValueId value{};
        bool stand_in = false;
    };
    struct Frame {
        python::Object tracer;
        FrameRow row;
        capture::Code* code = nullptr;
        RunRow run;
        StepId step{};
        std::size_t instruction = 0;
        const Frame* blamed = nullptr;  // whose line a Site reports
        std::vector<Local> locals;
        std::vector<Item> stack;
        std::vector<Cell> cells;

        const capture::Code::Instruction& current() const { return code->instructions[instruction]; }
    };

    void bindCells(Frame& frame, python::Handle code);
    void bindCell(Frame& frame, Cell& cell, ValueId value);
    ValueId cellNamed(python::Handle name, bool of_root);
    void writeLocal(Frame& frame, python::Handle name, python::Handle tracker);
    void updateLocals(Frame& frame);
    void updateStack(Frame& frame);
    void finishStep(Frame& frame);

    capture::RowWriter& writer_;
    capture::Codes& codes_;
    AttemptId attempt_;
    Values values_;
    std::unordered_map<PyObject*, Frame> frames_;  // running ones, and generators
    std::vector<Frame*> running_;
};

}  // namespace unspool::dynamo
