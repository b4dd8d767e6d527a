#include "recorder/replay/cost.h"

#include <algorithm>
#include <array>

#include "recorder/format/text.h"
#include "recorder/replay/bundles.h"

namespace unspool {

namespace {

using Sign = std::pair<std::string_view, Activity>;

/// Looked for in a phase's name, in this order. A phase with none of them is part of the one around it.
constexpr std::array signs{
    Sign{"utotun", Activity::autotuning},
    Sign{"enchmark", Activity::autotuning},
    Sign{"CUDAGraph", Activity::cuda_graphs},
    Sign{"cudagraph", Activity::cuda_graphs},
    Sign{"PyCodeCache", Activity::kernel_compile},
    Sign{"async_compile", Activity::kernel_compile},
    Sign{"AotCodeCompiler", Activity::kernel_compile},
    Sign{"precompil", Activity::kernel_compile},
    Sign{"Cache", Activity::cache},
    Sign{"cache", Activity::cache},
    Sign{"TritonBundler", Activity::cache},
    Sign{"_passes", Activity::graph_passes},
    Sign{"create_aot_dispatcher", Activity::aot_autograd},
    Sign{"inductor_compile", Activity::lowering},
    Sign{"compile_fx_inner", Activity::lowering},
    Sign{"Scheduler.__init__", Activity::fusion},
    Sign{"code_gen", Activity::code_generation},
    Sign{"GraphLowering.codegen", Activity::code_generation},
    Sign{"compile_to_module", Activity::code_generation},
    Sign{"backend_compile", Activity::setup},
    Sign{"backward_compile", Activity::setup},
    Sign{"build_guards", Activity::guards},
};

Activity activityOf(std::string_view name, Activity around) {
    // While it generates code, Inductor builds small programs to learn what the compiler and the processor can do.
    if (name == "compile_file" && around == Activity::code_generation) return Activity::setup;
    if (around == Activity::autotuning) return around;
    const auto* found = std::ranges::find_if(signs, [&](const Sign& each) { return contains(name, each.first); });
    return found == signs.end() ? around : found->second;
}

double secondsOf(Microseconds time) {
    return static_cast<double>(std::max<Microseconds>(time, 0)) / 1e6;
}

void addPhases(CompileCost& cost, const std::vector<PhaseEntry>& entries) {
    const auto& row = cost.row;
    // Of a compile that was cut off, no more is known than that it lasted until its last event.
    auto last = std::max(row.began, row.ended);
    for (const auto& each : entries) last = std::max({last, each.began, each.ended});
    const auto ended = row.ended > 0 ? row.ended : last;
    cost.seconds = cost.activities[Activity::tracing] = secondsOf(ended - row.began);

    const bool has_inductor = std::ranges::any_of(entries, [](const PhaseEntry& each) {
        return contains(each.name, "inductor") || contains(each.name, "compile_fx") ||
               contains(each.name, "pre_grad_passes");
    });
    std::vector<std::pair<int, Phase>> around;  // each with the depth that it was stored at
    for (const auto& each : entries) {
        Phase phase{each.name,
                    {},
                    0,
                    std::max(each.began, row.began),
                    each.ended > 0 ? each.ended : last,
                    each.began > ended,
                    each.ended == 0};
        while (!around.empty() && (around.back().first >= each.depth || around.back().second.ended < phase.began))
            around.pop_back();
        const auto* outer = around.empty() ? nullptr : &around.back().second;
        if (outer != nullptr && outer->name == phase.name) continue;
        phase.ended = std::max(phase.began, std::min(phase.ended, outer != nullptr ? outer->ended
                                                                  : phase.late     ? phase.ended
                                                                                   : ended));
        phase.depth = static_cast<int>(around.size());
        const auto outer_activity = outer != nullptr ? outer->activity
                                    : phase.late     ? Activity::setup
                                                     : Activity::tracing;
        phase.activity = activityOf(phase.name, outer_activity);
        if (phase.activity == Activity::setup && !has_inductor) phase.activity = Activity::backend;

        const double seconds = secondsOf(phase.ended - phase.began);
        cost.activities[phase.activity] += seconds;
        if (outer == nullptr && phase.late) {
            cost.late_seconds += seconds;
        } else {
            cost.activities[outer_activity] -= seconds;
        }
        cost.phases.push_back(phase);
        around.emplace_back(each.depth, std::move(phase));
    }
    cost.seconds += cost.late_seconds;
    std::erase_if(cost.activities, [](const auto& each) { return each.second < 1e-6; });
}

struct CompileCosts {
    explicit CompileCosts(const Recording& recording) {
        const auto& database = recording.database();
        std::map<CompileId, std::vector<GraphId>> graphs;
        for (const auto& each : numberedGraphs(recording)) graphs[each.compile].push_back(each.id);
        for (auto& row : database.all<CompileRow>("SELECT * FROM compile ORDER BY id")) {
            auto& cost = all.emplace_back();
            cost.row = std::move(row);
            cost.graphs = std::move(graphs[cost.row.id]);
            if (cost.row.began == 0) continue;
            addPhases(cost, bundled<PhaseEntry>(database, cost.row.id, BundleKind::phases));
            cost.caches = bundled<CacheEntry>(database, cost.row.id, BundleKind::caches);
            for (auto& each : cost.caches) each.parts = std::string();
        }
    }

    std::vector<CompileCost> all;
};

}  // namespace

// Inductor's own cache decides whether kernels are built. AOTAutograd's counts where that one was not asked.
std::optional<CacheState> CompileCost::cache() const {
    for (const auto kind : {CacheKind::fx_graph, CacheKind::aot_autograd}) {
        for (const auto state : {CacheState::bypass, CacheState::miss, CacheState::hit}) {
            const auto fits = [&](const CacheEntry& each) { return each.kind == kind && each.state == state; };
            if (std::ranges::any_of(caches, fits)) return state;
        }
    }
    return std::nullopt;
}

const std::vector<CompileCost>& compileCosts(const Recording& recording) {
    return recording.derived<CompileCosts>().all;
}

const CompileCost* costOf(const Recording& recording, CompileId compile) {
    const auto& all = compileCosts(recording);
    const auto found = std::ranges::lower_bound(all, compile, {}, [](const CompileCost& each) { return each.row.id; });
    return found == all.end() || found->row.id != compile ? nullptr : &*found;
}

std::vector<Kernel> kernelsOf(const Recording& recording, const CompileCost& compile) {
    std::vector<Kernel> all;
    if (compile.row.engine == EngineKind::native) return all;
    for (const auto graph : compile.graphs) {
        for (const auto& stage : stagesOf(recording, graph)) {
            if (stage.stage == Stage::code) std::ranges::move(listingOf(recording, stage).kernels, back_inserter(all));
        }
    }
    return all;
}

std::vector<RemarkEntry> remarksOf(const Recording& recording, CompileId compile) {
    return bundled<RemarkEntry>(recording.database(), compile, BundleKind::remarks);
}

}  // namespace unspool
