#include "recorder/replay/motion.h"

#include <algorithm>

#include "recorder/format/text.h"

namespace unspool {
namespace {

bool beginsLine(const Recording& recording, const StepRow& step) {
    const auto previous = previousInRun(recording, step.id);
    if (!previous) return true;
    const auto before = recording.step(*previous).instruction;
    return before >= step.instruction ||
           recording.instruction(before).line != recording.instruction(step.instruction).line;
}

/// The nearest problem or write that a breakpoint asks for. These need no scan.
std::optional<StepId> nearestEvent(const Recording& recording, StepId from, const std::vector<Breakpoint>& breakpoints,
                                   Direction direction) {
    const bool forward = direction == Direction::forward;
    std::optional<StepId> nearest;
    for (const auto& each : breakpoints) {
        std::optional<StepId> step;
        if (each.kind == Breakpoint::Kind::watch) step = nextWrite(recording, each.slot, from, direction);
        if (each.kind == Breakpoint::Kind::problem) {
            step = recording.database().first<StepId>(
                std::string("SELECT step FROM problem WHERE kind = ? AND NOT folded AND step ") +
                    (forward ? "> ? ORDER BY step" : "< ? ORDER BY step DESC"),
                each.name, from);
        }
        if (step && given(*step) && *step <= recording.lastStep() && (!nearest || (*step < *nearest) == forward))
            nearest = step;
    }
    return nearest;
}

bool couldHit(const Recording& recording, const Breakpoint& breakpoint, const InstructionRow& instruction) {
    switch (breakpoint.kind) {
        case Breakpoint::Kind::line:
            return instruction.line == breakpoint.line.line &&
                   recording.code(instruction.code).file == breakpoint.line.file;
        case Breakpoint::Kind::function: {
            const auto& code = recording.original(instruction.code);
            return code.name == breakpoint.name || code.qualname == breakpoint.name;
        }
        case Breakpoint::Kind::opcode: return lowered(recording.text(instruction.opname)) == lowered(breakpoint.name);
        case Breakpoint::Kind::instruction: return instruction.id == breakpoint.instruction;
        default: return false;
    }
}

}  // namespace

bool hasInstructions(const Recording& recording, const SourceLine& line) {
    static const std::string sql =
        "SELECT 1 FROM instruction WHERE line = ? AND code IN (SELECT id FROM code WHERE file = ?)";
    return recording.database().first<int>(sql, line.line, line.file).has_value();
}

Motion Motion::step(const Recording& recording, StepId from, const FramePosition& frame, Stride stride,
                    Direction direction, bool my_code) {
    const bool forward = direction == Direction::forward;
    struct Place {
        RunId run;
        int line;
        InstructionId instruction;
    };
    Place last{frame.run.id, frame.instruction.line, frame.step.instruction};
    auto test = [&recording, start = frame.run, stride, forward, my_code, last, landed = false](
                    const StepRow& step, const RunRow& run) mutable {
        const auto& instruction = recording.instruction(step.instruction);
        const int deepest = stride == Stride::over  ? start.depth
                            : stride == Stride::out ? std::max(start.depth - 1, 0)
                                                    : INT32_MAX;
        if (run.depth > deepest || (stride == Stride::out && run.id == start.id)) return Answer::skip_run;
        if (my_code && run.depth > 0 && run.id != start.id && !recording.isUsers(recording.code(instruction.code).file))
            return Answer::go_on;
        if (stride == Stride::instruction || stride == Stride::out) return Answer::stop_here;

        // Coming round a loop begins a line anew.
        const bool same_line = run.id == last.run && instruction.line == last.line &&
                               (forward ? step.instruction > last.instruction : step.instruction <= last.instruction);
        last = {run.id, instruction.line, step.instruction};
        if (forward) return same_line ? Answer::go_on : Answer::stop_here;
        // Backwards, go on to the start of the line that is reached.
        if (landed) return same_line ? Answer::candidate : Answer::stop_before;
        landed = !same_line;
        return landed ? Answer::candidate : Answer::go_on;
    };
    return {recording, from, direction, test};
}

Motion Motion::run(const Recording& recording, StepId from, const std::vector<Breakpoint>& breakpoints,
                   Direction direction) {
    const auto event = nearestEvent(recording, from, breakpoints, direction);
    auto test = [&recording, breakpoints, event,
                 kinds = std::unordered_map<InstructionId, std::vector<Breakpoint::Kind>>()](
                    const StepRow& step, const RunRow& run) mutable {
        if (step.id == event) return Answer::stop_here;
        const auto [known, is_new] = kinds.try_emplace(step.instruction);
        for (std::size_t index = 0; is_new && index < breakpoints.size(); ++index) {
            if (couldHit(recording, breakpoints[index], recording.instruction(step.instruction)))
                known->second.push_back(breakpoints[index].kind);
        }
        const bool hit = std::ranges::any_of(known->second, [&](Breakpoint::Kind kind) {
            if (kind == Breakpoint::Kind::function) return step.id == run.first_step;
            return kind != Breakpoint::Kind::line || beginsLine(recording, step);
        });
        return hit ? Answer::stop_here : Answer::go_on;
    };
    Motion motion(recording, from, direction, test);
    motion.over_ = std::ranges::all_of(breakpoints, [](const Breakpoint& each) {
        return each.kind == Breakpoint::Kind::problem || each.kind == Breakpoint::Kind::watch;
    });
    if (motion.over_) motion.found_ = event;
    return motion;
}

bool Motion::advance(int steps) {
    const bool forward = direction_ == Direction::forward;
    const std::string sql =
        forward ? "SELECT * FROM step WHERE id > ? ORDER BY id" : "SELECT * FROM step WHERE id < ? ORDER BY id DESC";
    while (!over_ && steps > 0) {
        bool exhausted = true;
        const auto visit = [&](const StepRow& step) {
            if (step.id > recording_->lastStep() || (forward ? step.id <= at_ : step.id >= at_ || !given(step.id)))
                return false;
            at_ = step.id;
            if (step.run != run_.id) run_ = recording_->run(step.run);
            const auto answer = test_(step, run_);
            if (answer == Answer::candidate || answer == Answer::stop_here) found_ = step.id;
            if (answer == Answer::skip_run)
                at_ = forward ? std::max(at_, run_.last_step) : std::min(at_, run_.first_step);
            over_ = answer == Answer::stop_here || answer == Answer::stop_before;
            exhausted = --steps > 0 && !over_ && answer != Answer::skip_run;
            return exhausted;
        };
        recording_->database().each<StepRow>(sql, visit, at_);
        over_ |= exhausted;
    }
    return over_;
}

}  // namespace unspool
