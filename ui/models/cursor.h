// The one position in a recording that every pane shows. Panes talk to this, never to each other.
#pragma once

#include <QObject>
#include <QTimer>
#include <deque>

#include "recorder/replay/motion.h"
#include "recorder/replay/problems.h"

namespace unspool::ui {

class Cursor : public QObject {
    Q_OBJECT

public:
    /// Opens on the failure, or else the first problem, or else the end of the first graph. Throws for a bad file.
    explicit Cursor(const std::filesystem::path& path);

    const Recording& recording() const { return recording_; }
    const std::vector<Problem>& problems() const { return problems_; }
    /// The one last chosen or stepped onto, or null.
    const Problem* problem() const { return problem_; }

    /// None in a recording with no steps, where there are no frames either.
    StepId step() const { return step_; }
    /// The running frames, innermost first, then the suspended generators.
    const std::vector<FramePosition>& frames() const { return frames_; }
    std::size_t runningFrames() const { return running_frames_; }
    std::size_t frameIndex() const { return frame_; }
    const FramePosition* frame() const { return frames_.empty() ? nullptr : &frames_[frame_]; }
    const FrameState& state() const { return state_; }
    const AttemptRow& attempt() const { return attempt_; }

    void goTo(StepId step, FrameId frame = {});
    /// Like `goTo`, but leaves no entry for Back.
    void scrubTo(StepId step);
    void chooseFrame(std::size_t index);
    void chooseProblem(std::size_t index);
    /// Goes to the nearest step that begins this line. Only shows the line if none does.
    void goToLine(const SourceLine& line);
    void goToInstruction(InstructionId instruction);
    void move(Stride stride, Direction direction);
    void runToBreakpoint(Direction direction);
    void goToProblem(Direction direction);
    /// Back and Forward, as in a browser.
    void retrace(Direction direction);
    bool canRetrace(Direction direction) const {
        return !(direction == Direction::backward ? back_ : forward_).empty();
    }

    bool myCodeOnly() const { return my_code_; }
    void setMyCodeOnly(bool on);

    const std::vector<Breakpoint>& breakpoints() const { return breakpoints_; }
    void toggle(const Breakpoint& breakpoint);

    /// The value that Origin, History and Watch act on.
    const std::optional<Variable>& variable() const { return variable_; }
    void chooseVariable(const Variable& variable);
    void goToOrigin();
    void toggleWatch();

    /// Runs `work`. Damage that it meets in the recording is reported, and goes no further.
    template <class Work>
    void guarded(const Work& work) {
        try {
            work();
        } catch (const std::exception& error) {
            report(error.what());
        }
    }
    void report(const std::string& failure);

    /// Slow work that is under way, here or in a `Task`.
    bool busy() const { return tasks_ > 0 || motion_; }
    void countTask(int change);
    void cancel();

signals:
    void moved();
    void problemChosen();
    void variableChosen();
    void breakpointsChanged();
    void lineRequested(const unspool::SourceLine& line);
    /// `percent` is negative if unknown.
    void progressed(bool busy, int percent);
    void cancelled();
    void noticed(const QString& message);
    void failed(const QString& message);

private:
    struct Plan {
        std::function<Motion()> make;
        std::function<void(std::optional<StepId>)> arrive;
    };

    void land(StepId step, FrameId frame);
    void enqueue(Plan plan);
    void advance();
    void seekEitherWay(const Breakpoint& target, std::function<void()> otherwise);

    Recording recording_;
    std::vector<Problem> problems_;
    std::multimap<StepId, const Problem*> problem_steps_;
    const Problem* problem_ = nullptr;

    StepId step_{};
    std::vector<FramePosition> frames_;
    std::size_t running_frames_ = 0, frame_ = 0;
    FrameState state_;
    AttemptRow attempt_;
    std::vector<StepId> back_, forward_;
    bool my_code_ = true;
    std::vector<Breakpoint> breakpoints_;
    std::optional<Variable> variable_;

    std::deque<Plan> plans_;  // keys pressed while a long search runs wait their turn
    std::optional<Motion> motion_;
    QTimer slices_;
    int tasks_ = 0;
};

}  // namespace unspool::ui
