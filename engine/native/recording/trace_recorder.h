// Records one trace: its frames and steps, and what was decided on the way.
#pragma once

#include "engine/native/recording/obstacle.h"
#include "engine/native/recording/shared_state.h"
#include "engine/native/recording/value_rows.h"

namespace unspool::native {

class TraceRecorder {
public:
    /// `subject` is the function that the compile is named after.
    TraceRecorder(std::shared_ptr<SharedRecordingState> shared, Handle subject, bool fullgraph, OutsideObjects& outside,
                  Graphs& graphs, const std::vector<Frame*>& frames);

    ValueRows& values() { return values_; }

    /// How the call that is about to start a frame passes its arguments.
    void calling(Handle callee, Arguments arguments);
    /// For the innermost frame. One that has an id is a generator's, and goes on.
    void enter(VerdictId verdict);
    void step();
    /// After the frame has been taken off the list.
    void leave(Frame& frame, RunEnding ending, ValueId result);
    void unwind(Handle exception, bool caught);

    void localWritten(Frame& frame, int index);
    void cellBound(Frame& frame, int index, bool owned);
    void globalWritten(Handle name, Handle value);
    void attributeRead(Handle owner, Handle name, Value& value);
    void changing(Handle container) { values_.suspect(container, frames_.size()); }

    /// Code that was not traced has been given these, and may have changed them.
    void ranUntraced(Handle operands);
    void nodeMade(GraphIndex graph, NodeIndex node, Handle result, bool symbolic);
    void computed(Handle value, bool is_new) {
        const Untraced scope;
        values_.computed(value, is_new);
    }
    void graphEnded(GraphIndex graph) { nodes_.finish(graph); }

    capture::Code& codeOf(Handle callable) { return shared_->codes.ofCallable(callable); }
    TrailId trailOf(Handle function, bool inlined, const Ruling& ruling);
    TrailId trailOfMark(const std::string& list, RuleEffect effect, const std::string& entry);
    VerdictId verdict(const capture::Code& code, Place place, Outcome outcome, Cause cause, TrailId trail = {});

    /// The problem for something that happens at the current step.
    ProblemRow problem(ProblemKind kind, const Obstacle& obstacle, bool with_block);
    /// What the running step gives, or this number, came from untraced code or out of a tensor.
    void givesData();
    void noteData(Handle number);
    void recompiled(const Mismatch& mismatch) { recompile_ = mismatch; }
    /// `problems` are the breaks, and then whatever ended the trace or keeps it from being used again.
    void conclude(std::vector<ProblemRow> problems, std::size_t guard_count);

private:
    void describeStack(Frame& frame);
    void storeRecompile();

    std::shared_ptr<SharedRecordingState> shared_;
    capture::RowWriter& writer_;
    OutsideObjects& outside_;
    const std::vector<Frame*>& frames_;
    capture::Code& subject_;
    CompileRow compile_;
    CompileId earlier_{};
    AttemptRow attempt_;
    NodeRows nodes_;
    ValueRows values_;
    FrameRow invocation_;
    Object callee_;
    std::optional<Mismatch> recompile_;
};

/// Records that a function ran as it is, because it has been traced too often.
void recordRefusal(SharedRecordingState& shared, Handle subject, const Mismatch& mismatch, int limit);

}  // namespace unspool::native
