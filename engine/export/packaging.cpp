#include "engine/export/packaging.h"

#include "recorder/format/formatted.h"

namespace unspool::exporting {

using namespace python;

void watchPackaging(Context& context, backend::Watcher& backend, Call& call) {
    auto& tables = *context.tables;
    auto& writer = tables.writer;
    const auto module = call.argument(0, "gm"_py);
    const auto graph = peek(module, "_graph"_py);
    if (!graph) return;

    const auto stack = capture::CallStack::here();
    const auto& code = tables.codes.named("torch._inductor.aot_compile");
    CompileRow row;
    row.id = writer.next<CompileId>();
    row.code = code.row.id;
    row.label = formatted("package {}", ++context.packages);
    row.function = "AOTInductor";
    row.fullgraph = true;
    row.engine = EngineKind::export_;
    row.began = writer.now();
    row.caller = tables.callers.store(stack);
    writer.append(row);

    const auto step_of = [&](Handle node) {
        const auto* origin = context.origins.find(node);
        return origin == nullptr ? StepId{} : origin->site.step;
    };
    AttemptRow attempt{writer.next<AttemptId>(), row.id, 1};
    writer.append(attempt);
    capture::FxGraphs graphs(writer, {.attempt = attempt.id, .compile = row.id}, graph, {.step_of = step_of});
    graphs.finish(module);
    attempt.graph = graphs.root();
    attempt.ending = AttemptEnding::finished;
    writer.append(attempt);
    {
        const capture::Tables::Tracing position(tables, [&] { return capture::TracePosition{row.id, row.engine}; });
        backend.compileBegan(row.id, row.code, row.label);
        backend.watchBackend(call, graphs, module, call.argument(SIZE_MAX, "options"_py));
    }

    row.state = CompileState::compiled;
    if (const auto exception = call.exception()) {
        ProblemRow problem;
        describeFailure(exception, problem);
        const bool is_stopped = causeOfFailure(exception, {}) == Cause::interrupted;
        row.state = is_stopped ? CompileState::interrupted : CompileState::failed;
        problem.kind = ProblemKind::error;
        problem.cause = is_stopped ? Cause::interrupted : Cause::backend_error;
        problem.compile = row.id;
        problem.code = row.code;
        if (const auto* at = tables.callers.blamed(stack)) {
            problem.file = tables.codes.of(at->code).row.file;
            problem.line = at->line;
        }
        writer.count(std::move(problem));
    }
    row.ended = writer.now();
    writer.append(row);
    writer.storeCounts();
}

}  // namespace unspool::exporting
