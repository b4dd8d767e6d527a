// Sorts recompiles by what changed.

#include <algorithm>

#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/format/wire.h"

namespace unspool {
namespace {

bool isTraining(const Change& change) {
    return change.aspect == Aspect::value && change.source.ends_with(".training");
}

bool isNumber(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789.e+-") == std::string_view::npos;
}

/// The native engine, and format 1, give only the words.
Change changeInWords(const ProblemRow& problem) {
    Change change{Aspect::value, problem.guard, 0, problem.was, problem.now};
    change.check = problem.guard;
    change.guarded = problem.step;
    const auto subject = std::string_view(problem.guard);
    if (const auto size = subject.rfind(".size("); size != std::string_view::npos && isNumber(problem.now)) {
        change.aspect = Aspect::size;
        change.source = subject.substr(0, size);
        change.dimension = std::atoi(std::string(between(subject.substr(size), "(", ")")).c_str());
    } else if (problem.was.empty() && problem.now.empty()) {
        change.aspect = Aspect::condition;
    }
    for (const auto& [ending, aspect] :
         {std::pair(".dtype", Aspect::dtype), std::pair(".device", Aspect::device), std::pair(".shape", Aspect::rank),
          std::pair(".stride()", Aspect::stride), std::pair(".requires_grad", Aspect::requires_grad)}) {
        if (!subject.ends_with(ending)) continue;
        change.aspect = aspect;
        change.source = subject.substr(0, subject.rfind(ending));
    }
    return change;
}

Topic topicOfValue(const Change& change) {
    const auto is_flag = [](const std::string& text) { return text == "True" || text == "False" || text == "None"; };
    if (isTraining(change)) return Topic::training;
    if (contains(change.source, "param_groups")) return Topic::optimizer_setting;
    if (is_flag(change.was) || is_flag(change.now)) return Topic::flag;
    if (change.was_dynamic && containsAny(change.check, {"<", ">", "%", "!="})) return Topic::guard;
    if (!isNumber(change.now.empty() ? change.was : change.now)) return Topic::constant;
    return change.holder == Holder::module ? Topic::attribute : Topic::number;
}

Topic topicOfSize(const Change& change) {
    if (change.type.ends_with("Parameter")) return Topic::parameter_size;
    if (change.now == "0" || change.now == "1") return Topic::size_one;
    return change.was_dynamic && !contains(change.check, "size mismatch") ? Topic::size_condition : Topic::size;
}

}  // namespace

std::vector<Change> changesOf(const ProblemRow& problem) {
    auto changes = takeEntries<Change>(problem.changes.text);
    if (changes.empty()) return {changeInWords(problem)};
    if (auto& first = changes.front();
        first.check.starts_with("not ___dict_contains('") && first.check.ends_with(".__dict__)")) {
        first.aspect = Aspect::presence;
        first.source = formatted("{}.{}", between(first.check, "', ", ".__dict__)"), between(first.check, "'", "'"));
        first.now = "set";
    }
    // A mode changes requires_grad and dtypes with it, and evaluating changes `training` along with the mode.
    const auto rank = [](const Change& each) { return isTraining(each) ? 2 : each.aspect == Aspect::mode ? 1 : 0; };
    const auto best = std::ranges::max_element(changes, {}, rank);
    const auto named = changes.front().aspect;
    // A parameter's fixed sizes fix those of whatever it is combined with.
    const auto of_parameter = std::ranges::find_if(
        changes, [](const Change& each) { return each.aspect == Aspect::size && each.type.ends_with("Parameter"); });
    if (named == Aspect::size && of_parameter != changes.end())
        std::rotate(changes.begin(), of_parameter, of_parameter + 1);
    if (named == Aspect::mode || named == Aspect::requires_grad || named == Aspect::inference || named == Aspect::dtype)
        std::rotate(changes.begin(), best, best + 1);
    return changes;
}

bool sharesWrapper(const Recording& recording, const ProblemRow& problem) {
    if (recording.facts().fromLog()) return changesOf(problem).front().type == wrapped_function;
    const auto& now = compileOf(recording, problem.compile).function;
    const auto& earlier = compileOf(recording, problem.earlier).function;
    return !now.empty() && !earlier.empty() && now != earlier;
}

std::string libraryThatCalls(const Recording& recording, const ProblemRow& problem) {
    const auto path =
        callerPath(recording, given(problem.caller) ? problem.caller : compileOf(recording, problem.compile).caller);
    const auto* caller = originIn(path);
    return caller != nullptr && caller->owner == Owner::library ? packageOf(caller->at.path) : "";
}

bool equatesSizes(const Change& change) {
    return contains(change.check, "] == ") && !containsAny(change.check, {"%", "//"}) && change.check.ends_with(']');
}

Topic topicOfChange(const Change& change) {
    if (contains(change.source, "_hooks") || contains(change.check, "_hooks")) return Topic::hooks;
    switch (change.aspect) {
        case Aspect::size: return topicOfSize(change);
        case Aspect::rank: return Topic::rank;
        case Aspect::stride: return Topic::stride;
        case Aspect::dtype:
        case Aspect::device:
        case Aspect::layout: return Topic::dtype;
        case Aspect::requires_grad: return Topic::requires_grad;
        case Aspect::inference: return Topic::inference_tensor;
        case Aspect::mode: return Topic::mode;
        case Aspect::value: return topicOfValue(change);
        case Aspect::type:
            if (change.was == "None" || change.now == "None") return Topic::flag;
            return change.was == change.now ? Topic::new_object : Topic::type;
        case Aspect::identity: return Topic::new_object;
        case Aspect::length: return change.type == counted_keys ? Topic::keys : Topic::length;
        case Aspect::keys: return Topic::keys;
        case Aspect::presence: return change.now.empty() ? Topic::keys : Topic::flag;
        case Aspect::aliasing: return Topic::aliasing;
        case Aspect::backend: return Topic::compiled_again;
        case Aspect::condition:
            return containsAny(change.check, {".size(", ".stride("}) ? Topic::size_condition : Topic::guard;
        case Aspect::unknown: break;
    }
    return Topic::guard;
}

}  // namespace unspool
