#include "recorder/diagnosis/cost_lines.h"

#include <algorithm>

#include "recorder/diagnosis/change_words.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/replay/profile.h"
#include "recorder/replay/sizes.h"

namespace unspool {
namespace {

struct RecompilesByCompile {
    explicit RecompilesByCompile(const Recording& recording) {
        for (auto& each : recording.database().all<ProblemRow>("SELECT * FROM problem WHERE kind = 'recompile'"))
            all.try_emplace(each.compile, std::move(each));
    }
    std::map<CompileId, ProblemRow> all;
};

}  // namespace

SourceLine lineBehind(const Recording& recording, StepId step) {
    if (!given(step)) return {};
    auto own = recording.lineOf(step);
    if (const auto owner = ownerOf(recording, own); owner == Owner::user || owner == Owner::library) return own;
    return modelsLineAt(recording, step);
}

GraphSizes::GraphSizes(const Recording& recording) {
    std::map<std::pair<FileId, int>, std::size_t> places;
    for (const auto& row : numberedGraphs(recording)) {
        for (const auto& node : finishedGraph(recording, row.id).nodes) {
            if (!isOperation(node)) continue;
            ++operations[row.compile];
            auto at = lineBehind(recording, node.step);
            if (at.path.empty()) continue;
            const auto [place, is_new] = places.try_emplace({at.file, at.line}, lines.size());
            if (is_new) lines.push_back({std::move(at), node.step});
            ++lines[place->second].operations;
        }
    }
    std::ranges::stable_sort(lines, std::greater(), &BusyLine::operations);
}

std::vector<SourceLine> linesOf(const Recording& recording, const Kernel& kernel) {
    std::vector<SourceLine> lines;
    for (const auto origin : kernel.origins) {
        const auto node = recording.get<NodeRow>(origin);
        if (node.op == NodeOp::placeholder || node.step > recording.lastStep()) continue;
        auto at = lineBehind(recording, node.step);
        if (!at.path.empty() && std::ranges::count(lines, at) == 0) lines.push_back(std::move(at));
    }
    return lines;
}

SlowKernels::SlowKernels(const Recording& recording) {
    std::map<std::string, std::size_t> places;
    double total = 0;
    for (const auto& [kernel, compile, backward, time] : kernelTimesOf(recording)) {
        auto lines = linesOf(recording, kernel);
        auto key = formatted("{} {} {}", raw(compile), time.listing, kernel.name);
        for (const auto& each : lines) key += formatted(" {}:{}", raw(each.file), each.line);
        const auto [place, is_new] = places.try_emplace(key, all.size());
        if (is_new) all.push_back({kernel.name, kernel.kind, compile, backward, time.by_device, std::move(lines)});
        auto& sum = all[place->second];
        const double seconds = static_cast<double>(time.median) / 1e9;
        ++sum.calls;
        sum.seconds += seconds;
        sum.share += seconds * static_cast<double>(time.runs);
        total += seconds * static_cast<double>(time.runs);
    }
    for (auto& each : all) each.share = total > 0 ? each.share / total : 0;
    std::ranges::stable_sort(all, std::greater(), &SlowKernel::share);
}

std::string whatDiffers(const Recording& recording, CompileId compile) {
    const auto& recompiles = recording.derived<RecompilesByCompile>().all;
    const auto found = recompiles.find(compile);
    return found == recompiles.end() ? "" : describeChange(recording, changesOf(found->second).front());
}

std::string durationText(double seconds) {
    return seconds < 1e-3 ? formatted("{:.1f} µs", seconds * 1e6)
           : seconds < 1  ? formatted("{:.{}f} ms", seconds * 1e3, seconds < 1e-2 ? 2 : 1)
                          : secondsText(seconds);
}

std::optional<LoopBody> bodyOf(const Recording& recording, const UnrolledLoop& loop) {
    const auto depth = std::ssize(tracedPath(recording, loop.head));
    std::map<std::string, LoopBody> bodies;
    std::map<RunId, LoopBody*> by_run;
    std::map<StepId, LoopBody*> by_call;
    for (const auto step : loop.operations) {
        const auto [known, is_new] = by_run.try_emplace(recording.step(step).run, nullptr);
        const auto path = is_new ? tracedPath(recording, step) : CallPath();
        // The outermost frame under the loop's that is not part of calling a module.
        for (auto index = std::ssize(path) - depth - 1; index >= 0 && known->second == nullptr; --index) {
            const auto& site = path[static_cast<std::size_t>(index)];
            const auto is_forward = [](const Site& each) { return each.function.ends_with(".forward"); };
            const bool leads_to_forward =
                site.function.ends_with("__call__") && std::any_of(path.begin(), path.begin() + index, is_forward);
            if (leads_to_forward || (!site.isModels() && !is_forward(site))) continue;
            auto*& called = by_call[path[static_cast<std::size_t>(index + 1)].step];
            if (called == nullptr) {
                const auto name = nameOfFunction(recording, path, site);
                const auto& code =
                    recording.original(recording.instruction(recording.step(site.step).instruction).code);
                called = &bodies.try_emplace(name, LoopBody{name, recording.line(code.file, code.line)}).first->second;
                ++called->calls;
            }
            known->second = called;
        }
        if (known->second != nullptr) ++known->second->operations;
    }
    const auto most = std::ranges::max_element(bodies, {}, [](const auto& each) { return each.second.operations; });
    if (most == bodies.end() || 2 * most->second.operations <= std::ssize(loop.operations)) return std::nullopt;
    return most->second;
}

}  // namespace unspool
