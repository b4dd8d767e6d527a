#include "engine/export/export_trace.h"

#include <algorithm>

#include "engine/capture/literal.h"
#include "engine/capture/privacy.h"
#include "engine/capture/targets.h"
#include "engine/python/frame.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool::exporting {

using namespace python;

namespace {

/// A module's hooks run outside its `forward`, so a trace's outermost frame is PyTorch's call of the model.
bool callsModule(Handle code) {
    return text(peek(code, "co_name"_py)) == "_call_impl" &&
           text(peek(code, "co_filename"_py)).ends_with("/nn/modules/module.py");
}

bool changesConstant(Handle node) {
    const auto arguments = peek(node, "_args"_py);
    if (items(arguments).empty() || text(peek(items(arguments)[0], "op"_py)) != "get_attr") return false;
    const auto name = capture::callableName(peek(node, "target"_py));
    return name.substr(0, name.find('.')).ends_with('_') && !contains(name, "detach_");
}

}  // namespace

ExportTrace::ExportTrace(Context& context, Handle model, Handle arguments, Handle keywords)
    : context_(context),
      writer_(context.tables->writer),
      model_(hold(model)),
      forward_(forwardOf(context.tables->codes, model)) {
    row_.id = writer_.next<CompileId>();
    row_.code = forward_.row.id;
    row_.label = formatted("export {}", ++context.exports);
    row_.fullgraph = true;
    row_.engine = EngineKind::export_;
    row_.began = writer_.now();
    row_.caller = context.tables->callers.store(capture::CallStack::here());
    row_.function = std::string(typeName(model)) + ".forward";
    writer_.append(row_);

    for (const auto& each : inputsOf(forward_, arguments, keywords)) {
        capture::noteArgument(writer_.screen(), each.value);
        findUnknownParts(each.value, each.name, unknown_inputs_);
    }
}

capture::TracePosition ExportTrace::position() const {
    return {row_.id, row_.engine, run_ ? run_->graphs->root() : GraphId{}, site().step};
}

Interest ExportTrace::interestIn(Handle code) {
    const auto* raw = reinterpret_cast<PyCodeObject*>(code.ptr());
    const auto path = text(raw->co_filename);
    const auto name = text(raw->co_name);
    const auto& files = context_.tables->codes.files();
    if (name == "<module>" || path.starts_with("<frozen importlib")) return Interest::hides;
    if (files.isInTorch(path)) {
        if (name == "__torch_function__" || name == "__torch_dispatch__" || path.ends_with("/_dynamo/convert_frame.py"))
            return Interest::hides;
        if (path.ends_with("/sym_node.py") || path.ends_with("/symbolic_shapes.py")) return Interest::leaf;
        const bool is_layer =
            contains(path, "/nn/modules/") && !path.ends_with("/module.py") && !name.starts_with("__");
        return is_layer || callsModule(code) ? Interest::steps : Interest::none;
    }
    if (contains(path, "-packages/sympy/") || contains(path, "-packages/mpmath/")) return Interest::leaf;
    return (files.isUsers(path) || contains(path, "-packages/")) && !contains(path, "/unspool/_") &&
                   !path.starts_with("<eval_with_key")
               ? Interest::steps
               : Interest::none;
}

void ExportTrace::beginRun(const std::vector<Input>& arguments) {
    if (run_) {
        run_->graphs->close(model_);
        run_->row.ending = AttemptEnding::restarted;
        run_->row.reason = "export runs the model again";
        writer_.append(run_->row);
    }
    const AttemptRow row{writer_.next<AttemptId>(), row_.id, run_ ? run_->row.number + 1 : 1};
    writer_.append(row);
    run_ = std::make_unique<Run>(Run{row});
    graph_ = std::exchange(next_graph_, {});
    const auto step_of = [this](Handle node) {
        const auto* origin = context_.origins.find(node);
        return origin == nullptr ? StepId{} : origin->site.step;
    };
    const auto sources = sourcesOfTensors(model_, arguments);
    std::map<const PyObject*, TextId> by_node;
    for (const auto& [tensor, node] : inputs_) {
        if (const auto found = sources.find(tensor.ptr()); found != sources.end())
            by_node[node.ptr()] = writer_.text(found->second);
    }
    const auto source_of = [by_node = std::move(by_node)](Handle node) {
        const auto found = by_node.find(node.ptr());
        return found == by_node.end() ? TextId{} : found->second;
    };
    run_->graphs =
        std::make_unique<capture::FxGraphs>(writer_, GraphRow{.attempt = row.id, .compile = row_.id}, graph_,
                                            capture::FxGraphs::Maker{.source_of = source_of, .step_of = step_of});
    run_->row.graph = run_->graphs->root();
    run_->values = std::make_unique<Values>(writer_, context_.tables->codes, *run_->graphs, model_);
    for (const auto& [tensor, node] : std::exchange(inputs_, {})) run_->values->tensorMadeBy(tensor, node);
}

void ExportTrace::entered(Handle frame) {
    const bool is_running = run_ && run_->frames;
    if (callsModule(codeOf(frame)) == is_running) return;
    if (is_running) {
        run_->frames->enter(frame);
    } else if (identityOfModule(variableNamed(frame, "self"_py)) == identityOfModule(model_)) {
        beginRun(inputsOf(forward_, variableNamed(frame, "args"_py), variableNamed(frame, "kwargs"_py)));
        run_->frames =
            std::make_unique<Frames>(*context_.tables, context_.listings, run_->row, *run_->values, run_->changes);
        if (!given(row_.first_step)) row_.first_step = writer_.lastStep() + 1;
        writer_.append(row_);
        run_->row.run = run_->frames->enter(frame);
        writer_.append(run_->row);
    }
}

void ExportTrace::noteOrigins() {
    for (auto& [node, origin] : std::exchange(new_nodes_, {})) context_.origins.add(node, std::move(origin));
}

void ExportTrace::stepped(Handle frame, int offset) {
    if (!run_ || !run_->frames || !run_->frames->isRunning(frame)) return;
    if (!new_nodes_.empty()) noteOrigins();
    run_->frames->step(frame, offset);
}

void ExportTrace::raised(Handle frame, Handle exception) {
    if (!run_ || !run_->frames || !run_->frames->isRunning(frame) || !run_->frames->raise(exception)) return;
    const auto value = run_->values->idOf(exception);
    if (value != raise_.value)
        raise_ = {value, {}, site(), writer_.lastStep() > site().step && inherits(exception, "TorchDynamoException")};
    if (run_->frames->depth() == 1) raise_.exception = hold(exception);
}

// The last of the model's own frames to return is the one that export takes the result from.
void ExportTrace::noteResult() {
    if (run_->frames->depth() == 2) returned_ = site();
    if (run_->frames->depth() != 1) return;
    std::vector<UnknownPart> parts;
    findUnknownParts(run_->frames->top(), "result", parts);
    unknown_outputs_.clear();
    for (auto& each : parts) {
        const auto* known = run_->values->find(each.address);
        unknown_outputs_.push_back({std::move(each), known == nullptr ? ValueId{} : known->id});
    }
}

void ExportTrace::left(Handle frame, bool by_exception) {
    if (!run_ || !run_->frames || !run_->frames->isRunning(frame)) return;
    if (!by_exception) noteResult();
    run_->frames->leave(by_exception);
    if (run_->frames->depth() > 0) return;
    noteOrigins();
    run_->graphs->storeNewNodes();
    row_.last_step = writer_.lastStep();
    run_->frames.reset();
    run_->values.reset();
}

void ExportTrace::nodeMade(Handle node) {
    const auto graph = peek(node, "graph"_py);
    if (run_ && graph.is(graph_)) {
        run_->graphs->nodeMade(node, site().step);
        if (run_->frames)
            new_nodes_.push_back(
                {hold(node), {row_.id, site(), {}, changesConstant(node) ? run_->frames->outsideTensor() : ""}});
    } else if (!run_ || !run_->frames) {
        if (!graph.is(next_graph_)) inputs_.clear();
        next_graph_ = graph;
    }
}

void ExportTrace::tensorTraced(Handle tensor, Handle node) {
    const auto graph = peek(node, "graph"_py);
    if (run_ && run_->frames && graph.is(graph_)) run_->values->tensorMadeBy(tensor, node);
    if (graph && graph.is(next_graph_)) inputs_.emplace_back(hold(tensor), hold(node));
}

ProblemId ExportTrace::store(ProblemRow problem) {
    problem.compile = row_.id;
    if (!given(problem.code)) {
        problem.code = forward_.row.id;
        problem.file = forward_.row.file;
        problem.line = forward_.row.line;
    }
    return writer_.count(std::move(problem));
}

void ExportTrace::blockerPassed(Cause cause, const std::string& subject, const std::string& detail) {
    auto problem = site().problem(context_.forecast ? ProblemKind::error : ProblemKind::hazard, cause);
    problem.title = problem.guard = subject;
    problem.now = detail;
    problem.context = "draft";
    store(std::move(problem));
}

void ExportTrace::blameUnknownClass(ProblemRow& problem) const {
    const auto blame = [&](const UnknownPart& part, const char* side) {
        problem.guard = part.path;
        problem.now = part.type;
        problem.context = side;
    };
    const auto is_named = [&](const UnknownPart& part) {
        return contains(problem.message.text, part.type.substr(part.type.rfind('.') + 1));
    };
    if (const auto output = std::ranges::find_if(unknown_outputs_, is_named, &Output::part);
        output != unknown_outputs_.end()) {
        blame(output->part, "output");
        problem.subject = output->value;
    } else if (const auto input = std::ranges::find_if(unknown_inputs_, is_named); input != unknown_inputs_.end()) {
        blame(*input, "input");
    }
}

ProblemRow ExportTrace::failure(Handle exception) {
    const auto chain = chainOf(exception);
    const bool in_model = std::ranges::any_of(chain, [&](const Object& each) { return each.is(raise_.exception); });
    ProblemRow problem;
    describeFailure(in_model ? Handle(raise_.exception) : exception, problem);
    problem.cause = causeOfFailure(in_model ? Handle(raise_.exception) : exception, problem.message.text);
    auto at = in_model ? raise_.site : Site{};
    if (problem.cause == Cause::unknown && in_model) problem.cause = Cause::user_exception;
    if (problem.cause == Cause::unregistered_class) blameUnknownClass(problem);
    if (problem.context == "output") at = returned_;
    if (problem.cause == Cause::mutated_state && run_) {
        const auto* assignment = run_->changes.assignmentIn(problem.message.text, problem.guard);
        const auto* change = context_.origins.changeNamedIn(problem.message.text);
        if (assignment != nullptr && !in_model) at = *assignment;
        if (assignment == nullptr && change != nullptr && change->compile == row_.id)
            std::tie(at, problem.guard) = std::tie(change->site, change->changes);
    }
    // Dynamo traces the branches of a `torch.cond`, and its own problem says more.
    problem.folded = in_model && raise_.by_dynamo;
    problem.kind = ProblemKind::error;
    std::tie(problem.step, problem.code, problem.file, problem.line) = std::tie(at.step, at.code, at.file, at.line);
    return problem;
}

void ExportTrace::end(Handle program, Handle exception) {
    const auto module = peek(program, "_graph_module"_py);
    if (!run_ && module) {  // a GraphModule is interpreted, and has no frames of its own
        next_graph_ = peek(module, "_graph"_py);
        beginRun({});
    }
    VerdictRow verdict{{},
                       row_.code,
                       Place::frame_entry,
                       Outcome::compiled,
                       Cause::traced,
                       row_.first_step,
                       forward_.row.file,
                       forward_.row.line};
    verdict.compile = row_.id;
    row_.state = CompileState::compiled;
    if (exception) {
        auto problem = failure(exception);
        row_.state = problem.cause == Cause::interrupted ? CompileState::interrupted : CompileState::failed;
        verdict.outcome = Outcome::failed;
        verdict.cause = problem.cause;
        if (run_) run_->row.reason = problem.title;
        if (given(problem.step))
            std::tie(verdict.step, verdict.file, verdict.line) = std::tie(problem.step, problem.file, problem.line);
        verdict.problem = store(std::move(problem));
    }
    if (run_) {
        if (module) run_->graphs->finishAsRoot(module);
        run_->graphs->close(model_);
        run_->row.graph = run_->graphs->root();
        run_->row.ending = exception ? AttemptEnding::abandoned : AttemptEnding::finished;
        writer_.append(run_->row);
        for (auto& each : run_->changes.hazards()) {
            if (!exception) store(std::move(each));
        }
    }
    writer_.count(std::move(verdict));
    row_.ended = writer_.now();
    writer_.append(row_);
    writer_.storeCounts();
}

}  // namespace unspool::exporting
