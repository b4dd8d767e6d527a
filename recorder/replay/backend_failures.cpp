#include "recorder/replay/backend_failures.h"

#include <algorithm>
#include <map>
#include <set>

#include "recorder/format/text.h"
#include "recorder/format/triton_error.h"
#include "recorder/replay/bundles.h"
#include "recorder/replay/cost_loops.h"

namespace unspool {

namespace {

struct Failures {
    explicit Failures(const Recording& recording) {
        const auto& database = recording.database();
        for (const auto compile :
             database.all<CompileId>("SELECT DISTINCT compile FROM bundle WHERE kind = 'failures'")) {
            for (auto& entry : bundled<FailureEntry>(database, compile, BundleKind::failures)) {
                auto& failure = given(entry.problem) ? by_problem[entry.problem] : by_compile[compile];
                failure = {std::move(entry), compile};
            }
        }
    }

    std::map<ProblemId, BackendFailure> by_problem;
    std::map<CompileId, BackendFailure> by_compile;
};

using Names = std::vector<std::string_view>;

const Names indexing_operators{"index",          "_unsafe_index", "index_put",     "index_put_", "embedding",
                               "embedding_bag",  "gather",        "scatter",       "scatter_",   "scatter_add",
                               "scatter_reduce", "index_select",  "index_add",     "index_copy", "take",
                               "take_along_dim", "nll_loss",      "cross_entropy", "one_hot"};

/// The operators that can have made a statement of a kernel, or an error from one.
Names operatorsBehind(const FailureEntry& entry) {
    if (entry.running && contains(entry.message, "index out of bounds")) return indexing_operators;
    if (entry.running && contains(entry.message, "ZeroDivision"))
        return {"div", "floordiv", "floor_divide", "mod", "remainder", "fmod"};
    if (entry.operation == "to_dtype") return {"convert_element_type", "_to_copy"};
    if (entry.operation.ends_with("div")) return {"div", "floor_divide"};
    if (entry.operation == "constant") return {"full", "scalar_tensor"};
    if (entry.operation.empty()) return {};
    return {entry.operation};
}

std::string_view lineRunning(const FailureEntry& entry, const Listing& listing) {
    const auto lines = split(listing.text, '\n');
    if (!entry.running || entry.line < 1 || entry.line > std::ssize(lines)) return {};
    return trimmed(lines[static_cast<std::size_t>(entry.line - 1)]);
}

bool checksResult(const FailureEntry& entry, const Listing& listing) {
    const auto statement = lineRunning(entry, listing);
    return statement.starts_with("assert_") && contains(statement, "(buf");
}

std::vector<const Kernel*> kernelsBlamed(const FailureEntry& entry, const Listing& listing) {
    const auto lines = split(listing.text, '\n');
    const auto quotes = tritonErrorIn(entry.message).quotes;
    const auto quoted = quotes.empty() ? "" : quotes.front().function;
    std::vector<const Kernel*> blamed;
    for (const auto& kernel : listing.kernels) {
        if (entry.running) {
            // What a call gave is checked on the lines after it.
            if (kernel.call_line <= entry.line) blamed.assign(1, &kernel);
            continue;
        }
        // The wrapper's copy of a kernel of the program's has a number after its name.
        bool holds =
            (entry.statement.empty() && contains(entry.message, kernel.name + "(")) ||
            (!quoted.empty() && (kernel.name == quoted || kernel.name.substr(0, kernel.name.rfind('_')) == quoted));
        for (int line = kernel.first_line; !entry.statement.empty() && line < kernel.last_line && !holds; ++line)
            holds = trimmed(lines[static_cast<std::size_t>(line)]) == entry.statement;
        if (holds) blamed.push_back(&kernel);
    }
    if (entry.running && !blamed.empty() && blamed.front()->call_line != entry.line && !checksResult(entry, listing))
        blamed.clear();
    return blamed;
}

/// Inductor copies a Triton kernel of the program's into its wrapper, under a comment that says from where.
std::string originalOf(const Kernel& kernel, const Listing& listing) {
    constexpr std::string_view remark = "# Original path: ";
    const auto lines = split(listing.text, '\n');
    for (auto line = std::min<std::ptrdiff_t>(kernel.first_line - 1, std::ssize(lines)); line-- > 0;) {
        const auto text = lines[static_cast<std::size_t>(line)];
        if (text.starts_with(remark)) return std::string(text.substr(remark.size()));
        if (text.starts_with("# kernel path:") || contains(text, " = async_compile.")) break;
    }
    return {};
}

bool takesIndices(const Node& node) {
    const auto name = operationOf(node);
    return (name == "getitem" || name == "setitem") && nodesIn(node.arguments).size() > (name == "getitem" ? 1U : 2U);
}

std::set<NodeId> narrowInKernels(const Recording& recording, BackendFailure& failure, const Graph& traced) {
    const auto stages = stagesOf(recording, failure.entry.traced);
    const auto stage = std::ranges::find(stages, failure.entry.listing, &StageView::listing);
    if (stage == stages.end()) return {};
    const auto listing = listingOf(recording, *stage);
    failure.wrapper_line = lineRunning(failure.entry, listing);
    const auto blamed = kernelsBlamed(failure.entry, listing);
    if (blamed.empty()) return {};
    failure.kernel = blamed.front()->name;
    failure.copied_from = originalOf(*blamed.front(), listing);
    failure.checks_result = checksResult(failure.entry, listing);

    const auto operators = operatorsBehind(failure.entry);
    const auto fits = [&](const Node& node) { return std::ranges::count(operators, operationOf(node)) > 0; };
    std::set<NodeId> nodes;
    std::set<NodeId> origins;
    for (const auto* kernel : blamed) {
        nodes.insert(kernel->nodes.begin(), kernel->nodes.end());
        origins.insert(kernel->origins.begin(), kernel->origins.end());
    }
    std::set<NodeId> narrowed;
    if (!nodes.empty()) {
        for (const auto& node : finishedGraph(recording, listing.optimised).nodes) {
            if (nodes.contains(node.id) && fits(node))
                std::ranges::copy(originsOf(recording, node.id), inserter(narrowed, narrowed.end()));
        }
    }
    if (!narrowed.empty()) return narrowed;
    // A cache keeps no nodes, so the tracer's own are asked.
    for (const auto& node : traced.nodes) {
        if (!isOperation(node) || (!origins.empty() && !origins.contains(node.id))) continue;
        const bool is_called = contains(failure.kernel + ".", "." + operationOf(node) + ".");
        const bool indexes = contains(failure.entry.message, "index out of bounds") && takesIndices(node);
        if (fits(node) || is_called || indexes) narrowed.insert(node.id);
    }
    return narrowed.empty() ? origins : narrowed;
}

}  // namespace

std::string operationOf(const Node& node) {
    constexpr std::string_view key = R"("name":")";
    constexpr std::string_view operators = "torch.ops.";
    const auto at = node.target.find(key);
    if (at == std::string::npos) return {};
    auto name = std::string_view(node.target).substr(at + key.size());
    name = name.substr(0, name.find('"'));
    if (name.starts_with(operators) && std::ranges::count(name, '.') > 3) name = name.substr(0, name.rfind('.'));
    return std::string(name.substr(name.rfind('.') + 1));
}

std::vector<Node> checksOnDeviceIn(const Graph& graph) {
    const Names asserting{"_assert_async", "multinomial", "binary_cross_entropy"};
    std::vector<Node> found;
    std::ranges::copy_if(graph.nodes, back_inserter(found), [&](const Node& node) {
        const auto name = isOperation(node) ? operationOf(node) : "";
        return !name.empty() && (std::ranges::count(indexing_operators, name) > 0 ||
                                 std::ranges::count(asserting, name) > 0 || takesIndices(node));
    });
    return found;
}

std::string shortNameOf(const Node& node) {
    auto name = operationOf(node);
    return name == "getitem" ? "indexing" : name == "setitem" ? "assignment by index" : name;
}

std::string ownWordsOf(std::string_view exception, std::string_view message) {
    constexpr std::size_t longest = 320;
    const auto lines = split(trimmed(message), '\n');
    auto words = lines.empty() ? std::string_view() : lines.front();
    if (const auto output = message.find("\nOutput:"); output != std::string_view::npos) {
        const auto said = split(trimmed(message.substr(output + std::string_view("\nOutput:").size())), '\n');
        const auto error = std::ranges::find_if(said, [](std::string_view each) { return contains(each, "error: "); });
        words = said.empty() ? "the compiler failed without a word" : said.front();
        if (error != said.end() && !error->starts_with("collect2"))
            words = error->substr(error->find("error: ") + std::string_view("error: ").size());
    } else if (const auto triton = tritonErrorIn(message); !triton.quotes.empty()) {
        return (exception.empty() ? "" : "CompilationError: ") +
               (triton.reason.empty() ? "Triton gives no reason" : cut(triton.reason, longest, "…"));
    } else if (exception == "SubprocException") {
        // A worker sends its traceback.
        words = lines.empty() ? words : lines.back();
    }
    // A C++ kernel begins with its own file and line.
    if (const auto place = words.find(".cpp:");
        words.starts_with("kernel, ") && place != std::string_view::npos && contains(words.substr(place), ", "))
        words.remove_prefix(words.find(", ", place) + 2);
    for (const auto* aside : {" Hint: ", " (unhinted: ", " (Could this error message"})
        words = words.substr(0, words.find(aside));
    words = trimmed(words);
    if (words.ends_with(':')) words.remove_suffix(1);
    if (words.empty() || exception.empty()) return std::string(words.empty() ? exception : words);
    return std::string(exception) + ": " + cut(words, longest, "…");
}

std::optional<BackendFailure> failureBehind(const Recording& recording, const ProblemRow& problem) {
    const auto& failures = recording.derived<Failures>();
    std::optional<BackendFailure> failure;
    if (failures.by_problem.contains(problem.id)) {
        failure = failures.by_problem.at(problem.id);
    } else if (problem.kind != ProblemKind::recompile && failures.by_compile.contains(problem.compile)) {
        failure = failures.by_compile.at(problem.compile);
    }
    if (!failure || !given(failure->entry.traced)) return failure;

    auto traced = finishedGraph(recording, failure->entry.traced);
    const auto listed = nodesListed(failure->entry.origins);
    auto suspects = std::set(listed.begin(), listed.end());
    if (suspects.empty() && failure->entry.listing > 0) suspects = narrowInKernels(recording, *failure, traced);
    for (const auto& node : traced.nodes) {
        if (suspects.erase(node.id) > 0 && isOperation(node)) failure->suspects.push_back(node);
    }
    // What is left is in the body of a higher-order operator.
    for (const auto id : failure->suspects.empty() ? suspects : std::set<NodeId>()) {
        for (auto& node : finishedGraph(recording, recording.get<NodeRow>(id).graph).nodes) {
            if (suspects.contains(node.id) && isOperation(node)) failure->suspects.push_back(std::move(node));
        }
        break;
    }
    return failure;
}

std::vector<SettingEntry> changedSettingsOf(const Recording& recording, CompileId compile) {
    return bundled<SettingEntry>(recording.database(), compile, BundleKind::settings);
}

}  // namespace unspool
