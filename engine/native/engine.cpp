#include "engine/native/engine.h"

#include "engine/capture/handlers.h"
#include "engine/native/calls/call.h"
#include "engine/native/calls/operation.h"
#include "engine/native/cpython/python_half.h"
#include "engine/native/interpreter/frames.h"
#include "engine/native/trace/obstacles.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::native {
namespace {

/// The collector would run the finalisers of unrelated objects in the middle of the trace, as if it had called them.
/// Its threshold is used, and not its switch, which the program is more likely to look at or change.
class CollectorPause {
public:
    CollectorPause() : threshold_(firstThreshold()) { invokeWith(fromModule<"gc", "set_threshold">(), number(0)); }
    CollectorPause(const CollectorPause&) = delete;
    CollectorPause& operator=(const CollectorPause&) = delete;
    ~CollectorPause() {
        auto raised = PyErr_Occurred() == nullptr ? Object() : python::takeException();
        if (python::integer(firstThreshold()) == 0) python::call(fromModule<"gc", "set_threshold">(), threshold_);
        if (raised) python::raise(std::move(raised));
    }

private:
    static Object firstThreshold() {
        const auto all = python::call(fromModule<"gc", "get_threshold">());
        return items(all).empty() ? Object() : hold(items(all)[0]);
    }

    Object threshold_;
};

Object runProgram(Trace& trace, Handle function, Arguments arguments, Handle names) {
    trace.effects.handled_at_start = own(PyErr_GetHandledException());
    if (!trace.effects.handled_at_start) trace.effects.handled_at_start = none();
    probeCall(trace, pythonHalf().modes, {});
    for (std::size_t index = 0; index < arguments.all.size(); ++index)
        trace.outside.addArgument(arguments.all[index], static_cast<Py_ssize_t>(index),
                                  python::text(items(names)[index]));
    trace.outside.pin(function, isFunction(function) || PyMethod_Check(function.ptr()) ? "" : "L['self']");
    if (!bindsPlainly(trace, function)) trace.outside.useAll();
    const CollectorPause pause;
    const FrameHook hook(evaluateFrame);
    const Scoped tracing(mode(), Mode::tracing);
    auto result = call(trace, function, arguments);
    if (trace.fatal.error) Trace::raiseFatal();
    if (trace.pending.truth != no_node) trace.graphBreak(obstacles::dataRead(result));
    if (!items(trace.effects.set_variables).empty())
        trace.graphBreak(obstacles::unsupported("Leaving a context variable set"));
    if (trace.breaks.failed_operation) trace.graphBreak(*std::exchange(trace.breaks.failed_operation, std::nullopt));
    return result;
}

/// Ends the last graph, whose outputs are what the plan needs.
std::optional<ReplayPlan> finishGraph(Trace& trace, Handle result, std::vector<ProblemRow>& problems) {
    std::optional<ReplayPlan> plan;
    std::vector<Object> outputs;
    const auto output = [&](Handle value) -> std::optional<int> {
        const auto* binding = trace.graphs.find(value);
        if (binding == nullptr) return std::nullopt;
        outputs.push_back(referTo(binding->node));
        return static_cast<int>(outputs.size()) - 1;
    };
    try {
        if (trace.breaks.count == 0)
            plan.emplace(trace.outside, output, result, trace.effects.deferred,
                         static_cast<bool>(trace.options.dry_run));
    } catch (const Unrepeatable& escaped) {
        const bool is_generator =
            PyGen_Check(result.ptr()) && isFunction(trace.options.subject) &&
            member(result, "gi_code"_py).ptr() == PyFunction_GET_CODE(trace.options.subject.ptr());
        const Obstacle obstacle{
            is_generator ? Cause::generator : Cause::not_replayable,
            "The call leaves behind " + escaped.what,
            {},
            "It cannot be made again from the graph's outputs, so later calls run as plain Python."};
        if (trace.recorder) problems.push_back(trace.recorder->problem(ProblemKind::skip, obstacle, false));
    }
    trace.endGraph(plan ? tupleOf(outputs) : trace.graphs.liveResults());
    return plan;
}

ProblemRow problemOf(Trace& trace, Handle error) {
    if (trace.fatal.place) return trace.fatal.place->problem;
    const bool of_operation = trace.breaks.failed_operation && trace.breaks.failure.is(error) &&
                              trace.breaks.failed_operation->obstacle.cause == Cause::tensor_error;
    auto problem = of_operation                              ? trace.breaks.failed_operation->problem
                   : trace.progress.escaping.first.is(error) ? trace.progress.escaping.second.problem
                                                             : ProblemRow{};
    if (!given(problem.compile)) problem = trace.recorder->problem(ProblemKind::error, {}, false);
    problem.kind = ProblemKind::error;
    problem.block.clear();
    problem.explanation = problem.context = problem.hints = {};
    problem.cause = of_operation                                                     ? Cause::tensor_error
                    : PyErr_GivenExceptionMatches(error.ptr(), PyExc_Exception) != 0 ? Cause::user_exception
                                                                                     : Cause::interrupted;
    problem.exception = python::typeName(error);
    const auto words = python::text(untraced(pythonHalf().words_of, error));
    problem.title = cut(firstLine(words), limits::value_text, "…");
    problem.message.text = cut(words, limits::message, limits::cut_mark);
    return problem;
}

/// Dynamo cannot trace past a `raise` of the program's, so a forecast lists one even if it is caught.
bool isControlFlow(const Trace& trace, const ProblemRow& problem, Handle error) {
    const Untraced scope;
    return !trace.fatal.error && !(trace.options.forecast && problem.cause == Cause::user_exception) &&
           capture::isExpected(error);
}

std::vector<ProblemRow> breakProblems(const Trace& trace) {
    std::vector<ProblemRow> problems;
    for (const auto& each : trace.breaks.all()) {
        problems.push_back(each.problem);
        problems.back().count = each.count;
    }
    return problems;
}

}  // namespace

std::function<std::shared_ptr<SharedRecordingState>()>& currentRecording() {
    static auto& source = *new std::function<std::shared_ptr<SharedRecordingState>()>;
    return source;
}

Traced traceOnce(Handle function, Arguments arguments, Handle names, Options options) {
    Trace trace(std::move(options), currentRecording() ? currentRecording()() : nullptr);
    const Scoped active(activeTrace(), &trace);
    Traced traced;
    try {
        traced.result = runProgram(trace, function, arguments, names);
    } catch (...) {
        translateException();
        auto error = python::takeException();
        if (trace.fatal.error) error = trace.fatal.error;
        if (trace.options.dry_run) trace.outside.rollBack();
        if (trace.recorder) {
            auto problems = breakProblems(trace);
            if (auto problem = problemOf(trace, error); !isControlFlow(trace, problem, error))
                problems.push_back(std::move(problem));
            trace.recorder->conclude(std::move(problems), 0);
        }
        trace.runDeferred();
        python::raise(std::move(error));
        throw Raised{};
    }
    auto problems = breakProblems(trace);
    const auto last = trace.graphs.current();
    traced.entry = std::make_shared<Entry>();
    traced.entry->plan = finishGraph(trace, traced.result, problems);
    for (const auto each : trace.graphs[last].inputs) traced.entry->inputs.push_back(trace.graphs.node(each).source);
    const auto& graph = trace.graphs[last];
    for (std::size_t index = 0; index < graph.examples.size(); ++index) {
        if (graph.versions[index] < 0 ? trace.graphs.writes_in_place
                                      : graph.versions[index] != writeCount(graph.examples[index]))
            traced.entry->written.push_back(index);
    }
    auto& guards = trace.outside.guards();
    if (trace.recorder) trace.recorder->conclude(std::move(problems), guards.checks.size());
    if (trace.options.dry_run) trace.outside.rollBack();
    trace.runDeferred();

    // After a break the trace read a state that untraced code may have changed, which says nothing of a call's start.
    guards.decisive = trace.breaks.count == 0 ? guards.checks.size() : trace.breaks.guards_before_first;
    traced.entry->guards = std::move(guards);
    traced.graphs = std::move(trace.graphs);
    traced.breaks = trace.breaks.all();
    traced.steps = trace.progress.steps;
    traced.inlined_override = trace.effects.inlined_override;
    return traced;
}

}  // namespace unspool::native
