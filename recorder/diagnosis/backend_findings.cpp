#include "recorder/diagnosis/backend_findings.h"

#include <algorithm>

#include "recorder/diagnosis/facts/backend_signs.h"
#include "recorder/diagnosis/facts/compile_call.h"
#include "recorder/diagnosis/facts/kernel_faults.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/replay/graph_writes.h"

namespace unspool {
namespace {

Topic topicOf(const Recording& recording, const Finding& finding, const BackendFailure& failure) {
    const auto& entry = failure.entry;
    const auto* sign = signIn(entry.exception, entry.message);
    if (entry.running) return sign != nullptr && sign->at_run ? sign->topic : topicWhileRunning(failure);
    if (entry.stage.empty() && raiserOf(recording, finding, failure)) return Topic::own_backend;
    if (!entry.statement.empty() && !entry.statement.starts_with("#include") &&
        (sign == nullptr || sign->topic != Topic::compiler))
        return Topic::backend;
    if (sign != nullptr) return sign->topic;
    // A compiler that points at no line of the kernel has a trouble of its own.
    if (entry.exception == "CppCompileError")
        return pointsAtKernel(entry) && entry.statement.empty() ? Topic::backend : Topic::compiler;
    return raiserOf(recording, finding, failure) ? Topic::own_backend : Topic::backend;
}

void placeAt(const Recording& recording, Finding& finding, StepId step) {
    const auto path = wholePath(recording, step);
    const auto* origin = originIn(path);
    if (origin == nullptr) return;
    finding.at = origin->at;
    finding.step = given(origin->step) ? origin->step : step;
    finding.function = nameOfFunction(recording, path, *origin);
}

void placeAtCheck(const Recording& recording, Finding& finding, const std::optional<BackendFailure>& failure) {
    const auto suspects = suspectsToShow(recording, {.suspects = assertSuspectsOf(recording, failure).nodes});
    if (!suspects.empty()) placeAt(recording, finding, suspects.front().step);
}

}  // namespace

std::optional<BackendFailure> failureOf(const Recording& recording, const Finding& finding) {
    for (const auto& each : finding.showing) {
        const auto cause = stoppingCause(each);
        if (cause != Cause::backend_error && cause != Cause::raised_at_run && cause != Cause::suppressed_error)
            continue;
        auto failure = failureBehind(recording, each);
        if (!failure) continue;
        const auto* sign = signIn(failure->entry.exception, failure->entry.message);
        if (sign != nullptr && sign->blames_write && failure->suspects.empty() && given(failure->entry.traced))
            failure->suspects = writesToInputs(finishedGraph(recording, failure->entry.traced));
        return failure;
    }
    return std::nullopt;
}

std::optional<Site> raiserOf(const Recording& recording, const Finding& finding, const BackendFailure& failure) {
    const auto raised = callerPath(recording, failure.entry.raised_at);
    const auto is_border = [&](const Site& each) {
        return failure.entry.running
                   ? contains(each.at.path, "/torch/_inductor/output_code.py") || each.function.ends_with("call")
                   : each.function.ends_with("call_user_compiler");
    };
    const auto border = std::ranges::find_if(raised, is_border);
    const auto found = std::find_if(raised.begin(), border, [](const Site& each) {
        return each.isModels() && packageOf(each.at.path) != "triton" && packageOf(each.at.path) != "sympy" &&
               packageOf(each.at.path) != "networkx" && packageOf(each.at.path) != "filelock";
    });
    if (found == border) return std::nullopt;
    // A backward that is compiled later has no such border, and only the call of backward() is above it.
    const auto calls = pathOf(recording, finding.lead());
    const bool is_caller = border == raised.end() && std::ranges::count(calls, found->at, &Site::at) > 0;
    return is_caller ? std::nullopt : std::optional(*found);
}

std::vector<Node> suspectsToShow(const Recording& recording, const BackendFailure& failure) {
    constexpr std::size_t most_lines = 4;
    std::vector<Node> shown;
    std::vector<SourceLine> lines;
    for (const auto& each : failure.suspects) {
        const auto path = tracedPath(recording, each.step);
        if (path.empty()) continue;
        const auto& at = originIn(path) == nullptr ? path.front().at : originIn(path)->at;
        if (std::ranges::count(lines, at) > 0) continue;
        if (lines.size() == most_lines) return {};
        lines.push_back(at);
        shown.push_back(each);
    }
    return shown;
}

Finding slowRunFinding(const Recording& recording, Topic topic, CompileId compile, StepId step) {
    const auto& code = recording.original(compileOf(recording, compile).code);
    const auto call = compileCallOf(recording, compile);
    Finding finding{{},
                    ProblemKind::cost,
                    Cause::slow_run,
                    topic,
                    call.at.path.empty() ? recording.line(code.file, code.line) : call.at,
                    {},
                    nameOfCompiled(recording, compile)};
    if (given(step)) placeAt(recording, finding, step);
    finding.entry = compile;
    auto& row = finding.showing.emplace_back();
    row.kind = finding.kind;
    row.cause = finding.cause;
    row.code = code.id;
    row.compile = compile;
    row.step = step;
    row.file = finding.at.file;
    row.line = finding.at.line;
    return finding;
}

bool isLateDeviceAssert(const Recording& recording, const std::vector<Finding>& others) {
    const auto is_assert = [](std::string_view exception, std::string_view message) {
        const auto* sign = signIn(exception, message);
        return sign != nullptr && sign->topic == Topic::device_assert;
    };
    const auto tells_it = [&](const Finding& each) {
        return is_assert(each.lead().exception, each.lead().message.text);
    };
    return recording.facts().graphs > 0 && is_assert({}, recording.facts().died_of) &&
           std::ranges::none_of(others, tells_it);
}

void placeInBackend(const Recording& recording, Finding& finding) {
    if (finding.topic == Topic::double_backward || finding.topic == Topic::donated_buffer) finding.stage = "aot";
    const bool has_raised =
        finding.topic == Topic::exception || finding.topic == Topic::operands || finding.topic == Topic::tracer_fault;
    if (finding.topic != Topic::backend && !has_raised) return;
    const auto failure = failureOf(recording, finding);
    if (const auto fault = kernelFaultOf(recording, finding.lead(), failure)) {
        finding.topic = Topic::own_kernel;
        finding.stage = failure ? failure->entry.stage : "";
        finding.at = fault->at;
        finding.function = fault->kernel;
        return;
    }
    if (!failure) {
        const auto& lead = finding.lead();
        const auto* sign = has_raised ? signIn(lead.exception, lead.message.text) : nullptr;
        if (sign != nullptr && sign->topic == Topic::autograd_rule && finding.kind == ProblemKind::error)
            finding.topic = sign->topic;
        if (sign == nullptr || sign->outside.empty() ||
            (sign->topic == Topic::saved_inplace && lead.context != "backward"))
            return;
        finding.topic = sign->topic;
        finding.stage = sign->outside;
        if (finding.topic == Topic::device_assert) placeAtCheck(recording, finding, failure);
        return;
    }
    finding.stage = failure->entry.stage;
    const auto raiser = raiserOf(recording, finding, *failure);
    // A custom operator's own code raises just as it would uncompiled.
    if (failure->entry.running && raiser) return;
    finding.topic = topicOf(recording, finding, *failure);
    if (finding.topic == Topic::compiler) return;
    if (finding.topic == Topic::device_assert) return placeAtCheck(recording, finding, failure);
    if (const auto suspects = suspectsToShow(recording, *failure); !suspects.empty())
        placeAt(recording, finding, suspects.front().step);
    if (finding.topic != Topic::own_backend) return;
    finding.at = raiser->at;
    finding.function = raiser->function;
}

}  // namespace unspool
