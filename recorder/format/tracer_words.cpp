#include "recorder/format/tracer_words.h"

#include <algorithm>
#include <array>
#include <map>

#include "recorder/format/limits.h"
#include "recorder/format/rows.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

using Sign = std::pair<std::string_view, Cause>;

constexpr std::array class_signs{
    Sign{"FailOnRecompileLimitHit", Cause::recompile_limit},
    Sign{"FailOnCacheLimitHit", Cause::recompile_limit},
    Sign{"RecompileLimitExceeded", Cause::recompile_limit},
    Sign{"CacheLimitExceeded", Cause::recompile_limit},
    Sign{"RecompileError", Cause::guard_failed},
    Sign{"BackendCompilerFailed", Cause::backend_error},
    Sign{"InductorError", Cause::backend_error},
    Sign{"ConstraintViolationError", Cause::constraint},
    Sign{"GuardOnDataDependentSymNode", Cause::data_dependent},
    Sign{"ArgsMismatchError", Cause::binding},
    Sign{"ObservedException", Cause::user_exception},
    Sign{"TorchRuntimeError", Cause::tensor_error},
};

/// Looked for in a message's first line, in lower case, across the supported versions.
constexpr std::array word_signs{
    Sign{"recompile limit exceeded", Cause::recompile_limit},
    Sign{"size_limit reached", Cause::recompile_limit},
    Sign{"recompile_limit reached", Cause::recompile_limit},
    Sign{"skip_frame()", Cause::skip_frame},
    Sign{"graph_break", Cause::explicit_break},
    Sign{"step_unsupported()", Cause::explicit_break},
    Sign{"data-dependent", Cause::data_dependent},
    Sign{"data dependent", Cause::data_dependent},
    Sign{"generic_jump", Cause::data_dependent},
    Sign{"dynamic control flow", Cause::data_dependent},
    Sign{"dynamic shape operator", Cause::data_dependent},
    Sign{"dynamic shaping", Cause::data_dependent},
    Sign{"tensor.item", Cause::data_dependent},
    Sign{"tolist", Cause::data_dependent},
    Sign{"torch._check", Cause::data_dependent},
    Sign{"observed exception", Cause::user_exception},
    Sign{"backend compiler", Cause::backend_error},
    Sign{"constraints violated", Cause::constraint},
    Sign{"bind arguments", Cause::binding},
    Sign{"fake tensor call", Cause::tensor_error},
};

}  // namespace

std::optional<Cause> causeOfClass(const std::function<bool(std::string_view)>& is_a) {
    for (const auto& [name, cause] : class_signs) {
        if (is_a(name)) return cause;
    }
    return std::nullopt;
}

Cause causeOfWords(std::string_view message) {
    const auto words = lowered(firstLine(message));
    for (const auto& [sign, cause] : word_signs) {
        if (contains(words, sign)) return cause;
    }
    return Cause::unsupported;
}

std::string withoutAppendix(std::string_view message) {
    for (const auto* appendix : {"\nfrom user code:", "\nSet TORCHDYNAMO_VERBOSE", "\nSet TORCH_LOGS"})
        message = message.substr(0, message.find(appendix));
    return cut(trimmed(message), limits::message, limits::cut_mark);
}

std::string messagePart(std::string_view message, std::string_view wanted) {
    static const std::map<std::string_view, std::string_view> parts{
        {"Explanation:", "explanation"},
        {"Hint:", "hints"},
        {"Context:", "context"},
        {"Developer debug context:", "context"},
        {"For more details about this graph break, please visit:", "link"}};
    std::string found;
    std::string_view current;
    for (auto line : split(message.substr(0, message.find("\n*** While handling")), '\n')) {
        line = trimmed(line);
        const auto label = std::ranges::find_if(parts, [&](const auto& each) { return line.starts_with(each.first); });
        if (label != parts.end()) {
            current = label->second;
            line = trimmed(line.substr(label->first.size()));
        }
        if (current == wanted && !line.empty()) {
            if (!found.empty()) found += label != parts.end() && current == "hints" ? hint_separator : '\n';
            found += line;
        }
        if (current == "link") break;
    }
    return found;
}

}  // namespace unspool
