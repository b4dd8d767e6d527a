#include "engine/backend/failures.h"

#include <charconv>
#include <fstream>

#include "engine/backend/compile_log.h"
#include "engine/capture/exception_words.h"
#include "engine/capture/literal.h"
#include "engine/python/frame.h"
#include "engine/python/traceback.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/format/triton_error.h"

namespace unspool::backend {

using namespace python;

namespace {

/// Outermost first.
std::vector<Object> chainOf(Handle exception) {
    constexpr std::size_t longest = 8;
    std::vector<Object> chain;
    for (auto each = hold(exception);
         present(each) && PyExceptionInstance_Check(each.ptr()) && chain.size() < longest;) {
        chain.push_back(each);
        const auto inner = peek(each, "inner_exception"_py);
        each = present(inner) ? inner : earlierThan(each);
    }
    return chain;
}

/// What a frame was given to work on. A local of the same name may be left over from a loop that has ended.
std::vector<Object> nodesHandledBy(Handle frame) {
    const auto code = codeOf(frame);
    const auto names = variableNames(code);
    const auto count =
        std::min(static_cast<std::size_t>(smallInteger(peek(code, "co_argcount"_py))), items(names).size());
    for (PyObject* each : items(names).first(count)) {
        const auto name = text(each);
        if (name != "n" && name != "node" && name != "match") continue;
        const auto value = hold(variableNamed(frame, each));
        if (inherits(value, "BaseSchedulerNode")) return nodesBehind(value);
        if (inherits(value, "Node") && peek(value, "graph"_py)) return {value};
        const auto matched = inherits(value, "Match") ? peek(value, "nodes"_py) : Object();
        std::vector<Object> nodes;
        for (PyObject* node : items(matched)) nodes.push_back(hold(node));
        return nodes;
    }
    return {};
}

void readFrame(Handle frame, const Lineage& lineage, const std::string& backward_stack, FailureEntry& failure) {
    const auto path = text(peek(codeOf(frame), "co_filename"_py));
    if (contains(path, "/torch/_functorch/")) failure.stage = "aot";
    if (contains(path, "/torch/_inductor/")) failure.stage = "inductor";
    if (text(peek(codeOf(frame), "co_name"_py)) == "_engine_run_backward") {
        failure.backward = true;
        failure.origins = joinedIds(lineage.madeUnder(backward_stack));
    }
    const auto nodes = nodesHandledBy(frame);
    std::vector<NodeId> origins;
    for (const auto& node : nodes) std::ranges::copy(lineage.originsOf(node), back_inserter(origins));
    if (origins.empty()) return;
    failure.origins = joinedIds(origins);
    const auto target = peek(nodes.front(), "target"_py);
    failure.operation = nodes.size() == 1 && inherits(target, "OpOverload") ? capture::callableName(target) : "";
}

std::string lineOfFile(const std::string& path, int number) {
    std::ifstream file(path);
    std::string line;
    while (number > 0 && std::getline(file, line)) --number;
    return number == 0 ? std::string(trimmed(line)) : "";
}

}  // namespace

FailureEntry readFailure(Handle exception, const Lineage& lineage, const std::string& backward_stack,
                         capture::Callers& callers) {
    FailureEntry failure;
    const auto chain = chainOf(exception);
    const auto wraps = [](const Object& each) {
        return present(peek(each, "inner_exception"_py)) || inherits(each, "Unsupported");
    };
    const auto plain = std::ranges::find_if_not(chain, wraps);
    const auto& own_words = plain == chain.end() ? chain.back() : *plain;
    failure.exception = typeName(own_words);
    failure.message = cut(
        std::string(trimmed(text(attempt(PyObject_Str(own_words.ptr()))))) + capture::causesOfTritonError(own_words),
        limits::message, limits::cut_mark);
    const auto stack = capture::CallStack::of(own_words);
    failure.raised_at = callers.store(stack);
    callers.keepSources(stack);

    for (const auto& each : chain) {
        for (const auto& passed : framesPassedBy(each)) readFrame(passed.frame, lineage, backward_stack, failure);
        if (each.is(own_words)) break;
    }
    return failure;
}

std::string statementRefused(const std::string& message) {
    constexpr std::string_view source = ".cpp:";
    if (const auto quotes = tritonErrorIn(message).quotes; !quotes.empty()) return quotes.front().statement;
    // A C++ compiler gives a file and a line, also where the error itself is in a header.
    for (const auto line : split(message, '\n')) {
        const auto at = line.find(source);
        int number = 0;
        if (at != std::string_view::npos && line.starts_with('/') && !contains(line, "warning:"))
            std::from_chars(line.data() + at + source.size(), line.data() + line.size(), number);
        if (number > 0) return lineOfFile(std::string(line.substr(0, at + source.size() - 1)), number);
    }
    return {};
}

}  // namespace unspool::backend
