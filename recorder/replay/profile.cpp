#include "recorder/replay/profile.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "recorder/replay/bundles.h"

namespace unspool {
namespace {

constexpr std::size_t fewest_samples = 3;

/// A forward with its backward.
struct TimedCall {
    CompileId compile{};
    bool eager = false, by_device = false;
    SetAside aside{};
    std::int64_t inputs = 0;
    double forward = 0, backward = 0, host = 0;
};

using TimedCalls = std::vector<const TimedCall*>;

/// Calls that should take equally long.
struct LikeCalls {
    TimedCalls compiled, eager;

    bool compares() const { return compiled.size() >= fewest_samples && eager.size() >= fewest_samples; }
};

double secondsIn(std::int64_t nanoseconds) {
    return static_cast<double>(std::max<std::int64_t>(nanoseconds, 1)) / 1e9;
}

std::vector<LikeCalls> groupedAlike(const TimedCalls& calls, bool by_inputs) {
    std::map<std::pair<std::int64_t, bool>, LikeCalls> groups;
    for (const auto* each : calls) {
        auto& group = groups[{by_inputs ? each->inputs : 0, each->backward > 0}];
        (each->eager ? group.eager : group.compiled).push_back(each);
    }
    std::vector<LikeCalls> all;
    for (auto& [key, group] : groups) {
        if (!group.compiled.empty()) all.push_back(std::move(group));
    }
    return all;
}

std::size_t compiledCallsIn(const std::vector<LikeCalls>& groups) {
    std::size_t count = 0;
    for (const auto& each : groups) count += each.compiled.size();
    return count;
}

/// The groups that pass `is_enough`. Where that leaves out most calls, as when each has another shape, the calls are
/// not told apart by their inputs, and `alike` becomes false.
template <class Test>
std::vector<LikeCalls> usableGroups(const TimedCalls& calls, const Test& is_enough, bool& alike) {
    for (const bool by_inputs : {true, false}) {
        auto groups = groupedAlike(calls, alike = by_inputs);
        const auto all = compiledCallsIn(groups);
        std::erase_if(groups, std::not_fn(is_enough));
        if (!by_inputs || 2 * compiledCallsIn(groups) > all) return groups;
    }
    return {};
}

// Each group counts as often as the program made such a call. The groups may share their noise, so their ranges add.
CallTime typicalTime(const std::vector<LikeCalls>& groups, TimedCalls LikeCalls::*side) {
    CallTime time;
    const auto all = static_cast<double>(compiledCallsIn(groups));
    for (const auto& group : groups) {
        const double share = static_cast<double>(group.compiled.size()) / all;
        const auto median = [&](const auto& part) {
            std::vector<double> samples;
            for (const auto* each : group.*side) samples.push_back(share * part(*each));
            return medianOf(std::move(samples));
        };
        const auto whole = median([](const TimedCall& each) { return each.forward + each.backward; });
        time.whole = {time.whole.value + whole.value, time.whole.low + whole.low, time.whole.high + whole.high};
        time.backward += median(std::mem_fn(&TimedCall::backward)).value;
        time.host += median(std::mem_fn(&TimedCall::host)).value;
        time.calls += std::ssize(group.*side);
        time.by_device |= (group.*side).back()->by_device;
    }
    return time;
}

std::optional<CallTime> compiledTimeOf(const TimedCalls& calls) {
    bool alike = true;
    auto groups = usableGroups(
        calls, [](const LikeCalls& each) { return each.compiled.size() >= fewest_samples; }, alike);
    if (groups.empty()) groups = groupedAlike(calls, false);
    return groups.empty() ? std::nullopt : std::optional(typicalTime(groups, &LikeCalls::compiled));
}

std::optional<Speedup> speedupOf(const TimedCalls& calls) {
    Speedup found;
    const auto groups = usableGroups(calls, std::mem_fn(&LikeCalls::compares), found.alike);
    if (groups.empty()) return std::nullopt;
    found.compiled = typicalTime(groups, &LikeCalls::compiled);
    found.eager = typicalTime(groups, &LikeCalls::eager);
    found.ratio = ratioOf(found.eager.whole, found.compiled.whole);
    return found;
}

void addCalls(const Recording& recording, CompileId compile, CallProfile& profile,
              std::map<std::int64_t, TimedCall>& calls) {
    for (const auto& each : timingsOf(recording, compile)) {
        auto& call = calls[each.call];
        const double seconds = secondsIn(each.device > 0 ? each.device : each.host);
        call.aside = std::max(call.aside, each.aside);
        (each.backward ? call.backward : call.forward) = seconds;
        if (each.backward) continue;
        call = {compile,     each.eager, each.device > 0, call.aside,
                each.inputs, seconds,    call.backward,   secondsIn(each.host)};
        if (each.aside == SetAside::compiling)
            profile.compiling.emplace_back(each.began, each.began + each.host / 1000);
        profile.eager_calls += each.eager ? 1 : 0;
        if (each.aside != SetAside::compiling && (each.eager || each.aside != SetAside::none)) --profile.timed_calls;
    }
}

void addTimes(CallProfile& profile, const std::map<std::int64_t, TimedCall>& calls) {
    TimedCalls timed;
    std::map<CompileId, TimedCalls> by_graph;
    std::map<std::int64_t, CompileId> graph_of_inputs;
    for (const auto& [number, call] : calls) {
        if (call.forward == 0) continue;
        if (call.aside == SetAside::none) timed.push_back(&call);
        if (call.eager) continue;
        graph_of_inputs[call.inputs] = call.compile;
        if (call.aside == SetAside::none) continue;
        auto& aside = profile.set_aside[call.aside];
        aside = {aside.calls + 1, aside.seconds + call.forward + call.backward};
    }
    profile.time = compiledTimeOf(timed);
    profile.speedup = speedupOf(timed);
    // No guard runs in an uncompiled call, so only its inputs tell which graph would have served it.
    for (const auto* each : timed) {
        const auto served = graph_of_inputs.find(each->inputs);
        if (served != graph_of_inputs.end()) by_graph[each->eager ? served->second : each->compile].push_back(each);
    }
    for (const auto& [compile, own] : by_graph) {
        if (const auto time = compiledTimeOf(own)) profile.graphs.push_back({compile, *time, speedupOf(own)});
    }
}

struct CallProfiles {
    explicit CallProfiles(const Recording& recording) {
        // The frames of different models may be those of one decorator.
        std::map<std::pair<CodeId, std::string>, std::size_t> places;
        std::vector<std::map<std::int64_t, TimedCall>> calls;
        for (const auto& compile : compileCosts(recording)) {
            const auto totals = bundled<ProfileEntry>(recording.database(), compile.row.id, BundleKind::profile);
            if (totals.empty()) continue;
            const auto [place, is_new] = places.try_emplace({compile.row.code, compile.row.function}, all.size());
            if (is_new) all.push_back({compile.row.id, {}});
            calls.resize(all.size());
            auto& profile = all[place->second];
            const auto& each = totals.front();
            auto& sum = profile.calls;
            sum = {sum.calls + each.calls,           sum.compiling_calls + each.compiling_calls,
                   sum.graph_runs + each.graph_runs, sum.guards + each.guards,
                   sum.graphs + each.graphs,         sum.python + each.python};
            profile.timed_calls += each.calls - each.compiling_calls;
            addCalls(recording, compile.row.id, profile, calls[place->second]);
        }
        for (std::size_t index = 0; index < all.size(); ++index) {
            all[index].timed_calls = std::max<std::int64_t>(all[index].timed_calls, 0);
            addTimes(all[index], calls[index]);
        }
        std::ranges::stable_sort(all, std::greater(), [](const CallProfile& each) {
            return each.time ? each.time->whole.value * static_cast<double>(each.timed_calls)
                             : secondsIn(each.calls.guards + each.calls.graphs + each.calls.python);
        });
    }

    std::vector<CallProfile> all;
};

}  // namespace

double CallProfile::startingSeconds() const {
    double seconds = 0;
    for (const auto& [why, each] : set_aside) {
        const double usual = time ? time->whole.value * static_cast<double>(each.calls) : 0;
        if (why != SetAside::kernels_timed) seconds += std::max(each.seconds - usual, 0.0);
    }
    return seconds;
}

std::optional<std::int64_t> CallProfile::breakEvenCalls() const {
    constexpr double most = 1e15;
    if (!speedup || !speedup->isFaster()) return std::nullopt;
    const double saved = speedup->eager.whole.value - speedup->compiled.whole.value;
    return static_cast<std::int64_t>(std::min(std::ceil(startingSeconds() / saved), most));
}

const std::vector<CallProfile>& profileOf(const Recording& recording) {
    return recording.derived<CallProfiles>().all;
}

std::vector<TimingEntry> timingsOf(const Recording& recording, CompileId compile) {
    return bundled<TimingEntry>(recording.database(), compile, BundleKind::timings);
}

std::vector<KernelTime> kernelTimesOf(const Recording& recording) {
    std::vector<KernelTime> all;
    for (const auto& compile : compileCosts(recording)) {
        std::map<int, std::map<int, KernelTimeEntry>> times;  // by listing and line
        for (const auto& each :
             bundled<KernelTimeEntry>(recording.database(), compile.row.id, BundleKind::kernel_times))
            times[each.listing][each.line] = each;
        for (const auto graph : times.empty() ? std::vector<GraphId>() : compile.graphs) {
            for (const auto& stage : stagesOf(recording, graph)) {
                if (stage.stage != Stage::code || !times.contains(stage.listing)) continue;
                for (auto& kernel : listingOf(recording, stage).kernels) {
                    const auto time = times[stage.listing].find(kernel.call_line);
                    if (time != times[stage.listing].end())
                        all.push_back({std::move(kernel), compile.row.id, stage.backward, time->second});
                }
            }
        }
    }
    return all;
}

}  // namespace unspool
