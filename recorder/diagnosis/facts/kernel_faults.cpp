#include "recorder/diagnosis/facts/kernel_faults.h"

#include <algorithm>
#include <charconv>
#include <functional>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/format/triton_error.h"

namespace unspool {
namespace {

/// Inductor's copy of a kernel has its name and a number.
bool namesKernel(std::string_view quoted, std::string_view kernel) {
    return quoted.starts_with(kernel) &&
           quoted.find_first_not_of("_0123456789", kernel.size()) == std::string_view::npos;
}

/// The line of a file that has the quoted statement, as far below a `def` as the quote says. Zero if there is none.
int lineOfQuote(const Recording& recording, FileId file, const TritonQuote& quote, std::string_view function) {
    if (!given(file)) return 0;
    const auto& lines = recording.source(file);
    const auto depth = static_cast<std::size_t>(quote.line) - 1;
    for (std::size_t index = 0; index + depth < lines.size(); ++index) {
        const auto line = trimmed(lines[index]);
        if (line.starts_with("def ") && trimmed(lines[index + depth]) == quote.statement &&
            (function.empty() || namesKernel(function, between(line, "def ", "("))))
            return static_cast<int>(index + depth + 1);
    }
    return 0;
}

struct WrittenKernel {
    std::string name;
    SourceLine at;
};

std::optional<WrittenKernel> kernelBehind(const Recording& recording, const TritonError& error,
                                          const std::optional<BackendFailure>& failure) {
    if (failure && !failure->copied_from.empty()) {
        const std::string_view place = failure->copied_from;
        const auto colon = std::min(place.rfind(':'), place.size() - 1);
        SourceLine at{{}, std::string(place.substr(0, colon))};
        std::from_chars(place.data() + colon + 1, place.data() + place.size(), at.line);
        at.file = recording.database()
                      .first<FileId>("SELECT id FROM file WHERE path = ? ORDER BY id DESC", at.path)
                      .value_or(FileId{});
        return WrittenKernel{failure->kernel.substr(0, failure->kernel.rfind('_')), std::move(at)};
    }
    if (error.quotes.empty()) return std::nullopt;
    const auto& quote = error.quotes.front();
    for (const auto id :
         recording.database().all<CodeId>("SELECT DISTINCT code FROM verdict WHERE cause = ?", Cause::triton_kernel)) {
        const auto& code = recording.code(id);
        if (namesKernel(quote.function, code.name) ||
            (quote.function.empty() && lineOfQuote(recording, code.file, quote, code.name) > 0))
            return WrittenKernel{code.name, recording.line(code.file, code.line)};
    }
    return std::nullopt;
}

}  // namespace

std::optional<KernelFault> kernelFaultOf(const Recording& recording, const ProblemRow& problem,
                                         const std::optional<BackendFailure>& failure) {
    const auto& message = failure ? failure->entry.message : problem.message.text;
    auto error = tritonErrorIn(message);
    const auto kernel = error.quotes.empty() ? std::nullopt : kernelBehind(recording, error, failure);
    if (!kernel) return std::nullopt;
    // In the wrapper's copy, each helper has the name of its kernel after its own.
    const auto suffix = failure && !failure->kernel.empty() ? "_" + failure->kernel : "";
    for (auto& quote : error.quotes) {
        for (auto* text : {&quote.function, &quote.statement}) {
            while (!suffix.empty() && contains(*text, suffix)) text->erase(text->find(suffix), suffix.size());
        }
    }
    KernelFault fault{kernel->name, ownWordsOf({}, message), error.quotes.front().statement, kernel->at, {}};
    // The way may go on into Triton's own functions. The last line that is the author's is the one to mend.
    for (const auto& quote : error.quotes) {
        const int line = lineOfQuote(recording, kernel->at.file, quote,
                                     &quote == error.quotes.data() ? kernel->name : quote.function);
        if (line == 0) break;
        if (&quote == error.quotes.data() + 1) fault.call = fault.at;
        fault.at.line = line;
        fault.statement = quote.statement;
    }
    if (failure) fault.launches = failure->suspects;
    return fault;
}

AssertSuspects assertSuspectsOf(const Recording& recording, const std::optional<BackendFailure>& failure) {
    AssertSuspects found;
    const auto graphs = numberedGraphs(recording);
    const auto is_blocking = [](const SettingEntry& each) {
        return each.name == "CUDA_LAUNCH_BLOCKING" && each.value == "\"1\"";
    };
    found.was_blocking =
        !graphs.empty() &&
        std::ranges::any_of(changedSettingsOf(recording, failure ? failure->compile : graphs.back().compile),
                            is_blocking);
    if (failure && given(failure->entry.traced)) {
        found.nodes = checksOnDeviceIn(finishedGraph(recording, failure->entry.traced));
        const auto was_running = [&](const Node& each) {
            return std::ranges::count(failure->suspects, each.id, &Node::id) > 0;
        };
        if (found.was_blocking && std::ranges::any_of(found.nodes, was_running))
            std::erase_if(found.nodes, std::not_fn(was_running));
        if (found.was_blocking && found.nodes.empty()) found.nodes = failure->suspects;
    }
    if (found.was_blocking || !found.nodes.empty()) return found;
    for (const auto& each : graphs)
        std::ranges::move(checksOnDeviceIn(finishedGraph(recording, each.id)), back_inserter(found.nodes));
    return found;
}

}  // namespace unspool
