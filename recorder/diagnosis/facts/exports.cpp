#include "recorder/diagnosis/facts/exports.h"

#include <algorithm>

#include "recorder/format/text.h"
#include "recorder/replay/violations.h"

namespace unspool {
namespace {

Topic topicOfViolation(const Recording& recording, const ProblemRow& problem) {
    const auto all = violationsOf(recording, problem.compile, problem.message.text);
    if (all.empty() || all.front().kind == Violation::Kind::fixed) return Topic::constraint;
    return all.front().kind == Violation::Kind::narrowed ? Topic::narrowed_size : Topic::size_relation;
}

}  // namespace

std::optional<Topic> topicOfExport(const Recording& recording, const ProblemRow& problem) {
    switch (problem.cause) {
        case Cause::constraint: return topicOfViolation(recording, problem);
        case Cause::fake_data: return Topic::fake_data;
        case Cause::missing_kernel: return Topic::missing_fake;
        case Cause::unregistered_class:
            return problem.context == "input" ? Topic::unknown_input : Topic::unknown_output;
        case Cause::mutated_state: return Topic::mutation;
        case Cause::lowering_error: return Topic::lowering;
        case Cause::leaked_fake: return Topic::leaked_fake;
        case Cause::silently_fixed: return Topic::automatic_size;
        default: break;
    }
    if (compileOf(recording, problem.compile).engine != EngineKind::export_) return std::nullopt;
    return problem.cause == Cause::data_dependent ? Topic::data_guard : Topic::export_failed;
}

bool isOnnxAttempt(const CallPath& path) {
    return std::ranges::any_of(path, [](const Site& each) {
        return each.owner == Owner::torch && each.at.path.ends_with("/_capture_strategies.py");
    });
}

bool onnxRecovered(const Recording& recording, const ProblemRow& problem) {
    const auto& failed = compileOf(recording, problem.compile);
    if (failed.engine != EngineKind::export_ || failed.state != CompileState::failed ||
        !isOnnxAttempt(callerPath(recording, failed.caller)))
        return false;
    const auto died = callerPath(recording, recording.facts().died_at);
    if (std::ranges::any_of(died, [](const Site& each) { return contains(each.at.path, "/torch/onnx/"); }))
        return false;
    // What Dynamo compiled inside the failed export began before that ended.
    const auto next = recording.database().first<CompileRow>(
        "SELECT * FROM compile WHERE id > ? AND began > ? ORDER BY id LIMIT 1", failed.id, failed.ended);
    return next && next->engine == EngineKind::dynamo && next->state == CompileState::compiled &&
           isOnnxAttempt(callerPath(recording, next->caller));
}

}  // namespace unspool
