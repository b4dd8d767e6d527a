#include "engine/dynamo/run_errors.h"

#include "engine/capture/exception_words.h"
#include "engine/capture/handlers.h"
#include "engine/capture/literal.h"
#include "engine/capture/node_stack.h"
#include "engine/dynamo/exceptions.h"
#include "engine/python/frame.h"
#include "engine/python/traceback.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

/// The wrapper of a disabled function has the same name in some versions, but nothing to clean up.
bool isCompiledCall(Handle code) {
    const auto names = peek(code, "co_varnames"_py);
    return text(peek(code, "co_filename"_py)).ends_with("/_dynamo/eval_frame.py") &&
           std::ranges::any_of(items(names), [](PyObject* each) { return text(each) == "cleanups"; });
}

std::string wordsOf(Handle exception) {
    return inherits(exception, "TorchDynamoException")
               ? messageOf(exception)
               : capture::wordsOf(exception) + capture::causesOfTritonError(exception);
}

bool passedThroughCompiledCall(const capture::CallStack& stack) {
    return std::ranges::any_of(stack.entries, isCompiledCall, &capture::CallStack::Entry::code);
}

}  // namespace

Object RunErrors::leavingCall() {
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_GetExcInfo(&type, &value, &traceback);
    const std::array held{own(type), own(value), own(traceback)};
    if (!present(value)) return {};
    const auto frame = currentFrame();
    return peek(traceback, "tb_frame"_py).is(frame) && isCompiledCall(codeOf(frame)) ? held[1] : Object();
}

// A wrapper that returns early has not made its `cleanups`, and passes only once.
Object RunErrors::runningCall() {
    auto frame = currentFrame();
    return variableNamed(frame, "cleanups"_py) ? frame : Object();
}

Object RunErrors::fatal() {
    const Handle last = PySys_GetObject("last_value");
    // An interactive session and a test runner set it too, and go on.
    const auto entry =
        present(last) && PyExceptionInstance_Check(last.ptr()) ? own(PyException_GetTraceback(last.ptr())) : Object();
    const bool reached_top = present(entry) && !callerOf(peek(entry, "tb_frame"_py));
    return reached_top && PySys_GetObject("ps1") == nullptr && !isInterruption(last) ? hold(last) : Object();
}

std::string RunErrors::fingerprintOf(Handle exception) {
    return formatted("{} {}", static_cast<void*>(exception.ptr()), typeName(exception));
}

void RunErrors::left(Handle exception, std::string_view during) {
    auto refusal = std::exchange(refusal_, std::nullopt);
    if (isInterruption(exception) || inherits(exception, "StopIteration")) return;
    if (!inherits(exception, "TorchDynamoException") && capture::isExpected(exception)) return;
    const auto stack = capture::CallStack::of(exception);
    const auto* at = context_.callers.blamed(stack);
    const bool known = last_ == fingerprintOf(exception);
    // It is forgotten once it has left the outermost call: the next exception may have its address.
    const auto outer_calls = capture::CallStack::here().entries;
    const auto depth = std::ranges::count_if(outer_calls, isCompiledCall, &capture::CallStack::Entry::code);
    last_ = depth > (during == "call" ? 1 : 0) ? fingerprintOf(exception) : "";
    escaped_ = fingerprintOf(exception);
    if (known || at == nullptr) return;

    const auto words = wordsOf(exception);
    const bool forbidden = contains(words, "'fail_on_recompile'");
    auto problem = forbidden && refusal ? *std::move(refusal) : ProblemRow{};
    const auto& code = context_.codes.of(at->code);
    problem.kind = ProblemKind::error;
    problem.cause = forbidden ? Cause::guard_failed : Cause::raised_at_run;
    if (!given(problem.code)) problem.code = code.row.id;
    problem.file = code.row.file;
    problem.line = at->line;
    problem.title = cut(firstLine(words), limits::value_text, "…");
    problem.message.text = words;
    problem.exception = typeName(exception);
    problem.traceback.text =
        printedFramesOf(exception, true) + formatted("{}: {}\n", problem.exception, firstLine(words));
    problem.context = during;
    problem.caller = context_.callers.store(stack);
    for (const auto& each : capture::stackOfNode(capture::nodeThatRaised(exception))) {
        auto& file = context_.codes.files().at(own(PyUnicode_DecodeFSDefault(each.path.c_str())));
        problem.caller = context_.callers.add({{}, problem.caller, each.function, file.row.id, each.line, {}});
        if (!file.row.user) continue;
        problem.file = file.row.id;
        problem.line = each.line;
    }
    context_.callers.keepSources(stack);
    problem.id = context_.writer.count(problem);
    context_.backend.raised(exception, problem);
}

void RunErrors::programDied(Handle exception) {
    auto stack = capture::CallStack::of(exception);
    // Before PyTorch 2.5 there is nowhere to see it leave. Or it was caught, and raised again later.
    if (escaped_ != fingerprintOf(exception) && passedThroughCompiledCall(stack)) left(exception, "call");
    auto& writer = context_.writer;
    context_.callers.keepSources(stack);
    writer.append(MetaRow{"died_of", formatted("{}: {}", typeName(exception), wordsOf(exception))});
    writer.append(MetaRow{"died_at", std::to_string(raw(context_.callers.store(stack)))});
    if (escaped_ == fingerprintOf(exception) || last_ == fingerprintOf(exception))
        writer.append(MetaRow{"died_in_compiled", "1"});
}

}  // namespace unspool::dynamo
