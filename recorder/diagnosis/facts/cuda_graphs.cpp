#include "recorder/diagnosis/facts/cuda_graphs.h"

#include <charconv>

#include "recorder/diagnosis/cost_lines.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/replay/bundles.h"
#include "recorder/replay/cost.h"
#include "recorder/replay/graph_writes.h"

namespace unspool {
namespace {

SkipReason skipReasonIn(std::string_view words) {
    if (contains(words, "re-recording")) return SkipReason::recorded_too_often;
    if (contains(words, "wait for their backward")) return SkipReason::waits_for_backward;
    if (containsAny(words, {"mutated inputs", "input mutation", "input storage mutation"}))
        return SkipReason::writes_input;
    if (containsAny(words, {"cpu device", "cpu ops", "no GPU ops", "DeviceCopy ops", "cross-device ops"}))
        return SkipReason::on_cpu;
    if (contains(words, "multiple devices")) return SkipReason::several_devices;
    if (containsAny(words, {"unbacked", "_local_scalar_dense", "nonzero"})) return SkipReason::reads_data;
    return containsAny(words, {"dynamic shape", "symbolic shapes"}) ? SkipReason::dynamic_sizes : SkipReason::other;
}

void placeSkip(const Recording& recording, const CompileCost& cost, CudaGraphSkip& skip) {
    const auto take = [&](StepId step) {
        if (given(skip.step) || !given(step) || step > recording.lastStep()) return;
        auto at = lineBehind(recording, step);
        if (!skip.at.path.empty() && at != skip.at) return;
        skip.at = std::move(at);
        skip.step = step;
    };
    for (const auto origin : given(skip.remark.node) ? originsOf(recording, skip.remark.node) : std::vector<NodeId>()) {
        if (const auto node = recording.get<NodeRow>(origin); node.op != NodeOp::placeholder) take(node.step);
    }
    if (given(skip.step) || !skip.remark.whole) return;
    skip.at = lineQuotedIn(recording, skip.remark.words);
    if (skip.remark.at_run || (skip.at.path.empty() && skip.reason != SkipReason::writes_input)) return;
    for (const auto id : cost.graphs) {
        const auto graph = finishedGraph(recording, id);
        for (const auto& node : skip.at.path.empty() ? writesToInputs(graph) : graph.nodes) {
            if (isOperation(node)) take(node.step);
        }
    }
}

}  // namespace

std::vector<CudaGraphSkip> cudaGraphSkipsOf(const Recording& recording, CompileId compile) {
    std::vector<CudaGraphSkip> skips;
    const auto* cost = costOf(recording, compile);
    if (cost == nullptr) return skips;
    for (auto& remark : remarksOf(recording, compile)) {
        constexpr std::string_view because = " due to ";
        auto words = firstLine(remark.words);
        while (words.starts_with("skipping cudagraph") && contains(words, because))
            words.remove_prefix(words.find(because) + because.size());
        words = trimmed(words.substr(0, words.find("Found from")));
        if (words.ends_with('.')) words.remove_suffix(1);
        skips.push_back({remark, skipReasonIn(words), std::string(words), {}});
        placeSkip(recording, *cost, skips.back());
    }
    return skips;
}

std::vector<CaptureEntry> capturesOf(const Recording& recording, CompileId compile) {
    return bundled<CaptureEntry>(recording.database(), compile, BundleKind::captures);
}

Misfit misfitOf(const CaptureEntry& capture) {
    const auto words = firstLine(capture.reason);
    return words.empty()                          ? Misfit::none
           : contains(words, "static input")      ? Misfit::fixed_input_moved
           : contains(words, "cudagraph managed") ? Misfit::earlier_result_moved
           : contains(words, "expected dead")     ? Misfit::result_kept
                                                  : Misfit::other;
}

SourceLine lineQuotedIn(const Recording& recording, std::string_view message) {
    constexpr std::string_view opening = "File \"";
    SourceLine found;
    for (auto at = message.find(opening); at != std::string_view::npos; at = message.find(opening, at + 1)) {
        const auto frame = firstLine(message.substr(at));
        const auto digits = between(frame, "\", line ", ",");
        int number = 0;
        std::from_chars(digits.data(), digits.data() + digits.size(), number);
        const auto file = recording.database().first<FileId>("SELECT id FROM file WHERE path = ? ORDER BY id DESC",
                                                             std::string(between(frame, "\"", "\"")));
        if (!file || number <= 0) continue;
        auto line = recording.line(*file, number);
        const auto owner = ownerOf(recording, line);
        if (owner == Owner::user || (owner == Owner::library && !recording.isUsers(found.file)))
            found = std::move(line);
    }
    return found;
}

bool isOfGradient(std::string_view message) {
    return contains(message, "gradient tensor output");
}

}  // namespace unspool
