#include "recorder/diagnosis/facts/conditions.h"

#include <algorithm>
#include <charconv>

#include "recorder/diagnosis/facts/code.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

constexpr std::size_t most_conditions = 2;
constexpr int most_frames = 4;
constexpr int most_condition_steps = 2000;

/// Of a jump, whose argument reads "to 64".
int targetOf(const InstructionRow& instruction) {
    int offset = -1;
    const std::string_view argument = instruction.argument;
    if (argument.starts_with("to ")) std::from_chars(argument.data() + 3, argument.data() + argument.size(), offset);
    return offset;
}

/// Whether the function makes a like call where the fork goes the other way, so that the fork decides nothing.
bool callsAlikeElsewhere(const Code& call, const Code& fork) {
    const auto* function = call->inside(Syntax::function);
    if (!call->is(Syntax::call) || call->lastName().empty() || function == nullptr || !fork.isKnown()) return false;
    const auto arm = std::ranges::find_if(fork->parts, [&](auto* each) { return each->span.holds(call->span); });
    return std::ranges::any_of(function->all(), [&](const SyntaxNode* each) {
        return each != &*call && each->is(Syntax::call) && each->lastName() == call->lastName() &&
               each->span.start() > fork->span.start() && (arm == fork->parts.end() || !(*arm)->span.holds(each->span));
    });
}

class FrameWalk {
public:
    FrameWalk(const Recording& recording, StepId end) : recording_(recording), end_(instructionAt(end)) {
        for (std::optional step = end; step && std::ssize(steps_) < most_condition_steps;
             step = previousInRun(recording, *step))
            steps_.push_back(*step);
    }

    void addConditions(std::vector<Condition>& all) const {
        for (std::size_t index = 1; index < steps_.size() && all.size() < most_conditions; ++index) {
            if (!decides(index) ||
                callsAlikeElsewhere(codeAt(recording_, steps_.front()), forkAround(codeAt(recording_, steps_[index]))))
                continue;
            const auto found = settingTestedAt(index);
            if (found && std::ranges::count(all, found->name, &Condition::name) == 0) all.push_back(*found);
        }
    }

    std::optional<Condition> nearestFlag(std::string_view parameters) const {
        for (std::size_t index = 1; index + 1 < steps_.size(); ++index) {
            if (!decides(index)) continue;
            const auto load =
                steps_[std::min(index + (recording_.text(instructionAt(steps_[index + 1]).opname) == "TO_BOOL" ? 2 : 1),
                                steps_.size() - 1)];
            const auto& name = instructionAt(load).argument;
            if (recording_.text(instructionAt(load).opname).starts_with("LOAD_FAST") &&
                containsName(parameters, name) &&
                valueAt(recording_, recording_.step(steps_[index]).top, steps_[index]).text == "True")
                return Condition{name, "True", recording_.lineOf(load), steps_[index]};
        }
        return std::nullopt;
    }

private:
    const InstructionRow& instructionAt(StepId step) const {
        return recording_.instruction(recording_.step(step).instruction);
    }

    /// Whether the frame would have missed its last step, had the jump at this one gone the other way.
    bool decides(std::size_t index) const {
        const auto& jump = instructionAt(steps_[index]);
        const auto& next = instructionAt(steps_[index - 1]);
        if (!contains(recording_.text(jump.opname), "_IF_") || jump.offset > end_.offset) return false;
        if (next.id == jump.id + 1) return targetOf(jump) > end_.offset;
        const auto& passed_over = recording_.instruction(next.id - 1);
        const auto opname = recording_.text(passed_over.opname);
        const bool ends_test = contains(opname, "_IF_");  // as in `if a or b`
        return ((ends_test || opname.starts_with("JUMP")) && targetOf(passed_over) > end_.offset) ||
               (opname.starts_with("RETURN") &&
                statementOn(recording_, recording_.lineOf(steps_[index - 1]))->is(Syntax::if_, "elif"));
    }

    /// The last constant with a source that the test loaded.
    std::optional<Condition> settingTestedAt(std::size_t jump) const {
        const auto line = recording_.lineOf(steps_[jump]);
        for (auto index = jump + 1; index < steps_.size() && recording_.lineOf(steps_[index]) == line; ++index) {
            const auto opname = recording_.text(instructionAt(steps_[index]).opname);
            if (contains(opname, "_IF_")) break;
            const auto value = valueAt(recording_, recording_.step(steps_[index - 1]).top, steps_.front());
            const bool is_constant =
                value.kind == ValueKind::constant ||
                (value.kind == ValueKind::lazy && !contains(value.text, "object") && !contains(value.text, "["));
            auto name = expressionAt(recording_, steps_[index]);
            if (is_constant && contains(value.source, ".") && !name.empty() && opname != "LOAD_CONST" &&
                opname != "PRECALL")
                return Condition{std::move(name), value.text, line, steps_[jump]};
        }
        return std::nullopt;
    }

    const Recording& recording_;
    InstructionRow end_;
    std::vector<StepId> steps_;  // the last first
};

}  // namespace

std::optional<Condition> flagLeadingTo(const Recording& recording, StepId step) {
    return FrameWalk(recording, step).nearestFlag(positionAt(recording, step).code.parameters);
}

std::vector<Condition> conditionsLeadingTo(const Recording& recording, const CallPath& path) {
    std::vector<Condition> all;
    int frames = 0;
    for (const auto& site : path) {
        if (site.owner == Owner::user || !given(site.step) || frames == most_frames) break;
        if (site.owner != Owner::library) continue;
        ++frames;
        FrameWalk(recording, site.step).addConditions(all);
    }
    return all;
}

}  // namespace unspool
