// Finds and explains the loops that make up most of a slow compile.
#include <algorithm>

#include "recorder/diagnosis/backend_findings.h"
#include "recorder/diagnosis/causes/grouping.h"
#include "recorder/diagnosis/cost_lines.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/replay/cost.h"
#include "recorder/replay/times.h"

namespace unspool {
namespace {

constexpr std::int64_t fewest_operations = 150;
constexpr std::int64_t fewest_turns = 8;
constexpr std::int64_t fewest_blocks = 4;
constexpr double slow_loop_seconds = 2;
/// Most models are made of like blocks, so it takes more for that to be worth a word.
constexpr double slow_blocks_seconds = 5;
constexpr double least_share = 0.25;

struct SlowLoop {
    Topic topic{};
    CompileId compile{};
    StepId head{};
    std::optional<LoopBody> body;
    std::int64_t turns = 0, operations = 0, of_operations = 0;
    double seconds = 0;  // the compile's, by the loop's share of the operations
    int graphs = 1;
    std::int64_t all_operations = operations;  // in all those graphs
};

/// Inductor's imports and its search for a compiler take as long for any graph.
double secondsForGraph(const CompileCost& cost) {
    const auto setup = cost.activities.find(Activity::setup);
    return cost.seconds - (setup == cost.activities.end() ? 0 : setup->second);
}

std::optional<SlowLoop> dominantLoop(const Recording& recording, const CompileCost& cost) {
    const auto graph = finishedGraph(recording, cost.graphs.front());
    const auto total = std::ranges::count_if(graph.nodes, isOperation);
    if (total < fewest_operations) return std::nullopt;
    const bool has_backend = Settings(recording, cost.row.id).value("backend") != "eager";
    std::optional<SlowLoop> found;
    for (const auto& loop : loopsOf(recording, graph)) {
        const auto operations = std::ssize(loop.operations);
        if (2 * operations < total || operations < fewest_operations) continue;
        // A short loop that is begun many times is the matter of the loop around it.
        if (2 * operations < fewest_operations * loop.entries) continue;
        const bool has_blocks = loop.parameters >= loop.turns;
        if (has_blocks && !has_backend) continue;
        auto body = bodyOf(recording, loop);
        const auto turns = has_blocks && body ? body->calls : loop.turns;
        // A loop of PyTorch's own, such as an optimizer's, is not the user's to take apart.
        const bool counts = has_blocks ? body && turns >= fewest_blocks
                                       : turns >= fewest_turns && tracedPath(recording, loop.head).front().isModels();
        if (!counts || (found && found->turns >= turns)) continue;
        found = {has_blocks ? Topic::repeated_block : Topic::unrolled_loop,
                 cost.row.id,
                 loop.head,
                 std::move(body),
                 turns,
                 operations,
                 total,
                 secondsForGraph(cost) * static_cast<double>(operations) / static_cast<double>(total)};
    }
    return found;
}

/// A loop that is compiled again is counted once, by its largest graph.
struct SlowLoops {
    explicit SlowLoops(const Recording& recording) {
        if (secondsCompiling(recording) < slow_loop_seconds) return;
        for (const auto& cost : compileCosts(recording)) {
            if (cost.row.engine != EngineKind::dynamo || cost.graphs.empty() ||
                secondsForGraph(cost) < slow_loop_seconds / 4)
                continue;
            auto loop = dominantLoop(recording, cost);
            if (!loop) continue;
            const auto same = std::ranges::find(all, lineBehind(recording, loop->head),
                                                [&](const SlowLoop& each) { return lineBehind(recording, each.head); });
            if (same == all.end()) {
                all.push_back(*std::move(loop));
                continue;
            }
            if (loop->operations > same->operations) std::swap(*same, *loop);
            same->seconds += loop->seconds;
            same->all_operations += loop->all_operations;
            same->graphs += loop->graphs;
        }
        std::erase_if(all, [&](const SlowLoop& each) {
            return each.seconds < (each.topic == Topic::repeated_block ? slow_blocks_seconds : slow_loop_seconds) ||
                   each.seconds < least_share * secondsCompiling(recording);
        });
    }
    std::vector<SlowLoop> all;
};

}  // namespace

std::vector<Finding> costFindings(const Recording& recording) {
    std::vector<Finding> findings;
    for (const auto& each : recording.derived<SlowLoops>().all) {
        const auto path = wholePath(recording, each.head);
        const auto& site = originIn(path) == nullptr ? path.front() : *originIn(path);
        Finding finding{{},
                        ProblemKind::cost,
                        Cause::slow_compile,
                        each.topic,
                        site.at,
                        each.head,
                        nameOfFunction(recording, path, site)};
        finding.cost.graphs = each.graphs;
        finding.cost.seconds = each.seconds;
        finding.weight = weightOfOperations(each.all_operations);
        finding.entry = each.compile;
        auto& row = finding.showing.emplace_back();
        row.kind = finding.kind;
        row.cause = finding.cause;
        row.code = compileOf(recording, each.compile).code;
        row.compile = each.compile;
        row.step = each.head;
        findings.push_back(std::move(finding));
    }
    return findings;
}

void tellSlowCompile(FindingTeller& teller) {
    const auto& all = teller.recording.derived<SlowLoops>().all;
    const auto& loop = *std::ranges::find(all, teller.lead.step, &SlowLoop::head);
    auto& told = teller.told;
    const auto share = formatted("{} of its {} operations, and by that share about {}.", loop.operations,
                                 loop.of_operations, teller.share());
    if (loop.topic == Topic::repeated_block) {
        told.headline = formatted("The graph of {} holds {} copies of {}, and each is compiled anew. They are {}",
                                  teller.entry(), loop.turns, loop.body->function, share);
        teller.citeOriginOf(loop.head, "runs the blocks");
        auto blocks = safe(SuggestionKind::boundary, "compile_parts",
                           "Compile each block in place of the whole model, as with `for block in blocks: "
                           "block.compile()`, so that blocks that are alike share one compile.");
        if (teller.origin != nullptr) blocks.edits = compilingWholeParts(teller, teller.path, *teller.origin).edits;
        teller.suggest(std::move(blocks));
    } else {
        told.headline = formatted("The tracer unrolls a loop of {} turns into the graph of {}. It makes {}", loop.turns,
                                  teller.entry(), share);
        teller.citeOriginOf(loop.head, "the loop");
        told.notes.emplace_back(
            "Compiling takes longer with each turn, and another number of turns needs another graph.");
        if (loop.body) {
            auto body = safe(SuggestionKind::boundary, "compile_body",
                             formatted("Compile only {}, and leave the loop itself uncompiled.", loop.body->function));
            if (ownerOf(teller.recording, loop.body->defined) == Owner::user)
                body = compilingOnly(teller, std::move(body), statementOn(teller.recording, loop.body->defined));
            teller.suggest(std::move(body));
        } else if (teller.isInLibrary()) {
            teller.suggest(asStopgap(
                manual(formatted("Leave {} uncompiled, with torch.compiler.disable.", teller.finding.function))));
        } else {
            teller.suggest(manual(
                "Move the loop's body into a function, compile only that, and leave the loop itself uncompiled."));
        }
        teller.suggestEdit(manual("Replace the loop with operations on whole tensors."));
    }
    if (loop.body && ownerOf(teller.recording, loop.body->defined) != Owner::torch)
        teller.cite(loop.body->defined, formatted("is traced {}", times(loop.body->calls)));
    if (const auto* own = usersIn(teller.path)) teller.citeAll({own->at}, "your call");
    if (loop.graphs > 1) told.notes.push_back(formatted("It was compiled {}.", times(loop.graphs)));
}

}  // namespace unspool
