// Compiled calls were measured to be slower than uncompiled ones.

#include <algorithm>

#include "recorder/diagnosis/backend_findings.h"
#include "recorder/diagnosis/cost_lines.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/profile.h"

namespace unspool {
namespace {

constexpr double least_slowdown = 0.95;

/// The compiles that the function's calls began in, and those that were made in the course of those calls.
bool servesCalls(const Recording& recording, const CallProfile& profile, CompileId compile) {
    if (std::ranges::count(profile.graphs, compile, &GraphProfile::compile) > 0) return true;
    const auto began = compileOf(recording, compile).began;
    return std::ranges::any_of(profile.compiling,
                               [&](const auto& each) { return each.first <= began && began <= each.second; });
}

void blameKernels(FindingTeller& teller, const CallProfile& profile, bool backward) {
    constexpr int most = 3;
    int cited = 0;
    for (const auto& each : teller.recording.derived<SlowKernels>().all) {
        if (each.backward != backward || each.lines.empty() || cited == most ||
            !servesCalls(teller.recording, profile, each.compile))
            continue;
        teller.cite(each.lines.front(), formatted("{} in {}", durationText(each.seconds), cut(each.name, 48, "…")));
        ++cited;
    }
    if (cited == 0) {
        teller.told.notes.emplace_back("The times of its kernels, or their lines, are not known.");
        return;
    }
    teller.suggest(
        manual("Time the slowest of those lines uncompiled. If it is faster so, move it into a function under "
               "torch.compiler.disable."));
}

void blameBreaks(FindingTeller& teller, const CallProfile& profile) {
    for (const auto& each : findingsOf(teller.recording)) {
        const bool breaks = each.kind == ProblemKind::break_ || each.kind == ProblemKind::skip;
        if (breaks && teller.told.evidence.size() < 4 && given(each.lead().compile) &&
            servesCalls(teller.recording, profile, each.lead().compile))
            teller.citeAll({each.at}, "breaks the graph");
    }
    teller.suggest(
        manual("Mend the graph breaks, since each further graph has its own guards and its own cost of entry."));
}

}  // namespace

std::vector<Finding> slowCallFindings(const Recording& recording) {
    std::vector<Finding> findings;
    if (recording.meta("against_eager").empty()) return findings;
    for (const auto& each : profileOf(recording)) {
        if (each.speedup && each.speedup->isSlower() && each.speedup->ratio.value < least_slowdown)
            findings.push_back(slowRunFinding(recording, Topic::slower_than_eager, each.entry, {}));
    }
    return findings;
}

void tellSlowerThanEager(FindingTeller& teller) {
    const auto& profile = *std::ranges::find(profileOf(teller.recording), teller.lead.compile, &CallProfile::entry);
    const auto& ratio = profile.speedup->ratio;
    const auto& compiled = profile.speedup->compiled;
    const auto& eager = profile.speedup->eager;
    const auto& sums = profile.calls;
    const double total = static_cast<double>(std::max<std::int64_t>(sums.guards + sums.graphs + sums.python, 1));
    const auto share_of = [&](std::int64_t part) { return compiled.host * static_cast<double>(part) / total; };
    const double graphs =
        static_cast<double>(sums.graph_runs) / static_cast<double>(std::max<std::int64_t>(profile.timed_calls, 1));
    const double lost = compiled.whole.value - eager.whole.value;
    const double forward = compiled.whole.value - compiled.backward;
    double in_kernels = 0;
    for (const auto& each : teller.recording.derived<SlowKernels>().all) {
        if (!each.backward && servesCalls(teller.recording, profile, each.compile)) in_kernels += each.seconds;
    }
    // A device that finishes well after the host has handed it the work is what the call waits for.
    const bool waits_for_device = compiled.by_device && forward > 1.2 * compiled.host;
    const double in_graphs = waits_for_device ? forward
                             : in_kernels > 0 ? std::min(in_kernels, share_of(sums.graphs))
                                              : share_of(sums.graphs);
    const double around = forward - in_graphs;

    std::string where;
    if (compiled.backward - eager.backward > lost / 2) {
        where = formatted("Most of that is lost in the backward, which takes {} in place of {}.",
                          durationText(compiled.backward), durationText(eager.backward));
        blameKernels(teller, profile, true);
    } else if (around < lost / 2) {
        where = formatted("It is lost inside its graphs, which take {}.", durationText(in_graphs));
        blameKernels(teller, profile, false);
    } else {
        where = formatted(
            "It is lost around {}: {} goes to guards, and {} to uncompiled Python and to entering compiled code.",
            graphs > 1.5 ? formatted("its {:.0f} graphs", graphs) : "its graph", durationText(share_of(sums.guards)),
            durationText(std::max(around - share_of(sums.guards), 0.0)));
        if (graphs > 1.5) {
            blameBreaks(teller, profile);
        } else {
            teller.suggest(manual("Compile a larger part of the program, so that one call does more work."));
        }
    }
    teller.told.headline = formatted(
        "{} is slower compiled: a call takes {}, and {} uncompiled, so it runs {:.2f}× as fast ({:.2f} to {:.2f}). {}",
        teller.entry(), durationText(compiled.whole.value), durationText(eager.whole.value), ratio.value, ratio.low,
        ratio.high, where);
    teller.citeAll({teller.finding.at}, "compiles it");
    if (!profile.speedup->alike)
        teller.told.notes.emplace_back("Few calls had inputs of the same shapes, so unlike calls were compared.");
    if (const auto backend = teller.settings.value("backend"); isOneOf(backend, {"eager", "aot_eager"})) {
        teller.told.notes.push_back(
            formatted("The backend \"{}\" is for debugging, and makes nothing faster.", backend));
        teller.told.suggestions.insert(teller.told.suggestions.begin(), manual("Compile with the default backend."));
        teller.told.suggestions.front().at = teller.call.call.span();
    }
    teller.suggest(asStopgap(manual(formatted("Leave {} uncompiled.", teller.entry()))));
}

}  // namespace unspool
