#include "recorder/diagnosis/facts/exports.h"

#include <algorithm>

#include "recorder/format/text.h"

namespace unspool {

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
