#include "recorder/replay/alignment.h"

#include <algorithm>
#include <set>

#include "recorder/format/limits.h"
#include "recorder/replay/landmarks.h"
#include "recorder/replay/likeness.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

constexpr std::ptrdiff_t most_tries = 32;  // on each side of where the last trace lined up
constexpr int most_call_depth = 500;

/// A visit of the native engine's, where a trace of Dynamo's may begin.
struct Anchor {
    StepId step{};
    std::size_t walk = 0, visit = 0;
};

struct WalkComparison {
    bool other_inputs = false;
    std::optional<Disagreement> disagreement;  // Dynamo's side first

    bool agrees() const { return !other_inputs && !disagreement; }
};

std::string expressionAt(const Recording& recording, StepId step) {
    const auto at = positionAt(recording, step);
    const auto& lines = recording.source(at.line.file);
    const auto index = static_cast<std::size_t>(at.line.line) - 1;
    const auto start = static_cast<std::size_t>(at.instruction.column);
    if (index >= lines.size() || start >= lines[index].size()) return at.opname;
    const auto length = at.instruction.more_lines > 0 ? limits::value_text : at.instruction.end_column - start;
    return lines[index].substr(start, length) + (at.instruction.more_lines > 0 ? "…" : "");
}

/// Dynamo traces a call in pieces, and only when none that it has compiled fits. So each piece is looked for in the
/// native traces, and counts as a disagreement only if no place that has the same inputs agrees with it.
class Aligner {
public:
    Aligner(const Recording& dynamo, const Recording& native) : dynamo_(dynamo), native_(native) {
        const Landmarks landmarks(dynamo, native);
        unrelated_ = landmarks.unrelated;
        dynamos_ = walksOf(dynamo, landmarks.of_first);
        natives_ = walksOf(native, landmarks.of_second);
        for (const auto& walk : dynamos_) {
            if (walk.is_root) anchors_[walk.visits.front().place];
        }
        for (std::size_t walk = 0; walk < natives_.size(); ++walk) {
            const auto& visits = natives_[walk].visits;
            for (std::size_t visit = 0; visit < visits.size(); ++visit) {
                const auto wanted = anchors_.find(visits[visit].place);
                if (wanted != anchors_.end()) wanted->second.push_back({visits[visit].step, walk, visit});
            }
        }
        for (auto& [place, anchors] : anchors_) std::ranges::sort(anchors, {}, &Anchor::step);
    }

    Alignment run() {
        Alignment alignment;
        for (const auto& walk : dynamos_) {
            if (!walk.is_root) continue;
            auto best = place(walk);
            ++alignment.traces;
            if (!best.other_inputs) ++alignment.lined_up;
            if ((alignment.disagreement = std::move(best.disagreement))) break;
        }
        if (unrelated_) alignment.traces = dynamo_.facts().compiles;
        return alignment;
    }

private:
    WalkComparison place(const Walk& walk) {
        const auto& all = anchors_.at(walk.visits.front().place);
        const auto next = std::ranges::upper_bound(all, reached_, {}, &Anchor::step);
        std::vector tried(next, next + std::min(most_tries, all.end() - next));
        std::reverse_copy(next - std::min(most_tries, next - all.begin()), next, back_inserter(tried));
        WalkComparison best{true};
        for (const auto& anchor : tried) {
            met_withheld_ = false;
            auto found = compare(walk, natives_[anchor.walk], anchor.visit, 0);
            if (found.disagreement && met_withheld_) found = {true};
            if (found.agrees()) {
                reached_ = anchor.step;
                return found;
            }
            if (found.disagreement && !best.disagreement) best = std::move(found);
        }
        return best;
    }

    /// A walk that ends first contradicts nothing: Dynamo stops at a break.
    WalkComparison compare(const Walk& left, const Walk& right, std::size_t offset, int depth) {
        for (std::size_t index = 0; index < left.visits.size() && offset + index < right.visits.size(); ++index) {
            const auto& one = left.visits[index];
            const auto& other = right.visits[offset + index];
            if (one.place != other.place)
                return index == 0 ? WalkComparison{} : branch(left.visits[index - 1], one, other);
            for (const auto& [callee, its_like] : pairedCalls(left, index + 1, right, offset + index + 1)) {
                auto found = depth < most_call_depth ? compare(*callee, *its_like, 0, depth + 1) : WalkComparison{};
                if (!found.agrees()) return found;
            }
            if (auto found = compareValues(one, other); !found.agrees()) return found;
        }
        return {};
    }

    /// A function that only one engine entered, or entered more often, is judged by the result of the call alone.
    std::vector<std::pair<const Walk*, const Walk*>> pairedCalls(const Walk& left, std::size_t left_count,
                                                                 const Walk& right, std::size_t right_count) const {
        const auto by_function = [](const Walk& walk, std::size_t count, const std::vector<Walk>& walks) {
            std::map<int, std::vector<const Walk*>> called;
            for (auto [each, end] = walk.calls.equal_range(count); each != end; ++each)
                called[walks[each->second].function].push_back(&walks[each->second]);
            return called;
        };
        std::vector<std::pair<const Walk*, const Walk*>> pairs;
        auto others = by_function(right, right_count, natives_);
        for (const auto& [function, own] : by_function(left, left_count, dynamos_)) {
            for (std::size_t index = 0; own.size() == others[function].size() && index < own.size(); ++index)
                pairs.emplace_back(own[index], others[function][index]);
        }
        std::ranges::sort(pairs);
        return pairs;
    }

    WalkComparison branch(const Visit& last_shared, const Visit& one, const Visit& other) const {
        // A symbol does not say which number it stood for.
        if (valueAt(dynamo_, last_shared.value, last_shared.seen).kind == ValueKind::symbol) return {true};
        return {false, Disagreement{DisagreementKind::branch,
                                    dynamo_.lineOf(last_shared.step),
                                    expressionAt(dynamo_, last_shared.step),
                                    {one.step},
                                    {other.step}}};
    }

    WalkComparison compareValues(const Visit& one, const Visit& other) {
        if (!given(one.value) || !given(other.value) || alike_.contains({one.value, other.value})) return {};
        const Sighting left{dynamo_, valueAt(dynamo_, one.value, one.seen), one.seen};
        const Sighting right{native_, valueAt(native_, other.value, other.seen), other.seen};
        if (isWithheld(left.value) || isWithheld(right.value)) {
            met_withheld_ = true;
            return {};
        }
        if (!contradict(left, right, Accidents::ignored)) {
            if (!left.value.has_children) alike_.emplace(one.value, other.value);
            return {};
        }
        const bool from_outside = !one.is_call && !(left.value.source.empty() && right.value.source.empty());
        if (from_outside || operandsDiffer(one, other)) return {true};
        const auto kind = right.value.kind == ValueKind::tensor ? DisagreementKind::operation : DisagreementKind::value;
        return {false, Disagreement{kind,
                                    dynamo_.lineOf(one.step),
                                    expressionAt(dynamo_, one.step),
                                    {one.step, left.value.text},
                                    {other.step, right.value.text}}};
    }

    /// After a break Dynamo is handed a stack, whose values no visit has shown. An accident is passed on, too.
    bool operandsDiffer(const Visit& one, const Visit& other) const {
        const auto left = stackOf(dynamo_, dynamo_.step(one.step));
        const auto right = stackOf(native_, native_.step(other.step));
        for (std::size_t down = 1; down <= std::min(left.size(), right.size()); ++down) {
            const Sighting handed{dynamo_, valueAt(dynamo_, left[left.size() - down], one.step), one.step};
            const Sighting own{native_, valueAt(native_, right[right.size() - down], other.step), other.step};
            if (contradict(handed, own, Accidents::counted) || isWithheld(handed.value) || isWithheld(own.value))
                return true;
        }
        return false;
    }

    const Recording& dynamo_;
    const Recording& native_;
    std::vector<Walk> dynamos_, natives_;
    std::map<int, std::vector<Anchor>> anchors_;  // by place
    bool unrelated_ = false;
    bool met_withheld_ = false;  // in the walk that is being compared
    StepId reached_{};
    std::set<std::pair<ValueId, ValueId>> alike_;
};

}  // namespace

Alignment align(const Recording& before, const Recording& after) {
    if (before.facts().byDynamo()) return Aligner(before, after).run();
    auto alignment = Aligner(after, before).run();
    if (auto& found = alignment.disagreement) std::swap(found->before, found->after);
    return alignment;
}

}  // namespace unspool
