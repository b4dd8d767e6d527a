#include "recorder/diagnosis/change_words.h"

#include "recorder/diagnosis/facts/messages.h"
#include "recorder/diagnosis/facts/settings.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

std::string modeName(const std::string& source) {
    if (source == "grad" || source == "inference") return source + " mode";
    return source.empty() ? "PyTorch's global state" : source;
}

std::string onOrOff(const std::string& value) {
    return value == "True" ? "on" : value == "False" ? "off" : value;
}

std::string describeKeys(const std::string& name, const Change& change) {
    if (change.was.empty() && change.now.empty()) return formatted("the keys of {} came in another order", name);
    return formatted("{}{}{}{}", name, change.now.empty() ? "" : " gained the key " + change.now,
                     change.now.empty() || change.was.empty() ? "" : ", and",
                     change.was.empty() ? "" : " lost the key " + change.was);
}

/// The setting, and its value.
std::pair<std::string, std::string> limitOf(const Recording& recording, const ProblemRow& problem) {
    const Settings settings(recording, problem.compile);
    const bool accumulated = says(problem.title + problem.context, Sign::accumulated_limit);
    if (!accumulated && settings.has("own_recompile_limit"))
        return {"the recompile_limit argument of torch.compile", settings.value("own_recompile_limit")};
    // A log has the limit that was in force, and not whether the setting or torch.compile's argument gave it.
    if (!accumulated && recording.facts().fromLog() && torchIsAtLeast(recording, 2, 12) &&
        settings.value("recompile_limit") != "8")
        return {"recompile_limit", settings.value("recompile_limit")};
    const auto name = accumulated ? settings.firstOf({"accumulated_recompile_limit", "accumulated_cache_size_limit"})
                                  : settings.firstOf({"recompile_limit", "cache_size_limit"});
    return {name.empty() ? "" : "torch._dynamo.config." + name, settings.value(name)};
}

}  // namespace

std::string subjectOf(const Recording& recording, const Change& change) {
    auto name = nameOfValue(recording, change.source, change.guarded);
    switch (change.aspect) {
        case Aspect::mode: return modeName(change.source);
        case Aspect::size: return formatted("{}.size({})", name, change.dimension);
        case Aspect::stride: return name + ".stride()";
        case Aspect::rank: return name + ".shape";
        case Aspect::length: return formatted("len({})", name);
        case Aspect::inference: return name + ".is_inference()";
        case Aspect::dtype:
        case Aspect::device:
        case Aspect::layout:
        case Aspect::requires_grad: return formatted("{}.{}", name, word(change.aspect));
        default: return name;
    }
}

std::string describeChange(const Recording& recording, const Change& change) {
    const auto name = subjectOf(recording, change);
    const bool differs = change.was != change.now;
    switch (change.aspect) {
        case Aspect::keys: return describeKeys(name, change);
        case Aspect::presence:
            return name + (change.now.empty() ? " no longer exists" : " has been set since the first call began");
        case Aspect::backend: return "the function was compiled again with another backend, or other options";
        case Aspect::aliasing:
            return change.was == "apart"
                       ? "one tensor was passed as two of its inputs: " + plainName(change.now)
                       : formatted("{} and {} were one object, and are now two", name, plainName(change.was));
        case Aspect::identity:
            if (change.type == wrapped_function) return name + " is another function";
            if (differs && !change.now.empty()) break;
            return formatted("{} is a new {}", name,
                             change.type.empty()     ? "object"
                             : change.type == "type" ? "class"
                                                     : change.type);
        case Aspect::type:
            if (differs) break;
            return formatted("{} is of a new class, though its name is still {}", name, change.type);
        case Aspect::mode:
            if (!differs) return name + " changed";
            return formatted("{} was {}, and is now {}", name, onOrOff(change.was), onOrOff(change.now));
        case Aspect::condition:
        case Aspect::unknown:
            return change.check.empty() ? "a guard failed, which was not recorded"
                                        : "a guard failed, which PyTorch words as: " + inUsersWords(change.check);
        default: break;
    }
    if (change.was.empty())
        return change.now.empty() ? name + " changed" : formatted("{} changed, and is now {}", name, change.now);
    return change.now.empty() ? formatted("{} is no longer {}", name, change.was)
                              : formatted("{} was {}, and is now {}", name, change.was, change.now);
}

std::string nameOfLimit(const Recording& recording, const ProblemRow& problem) {
    return limitOf(recording, problem).first;
}

std::string describeLimit(const Recording& recording, const ProblemRow& problem) {
    const auto [name, value] = limitOf(recording, problem);
    const auto which = name.empty() ? ""
                       : name.starts_with("the")
                           ? formatted(", torch.compile(recompile_limit={}), which overrules the setting", value)
                           : formatted(", {} = {}", name, value);
    const auto& code = recording.code(problem.code);
    const auto function = given(problem.compile) ? nameOfCompiled(recording, problem.compile)
                                                 : withoutLocals(recording.original(code.id).qualname);
    return formatted("{} then hit the recompile limit{}. {}",
                     given(code.original) ? formatted("The rest of {}, from line {},", function, code.line) : function,
                     which,
                     problem.kind == ProblemKind::error ? "Here that is an error."
                                                        : "Later calls that match no graph run uncompiled.");
}

int valueOfLimit(const Recording& recording, const ProblemRow& problem) {
    return std::atoi(limitOf(recording, problem).second.c_str());
}

}  // namespace unspool
