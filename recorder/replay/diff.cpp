#include "recorder/replay/diff.h"

#include <algorithm>
#include <set>

#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// Reads a trace as a stream of what each step does, a batch at a time.
class StepStream {
public:
    explicit StepStream(const Recording& recording) : recording_(recording) {}

    StepId step() const { return step_; }

    /// Null after the last step.
    const std::string* next() {
        if (index_ == batch_.size()) {
            index_ = 0;
            batch_ = recording_.database().all<StepRow>(
                "SELECT * FROM step WHERE id > ? AND id <= ? ORDER BY id LIMIT 4096", step_, recording_.lastStep());
            if (batch_.empty()) {
                step_ = {};
                return nullptr;
            }
        }
        const auto& row = batch_[index_++];
        step_ = row.id;
        auto& meaning = meanings_[row.instruction];
        if (meaning.empty()) meaning = meaningOf(recording_.instruction(row.instruction));
        return &meaning;
    }

private:
    /// A jump's target is left out: an edit further down moves it.
    std::string meaningOf(const InstructionRow& instruction) const {
        const auto opname = recording_.text(instruction.opname);
        const bool jump = instruction.argument.starts_with("to ");
        return formatted("{} {} {}", recording_.original(instruction.code).name, opname,
                         jump ? "" : withoutAccidents(instruction.argument));
    }

    const Recording& recording_;
    std::vector<StepRow> batch_;
    std::size_t index_ = 0;
    StepId step_{};
    std::unordered_map<InstructionId, std::string> meanings_;
};

using Verdicts = std::map<std::pair<std::string, std::string>, std::set<std::string>>;

struct Judged {
    Verdicts verdicts;
    std::set<Verdicts::key_type> notable;  // worth a line even if the other recording never met the function
};

/// The user's functions go by name alone: the script may have been copied to another file for the edit.
Judged verdictsOf(const Recording& recording) {
    Judged judged;
    for (const auto& row :
         recording.database().all<VerdictRow>("SELECT * FROM verdict WHERE count > 0 ORDER BY place = 'frame_entry'")) {
        const auto& code = recording.original(row.code);
        const bool users = recording.isUsers(code.file);
        const Verdicts::key_type key(code.qualname, users ? "" : baseName(recording.line(code.file, 0).path));
        // Whether Python goes on to offer a library function that a trace has already met depends on what ran before.
        if (!users && row.place == Place::frame_entry && row.cause == Cause::rule && judged.verdicts.contains(key))
            continue;
        const bool plain = row.cause == Cause::traced || row.cause == Cause::modelled ||
                           row.cause == Cause::torch_operation || row.cause == Cause::polyfill;
        judged.verdicts[key].insert(plain ? std::string(word(row.outcome))
                                          : formatted("{} ({})", word(row.outcome), word(row.cause)));
        if (users || (!plain && row.place != Place::frame_entry)) judged.notable.insert(key);
    }
    return judged;
}

std::vector<Problem> onlyIn(const Recording& recording, const Recording& other) {
    std::multiset<std::string> others;
    for (const auto& each : problemsOf(other)) others.insert(identityOf(other, each));
    auto problems = problemsOf(recording);
    std::erase_if(problems, [&](const Problem& each) {
        return each.first.folded || !others.extract(identityOf(recording, each)).empty();
    });
    return problems;
}

std::vector<Problem> blockersOnlyIn(const Recording& recording, const Recording& other) {
    std::set<std::string> lines;
    for (const auto& each : problemsOf(other)) {
        if (isBlocker(each.first)) lines.insert(each.at.brief());
    }
    auto problems = problemsOf(recording);
    std::erase_if(problems,
                  [&](const Problem& each) { return !isBlocker(each.first) || lines.contains(each.at.brief()); });
    return problems;
}

Diff acrossEngines(const Recording& before, const Recording& after) {
    Diff found{blockersOnlyIn(before, after), blockersOnlyIn(after, before), {}, {}, align(before, after)};
    if (const auto& first = found.alignment->disagreement) found.parting = {first->before.step, first->after.step};
    return found;
}

}  // namespace

std::string identityOf(const Recording& recording, const Problem& problem) {
    const auto& row = problem.first;
    const auto text = recording.sourceAt(problem.at);
    return formatted("{} {} {} {} {} {}", word(row.kind), word(row.cause), word(row.trigger), problem.function.name,
                     row.kind == ProblemKind::recompile ? withoutAccidents(row.guard) : "",
                     trimmed(std::string_view(text).substr(0, text.find("  #"))));
}

std::optional<Parting> partingOf(const Recording& before, const Recording& after) {
    StepStream left(before);
    StepStream right(after);
    for (;;) {
        const auto* was = left.next();
        const auto* now = right.next();
        if (was == nullptr && now == nullptr) return std::nullopt;
        if (was == nullptr || now == nullptr || *was != *now) return Parting{left.step(), right.step()};
    }
}

Diff diff(const Recording& before, const Recording& after) {
    const auto across = [](const Facts& one, const Facts& other) {
        return one.byDynamo() && !one.fromLog() && other.byNative();
    };
    if (across(before.facts(), after.facts()) || across(after.facts(), before.facts()))
        return acrossEngines(before, after);
    // A log has no steps to part at, and no verdicts on calls.
    if (before.facts().fromLog() || after.facts().fromLog()) return {onlyIn(before, after), onlyIn(after, before)};
    Diff found{onlyIn(before, after), onlyIn(after, before), {}, partingOf(before, after)};
    auto was = verdictsOf(before);
    auto now = verdictsOf(after);
    for (const auto& each : now.verdicts) was.verdicts[each.first];
    for (const auto& [key, earlier] : was.verdicts) {
        const auto& later = now.verdicts[key];
        const bool in_both = !earlier.empty() && !later.empty();
        if (earlier == later || !(in_both || was.notable.contains(key) || now.notable.contains(key))) continue;
        found.verdicts.push_back(
            {key.first, key.second, {earlier.begin(), earlier.end()}, {later.begin(), later.end()}});
    }
    std::stable_partition(found.verdicts.begin(), found.verdicts.end(),
                          [](const VerdictChange& each) { return !each.before.empty() && !each.after.empty(); });
    return found;
}

}  // namespace unspool
