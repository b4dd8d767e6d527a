// CUDA graphs were skipped or recorded again and again, or one overwrote a result that the program had kept.

#include "recorder/diagnosis/facts/cuda_graphs.h"

#include <algorithm>

#include "recorder/diagnosis/backend_findings.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/cost.h"

namespace unspool {
namespace {

/// Fewer are usual: a few batch sizes, or a few models that share their code.
constexpr std::size_t many_sizes = 9;
constexpr std::size_t many_misfits = 4;

/// One function's skips for one reason.
struct LikeSkips {
    CompileId compile{};
    std::vector<CudaGraphSkip> skips;
};

struct CaptureSeries {
    CompileId compile{};
    std::vector<CaptureEntry> all, misfits;
    std::vector<std::string> sizes;  // of the forward, each once
};

struct CudaGraphTroubles {
    explicit CudaGraphTroubles(const Recording& recording) {
        std::map<std::tuple<std::string, SkipReason, std::string>, std::size_t> places;
        for (const auto compile : recording.database().all<CompileId>(
                 "SELECT DISTINCT compile FROM bundle WHERE kind IN ('remarks', 'captures') ORDER BY compile")) {
            const bool is_told = addSeries(compile, capturesOf(recording, compile));
            for (auto& skip : cudaGraphSkipsOf(recording, compile)) {
                if (is_told && skip.reason == SkipReason::recorded_too_often) continue;
                const auto [place, is_new] = places.try_emplace({nameOfCompiled(recording, compile), skip.reason,
                                                                 skip.reason == SkipReason::other ? skip.words : ""},
                                                                skipped.size());
                if (is_new) skipped.push_back({compile, {}});
                skipped[place->second].skips.push_back(std::move(skip));
            }
        }
        for (auto& each : skipped)
            std::stable_partition(each.skips.begin(), each.skips.end(),
                                  [](const CudaGraphSkip& skip) { return !skip.at.path.empty(); });
    }

    bool addSeries(CompileId compile, std::vector<CaptureEntry> captures) {
        CaptureSeries series{compile, std::move(captures), {}, {}};
        for (const auto& each : series.all) {
            if (misfitOf(each) != Misfit::none) series.misfits.push_back(each);
            if (!each.backward && !each.sizes.empty()) addOnce(series.sizes, each.sizes);
        }
        if (series.sizes.size() < many_sizes && series.misfits.size() < many_misfits) return false;
        recorded.push_back(std::move(series));
        return true;
    }

    std::vector<LikeSkips> skipped;
    std::vector<CaptureSeries> recorded;
};

Suggestion withoutCudaGraphs(const FindingTeller& teller) {
    const auto mode = teller.call.option("mode");
    const bool tunes = mode.isKnown() && contains(mode.text(), "max-autotune");
    auto suggestion =
        safe(SuggestionKind::option, "no_cuda_graphs",
             tunes ? "Compile with mode=\"max-autotune-no-cudagraphs\", which launches each kernel by itself."
                   : "Compile without CUDA graphs, as the default mode does.");
    if (mode.isKnown())
        suggestion = withOption(teller, std::move(suggestion), "mode", tunes ? "\"max-autotune-no-cudagraphs\"" : "");
    return asStopgap(std::move(suggestion));
}

Suggestion adviceOnSkip(SkipReason reason) {
    switch (reason) {
        case SkipReason::on_cpu:
            return manual("Put every tensor that the function uses on the GPU, and make new ones there with device=.");
        case SkipReason::several_devices: return manual("Compile the part on each device by itself.");
        case SkipReason::writes_input:
            return manual(
                "Return the new value in place of writing into the input. If the input is the same tensor in "
                "every call, as a cache is, pass it once to torch._dynamo.mark_static_address.");
        case SkipReason::reads_data:
            return manual(
                "Keep the operations whose result or size depends on a tensor's data outside the compiled function.");
        case SkipReason::dynamic_sizes:
            return manual("Pad the inputs to a few fixed sizes, and compile with dynamic=False.");
        case SkipReason::waits_for_backward:
            return manual(
                "Make the calls that need no gradient under torch.no_grad(), or call "
                "torch.compiler.cudagraph_mark_step_begin() before each.");
        case SkipReason::recorded_too_often: return manual("Keep the inputs at the same addresses from call to call.");
        case SkipReason::other: break;
    }
    return manual("Move what PyTorch names out of the compiled function.");
}

}  // namespace

std::vector<Finding> cudaGraphFindings(const Recording& recording) {
    const auto& troubles = recording.derived<CudaGraphTroubles>();
    std::vector<Finding> findings;
    for (const auto& each : troubles.skipped) {
        findings.push_back(slowRunFinding(recording, Topic::cuda_graph_skipped, each.compile, each.skips.front().step));
        findings.back().showing.front().title = each.skips.front().words;
    }
    for (const auto& each : troubles.recorded)
        findings.push_back(slowRunFinding(recording, Topic::cuda_graph_recorded_again, each.compile, {}));
    return findings;
}

void tellCudaGraphSkipped(FindingTeller& teller) {
    const auto& all = teller.recording.derived<CudaGraphTroubles>().skipped;
    const auto& skips = std::ranges::find_if(all, [&](const LikeSkips& each) {
                            return each.compile == teller.lead.compile && each.skips.front().words == teller.lead.title;
                        })->skips;
    const auto& first = skips.front();
    const bool whole = std::ranges::any_of(skips, [](const CudaGraphSkip& each) { return each.remark.whole; });
    teller.told.headline = formatted(
        "{} PyTorch's reason: {}",
        first.remark.at_run
            ? formatted("A graph of {}, or of a function that was compiled before it, runs without CUDA graphs.",
                        teller.entry())
        : whole
            ? formatted("A graph of {} runs without CUDA graphs, so each of its kernels is launched by itself.",
                        teller.entry())
            : formatted("CUDA graphs leave out a part of {}, and its graph is cut in pieces there.", teller.entry()),
        sentence(cut(first.words, 300, "…")));
    for (const auto& each : skips) {
        if (!each.at.path.empty() && std::ranges::count(teller.told.evidence, each.at, &Evidence::at) == 0 &&
            teller.told.evidence.size() < 4)
            teller.cite(each.at,
                        first.reason == SkipReason::writes_input ? "writes into an input"
                        : first.reason == SkipReason::on_cpu     ? "uses the CPU"
                                                                 : "cannot be recorded",
                        each.step);
    }
    teller.citeAll({teller.call.at.path.empty() ? teller.finding.at : teller.call.at}, "asks for CUDA graphs");
    teller.suggest(adviceOnSkip(first.reason));
    teller.suggest(withoutCudaGraphs(teller));
}

void tellCudaGraphRecordedAgain(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto& all = recording.derived<CudaGraphTroubles>().recorded;
    const auto& series = *std::ranges::find(all, teller.lead.compile, &CaptureSeries::compile);
    const bool for_sizes = series.misfits.size() < many_misfits;
    const auto& last = for_sizes ? series.all.back() : series.misfits.back();
    const auto misfit = for_sizes ? Misfit::none : misfitOf(last);
    std::vector<std::string> sizes;
    for (const auto& each : series.sizes) sizes.push_back(contains(each, ",") ? "(" + each + ")" : each);
    const auto why =
        for_sizes ? formatted("each new size needs its own. It met {} sizes: {}", sizes.size(), listed(sizes, 5))
        : misfit == Misfit::fixed_input_moved
            ? "a parameter, a buffer or an input that is marked as static is at another address"
        : misfit == Misfit::earlier_result_moved ? "an input that an earlier CUDA graph made is at another address"
        : misfit == Misfit::result_kept          ? "a result of an earlier CUDA graph is kept for longer than it was"
                                                 : std::string(firstLine(last.reason));
    teller.told.headline = formatted("PyTorch recorded {} for one graph of {}, because {}",
                                     counted(std::ssize(series.all), "CUDA graph"), teller.entry(), sentence(why));
    if (const auto used = lineQuotedIn(recording, last.reason); !used.path.empty())
        teller.cite(used, "uses that tensor");
    const auto callers = callerPath(recording, last.caller);
    const auto is_call = [&](const Site& each) {
        return each.owner == Owner::user && !statementOn(recording, each.at)->is(Syntax::function);
    };
    if (const auto call = std::ranges::find_if(callers, is_call); call != callers.end())
        teller.citeAll({call->at}, "the call that was recorded last");
    teller.citeAll({teller.finding.at}, "asks for CUDA graphs");
    teller.told.notes.emplace_back("Each recording takes far longer than a call, and holds memory of its own.");
    for (const auto& each : cudaGraphSkipsOf(recording, series.compile)) {
        if (each.reason == SkipReason::recorded_too_often)
            addOnce(teller.told.notes, "In the end PyTorch gave up, and ran it without CUDA graphs.");
    }
    teller.suggest(manual(for_sizes ? "Pad the inputs to a few fixed sizes."
                          : misfit == Misfit::fixed_input_moved
                              ? "Change that tensor in place, as with copy_(), in place of making a new one."
                              : "Keep the same results alive in each step, and clone() those that must live longer."));
    teller.suggest(withoutCudaGraphs(teller));
}

void tellOverwrittenOutput(FindingTeller& teller) {
    const auto failure = failureOf(teller.recording, teller.finding);
    const auto& message = failure ? failure->entry.message : teller.lead.message.text;
    const bool is_gradient = isOfGradient(message);
    teller.told.headline = formatted(
        "The program reads {} that a later call has overwritten. With CUDA graphs, each call writes into the memory of "
        "the call before.",
        is_gradient ? "a gradient" : "a compiled call's result");
    if (const auto made = lineQuotedIn(teller.recording, message); !made.path.empty())
        teller.cite(made, "makes the tensor");
    teller.citeOrigin("reads it after the next call");
    teller.suggest(manual(
        is_gradient ? "To add gradients up over several steps, give each parameter a grad of zeros before the first "
                      "backward(), and call zero_grad(set_to_none=False)."
                    : "Keep a clone() of each result that must outlive the next call, and make it outside the compiled "
                      "function."));
    teller.suggest(withoutCudaGraphs(teller));
}

}  // namespace unspool
