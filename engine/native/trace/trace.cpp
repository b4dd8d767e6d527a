#include "engine/native/trace/trace.h"

#include "engine/native/cpython/python_half.h"
#include "engine/native/values/contents.h"
#include "recorder/format/formatted.h"

namespace unspool::native {

Trace*& activeTrace() {
    static Trace* active = nullptr;
    return active;
}

Trace::Trace(Options chosen, std::shared_ptr<SharedRecordingState> shared) : options(std::move(chosen)) {
    if (!shared) return;
    recorder =
        std::make_unique<TraceRecorder>(std::move(shared), options.subject, options.fullgraph, outside, graphs, frames);
    if (options.recompile) recorder->recompiled(*options.recompile);
}

Break Trace::here(Obstacle obstacle, ProblemKind kind) {
    Break found{.obstacle = std::move(obstacle), .step = progress.steps};
    const auto* code = !frames.empty() ? frames.back()->blamed->live.code()
                       : isFunction(options.subject)
                           ? reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(options.subject.ptr()))
                           : nullptr;
    if (code != nullptr) {
        found.function = python::text(code->co_name);
        found.file = python::text(code->co_filename);
        found.line = frames.empty() ? code->co_firstlineno : frames.back()->blamed->line();
    }
    // The line to change may be far above the place itself, which is then the innermost one outside PyTorch.
    const auto inner = std::find_if(frames.rbegin(), frames.rend(), [](const Frame* each) { return each->blame > 0; });
    if (inner != frames.rend() && *inner != frames.back()->blamed && !found.obstacle.type.empty()) {
        found.obstacle.context += formatted("{}at {}:{}", found.obstacle.context.empty() ? "" : ", ",
                                            python::text((*inner)->live.code()->co_filename), (*inner)->line());
    }
    if (recorder && !(kind == ProblemKind::break_ && breaks.repeats(found))) {
        found.problem = recorder->problem(kind, found.obstacle, kind == ProblemKind::break_);
        found.step = raw(found.problem.step);
    }
    return found;
}

void Trace::graphBreak(Break found) {
    if (fatal.error) raiseFatal();
    if (options.fullgraph && !options.forecast) {
        auto error = untraced(pythonHalf().graph_break, toPython(found));
        abort(std::move(found), std::move(error));
    }
    if (breaks.count == 0) breaks.guards_before_first = outside.guards().checks.size();
    breaks.add(std::move(found));
    if (recorder) recorder->givesData();
    cutGraphs();
    runDeferred();
}

void Trace::abort(Break found, Object error) {
    found.problem.kind = ProblemKind::error;
    found.problem.exception = python::typeName(error);
    fatal = {std::move(error), std::move(found)};
    raiseFatal();
}

void Trace::exceed(const std::string& what) {
    const auto message = "the trace went past the native engine's limit of " + what;
    abort(here({Cause::trace_limit,
                "Past the limit of " + what,
                {},
                message + ".",
                {"Compile a smaller part of the program, such as the body of the loop."}},
               ProblemKind::error),
          untraced(pythonHalf().limit_error, string(message)));
}

void Trace::raiseFatal() {
    PyErr_SetNone(pythonHalf().unwinding.ptr());
    throw Raised{};
}

NodeIndex Trace::addNode(Node node, Handle result, bool symbolic) {
    const auto made = graphs.add(graphs.current(), std::move(node));
    if (recorder) recorder->nodeMade(graphs.current(), made, result, symbolic);
    return made;
}

void Trace::endGraph(Handle outputs) {
    const auto graph = graphs.current();
    const auto output = graphs.end(outputs);
    if (!recorder) return;
    recorder->nodeMade(graph, output, {}, false);
    recorder->graphEnded(graph);
}

void Trace::cutGraphs() {
    if (graphs.depth() == 1 && graphs[graphs.current()].operations == 0) return;
    while (graphs.depth() > 0) {
        auto& graph = graphs[graphs.current()];
        graph.nested = false;
        endGraph(graphs.liveResults());
        if (!options.keep_examples) graph.examples.clear();
    }
    breaks.first_node = graphs.nodeCount();
    graphs.begin(false);
}

void Trace::runDeferred() {
    for (const auto& each : std::exchange(effects.deferred, {})) untraced(pythonHalf().apply, each);
}

bool Trace::isFixed(Handle value) {
    if (!isConstant(value)) return false;
    if (!graphs.hasSymbols()) return true;
    if (familyOf(value) == Family::atom) return !graphs.isSymbol(value);
    const auto contents = contentsOf(value);
    return std::ranges::all_of(items(contents), [this](PyObject* each) { return isFixed(each); });
}

}  // namespace unspool::native
