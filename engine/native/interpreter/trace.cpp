#include "engine/native/interpreter/trace.h"

#include <fmt/format.h>

#include "engine/native/values/contents.h"

namespace unspool::native {

Trace*& activeTrace() {
    static Trace* active = nullptr;
    return active;
}

Trace::Trace(Options chosen, std::shared_ptr<Journal> journal) : options(std::move(chosen)) {
    if (!journal) return;
    scribe = std::make_unique<Scribe>(std::move(journal), options.subject, options.fullgraph, outside, graphs, frames);
    if (options.recompile) scribe->recompiled(*options.recompile);
}

Break Trace::here(Obstacle obstacle, ProblemKind kind) {
    Break found{.obstacle = std::move(obstacle), .step = steps};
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
        found.obstacle.context += fmt::format("{}at {}:{}", found.obstacle.context.empty() ? "" : ", ",
                                              python::text((*inner)->live.code()->co_filename), (*inner)->line());
    }
    const bool repeats =
        kind == ProblemKind::break_ && std::ranges::any_of(breaks, [&](const Break& each) {
            return each.line == found.line && each.obstacle.type == found.obstacle.type && each.file == found.file;
        });
    if (scribe && !repeats) {
        found.problem = scribe->problem(kind, found.obstacle, kind == ProblemKind::break_);
        found.step = raw(found.problem.step);
    }
    return found;
}

void Trace::stop(Break found) {
    if (fatal) raiseFatal();
    if (options.fullgraph && !options.forecast) {
        auto error = untraced(fromModule<"unspool._tracer.outcome", "graph_break">(), describe(found));
        abort(std::move(found), std::move(error));
    }
    if (stops++ == 0) guards_before_break = outside.guards().checks.size();
    const auto earlier = std::ranges::find_if(breaks, [&](const Break& each) {
        return each.line == found.line && each.obstacle.type == found.obstacle.type && each.file == found.file;
    });
    if (earlier == breaks.end()) {
        breaks.push_back(std::move(found));
    } else {
        ++earlier->count;
    }
    cutGraphs();
    runDeferred();
}

void Trace::abort(Break found, Object error) {
    found.problem.kind = ProblemKind::error;
    found.problem.exception = python::typeName(error);
    ending = std::move(found);
    fatal = std::move(error);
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
          untraced(fromModule<"unspool._tracer.outcome", "LimitError">(), string(message)));
}

void Trace::raiseFatal() {
    PyErr_SetNone(fromModule<"unspool._tracer.outcome", "Unwinding">().ptr());
    throw Raised{};
}

NodeIndex Trace::addNode(Node node, Handle result, bool symbolic) {
    const auto made = graphs.add(graphs.current(), std::move(node));
    if (scribe) scribe->nodeMade(graphs.current(), made, result, symbolic);
    return made;
}

void Trace::endGraph(Handle outputs) {
    const auto graph = graphs.current();
    const auto output = graphs.end(outputs);
    if (!scribe) return;
    scribe->nodeMade(graph, output, {}, false);
    scribe->graphEnded(graph);
}

void Trace::cutGraphs() {
    if (graphs.depth() == 1 && graphs[graphs.current()].operations == 0) return;
    while (graphs.depth() > 0) {
        auto& graph = graphs[graphs.current()];
        graph.nested = false;
        endGraph(graphs.liveResults());
        if (!options.keep_examples) graph.examples.clear();
    }
    first_node = graphs.nodeCount();
    graphs.begin(false);
}

void Trace::runDeferred() {
    for (const auto& each : std::exchange(deferred, {}))
        untraced(fromModule<"unspool._tracer.probes", "apply">(), each);
}

bool Trace::isFixed(Handle value) {
    if (!isConstant(value)) return false;
    if (!graphs.hasSymbols()) return true;
    if (familyOf(value) == Family::atom) return !graphs.isSymbol(value);
    const auto contents = contentsOf(value);
    return std::ranges::all_of(items(contents), [this](PyObject* each) { return isFixed(each); });
}

Object describe(const Break& found) {
    const auto& obstacle = found.obstacle;
    std::vector<Object> hints;
    hints.reserve(obstacle.hints.size());
    for (const auto& each : obstacle.hints) hints.push_back(string(each));
    return pack(string(obstacle.type), string(word(obstacle.cause)), string(obstacle.context),
                string(obstacle.explanation), tupleOf(hints), string(found.function), string(found.file),
                number(found.line), number(found.step), number(found.count));
}

}  // namespace unspool::native
