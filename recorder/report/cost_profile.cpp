// What `unspool cost` says of later calls and their kernels.
#include <algorithm>
#include <span>

#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/report/cost.h"
#include "recorder/report/page.h"

namespace unspool {
namespace {

constexpr const char* call_indent = "    ";

std::string describeTime(const CallTime& time) {
    return durationText(time.whole.value) +
           (time.backward > 0 ? formatted(", of which {} is the backward", durationText(time.backward)) : "");
}

std::string describeSetAside(SetAside why, const CallsSetAside& calls) {
    const auto* what = why == SetAside::compiling       ? "that compiled"
                       : why == SetAside::warm_up       ? "that warmed up"
                       : why == SetAside::autotuning    ? "that tuned kernels"
                       : why == SetAside::capture       ? "that recorded CUDA graphs"
                       : why == SetAside::kernels_timed ? "in which each kernel was timed"
                                                        : "for a reason unknown to this version";
    return formatted("{} {} ({})", counted(calls.calls, "call"), what, durationText(calls.seconds));
}

void compareWithEager(Page& page, const CallProfile& profile) {
    if (!profile.speedup) {
        page.paragraph(profile.eager_calls == 0 && profile.calls.calls > 9
                           ? "It was not compared with eager. A call stays compiled under activation checkpointing, or "
                             "if torch.compile is called anew for it."
                           : "It was not compared with eager: that takes 3 timed calls of each kind, and so 9 or more.",
                       call_indent, call_indent);
        return;
    }
    const auto& speedup = *profile.speedup;
    std::vector<std::string> sentences{formatted("That is {}.", describeSpeedup(speedup)),
                                       formatted("Uncompiled, such a call takes {}, over {}.",
                                                 describeTime(speedup.eager), counted(speedup.eager.calls, "call"))};
    if (const auto calls = profile.breakEvenCalls()) {
        sentences.push_back(formatted("It takes {} to save the {} that compiling cost.", counted(*calls, "call"),
                                      durationText(profile.startingSeconds())));
    } else {
        sentences.emplace_back(speedup.isSlower() ? "Compiling never pays." : "The difference is within the noise.");
    }
    if (!speedup.alike)
        sentences.emplace_back("Few calls had inputs of the same shapes, so unlike calls were compared.");
    page.paragraph(joinedSentences(sentences), call_indent, call_indent);
}

void splitHostTime(Page& page, const CallProfile& profile) {
    const auto& calls = profile.calls;
    const auto timed = static_cast<double>(profile.timed_calls);
    const auto total = static_cast<double>(calls.guards + calls.graphs + calls.python);
    if (timed <= 0 || total <= 0) return;
    page.line("{}On average, the CPU spends{}", call_indent,
              profile.time && profile.time->backward > 0 ? " in the forward" : "");
    const auto part = [&](std::int64_t time, const std::string& what) {
        page.line("  {:>10}  {:>3.0f}%  {}", durationText(static_cast<double>(time) / timed / 1e9),
                  100 * static_cast<double>(time) / total, what);
    };
    part(calls.graphs, formatted("in graphs, of which it runs {:.3g}", static_cast<double>(calls.graph_runs) / timed));
    part(calls.guards, "in guards");
    part(calls.python, "in uncompiled Python, and in entering compiled code");
}

void listGraphTimes(Page& page, const Recording& recording, const CallProfile& profile) {
    constexpr std::size_t most = 6;
    if (profile.graphs.size() < 2) return;
    for (std::size_t index = 0; index < std::min(profile.graphs.size(), most); ++index) {
        const auto& each = profile.graphs[index];
        const auto change = whatDiffers(recording, each.compile);
        page.paragraph(
            formatted("Compile {}{}: {} over {}{}.", compileOf(recording, each.compile).label,
                      change.empty() ? "" : ", where " + change, durationText(each.time.whole.value),
                      counted(each.time.calls, "call"), each.speedup ? ", " + describeSpeedup(*each.speedup) : ""),
            call_indent, "      ");
    }
    if (profile.graphs.size() > most)
        page.line("{}and {} more, which --json lists", call_indent, profile.graphs.size() - most);
}

void showCalls(Page& page, const Recording& recording, const CallProfile& profile) {
    const auto name = nameOfCompiled(recording, profile.entry);
    if (profile.time) {
        page.line("  {}: {}, over {}{}", name, describeTime(*profile.time), counted(profile.time->calls, "call"),
                  profile.time->by_device ? ", by the device's clock" : "");
    } else {
        page.line("  {}: {}{}", name, counted(profile.calls.calls, "call"),
                  profile.timed_calls > 0 ? "" : ", and none that tells of later ones");
    }
    if (!recording.meta("against_eager").empty()) compareWithEager(page, profile);
    listGraphTimes(page, recording, profile);
    splitHostTime(page, profile);
    std::vector<std::string> aside;
    for (auto each = profile.set_aside.rbegin(); each != profile.set_aside.rend(); ++each)
        aside.push_back(describeSetAside(each->first, each->second));
    if (!aside.empty())
        page.paragraph(formatted("Left out: {}.", listed(aside, aside.size())), call_indent, call_indent);
}

void listSlowKernels(Page& page, const Recording& recording) {
    constexpr std::size_t most = 8;
    constexpr const char* indent = "                    ";
    const auto& kernels = recording.derived<SlowKernels>().all;
    if (kernels.empty()) return;
    page.line("");
    page.line("The slowest kernels, in one run of their graph{}",
              std::ranges::any_of(kernels, &SlowKernel::by_device) ? ", by the device's clock" : "");
    const bool has_several =
        std::ranges::count(kernels, kernels.front().compile, &SlowKernel::compile) < std::ssize(kernels);
    for (std::size_t index = 0; index < std::min(kernels.size(), most); ++index) {
        const auto& each = kernels[index];
        const auto graph = formatted("{} (compile {})", nameOfCompiled(recording, each.compile),
                                     compileOf(recording, each.compile).label);
        page.line("  {:>10}  {:>3.0f}%  {}{}{}", durationText(each.seconds), 100 * each.share, cut(each.name, 60, "…"),
                  each.calls > 1 ? ", " + times(each.calls) : "",
                  each.backward ? ", in the backward" + (has_several ? " of " + graph : "")
                  : has_several ? ", in " + graph
                                : "");
        if (each.lines.empty()) continue;
        std::vector<std::string> others;
        for (const auto& at : std::span(each.lines).subspan(1)) others.push_back(at.brief());
        page.line("{}{}  {}", indent, each.lines.front().brief(),
                  cut(statementAt(recording, each.lines.front()), 80, "…"));
        if (!others.empty()) page.line("{}with {}", indent, listed(others, 4));
    }
    if (kernels.size() > most) page.line("  and {} more, which --json lists", kernels.size() - most);
    const auto lost_lines = [&](const SlowKernel& each) {
        return each.lines.empty() && costOf(recording, each.compile)->cache() == CacheState::hit;
    };
    if (std::ranges::any_of(kernels, lost_lines))
        page.line(
            "  The cache did not keep every kernel's lines. To see them, set TORCHINDUCTOR_FORCE_DISABLE_CACHES=1.");
}

}  // namespace

std::string describeSpeedup(const Speedup& speedup) {
    return formatted("{:.2f}× as fast as eager ({:.2f} to {:.2f})", speedup.ratio.value, speedup.ratio.low,
                     speedup.ratio.high);
}

std::string profileText(const Recording& recording) {
    constexpr std::size_t most = 6;
    if (recording.meta("profiled").empty()) {
        return recording.facts().engine != "dynamo"
                   ? ""
                   : "\nTo see where the time of later calls goes, record with --profile.\n";
    }
    const auto& profiles = profileOf(recording);
    if (profiles.empty()) return "\nNo compiled call was timed.\n";
    Page page;
    page.text += "\nA typical later call\n";
    for (std::size_t index = 0; index < std::min(profiles.size(), most); ++index)
        showCalls(page, recording, profiles[index]);
    if (profiles.size() > most) page.line("  and {} more, which --json lists", profiles.size() - most);
    if (recording.meta("against_eager").empty())
        page.line("  To learn whether that is faster than eager, record with --profile --against-eager.");
    listSlowKernels(page, recording);
    return page.text;
}

}  // namespace unspool
