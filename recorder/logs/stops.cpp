#include "recorder/logs/stops.h"

#include "recorder/diagnosis/wording.h"
#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/format/tracer_words.h"

namespace unspool::logs {
namespace {

std::string_view afterLast(std::string_view text, std::string_view mark) {
    const auto at = text.rfind(mark);
    return at == std::string_view::npos ? "" : text.substr(at + mark.size());
}

/// "time.time", but "print" and "Random.random".
std::string nameOfBuiltin(std::string_view module, std::string_view qualname) {
    const bool stands_alone =
        contains(qualname, ".") || isOneOf(module, {"", "None", "builtins"}) || module.starts_with('<');
    return (stands_alone ? "" : std::string(module) + ".") + std::string(qualname);
}

Callee skippedFunctionIn(std::string_view message) {
    const auto qualname = between(message, "qualname: ", ",");
    auto path = between(message, "filename: `", "`");
    if (path.empty()) path = between(message, "` in file `", "`");
    if (!path.empty() || !contains(message, "the builtin"))
        return {std::string(qualname), std::string(path), Cause::rule};
    return {nameOfBuiltin(between(message, "module: ", ","), qualname), {}, Cause::c_function};
}

/// As PyTorch 2.4 to 2.6 word it.
Callee calleeInOneLine(std::string_view line) {
    if (line.starts_with("builtin: ")) return {std::string(between(line, " ", " ")), {}, Cause::c_function};
    if (contains(line, "skip function "))
        return {std::string(between(line, "skip function ", " ")), std::string(between(line, " in file ", "'")),
                Cause::rule};
    if (contains(line, "inline in skipfiles: "))
        return {std::string(between(line, "skipfiles: ", " ")),
                std::string(between(between(line, "| ", ","), " ", "\n")), Cause::rule};
    auto name = between(line, "unsupported builtin ", ". ");
    for (const std::string_view module : {"None.", "builtins."}) {
        if (name.starts_with(module)) name.remove_prefix(module.size());
    }
    return {std::string(name), {}, Cause::c_function};
}

}  // namespace

bool Stop::isBreak() const {
    return isOneOf(exception, {"", "Unsupported", "UserError", "StepUnsupported", "SkipFrame"});
}

Cause Stop::cause() const {
    const auto is_a = [&](std::string_view name) {
        return exception == name || (name == "ObservedException" && exception.starts_with("Observed"));
    };
    if (exception == "KeyboardInterrupt") return Cause::interrupted;
    if (const auto known = causeOfClass(is_a)) return *known;
    if (exception == "TritonMissing") return Cause::backend_error;
    const bool is_deliberate = isBreak() || exception == "UncapturedHigherOrderOpError";
    return is_deliberate ? causeOfWords(message) : Cause::tracer_fault;
}

Stop readBreak(std::string_view text) {
    constexpr std::string_view stack = "\nUser code traceback:";
    auto words = between(between(text, "Reason: ", stack), "", "\nStack variable source attribution:");
    // A newer PyTorch first says what it did about the break.
    const auto title = words.substr(0, words.find("\n  Explanation:"));
    const auto preamble = title.size() < words.size() ? title.substr(0, title.rfind('\n') + 1) : "";
    words.remove_prefix(preamble.size());
    return {withoutAppendix(words),
            {},
            {},
            framesPrintedIn(afterLast(text, stack)),
            contains(preamble, "skipping the rest")};
}

Stop readFailure(const Json& metrics, std::string_view traceback) {
    constexpr std::string_view stack = "\nfrom user code:";
    const auto reason = textOf(metrics, "fail_reason");
    auto type = textOf(metrics, "fail_type");
    type = type.substr(type.find_last_of(".'", type.size() - 3) + 1);  // "<class 'torch._dynamo.exc.Unsupported'>"
    Stop stop{withoutAppendix(reason), cut(between(type, "", "'"), limits::value_text, "")};
    stop.traceback = traceback.substr(traceback.size() - std::min(traceback.size(), limits::message));
    stop.frames = framesPrintedIn(afterLast(traceback, stack));
    for (const auto* mark : {"\nOriginal traceback:", "\nFound from :"}) {
        if (stop.frames.empty()) stop.frames = framesPrintedIn(afterLast(reason, mark));
    }
    if (const auto path = textOf(metrics, "fail_user_frame_filename"); stop.frames.empty() && !path.empty())
        stop.frames.push_back({path, {}, lineNumberIn(textOf(metrics, "fail_user_frame_lineno"))});
    return stop;
}

std::optional<Callee> calleeIn(std::string_view message) {
    const auto title = firstLine(message);
    const auto context = messagePart(message, "context");
    Callee found;
    if (containsAny(title, {"torch.compiler.disable()", "torch._dynamo.disable()"})) {
        found = {std::string(between(message, "<function ", " at ")), {}, Cause::disabled};
        if (found.qualname.empty()) found.qualname = "a function";
    } else if (contains(title, "marked as skipped")) {
        found = skippedFunctionIn(message);
    } else if (context.starts_with("builtin print ")) {
        found = {"print", {}, Cause::c_function};
    } else if (context.starts_with("Called `time.")) {
        found = {std::string(between(context, "`", "(")), {}, Cause::c_function};
    } else if (context.starts_with("method: <") && contains(title, "Logger")) {
        found = {"Logger." + std::string(between(context, ">.", ",")), {}, Cause::unsupported};
    } else {
        found = calleeInOneLine(title);
        if (title.starts_with("builtin: ") && found.qualname != "print") return std::nullopt;
    }
    found.qualname = cut(firstLine(found.qualname), limits::value_text, "");
    return found.qualname.empty() ? std::nullopt : std::optional(found);
}

BackendFault backendFaultOf(const Stop& stop) {
    BackendFault fault;
    std::string_view words = stop.message;
    if (words.starts_with("backend=")) {
        fault.backend = between(firstLine(words), "'", "'");
        words.remove_prefix(std::min(firstLine(words).size() + 1, words.size()));
    }
    const auto type = between(firstLine(words), "", ": ");
    const bool is_typed = type.size() < firstLine(words).size() && std::ranges::all_of(type, isWordLetter);
    fault.entry.exception = is_typed ? std::string(type) : stop.exception;
    fault.entry.message = words.substr(is_typed ? type.size() + 2 : 0);
    // The message may hold a traceback of its own, such as that of a worker.
    const auto printed = std::string_view(stop.traceback).substr(0, stop.traceback.rfind(stop.exception + ": "));
    fault.raised = framesPrintedIn(afterLast(printed, "Traceback (most recent call last):"));
    if (stop.exception != "BackendCompilerFailed" || (fault.raised.empty() && fault.backend == "inductor"))
        fault.entry.stage = "inductor";
    for (const auto& each : fault.raised) {
        if (contains(each.path, "/torch/_functorch/")) fault.entry.stage = "aot";
        if (contains(each.path, "/torch/_inductor/")) fault.entry.stage = "inductor";
        fault.entry.backward |= each.function == "_engine_run_backward";
    }
    return fault;
}

}  // namespace unspool::logs
