#include "recorder/diagnosis/facts/operands.h"

#include <algorithm>
#include <set>

#include "recorder/diagnosis/facts/code.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/backend_failures.h"
#include "recorder/replay/graphs.h"

namespace unspool {
namespace {

constexpr int most_hops = 40;
constexpr int most_steps = 2000;
constexpr std::size_t most_operands = 12;

bool isNone(const Value& value) {
    return given(value.id) && value.text == "None";
}

/// One None is shared by all who hold it, so it is followed by the slots and variables that it went through.
class NoneTrail {
public:
    NoneTrail(const Recording& recording, ExplanationBuilder& builder) : recording_(recording), builder_(builder) {}

    /// From a place on the stack that a step finds, counted from the bottom.
    void fromStack(StepId step, std::size_t place) {
        const auto maker = pusherOf(step, place);
        if (!given(maker) || ++hops_ > most_hops) return;
        const auto position = positionAt(recording_, maker);
        const auto name = expressionAt(recording_, maker);
        if (position.opname.starts_with("LOAD_FAST") || position.opname == "LOAD_DEREF")
            return fromVariable(position, name.empty() ? position.instruction.argument : name);
        if (const auto inner = positionAt(recording_, lastStepUnder(maker, step));
            position.opname.starts_with("CALL") && inner.run.call_step == maker) {
            const auto stack = stackOf(recording_, inner.step);
            const bool returns_variable =
                codeAt(recording_, inner.step.id).statement()->is(Syntax::return_) && !stack.empty();
            if (returns_variable) return fromStack(inner.step.id, stack.size() - 1);
            return builder_.cite(inner.line, inner.function + " ends here, and returns None", inner.step.id);
        }
        if (position.opname == "LOAD_CONST" || name.empty())
            return builder_.cite(position.line, "gives the None", maker);
        builder_.cite(position.line, name + " is None", maker);
        if (position.opname != "LOAD_ATTR") return;
        for (const auto& each : usersAssignments(recording_, position.line.file, lastNameIn(name)))
            builder_.cite(each.line(), "assigns " + lastNameIn(name));
    }

private:
    StepId pusherOf(StepId step, std::size_t place) const {
        const auto value = stackOf(recording_, recording_.step(step)).at(place);
        auto earlier = previousInRun(recording_, step);
        for (int count = 0; earlier && count < most_steps; ++count, earlier = previousInRun(recording_, *earlier)) {
            const auto stack = stackOf(recording_, recording_.step(*earlier));
            if (stack.size() <= place || stack[place] != value) return *earlier;
        }
        return {};
    }

    /// The last step of what a call ran, or the call itself.
    StepId lastStepUnder(StepId call, StepId later) const {
        for (auto earlier = previousInRun(recording_, later); earlier && *earlier > call;
             earlier = previousInRun(recording_, later))
            later = *earlier;
        return later - 1;
    }

    void fromVariable(const FramePosition& position, const std::string& name) {
        const auto state = stateOf(recording_, position, position.step.id);
        const auto local = std::ranges::find(state.locals, name, &Variable::name);
        if (local != state.locals.end() && local->written >= firstStepOf(recording_, position.frame.id)) {
            const auto stack = stackOf(recording_, recording_.step(local->written));
            if (!stack.empty()) fromStack(local->written, stack.size() - 1);
            return;
        }
        const auto argument =
            std::ranges::find(state.arguments, name, [](const Argument& each) { return each.variable.name; });
        if (argument != state.arguments.end()) fromArgument(position, *argument);
    }

    void fromArgument(const FramePosition& position, const Argument& argument) {
        const auto& name = argument.variable.name;
        const auto function = withoutLocals(recording_.original(position.code.id).qualname);
        if (!given(position.run.call_step))
            return builder_.told.notes.push_back(formatted("The None is the argument {} of {}.", name, function));
        if (argument.passed == "default") {
            return builder_.told.notes.push_back(
                formatted("The None is the default of {}, which the call of {} does not pass.", name, function));
        }
        // Decorators and `Module.__call__` pass on *args and **kwargs. The call that spelled them out is above them.
        const auto frames = framesAt(recording_, position.run.call_step);
        const auto call = std::ranges::find_if(frames, [](const FramePosition& each) {
            return !contains(each.code.parameters, "*args") && !contains(each.line.path, "/torch/nn/modules/module.py");
        });
        if (call == frames.end())
            return builder_.told.notes.push_back(formatted("The None is the argument {} of {}.", name, function));
        if (const auto place = onlyNoneAt(call->step)) return fromStack(call->step.id, *place);
        const auto variable = passedAs(*call, name);
        const auto locals = variablesAt(recording_, owner(call->frame.id), SlotKind::local, call->step.id);
        const auto held = std::ranges::find(locals, variable, &Variable::name);
        if (held != locals.end() && isNone(held->value) && ++hops_ <= most_hops) return fromVariable(*call, variable);
        builder_.cite(call->line, formatted("passes None as {}", name), call->step.id);
    }

    std::optional<std::size_t> onlyNoneAt(const StepRow& step) const {
        std::vector<std::size_t> places;
        const auto stack = stackOf(recording_, step);
        for (std::size_t place = 0; place < stack.size(); ++place) {
            if (isNone(valueAt(recording_, stack[place], step.id))) places.push_back(place);
        }
        return places.size() == 1 ? std::optional(places.front()) : std::nullopt;
    }

    /// `mask` for the parameter `attention_mask`, if the call says `attention_mask=mask`. Else the same name.
    std::string passedAs(const FramePosition& call, const std::string& parameter) const {
        const auto* value = callIn(codeAt(recording_, call.step.id), {})->argument(parameter);
        return value != nullptr && value->is(Syntax::name) ? value->text : parameter;
    }

    const Recording& recording_;
    ExplanationBuilder& builder_;
    int hops_ = 0;
};

}  // namespace

std::vector<Value> operandsAt(const Recording& recording, StepId step) {
    std::vector<Value> operands;
    for (const auto id : stackOf(recording, recording.step(step))) {
        auto value = valueAt(recording, id, step);
        if (value.kind == ValueKind::lazy) value = valueAt(recording, id, step + 1);  // the step itself reads it
        if (value.kind != ValueKind::sequence && value.kind != ValueKind::mapping) {
            operands.push_back(value);
        } else if (value.length <= std::ssize(operands) + 4) {
            for (auto& each : childrenAt(recording, value, step)) operands.push_back(std::move(each.value));
        }
    }
    if (operands.size() > most_operands) operands.erase(operands.begin(), operands.end() - most_operands);
    return operands;
}

std::string numpySourceOf(const Recording& recording, const Value& operand) {
    if (!operand.tracker.starts_with("Numpy") || !given(operand.node)) return {};
    auto node = recording.get<NodeRow>(operand.node);
    for (int hop = 0; hop < most_hops && node.op != NodeOp::placeholder; ++hop) {
        const auto inputs = nodesIn(node.arguments);
        if (inputs.empty()) break;
        node = recording.get<NodeRow>(inputs.back());
    }
    const auto source = plainName(recording.text(node.source));
    return source.empty() ? "a value" : source;
}

bool citeNone(const Recording& recording, ExplanationBuilder& builder, StepId step) {
    const auto stack = stackOf(recording, recording.step(step));
    for (auto place = stack.size(); place-- > 0;) {
        if (!isNone(valueAt(recording, stack[place], step))) continue;
        // In `mask[:, None]` the None that matters is the one subscripted.
        if (positionAt(recording, step).opname == "BINARY_SUBSCR" && place + 1 == stack.size()) continue;
        NoneTrail(recording, builder).fromStack(step, place);
        return true;
    }
    return false;
}

void citeTensors(const Recording& recording, ExplanationBuilder& builder, StepId step) {
    constexpr std::size_t most_cited = 2;
    const auto here = usersLineAt(recording, step);
    std::vector<std::string> described;
    std::size_t cited = 0;
    for (const auto& each : operandsAt(recording, step)) {
        if (each.kind != ValueKind::tensor || !given(each.node)) continue;
        const auto node = recording.get<NodeRow>(each.node);
        const auto source = nameOfValue(recording, recording.text(node.source), step);
        described.push_back(source.empty() ? each.text : formatted("{} ({})", each.text, source));
        if (node.op == NodeOp::placeholder || usersLineAt(recording, node.step) == here || ++cited > most_cited)
            continue;
        builder.citeStep(node.step, "makes the " + each.text);
    }
    if (!described.empty()) builder.told.notes.push_back(formatted("Its tensors are {}.", listed(described, 4)));
}

std::vector<std::string> buffersBehind(const Recording& recording, const Value& value, StepId step) {
    if (!given(value.node) || !given(graphAt(recording, step))) return {};
    const auto nodes = tracedGraph(recording, graphAt(recording, step)).nodes;
    std::set<NodeId> behind{value.node};
    std::vector<std::string> buffers;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
        if (!behind.contains(node->id)) continue;
        const auto name = operationOf(*node);
        if (node->op == NodeOp::placeholder && contains(node->source, "_buffers")) {
            addOnce(buffers, plainName(node->source));
        } else if (node->op == NodeOp::placeholder
                       ? !contains(node->source, ".size()")
                       : containsAny(name, {"rand", "empty", "normal", "bernoulli", "dropout"})) {
            return {};
        } else if (name != "size") {
            std::ranges::copy(nodesIn(node->arguments), std::inserter(behind, behind.end()));
        }
    }
    const auto writes = [&](const Node& node) {
        const auto name = operationOf(node);
        const auto operands = nodesIn(node.arguments);
        return (name.ends_with('_') || name == "setitem") && !operands.empty() && behind.contains(operands.front());
    };
    std::ranges::sort(buffers);
    return std::ranges::any_of(nodes, writes) ? std::vector<std::string>() : buffers;
}

bool isLookedUpWith(const Recording& recording, StepId step) {
    for (const auto each : {step, step + 1}) {
        if (!given(step) || each > recording.lastStep() || positionAt(recording, each).opname != "BINARY_SUBSCR")
            continue;
        const auto stack = stackOf(recording, recording.step(each));
        if (stack.size() < 2) continue;
        const auto container = valueAt(recording, stack[stack.size() - 2], each + 1);
        return container.kind != ValueKind::tensor && !isOneOf(container.type, {"Tensor", "Parameter"});
    }
    return false;
}

}  // namespace unspool
