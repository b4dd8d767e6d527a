#include "recorder/diagnosis/rules/rules.h"

#include <algorithm>
#include <array>
#include <variant>

#include "recorder/diagnosis/facts/exports.h"
#include "recorder/diagnosis/topics.h"

namespace unspool {
namespace {

// The first match wins. The cause is asked first, then the function called, and then PyTorch's id or words.
constexpr std::array export_matches{matchDeclaredSize, matchExportData, matchExportClass,  matchExportState,
                                    matchLowering,     matchDataGuard,  matchExportFailure};
constexpr std::array blocker_matches{
    matchStrictOutput, matchBackend,      matchConstraint, matchGivingUp,  matchDataSize,    matchBranch,
    matchScalar,       matchDataParallel, matchOptimizer,  matchOutput,    matchRefusedCall, matchMark,
    matchTensorHook,   matchByName,       matchMisuse,     matchException, matchTracerFault, matchUntraceable};

template <class Matches, class Subject>
std::optional<Topic> firstMatch(const Matches& matches, const Recording& recording, const Subject& subject) {
    for (const auto match : matches) {
        if (const auto topic = match(recording, subject)) return topic;
    }
    return std::nullopt;
}

using AnyRule = std::variant<Rule*, BreakRule*, RecompileRule*>;

struct RuleEntry {
    AnyRule rule;
    std::vector<Topic> topics;
};

AnyRule ruleFor(Topic topic) {
    using enum Topic;
    static const std::vector<RuleEntry> rules{
        {readBranch, {branch, while_loop, random_branch, number_branch, data_operator}},
        {readCheck, {assertion}},
        {readScalar, {scalar, logged_scalar}},
        {readDataSize, {data_sized}},
        {readOutput, {print, logging, warning}},
        {readTraining,
         {backward, autograd_grad, module_hook, tensor_hook, optimizer, scheduler, new_parameter, new_leaf}},
        {readHigherOrder, {control_flow}},
        {readMark, {forbidden, disabled, explicit_break}},
        {tellException, {exception, operands, numpy_operand}},
        {tellMisuse, {double_backward, donated_buffer, wrapper_prefix}},
        {tellTracerFault, {tracer_fault}},
        {tellDeclaredSize, {constraint, narrowed_size, size_relation}},
        {tellAutomaticSize, {automatic_size}},
        {tellLostRange, {lost_range}},
        {tellExportRaised, {export_raised}},
        {tellDataGuard, {data_guard}},
        {tellExportData, {fake_data}},
        {tellExportClass, {unknown_input, unknown_output}},
        {tellExportState, {mutation, leaked_fake}},
        {tellLowering, {lowering}},
        {tellRefusedInput, {refused_input}},
        {tellExportFailure, {export_failed}},
        {tellBackend,
         {backend, backend_limit, compiler, saved_inplace, wrong_fake, kernel_error, autograd_rule, no_derivative,
          own_backend}},
        {tellWrongResult, {wrong_result, rounding, not_compared}},
        {tellSlowCompile, {unrolled_loop, repeated_block}},
        {tellSlowerThanEager, {slower_than_eager}},
        {tellCudaGraphSkipped, {cuda_graph_skipped}},
        {tellCudaGraphRecordedAgain, {cuda_graph_recorded_again}},
        {tellOverwrittenOutput, {overwritten_output}},
        {tellOwnKernel, {own_kernel}},
        {tellDeviceAssert, {device_assert}},
        {tellDataParallel, {data_parallel}},
        {tellNotCompiled, {skipped_frame, never_called, bypassed, switched_off}},
        {readSizeChange, {size, size_one, size_condition, fixed_size, parameter_size}},
        {readTensorChange, {rank, stride, dtype, requires_grad, mode, inference_tensor, aliasing}},
        {readValueChange, {training, flag, number, attribute, key, constant, optimizer_setting, guard}},
        {readObjectChange, {length, keys, new_object, type, hooks, compiled_again}},
        {tellHazard, {frozen, late_hook, cached, generator}},
    };
    const auto found =
        std::ranges::find_if(rules, [&](const auto& each) { return std::ranges::count(each.topics, topic) > 0; });
    return found == rules.end() ? AnyRule(readUntraceable) : found->rule;
}

}  // namespace

BreakRule* breakRuleFor(Topic topic) {
    const auto rule = ruleFor(topic);
    return std::holds_alternative<BreakRule*>(rule) ? std::get<BreakRule*>(rule) : nullptr;
}

void applyRule(FindingTeller& teller) {
    const auto rule = teller.lead.cause == Cause::missing_kernel ? tellExportData : ruleFor(teller.finding.topic);
    if (const auto* for_break = std::get_if<BreakRule*>(&rule)) return tellBreak(teller, *for_break);
    if (const auto* for_change = std::get_if<RecompileRule*>(&rule)) return tellRecompile(teller, *for_change);
    std::get<Rule*>(rule)(teller);
    if (onnxRecovered(teller.recording, teller.lead)) {
        teller.told.notes.emplace_back("torch.onnx.export went on with a strict export, which captured the model.");
    } else if (isOnnxAttempt(teller.path) && teller.finding.problems.size() > 1) {
        teller.told.notes.emplace_back("torch.onnx.export then tried another way, which failed too.");
    }
}

Topic topicOfSkip(const Recording& recording, const ProblemRow& problem) {
    if (const auto topic = firstMatch(export_matches, recording, problem)) return *topic;
    return firstMatch(std::array{matchNotCompiled, matchHazard}, recording, problem).value_or(Topic::skipped_frame);
}

Topic topicOfBlocker(const Recording& recording, const Obstacle& obstacle) {
    if (const auto topic = firstMatch(export_matches, recording, obstacle.row)) return *topic;
    return firstMatch(blocker_matches, recording, obstacle).value_or(Topic::unsupported);
}

}  // namespace unspool
