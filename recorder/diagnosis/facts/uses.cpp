#include "recorder/diagnosis/facts/uses.h"

#include <algorithm>

#include "recorder/diagnosis/wording.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

class UseFinder {
public:
    UseFinder(const Recording& recording, std::span<const Site> frames) : recording_(recording), frames_(frames) {}

    std::vector<Use> run(const Code& value) && {
        constexpr std::size_t most_followed = 300;
        loops_over_value_ = value->lastName() != "tolist";
        follow({value, 0, false}, value);
        for (std::size_t index = 0; index < flows_.size() && index < most_followed; ++index)
            advance(Flow(flows_[index]));
        std::ranges::stable_sort(uses_, {}, &Use::kind);
        return std::move(uses_);
    }

private:
    using Kind = Use::Kind;
    static constexpr std::size_t callee = SIZE_MAX;

    /// An expression that gives the number, something computed from it, or a container that holds it.
    struct Flow {
        Code code;
        std::size_t frame = 0;  // `callee` in a function that is yet to be called
        bool boxed = false;
    };

    void follow(Flow flow, const Code& next) {
        flow.code = next;
        if (next.isKnown() && seen_.insert(&*next).second) flows_.push_back(std::move(flow));
    }
    void use(Kind kind, const Code& code) { uses_.push_back({kind, code}); }

    bool isTensor(const Flow& flow, const Code& code) {
        if (flow.frame >= frames_.size()) return Tensors().has(code);
        return tensors_.try_emplace(flow.frame, recording_, frames_[flow.frame].step).first->second.has(code);
    }

    void advance(Flow flow) {
        const auto& node = *flow.code;
        const auto outer = flow.code.to(node.parent);
        const bool is_first = outer->part(0) == &node;
        switch (outer->kind) {
            case Syntax::operation:
            case Syntax::comparison:
                if (outer->text.starts_with("is")) return;
                if (std::ranges::any_of(outer->parts,
                                        [&](auto* each) { return each != &node && isTensor(flow, outer.to(each)); }))
                    return use(Kind::operand, outer);
                return follow(flow, outer);
            case Syntax::choice:
                if (outer->part(1) != &node) return follow(flow, outer);
                [[fallthrough]];
            case Syntax::if_:
            case Syntax::while_:
            case Syntax::assert_:
            case Syntax::logic:
                if (const auto fork = forkAround(outer); !flow.boxed)
                    use(isCheck(fork) ? Kind::check : Kind::branch, fork.isKnown() ? fork : outer);
                return;
            case Syntax::clause:
                if (outer->text == "if") return use(Kind::branch, outer);
                [[fallthrough]];
            case Syntax::for_:
                if (is_first) return;
                // tolist() gives a length that is known. Only a tensor that is looped over has one that may not be.
                if (loops_over_value_ && !flow.boxed) use(Kind::loop_length, outer);
                return followTarget({outer, flow.frame, false}, outer.part(0));
            case Syntax::collection:
            case Syntax::pair:
            case Syntax::comprehension: return follow({outer, flow.frame, true}, outer);
            case Syntax::starred:
            case Syntax::keyword: return passTo(flow, outer.to(outer->parent), *outer);
            case Syntax::call: return is_first ? void() : passTo(flow, outer, node);
            case Syntax::slice: return use(Kind::index, outer);
            case Syntax::subscript:
                return is_first ? follow({outer, flow.frame, false}, outer) : use(Kind::index, outer);
            case Syntax::format: return use(Kind::reported, outer);
            case Syntax::named: followTarget(flow, outer.part(0)); return follow(flow, outer);
            case Syntax::update:
            case Syntax::assignment:
                for (std::size_t index = 0; outer->parts.back() == &node && index + 1 < outer->parts.size(); ++index)
                    followTarget(flow, outer.part(index));
                return;
            case Syntax::return_: return followResult(flow, outer);
            default: return;
        }
    }

    void passTo(const Flow& flow, const Code& call, const SyntaxNode& argument) {
        if (!call->is(Syntax::call)) return follow({call, flow.frame, true}, call);
        const auto whole = call.resolved();
        if (whole == "range") return use(Kind::loop_length, call);
        if (whole == "len" || whole == "isinstance") return;
        if (isOneOf(whole, {"int", "float", "bool", "round", "abs", "min", "max", "sum"}) || whole.starts_with("math."))
            return follow({call, flow.frame, false}, call);
        if (isOneOf(whole, {"list", "tuple", "dict", "enumerate", "zip"}))
            return follow({call, flow.frame, true}, call);
        if (isReport(call) || isOneOf(whole, {"str", "repr", "format"})) return use(Kind::reported, call);
        if (isTensor(flow, call)) return use(Kind::operand, call);
        if (followParameter(flow, call, argument)) return;
        use(isOneOf(call->lastName(), {"append", "extend", "insert", "update"}) ? Kind::kept : Kind::passed, call);
    }

    /// Into a function of the same file, or a method of the same class.
    bool followParameter(const Flow& flow, const Code& call, const SyntaxNode& argument) {
        const auto function = call.part(0);
        const bool is_method = function->is(Syntax::attribute) && function->part(0)->is(Syntax::name, "self");
        const auto* owner = call->inside(Syntax::class_);
        if (is_method ? owner == nullptr : !function->is(Syntax::name)) return false;
        const auto& siblings = (is_method ? owner->parts.back() : &call.tree().root())->parts;
        const auto found =
            std::ranges::find_if(siblings, [&](auto* each) { return each->is(Syntax::function, function->text); });
        if (found == siblings.end()) return false;
        auto position = std::ranges::find(call->parts, &argument) - call->parts.begin() - (is_method ? 0 : 1);
        for (const auto* each : (*found)->parts) {
            if (!each->is(Syntax::parameter)) continue;
            if (each->text.starts_with('*') || argument.is(Syntax::starred)) return false;
            if (argument.is(Syntax::keyword) ? each->text != argument.text : position-- != 0) continue;
            followReads({call, callee, flow.boxed}, call.to(each), each->text);
            return true;
        }
        return false;
    }

    void followTarget(const Flow& flow, const Code& target) {
        if (target->is(Syntax::collection)) {
            // Which item went where is known only where both sides spell their items out.
            const auto& value = *flow.code;
            for (std::size_t index = 0; index < target->parts.size(); ++index) {
                const bool is_other = value.is(Syntax::collection) && !seen_.contains(value.part(index));
                if (!is_other && target->part(index)->is(Syntax::name) &&
                    (value.is(Syntax::collection) || flow.frame == 0))
                    followReads({target, flow.frame, false}, target.part(index), target->part(index)->text);
            }
            return;
        }
        if (target->is(Syntax::subscript))
            return use(isTensor(flow, target.part(0)) ? Kind::operand : Kind::kept, target);
        if (target->is(Syntax::attribute)) use(Kind::kept, target);
        if (target->parent->is(Syntax::update) && isTensor(flow, target)) return use(Kind::operand, target);
        followReads(flow, target, target.text());
    }

    /// The later reads in the same function, up to a statement beside this one that assigns the name again.
    void followReads(const Flow& flow, const Code& binder, const std::string& name) {
        const auto* scope =
            binder->parent->is(Syntax::clause) ? binder->parent->parent : binder->inside(Syntax::function);
        if (scope == nullptr) return;
        const auto* statement = binder->statement();
        const bool binds_after = statement->is(Syntax::assignment) || statement->is(Syntax::update);
        const auto start =
            scope->is(Syntax::comprehension) ? scope->span.start() : (binds_after ? statement : &*binder)->span.end();
        auto end = scope->span.end();
        for (const auto* each : scope->all()) {
            if (each == &*binder || each->span.start() < start || each->span.start() >= end ||
                each->lastName().empty() || each->is(Syntax::call) || !name.ends_with(each->text) ||
                binder.to(each).text() != name)
                continue;
            if (!each->parent->is(Syntax::assignment) || each->parent->parts.back() == each) {
                follow(flow, binder.to(each));
            } else if (each->parent->parent == statement->parent) {
                end = each->parent->span.end();
            }
        }
    }

    void followResult(const Flow& flow, const Code& statement) {
        if (flow.frame == callee) return use(Kind::passed, statement);
        auto frame = flow.frame + 1;
        while (frame < frames_.size() && !frames_[frame].isModels()) ++frame;
        if (frame >= frames_.size()) return use(Kind::returned, statement);
        const auto* function = statement->inside(Syntax::function);
        const auto call = callIn(codeAt(recording_, frames_[frame]), function == nullptr ? "" : function->text);
        call.isKnown() ? follow({call, frame, flow.boxed}, call) : use(Kind::passed, statement);
    }

    const Recording& recording_;
    std::span<const Site> frames_;
    std::map<std::size_t, Tensors> tensors_;
    std::vector<Flow> flows_;
    std::set<const SyntaxNode*> seen_;
    std::vector<Use> uses_;
    bool loops_over_value_ = false;
};

}  // namespace

Tensors::Tensors(const Recording& recording, StepId step) {
    if (!given(step)) return;
    for (const auto& each :
         variablesAt(recording, owner(positionAt(recording, step).frame.id), SlotKind::local, step)) {
        const auto& value = each.value;
        if ((value.kind == ValueKind::tensor && !value.tracker.starts_with("Numpy")) ||
            (value.kind == ValueKind::lazy && isOneOf(value.type, {"Tensor", "Parameter"})))
            names_.insert(each.name);
    }
}

bool Tensors::has(const Code& code, int depth) const {
    constexpr int deepest = 30;
    if (depth > deepest) return false;
    switch (code->kind) {
        case Syntax::name: return names_.contains(code->text);
        case Syntax::subscript: return has(code.part(0), depth + 1);
        case Syntax::comparison:
            if (!isOneOf(code->text, {"<", ">", "<=", ">=", "==", "!="})) return false;
            [[fallthrough]];
        case Syntax::operation:
            return std::ranges::any_of(code->parts, [&](auto* each) { return has(code.to(each), depth + 1); });
        case Syntax::call:
            if (isOneOf(code->lastName(),
                        {"item", "tolist", "numpy", "size", "dim", "numel", "stride", "equal", "allclose"}) ||
                code->lastName().starts_with("is_"))
                return false;
            return code.resolved().starts_with("torch.") ||
                   (code->part(0)->is(Syntax::attribute) && has(code.part(0).part(0), depth + 1));
        default: return false;
    }
}

std::vector<Use> usesOf(const Recording& recording, const Code& value, std::span<const Site> frames) {
    return UseFinder(recording, frames).run(value);
}

}  // namespace unspool
