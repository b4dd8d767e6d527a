#include "recorder/diagnosis/export_findings.h"

#include <algorithm>

#include "recorder/diagnosis/facts/code.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/replay/comparisons.h"

namespace unspool {
namespace {

std::vector<CompileRow> finishedExports(const Recording& recording) {
    const auto& database = recording.database();
    if (!database.first<FileId>("SELECT id FROM file WHERE path LIKE '%/torch/export/%' LIMIT 1")) return {};
    auto all = database.all<CompileRow>("SELECT * FROM compile WHERE state = ? ORDER BY id", CompileState::compiled);
    std::erase_if(all, [&](const CompileRow& each) {
        const auto path = callerPath(recording, each.caller);
        // Dynamo also traces the branches of a torch.cond, under the model's own frames.
        return path.empty() || !isInExport({path.front()});
    });
    return all;
}

bool leavesOut(const SizeRange& narrow, const SizeRange& wide) {
    // PyTorch takes 0 and 1 out of every range, and lets them in again.
    return narrow.low.value_or(0) > std::max<std::int64_t>(wide.low.value_or(0), 2) ||
           (narrow.high && (!wide.high || *narrow.high < *wide.high));
}

std::optional<Finding> findingOfRun(const Recording& recording) {
    const auto& facts = recording.facts();
    const auto path = callerPath(recording, facts.died_at);
    const auto* call = usersIn(path);
    if (call == nullptr || !recording.meta("died_in_compiled").empty() || exportRunningOn(recording, path).empty())
        return std::nullopt;
    Finding finding{{}, ProblemKind::error, Cause::raised_at_run, Topic::export_raised, call->at, {}, call->function};
    auto& row = finding.showing.emplace_back();
    row.kind = finding.kind;
    row.cause = finding.cause;
    row.caller = facts.died_at;
    row.message.text = facts.died_of;
    if (const auto last = lastExportOf(recording)) finding.entry = row.compile = last->id;
    return finding;
}

}  // namespace

std::vector<LostRange> lostRangesOf(const Recording& recording, CompileId compile) {
    const auto& sizes = sizesOf(recording, compile);
    std::vector<LostRange> all;
    for (const auto& event : sizes.events) {
        const auto* size = event.what == SizeChange::narrowed ? sizes.find(event.symbol) : nullptr;
        if (size == nullptr || size->origin.what != SizeChange::made || size->origin.declared == Declared::automatic ||
            !given(event.step) || !contains(size->source, ".size("))
            continue;
        const SizeRange left(event.expression);
        const SizeRange declared(size->origin.expression);
        const auto path = tracedPath(recording, event.step);
        const auto is_known = [&](const LostRange& each) {
            return each.step == event.step || (each.size == size && !leavesOut(left, each.left));
        };
        if (!leavesOut(left, declared) || left.low == left.high || originIn(path) == nullptr ||
            std::ranges::any_of(all, is_known))
            continue;
        // An operation, an assertion or a `raise` that narrows it does so in the original too.
        const auto fork = forkAround(codeAt(recording, *originIn(path)));
        const bool by_branch = fork.isKnown() && !isCheck(fork) && originIn(path) == path.data();
        if (by_branch || (size->origin.declared == Declared::range && !fork.isKnown()))
            all.push_back({size, event.step, left, by_branch});
    }
    return all;
}

std::string_view exportRunningOn(const Recording& recording, const CallPath& path) {
    for (const auto& each : path) {
        if (each.owner == Owner::user && each.at.path != "<string>") break;
        if (each.function.starts_with("AOTICompiledModel.") ||
            (each.function == "__call__" && each.at.path.ends_with("/pt2_archive/_package.py")))
            return "AOTInductor package";
        if (each.at.path.ends_with("/_onnx_program.py") && each.function.ends_with("__call__")) return "ONNX model";
        const bool is_onnx = each.at.path.ends_with("/onnxruntime_inference_collection.py");
        const bool is_graph =
            each.at.path.ends_with("/torch/fx/graph_module.py") && each.function.ends_with("call_wrapped");
        if ((is_onnx || is_graph) && lastExportOf(recording)) {
            const auto outer = std::find_if(&each, path.data() + path.size(), [](const Site& site) {
                return site.owner == Owner::user ||
                       (isInExport({site}) && !site.at.path.ends_with("/_onnx_program.py"));
            });
            if (outer == path.data() + path.size() || outer->owner != Owner::user) break;
            return is_onnx ? "ONNX model" : "exported program";
        }
    }
    return {};
}

std::optional<CompileRow> lastExportOf(const Recording& recording) {
    auto all = finishedExports(recording);
    return all.empty() ? std::nullopt : std::optional(std::move(all.back()));
}

std::vector<Finding> exportFindings(const Recording& recording, const std::vector<Finding>& others) {
    std::vector<Finding> findings;
    const auto is_told = [&](const SourceLine& at) {
        const auto is_there = [&](const Finding& each) { return each.at == at; };
        return std::ranges::any_of(others, is_there) || std::ranges::any_of(findings, is_there);
    };
    for (const auto& compile : finishedExports(recording)) {
        for (const auto& lost : lostRangesOf(recording, compile.id)) {
            const auto path = wholePath(recording, lost.step);
            const auto& origin = *originIn(path);
            if (is_told(origin.at)) continue;
            auto& finding = findings.emplace_back(Finding{{},
                                                          ProblemKind::hazard,
                                                          Cause::silently_fixed,
                                                          Topic::lost_range,
                                                          origin.at,
                                                          origin.step,
                                                          nameOfFunction(recording, path, origin)});
            auto& row = finding.showing.emplace_back();
            std::tie(row.kind, row.cause, row.step, row.code) =
                std::tie(finding.kind, finding.cause, lost.step, compile.code);
            finding.entry = row.compile = compile.id;
        }
    }
    // `verify` has said more of an export that raises even for its example.
    const auto tells_it = [&](const Comparison& each) {
        return each.mismatch == Mismatch::failure && recording.facts().died_of.starts_with(each.compiled + ":");
    };
    const bool is_refusal = std::ranges::count(others, Topic::refused_input, &Finding::topic) > 0;
    if (auto run = findingOfRun(recording);
        run && !is_refusal && std::ranges::none_of(comparisonsOf(recording), tells_it))
        findings.push_back(*std::move(run));
    return findings;
}

}  // namespace unspool
