#include "recorder/report/phrases.h"

#include <algorithm>
#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/export_findings.h"
#include "recorder/diagnosis/finding.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/replay/provenance.h"
#include "recorder/report/verify_text.h"

namespace unspool {
namespace {

std::string nounFor(FunctionKind kind) {
    switch (kind) {
        case FunctionKind::method:
        case FunctionKind::partial:
        case FunctionKind::wrapper:
        case FunctionKind::collective:
        case FunctionKind::polyfill: return std::string(word(kind));
        case FunctionKind::context_manager: return "context manager";
        case FunctionKind::in_graph: return "function kept as one node";
        case FunctionKind::constant_result: return "function with a constant result";
        case FunctionKind::reordered: return "function run after the graph";
        case FunctionKind::triton_kernel: return "Triton kernel";
        case FunctionKind::config_patch: return "config patch";
        default: return std::string(word(kind)) + " function";
    }
}

}  // namespace

std::string describeRule(const RuleRow& rule) {
    const auto entry = rule.entry.empty() ? "" : " " + rule.entry;
    switch (rule.result) {
        case RuleResult::no_match: return rule.list + ": no match";
        case RuleResult::not_applicable:
            return formatted("{}: only for inlined calls{}", rule.list,
                             entry.empty() ? "" : ", where" + entry + " would match");
        case RuleResult::unknown: return rule.list + ": unknown";
        case RuleResult::matched: break;
    }
    return formatted("{}: matched{} → {}", rule.list, entry,
                     rule.effect == RuleEffect::in_graph ? "one graph node" : word(rule.effect));
}

std::string describeCell(const Cell& cell) {
    std::string out = cell.origin == "existing" ? "existed before the trace"
                      : cell.origin != "new"    ? "the tracer holds only its contents"
                                                : "made by " + (cell.owner.empty() ? "the trace" : cell.owner);
    if (cell.sharers.size() > 1) out += formatted("; shared by {}", fmt::join(cell.sharers, ", "));
    return out;
}

std::string describeKind(const Value& value) {
    if (value.kind == ValueKind::lazy) return "lazy: not read yet";
    return value.function == FunctionKind::none ? value.tracker : nounFor(value.function) + " · " + value.tracker;
}

std::string describeEngine(const Facts& facts) {
    auto out =
        facts.engines.size() > 1 ? formatted("mixed: {} engines", listed(facts.engines)) : facts.engine + " engine";
    if (facts.forecast) {
        out += formatted(" (a forecast{}{}{})", facts.rules.empty() ? "" : ", with ", facts.rules,
                         facts.dry_run ? ", on fake tensors" : "");
    }
    if (facts.fromLog()) return out + ", from a log" + (facts.torch.empty() ? "" : " of PyTorch " + facts.torch);
    return out + (facts.torch.empty() ? ", no PyTorch" : ", PyTorch " + facts.torch);
}

std::string describeDisagreement(const Recording& before, const Recording& after, const Disagreement& found) {
    const auto& first = before.facts().engine;
    const auto& second = after.facts().engine;
    if (found.kind == DisagreementKind::branch) {
        return formatted("The engines first disagree on a branch, after {}: {} goes on at {}, and {} at {}.",
                         found.at.brief(), first, before.lineOf(found.before.step).brief(), second,
                         after.lineOf(found.after.step).brief());
    }
    return formatted("The engines first disagree on {}, at {}: {} gives {} under {}, and {} under {}.",
                     found.kind == DisagreementKind::value ? "a value" : "an operation", found.at.brief(),
                     found.expression, found.before.value, first, found.after.value, second);
}

std::string describeFolded(std::int64_t count, const Facts& facts) {
    return counted(count, facts.forecast ? "remark" : "skip") + " with no need of action";
}

std::string describeSteps(const Facts& facts) {
    return facts.fromLog() ? "a log" : counted(facts.steps, "step");
}

std::vector<std::string> caveatsOfLog(const Facts& facts) {
    std::vector<std::string> caveats{
        "A log has no steps or values, and does not show hazards, the errors of an export, or frames that were skipped "
        "by a rule. `unspool record` adds these."};
    if (facts.strange_lines > 0)
        caveats.push_back(formatted("{} of the log {} not understood.", counted(facts.strange_lines, "line"),
                                    facts.strange_lines == 1 ? "was" : "were"));
    for (const auto& path : facts.changed_files)
        caveats.push_back(formatted(
            "The file under --source for {} could not be matched with the log's lines, so it is not shown.", path));
    return caveats;
}

std::vector<std::string> caveatsOf(const Recording& recording) {
    const auto& facts = recording.facts();
    if (facts.fromLog()) {
        auto caveats = caveatsOfLog(facts);
        if (recording.meta("has_source").empty())
            caveats.front() += " --source DIR adds the program's files, and with them better advice.";
        if (!facts.complete) caveats.emplace_back("The log was cut off.");
        if (!recording.meta("last_may_be_skip").empty())
            caveats.emplace_back(
                "This PyTorch logs a failed compile and a skipped one alike. The last is shown as an error, and any "
                "other as a skip.");
        return caveats;
    }
    std::vector<std::string> caveats;
    if (facts.live) {
        caveats.emplace_back("It is still being recorded.");
    } else if (!facts.fault.empty()) {
        caveats.push_back("Recording stopped early: " + facts.fault + ".");
    } else if (!facts.complete) {
        caveats.emplace_back("The trace was cut off.");
    }
    if (!facts.complete && facts.steps > 0) {
        const auto last = usersLineAt(recording, recording.lastStep());
        caveats.back() +=
            formatted(" The last step begun is {}, at {}: {}", facts.steps, last.brief(), recording.sourceAt(last));
    }
    const bool died_exporting = isInExport(callerPath(recording, facts.died_at));
    const auto tells_death = [&](const Finding& each) {
        return each.lead().caller == facts.died_at || (each.kind == ProblemKind::error && died_exporting);
    };
    if (!facts.died_of.empty() && recording.meta("died_in_compiled").empty() &&
        std::ranges::none_of(findingsOf(recording), tells_death)) {
        const auto path = callerPath(recording, facts.died_at);
        const auto* own = usersIn(path);
        caveats.push_back(formatted("The program died {}{}, of {}",
                                    !exportRunningOn(recording, path).empty() ? "in an exported model"
                                    : isInExport(path)                        ? "inside torch.export"
                                                                              : "outside compiled code",
                                    own == nullptr ? "" : ", at " + own->at.brief(),
                                    sentence(cut(firstLine(facts.died_of), limits::value_text, "…"))));
    }
    for (const auto& path : facts.changed_files)
        caveats.push_back(
            formatted("{} was changed after Python loaded it, so the text that ran cannot be shown.", path));
    if (const auto compared = comparedCalls(recording)) caveats.push_back(describeCompared(*compared));
    std::ranges::move(describeCoverage(recording), back_inserter(caveats));
    if (!facts.calls.empty()) caveats.push_back("The program was ended early, by --calls " + facts.calls + ".");
    if (!facts.gaps.empty())
        caveats.push_back(
            formatted("This PyTorch has no hook for these, so they are missing: {}.", fmt::join(facts.gaps, "; ")));
    return caveats;
}

}  // namespace unspool
