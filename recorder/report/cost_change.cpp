#include "recorder/report/cost_change.h"

#include <algorithm>
#include <array>

#include "recorder/diagnosis/cost_lines.h"
#include "recorder/diagnosis/finding.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/replay/times.h"

namespace unspool {
namespace {

/// Two runs of one program differ by about this much, however many calls each has.
constexpr double least_ratio = 1.05;

std::vector<CountChange> troubleCountsOf(const Recording& before, const Recording& after) {
    const auto counts = [](const Recording& recording) {
        std::array<std::int64_t, 4> found{0, 0, recording.facts().graphs, 0};
        for (const auto& each : findingsOf(recording)) {
            if (each.expected || each.kind == ProblemKind::cost) continue;
            ++found[each.kind == ProblemKind::error || each.kind == ProblemKind::wrong ? 0 : 1];
            found[3] += each.cost.recompiles;
        }
        return found;
    };
    const auto was = counts(before);
    const auto now = counts(after);
    return {{"errors", was[0], now[0]},
            {"findings", was[1], now[1]},
            {"graphs", was[2], now[2]},
            {"recompiles", was[3], now[3]}};
}

/// Of the functions whose name is theirs alone.
std::map<std::string, Estimate> callTimesByName(const Recording& recording) {
    constexpr std::int64_t fewest_calls = 3;
    std::map<std::string, Estimate> times;
    std::map<std::string, int> uses;
    for (const auto& each : profileOf(recording)) {
        const auto name = nameOfCompiled(recording, each.entry);
        if (each.time && each.time->calls >= fewest_calls) times[name] = each.time->whole;
        if (++uses[name] > 1) times.erase(name);
    }
    return times;
}

int directionOf(const CallTimeChange& call) {
    return call.speedup.low > 1 && call.speedup.value > least_ratio        ? 1
           : call.speedup.high < 1 && call.speedup.value * least_ratio < 1 ? -1
                                                                           : 0;
}

Standing standingOf(bool any_better, bool any_worse) {
    return any_better && any_worse ? Standing::mixed
           : any_better            ? Standing::better
           : any_worse             ? Standing::worse
                                   : Standing::same;
}

// Errors decide first, then the time of calls, and then what usually costs time. To compile nothing is no gain.
Standing standingOf(const CostChange& change) {
    const auto& errors = change.counts[0];
    const auto& graphs = change.counts[2];
    if (errors.before != errors.after) return standingOf(errors.after<errors.before, errors.after> errors.before);
    const auto moves = [&](int direction) { return std::ranges::count(change.calls, direction, directionOf) > 0; };
    if (moves(1) || moves(-1)) return standingOf(moves(1), moves(-1));
    if ((graphs.before == 0) != (graphs.after == 0)) return standingOf(graphs.before == 0, graphs.after == 0);
    return standingOf(
        std::ranges::any_of(change.counts, [](const CountChange& each) { return each.after < each.before; }),
        std::ranges::any_of(change.counts, [](const CountChange& each) { return each.after > each.before; }));
}

}  // namespace

std::optional<CostChange> costChangeOf(const Recording& before, const Recording& after) {
    if (!before.facts().byDynamo() || !after.facts().byDynamo()) return std::nullopt;
    CostChange change{{}, troubleCountsOf(before, after), secondsCompiling(before), secondsCompiling(after), {}};
    const auto later = callTimesByName(after);
    for (const auto& [name, was] : callTimesByName(before)) {
        if (const auto now = later.find(name); now != later.end())
            change.calls.push_back({name, was.value, now->second.value, ratioOf(was, now->second)});
    }
    std::ranges::stable_sort(change.calls, std::greater(), &CallTimeChange::before);
    change.standing = standingOf(change);
    return change;
}

std::string describeCostChange(const CostChange& change) {
    constexpr std::size_t most_calls = 4;
    if (change.standing == Standing::same && change.calls.empty()) return {};
    std::vector<std::string> sentences{
        change.standing == Standing::mixed  ? "B is better in some ways, and worse in others."
        : change.standing == Standing::same ? "B is neither better nor worse."
                                            : formatted("B is {}.", word(change.standing))};
    for (std::size_t index = 0; index < std::min(change.calls.size(), most_calls); ++index) {
        const auto& each = change.calls[index];
        sentences.push_back(formatted("A call of {} takes {} → {}, which is {:.2f}× as fast ({:.2f} to {:.2f}).",
                                      each.function, durationText(each.before), durationText(each.after),
                                      each.speedup.value, each.speedup.low, each.speedup.high));
    }
    std::vector<std::string> counts;
    for (const auto& each : change.counts) {
        if (each.before != each.after) counts.push_back(formatted("{} → {} {}", each.before, each.after, each.name));
    }
    if (!counts.empty()) sentences.push_back(formatted("It has {}.", listed(counts, counts.size())));
    if (change.compiling_before > 0 && change.compiling_after > 0)
        sentences.push_back(formatted("Compiling took {} → {}.", secondsText(change.compiling_before),
                                      secondsText(change.compiling_after)));
    if (change.calls.empty()) sentences.emplace_back("To compare the time of calls too, record both with --profile.");
    return joinedSentences(sentences);
}

}  // namespace unspool
