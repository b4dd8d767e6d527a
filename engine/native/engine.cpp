#include "engine/native/engine.h"

#include "engine/native/calls/call.h"
#include "engine/native/calls/operation.h"
#include "engine/native/interpreter/frames.h"
#include "engine/native/interpreter/obstacles.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::native {
namespace {

/// The collector would run the finalisers of unrelated objects in the middle of the trace, as if it had called them.
class CollectorPause {
public:
    CollectorPause() : was_on_(PyGC_Disable() != 0) {}
    CollectorPause(const CollectorPause&) = delete;
    CollectorPause& operator=(const CollectorPause&) = delete;
    ~CollectorPause() {
        if (was_on_) PyGC_Enable();
    }

private:
    bool was_on_;
};

Object runProgram(Trace& trace, Handle function, Arguments arguments, Handle names) {
    trace.handled_at_start = own(PyErr_GetHandledException());
    if (!trace.handled_at_start) trace.handled_at_start = none();
    probeCall(trace, fromModule<"unspool._tracer.modes", "modes">(), {});
    for (std::size_t index = 0; index < arguments.all.size(); ++index)
        trace.outside.addArgument(arguments.all[index], static_cast<Py_ssize_t>(index),
                                  python::text(items(names)[index]));
    trace.outside.pin(function, isFunction(function) || PyMethod_Check(function.ptr()) ? "" : "L['self']");
    if (!bindsPlainly(trace, function)) trace.outside.useAll();
    const CollectorPause pause;
    const FrameHook hook(evaluateFrame);
    const Scoped tracing(mode(), Mode::tracing);
    auto result = call(trace, function, arguments);
    if (trace.fatal) Trace::raiseFatal();
    if (trace.truth != no_node) trace.stop(obstacles::dataRead(result));
    if (!items(trace.set_variables).empty()) trace.stop(obstacles::unsupported("Leaving a context variable set"));
    if (trace.failed_operation) trace.stop(*std::exchange(trace.failed_operation, std::nullopt));
    return result;
}

/// Ends the last graph, whose outputs are what the recipe needs.
std::optional<Recipe> finishGraph(Trace& trace, Handle result, std::vector<ProblemRow>& problems) {
    std::optional<Recipe> recipe;
    std::vector<Object> outputs;
    const auto output = [&](Handle value) -> std::optional<int> {
        const auto* binding = trace.graphs.find(value);
        if (binding == nullptr) return std::nullopt;
        outputs.push_back(referTo(binding->node));
        return static_cast<int>(outputs.size()) - 1;
    };
    try {
        if (trace.stops == 0)
            recipe.emplace(trace.outside, output, result, trace.deferred, static_cast<bool>(trace.options.dry_run));
    } catch (const Unrepeatable& escaped) {
        const bool is_generator =
            PyGen_Check(result.ptr()) && isFunction(trace.options.subject) &&
            member(result, "gi_code"_py).ptr() == PyFunction_GET_CODE(trace.options.subject.ptr());
        const Obstacle obstacle{
            is_generator ? Cause::generator : Cause::not_replayable,
            "The call leaves behind " + escaped.what,
            {},
            "It cannot be made again from the graph's outputs, so later calls run as plain Python."};
        if (trace.scribe) problems.push_back(trace.scribe->problem(ProblemKind::skip, obstacle, false));
    }
    trace.endGraph(recipe ? tupleOf(outputs) : trace.graphs.liveResults());
    return recipe;
}

ProblemRow problemOf(Trace& trace, Handle error) {
    if (trace.ending) return trace.ending->problem;
    const bool of_operation = trace.failed_operation && trace.failure.is(error) &&
                              trace.failed_operation->obstacle.cause == Cause::tensor_error;
    auto problem = of_operation                     ? trace.failed_operation->problem
                   : trace.escaping.first.is(error) ? trace.escaping.second.problem
                                                    : ProblemRow{};
    if (!given(problem.compile)) problem = trace.scribe->problem(ProblemKind::error, {}, false);
    problem.kind = ProblemKind::error;
    problem.block.clear();
    problem.cause = of_operation                                                     ? Cause::tensor_error
                    : PyErr_GivenExceptionMatches(error.ptr(), PyExc_Exception) != 0 ? Cause::user_exception
                                                                                     : Cause::interrupted;
    problem.exception = python::typeName(error);
    const auto words = python::text(untraced(fromModule<"unspool._tracer.outcome", "words_of">(), error));
    problem.title = cut(firstLine(words), limits::value_text, "…");
    problem.message.text = cut(words, limits::message, limits::cut_mark);
    return problem;
}

std::vector<ProblemRow> breakProblems(const Trace& trace) {
    std::vector<ProblemRow> problems;
    for (const auto& each : trace.breaks) {
        problems.push_back(each.problem);
        problems.back().count = each.count;
    }
    return problems;
}

}  // namespace

std::function<std::shared_ptr<Journal>()>& journalSource() {
    static auto& source = *new std::function<std::shared_ptr<Journal>()>;
    return source;
}

Traced traceOnce(Handle function, Arguments arguments, Handle names, Options options) {
    Trace trace(std::move(options), journalSource() ? journalSource()() : nullptr);
    const Scoped active(activeTrace(), &trace);
    Traced traced;
    try {
        traced.result = runProgram(trace, function, arguments, names);
    } catch (...) {
        translateException();
        auto error = python::takeException();
        if (trace.fatal) error = trace.fatal;
        if (trace.options.dry_run) trace.outside.rollBack();
        if (trace.scribe) {
            auto problems = breakProblems(trace);
            problems.push_back(problemOf(trace, error));
            trace.scribe->conclude(std::move(problems), 0);
        }
        trace.runDeferred();
        python::raise(std::move(error));
        throw Raised{};
    }
    auto problems = breakProblems(trace);
    const auto last = trace.graphs.current();
    traced.entry = std::make_shared<Entry>();
    traced.entry->recipe = finishGraph(trace, traced.result, problems);
    for (const auto each : trace.graphs[last].inputs) traced.entry->inputs.push_back(trace.graphs.node(each).source);
    const auto& graph = trace.graphs[last];
    for (std::size_t index = 0; index < graph.examples.size(); ++index) {
        if (graph.versions[index] < 0 ? trace.graphs.writes_in_place
                                      : graph.versions[index] != writeCount(graph.examples[index]))
            traced.entry->written.push_back(index);
    }
    auto& guards = trace.outside.guards();
    if (trace.scribe) trace.scribe->conclude(std::move(problems), guards.checks.size());
    if (trace.options.dry_run) trace.outside.rollBack();
    trace.runDeferred();

    // After a break the trace read a state that untraced code may have changed, which says nothing of a call's start.
    guards.decisive = trace.stops == 0 ? guards.checks.size() : trace.guards_before_break;
    traced.entry->guards = std::move(guards);
    traced.graphs = std::move(trace.graphs);
    traced.breaks = std::move(trace.breaks);
    traced.steps = trace.steps;
    traced.inlined_override = trace.inlined_override;
    return traced;
}

}  // namespace unspool::native
