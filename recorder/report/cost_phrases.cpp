// The short descriptions that `cost`, `diff`, the window and the HTML report share.
#include <algorithm>
#include <span>

#include "recorder/diagnosis/cost_lines.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/report/cost.h"
#include "recorder/report/page.h"

namespace unspool {
namespace {

std::string nameOf(CacheKind kind, bool backward) {
    const auto* owner = kind == CacheKind::aot_autograd ? "AOTAutograd's"
                        : kind == CacheKind::fx_graph   ? "Inductor's"
                                                        : "An unknown";
    return formatted("{} cache{}", owner, backward ? " for the backward" : "");
}

}  // namespace

std::string_view describeActivity(Activity activity) {
    switch (activity) {
        case Activity::tracing: return "tracing";
        case Activity::setup: return "Inductor's set-up";
        case Activity::backend: return "the backend's own work";
        case Activity::cache: return "caches";
        case Activity::aot_autograd: return "AOTAutograd";
        case Activity::graph_passes: return "graph passes";
        case Activity::lowering: return "lowering";
        case Activity::fusion: return "fusion";
        case Activity::code_generation: return "generating code";
        case Activity::kernel_compile: return "compiling kernels";
        case Activity::autotuning: return "autotuning";
        case Activity::cuda_graphs: return "recording CUDA graphs";
        case Activity::guards: break;
    }
    return "building guards";
}

std::string describeCache(const CacheEntry& cache) {
    const auto name = nameOf(cache.kind, cache.backward);
    switch (cache.state) {
        case CacheState::hit:
            return cache.saved > 0 ? formatted("{} was hit, in place of a compile of {}.", name,
                                               secondsText(static_cast<double>(cache.saved) / 1e6))
                                   : name + " was hit.";
        case CacheState::miss:
            if (cache.reason == "guard_miss")
                return formatted("{} missed: it has this key only for other sizes{}.", name,
                                 cache.guard.empty() ? "" : ", where " + cut(cache.guard, 200, "…"));
            return name + (cache.reason == "full_miss" ? " missed: it has nothing under this key." : " missed.");
        case CacheState::bypass:
            return formatted("{} was bypassed: {}", name, sentence(cut(firstLine(cache.reason), 300, "…")));
        case CacheState::off: return name + " is switched off.";
        case CacheState::unknown: break;
    }
    return name + " gave an answer that is unknown to this version of unspool.";
}

std::string describeKernels(const std::vector<Kernel>& kernels) {
    std::vector<std::string> parts;
    const auto add = [&](KernelKind kind, std::string_view noun, std::string_view rest) {
        if (const auto count = std::ranges::count(kernels, kind, &Kernel::kind); count > 0)
            parts.push_back(counted(count, noun) + std::string(rest));
    };
    add(KernelKind::fused, "fused kernel", "");
    add(KernelKind::library, "library call", "");
    add(KernelKind::fallback, "fallback", " to eager");
    return listed(parts);
}

std::string keyChangesText(const std::vector<KeyChange>& changes) {
    constexpr std::size_t most_changes = 8;
    constexpr std::size_t most_parts = 6;
    Page page;
    if (!changes.empty()) page.text += "\nCache keys changed\n";
    for (const auto& change : std::span(changes).first(std::min(changes.size(), most_changes))) {
        page.line("  {}, in {}{}", change.function, nameOf(change.cache, change.backward),
                  change.parts.empty() ? ": the parts of the key were not recorded" : "");
        const auto or_none = [](const std::string& value) { return value.empty() ? "nothing" : cut(value, 80, "…"); };
        for (const auto& part : std::span(change.parts).first(std::min(change.parts.size(), most_parts)))
            page.line("    {}: {}", part.name,
                      part.before == part.after ? "changed" : or_none(part.before) + " → " + or_none(part.after));
        if (change.parts.size() > most_parts)
            page.line("    and {} more, which --json lists", change.parts.size() - most_parts);
    }
    if (changes.size() > most_changes) page.line("  and {} more, which --json lists", changes.size() - most_changes);
    return page.text;
}

}  // namespace unspool
