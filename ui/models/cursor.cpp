#include "ui/models/cursor.h"

#include <utility>

#include "recorder/replay/calls.h"
#include "recorder/replay/graphs.h"
#include "ui/models/strings.h"

namespace unspool::ui {
namespace {

constexpr int steps_a_slice = 20'000;  // a few milliseconds
constexpr std::size_t longest_history = 1000;

}  // namespace

Cursor::Cursor(const std::filesystem::path& path) : recording_(path), problems_(problemsOf(recording_)) {
    connect(&slices_, &QTimer::timeout, this, &Cursor::advance);
    for (const auto& each : problems_) {
        for (const auto step : each.steps) {
            if (!each.first.folded) problem_steps_.emplace(step, &each);
        }
    }
    if (!problems_.empty() && !problems_.front().first.folded) problem_ = problems_.data();
    auto start = failureStep(recording_, problems_);
    if (const auto graphs = numberedGraphs(recording_); !start && !graphs.empty()) {
        start = graphs.front().finished;
        if (recording_.facts().byNative())
            start =
                std::min(*start, endOfCompiledFunction(recording_, recording_.get<AttemptRow>(graphs.front().attempt)));
    }
    if (given(recording_.lastStep())) land(std::clamp(start.value_or(StepId{1}), StepId{1}, recording_.lastStep()), {});
}

void Cursor::land(StepId step, FrameId frame) {
    auto frames = framesAt(recording_, step);
    const auto running = frames.size();
    auto chosen = std::ranges::find_if(frames, [&](const FramePosition& each) {
        return given(frame) ? each.frame.id == frame : each.user || !my_code_;
    });
    const auto index = chosen == frames.end() ? 0 : static_cast<std::size_t>(chosen - frames.begin());
    std::ranges::move(suspendedAt(recording_, step), back_inserter(frames));
    auto attempt = attemptAt(recording_, step);
    state_ = stateOf(recording_, frames[index], step);  // the last thing that can throw
    attempt_ = std::move(attempt);
    frames_ = std::move(frames);
    running_frames_ = running;
    frame_ = index;
    step_ = step;

    const auto here = problem_steps_.lower_bound(step);
    if (here != problem_steps_.end() && here->first == step &&
        (problem_ == nullptr || std::ranges::count(problem_->steps, step) == 0)) {
        problem_ = here->second;
        emit problemChosen();
    }
    emit moved();
}

void Cursor::goTo(StepId step, FrameId frame) {
    guarded([&] {
        if (step != step_) {
            recording_.step(step);
            if (back_.size() == longest_history) back_.erase(back_.begin());
            back_.push_back(step_);
            forward_.clear();
        }
        land(step, frame);
    });
}

void Cursor::scrubTo(StepId step) {
    if (step != step_) guarded([&] { land(step, {}); });
}

void Cursor::retrace(Direction direction) {
    if (!canRetrace(direction)) return;
    auto& from = direction == Direction::backward ? back_ : forward_;
    const auto step = from.back();
    from.pop_back();
    (direction == Direction::backward ? forward_ : back_).push_back(step_);
    guarded([&] { land(step, {}); });
}

void Cursor::chooseFrame(std::size_t index) {
    if (index >= frames_.size()) return;
    guarded([&] {
        state_ = stateOf(recording_, frames_[index], step_);
        frame_ = index;
        emit moved();
    });
}

void Cursor::chooseProblem(std::size_t index) {
    problem_ = &problems_.at(index);
    const auto& steps = problem_->steps;
    // Choosing a problem again goes to its next occurrence.
    const auto next = std::ranges::find(steps, step_);
    if (!steps.empty()) goTo(next == steps.end() || next + 1 == steps.end() ? steps.front() : next[1]);
    emit problemChosen();
    if (steps.empty()) emit lineRequested(problem_->at);
}

void Cursor::goToProblem(Direction direction) {
    const bool forward = direction == Direction::forward;
    auto found = forward ? problem_steps_.upper_bound(step_) : problem_steps_.lower_bound(step_);
    if (found == (forward ? problem_steps_.end() : problem_steps_.begin())) {
        emit noticed(forward ? "No problem after this step." : "No problem before this step.");
        return;
    }
    goTo((forward ? found : --found)->first);
}

void Cursor::enqueue(Plan plan) {
    if (frames_.empty()) return;
    plans_.push_back(std::move(plan));
    if (!motion_) advance();
}

void Cursor::advance() {
    try {
        while (!plans_.empty()) {
            if (!motion_) motion_ = plans_.front().make();
            if (!motion_->advance(steps_a_slice)) {
                slices_.start(0);
                emit progressed(true, static_cast<int>(100 * raw(motion_->reached()) / raw(recording_.lastStep())));
                return;
            }
            const auto found = motion_->found();
            const auto plan = std::move(plans_.front());
            plans_.pop_front();
            motion_.reset();
            plan.arrive(found);
            if (motion_) return;  // arriving began another search
        }
    } catch (const std::exception& error) {
        plans_.clear();
        motion_.reset();
        report(error.what());
    }
    slices_.stop();
    emit progressed(busy(), -1);
}

void Cursor::move(Stride stride, Direction direction) {
    const auto anchor = [this]() -> const FramePosition& { return frames_[frame_ < running_frames_ ? frame_ : 0]; };
    enqueue({[=, this] { return Motion::step(recording_, step_, anchor(), stride, direction, my_code_); },
             [=, this](std::optional<StepId> found) {
                 if (!found) {
                     emit noticed(direction == Direction::forward ? "This is the end of the recording."
                                                                  : "This is the start of the recording.");
                     return;
                 }
                 goTo(*found, recording_.run(recording_.step(*found).run).frame);
             }});
}

void Cursor::runToBreakpoint(Direction direction) {
    enqueue({[=, this] { return Motion::run(recording_, step_, breakpoints_, direction); },
             [=, this](std::optional<StepId> found) {
                 if (found) return goTo(*found, recording_.run(recording_.step(*found).run).frame);
                 goTo(direction == Direction::forward ? recording_.lastStep() : StepId{1});
                 emit noticed(direction == Direction::forward ? "No breakpoint was hit before the end."
                                                              : "No breakpoint was hit before the start.");
             }});
}

/// The occurrence in the frame that the user is looking at is the one that they mean, if it has one.
void Cursor::seekEitherWay(const Breakpoint& target, std::function<void()> otherwise) {
    const auto arrive = [this](StepId step) { goTo(step, recording_.run(recording_.step(step).run).frame); };
    const auto search = [=, this](Direction direction) {
        return [=, this] { return Motion::run(recording_, step_, {target}, direction); };
    };
    const bool above =
        frame() != nullptr && (target.kind == Breakpoint::Kind::line ? target.line.line <= frame()->line.line
                                                                     : target.instruction < frame()->step.instruction);
    enqueue({search(above ? Direction::backward : Direction::forward), [=, this](std::optional<StepId> found) {
                 if (found) return arrive(*found);
                 enqueue({search(above ? Direction::forward : Direction::backward),
                          [=](std::optional<StepId> other) { other ? arrive(*other) : otherwise(); }});
             }});
}

void Cursor::goToLine(const SourceLine& line) {
    guarded([&] {
        if (frame() != nullptr && frame()->line == line) return void(emit lineRequested(line));
        const auto never_ran = [this, line] {
            emit lineRequested(line);
            emit noticed(QString("The tracer never ran %1.").arg(shown(line.brief())));
        };
        hasInstructions(recording_, line) ? seekEitherWay({Breakpoint::Kind::line, {}, line, {}, {}}, never_ran)
                                          : never_ran();
    });
}

void Cursor::goToInstruction(InstructionId instruction) {
    if (frame() == nullptr || frame()->step.instruction == instruction) return;
    seekEitherWay({Breakpoint::Kind::instruction, {}, {}, {}, instruction},
                  [this] { emit noticed("The tracer never ran that instruction."); });
}

void Cursor::setMyCodeOnly(bool on) {
    if (std::exchange(my_code_, on) == on) return;
    if (given(step_)) goTo(step_);
}

void Cursor::toggle(const Breakpoint& breakpoint) {
    if (std::erase(breakpoints_, breakpoint) == 0) breakpoints_.push_back(breakpoint);
    emit breakpointsChanged();
}

void Cursor::chooseVariable(const Variable& variable) {
    variable_ = variable;
    emit variableChosen();
}

void Cursor::goToOrigin() {
    if (!variable_ || !given(variable_->value.id)) return void(emit noticed("Select a value first."));
    guarded([&] {
        const auto& value = variable_->value;
        const auto node = given(value.node) ? recording_.get<NodeRow>(value.node) : NodeRow{};
        const auto step = given(node.step) && node.op != NodeOp::placeholder ? node.step : value.origin;
        goTo(given(step) ? step : recording_.run(attempt_.run).first_step);
        if (!given(step)) emit noticed("This value came from outside the trace.");
    });
}

void Cursor::toggleWatch() {
    if (!variable_ || !given(variable_->slot.owner))
        return void(emit noticed("Select a local, a cell or an item first."));
    toggle({Breakpoint::Kind::watch, variable_->name, {}, variable_->slot, {}});
}

void Cursor::report(const std::string& failure) {
    emit failed(shown(failure));
}

void Cursor::countTask(int change) {
    tasks_ += change;
    emit progressed(busy(), -1);
}

void Cursor::cancel() {
    if (!busy()) return;
    plans_.clear();
    motion_.reset();
    slices_.stop();
    emit cancelled();
    emit progressed(busy(), -1);
    emit noticed("Cancelled.");
}

}  // namespace unspool::ui
