#include "recorder/diagnosis/verify_findings.h"

#include "recorder/diagnosis/call_path.h"
#include "recorder/replay/checked_exports.h"
#include "recorder/replay/comparisons.h"

namespace unspool {
namespace {

void placeAt(Finding& finding, const Site* site) {
    if (site == nullptr) return;
    finding.at = site->at;
    finding.function = site->function;
}

Finding wrongResult(const Recording& recording, const Comparison& comparison, ProblemRow row) {
    row.kind = ProblemKind::wrong;
    row.cause = Cause::wrong_result;
    // A process that died while locating has stored no problem.
    const auto stored = recording.database().first<ProblemRow>("SELECT * FROM problem WHERE cause = ? AND context = ?",
                                                               row.cause, row.context);
    if (stored) row = *stored;
    placeWrongResult(recording, row);
    Finding finding{{}, row.kind, row.cause, Topic::wrong_result, recording.line(row.file, row.line), row.step};
    finding.function = comparison.function;
    const auto path = wholePath(recording, row.step);
    placeAt(finding, originIn(path));
    if (exportComparisonOf(recording, comparison) != nullptr && !given(row.step))
        finding.step = compileOf(recording, row.compile).first_step;
    if (comparison.stage != "program") finding.stage = comparison.stage;
    if (stored) finding.problems.push_back(row.id);
    finding.showing.push_back(std::move(row));
    return finding;
}

Finding note(const Recording& recording, const Comparison& comparison, ProblemRow row) {
    const bool explained = comparison.judgement == Judgement::rounding || comparison.judgement == Judgement::tie;
    Finding finding{{}, ProblemKind::hazard, Cause::unknown, explained ? Topic::rounding : Topic::not_compared};
    const auto path = callerPath(recording, comparison.caller);
    placeAt(finding, usersIn(path) != nullptr ? usersIn(path) : originIn(path));
    finding.function = comparison.function;
    finding.expected = true;
    finding.weight = explained ? 1 : 2;
    row.kind = finding.kind;
    finding.showing.push_back(std::move(row));
    return finding;
}

}  // namespace

std::vector<Finding> verifyFindings(const Recording& recording) {
    std::vector<Finding> findings;
    for (const auto& each : comparisonsOf(recording)) {
        if (given(each.compile) && !recording.find<CompileRow>(each.compile)) continue;
        ProblemRow row;
        row.compile = each.compile;
        row.code = compileOf(recording, each.compile).code;
        row.context = markOf(each);
        findings.push_back(each.judgement == Judgement::wrong ? wrongResult(recording, each, std::move(row))
                                                              : note(recording, each, std::move(row)));
        findings.back().entry = each.compile;
        // It comes before the hazard that may be its cause, since it shows that harm was done.
        if (each.judgement == Judgement::wrong) findings.back().weight = INT32_MAX - each.number;
    }
    return findings;
}

}  // namespace unspool
