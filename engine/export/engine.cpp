#include "engine/export/engine.h"

#include <algorithm>
#include <array>
#include <map>

#include "engine/capture/literal.h"
#include "engine/capture/node_stack.h"
#include "engine/export/export_trace.h"
#include "engine/export/inputs.h"
#include "engine/export/packaging.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"

namespace unspool::exporting {

using namespace python;

namespace {

/// One call of export, strict or not.
struct Export {
    ExportTrace* trace = nullptr;  // null if it is strict
    CompileId compile{};           // the first that has a size
    std::map<std::string, SizeEvent> automatic;
    std::vector<ProblemRow> fixed;
};

thread_local Export* current = nullptr;

class Current {
public:
    explicit Current(Export& call) { current = &call; }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current() { current = nullptr; }
};

}  // namespace

class Engine::State {
public:
    State(Open open, Backend backend, shapes::SizeWatcher& sizes, bool forecast)
        : open_(std::move(open)), backend_(std::move(backend)), sizes_(sizes), forecast_(forecast) {
        struct Point {
            std::string_view places;
            void (State::*watch)(Call&);
            std::string_view gives;
        };
        constexpr std::array points{
            Point{"export._trace:_export", &State::exporting, "non-strict exports"},
            Point{"export._trace:_export_for_training", &State::exporting},
            Point{"export._draft_export:_export", &State::exporting},
            Point{"export._trace:_non_strict_export", &State::tracing, "the steps of a non-strict export"},
            Point{"fx.proxy:TracerBase.create_node", &State::nodeMade, "the step of each exported node"},
            Point{"fx.experimental.proxy_tensor:set_proxy_slot", &State::tensorTraced,
                  "the node of each exported tensor"},
            Point{"_subclasses.fake_tensor:dtrace_structured", &State::kernelMadeUp},
            Point{"export.exported_program:ExportedProgram.run_decompositions", &State::decomposing},
            Point{"onnx._internal.exporter._core:_exported_program_to_onnx_program", &State::translating},
            Point{"_inductor:aot_compile", &State::packaging},
        };
        for (const auto& point : points)
            hooks_.add(point.places, point.gives, [this, watch = point.watch](Call& call) { (this->*watch)(call); });
        sizes_.listener = [this](CompileId compile, const SizeEvent& event) { sizeChanged(compile, event); };
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { sizes_.listener = nullptr; }

    /// Null while Dynamo traces something inside the export.
    ExportTrace* trace() const {
        const bool is_open = current != nullptr && current->trace != nullptr && context_;
        return is_open && context_->tables->position().engine == EngineKind::export_ ? current->trace : nullptr;
    }

    // The parent's context is leaked: it may be in the middle of a trace, on a thread that the child does not have.
    void forgetRecording() {
        static auto& inherited = *new std::vector<std::shared_ptr<Context>>;
        inherited.push_back(std::move(context_));
    }

private:
    void report(const std::string& fault) const {
        if (context_) return context_->tables->writer.sink().fail(fault);
        tellUser(fault + ". The export goes on unrecorded.");
    }

    void open(bool strict) {
        if (context_) return;
        auto tables = open_(strict ? "dynamo" : "export");
        context_ = std::make_shared<Context>();
        context_->tables = std::move(tables);
        context_->forecast = forecast_;
        for (const auto gap : hooks_.gaps()) context_->tables->writer.append(MetaRow{"gap:" + std::string(gap), {}});
    }

    // One export passes through several of the hooked entry points. The outermost opens it.
    void exporting(Call& call) {
        if (current != nullptr) return;
        hooks_.addMissing();
        const bool strict = !call.argument(SIZE_MAX, "strict"_py).is(Handle(Py_False));
        open(strict);
        const auto context = context_;
        if (context->tables->writer.sink().failed()) return;
        Export made;
        const Current scope(made);
        if (strict) {
            call.proceed();
        } else {
            ExportTrace trace(*context, call.argument(0, "mod"_py), call.argument(1, "args"_py),
                              call.argument(2, "kwargs"_py));
            made.trace = &trace;
            const capture::Tables::Tracing position(*context->tables, [&] { return trace.position(); });
            call.proceed();
            trace.end(call.result(), call.exception());
        }
        conclude(made, call);
    }

    void conclude(Export& ended, const Call& call) {
        const auto exception = call.exception();
        if (!context_ || !given(ended.compile)) return;
        if (!exception) {
            for (auto& each : ended.fixed) context_->tables->writer.count(std::move(each));
            return;
        }
        ProblemRow words;
        describeFailure(exception, words);
        if (causeOfFailure(exception, words.message.text) != Cause::constraint) return;
        SizeEvent refusal{SizeChange::refusal, {}, words.message.text};
        const auto& forward = forwardOf(context_->tables->codes, call.argument(0, "mod"_py));
        for (const auto& each : inputsOf(forward, call.argument(1, "args"_py), call.argument(2, "kwargs"_py)))
            refusal.source += (refusal.source.empty() ? "" : ",") + each.name;
        sizes_.store(ended.compile, refusal);
    }

    void sizeChanged(CompileId compile, const SizeEvent& event) {
        if (current == nullptr || !context_) return;
        if (!given(current->compile)) current->compile = compile;
        if (event.what == SizeChange::assumed && current->trace != nullptr)
            current->trace->blockerPassed(Cause::data_dependent, event.expression, event.example);
        if (compile != current->compile) return;

        const bool is_automatic = event.declared == Declared::automatic && contains(event.source, ".size()[");
        if (is_automatic && event.what == SizeChange::made) current->automatic[event.symbol] = event;
        const auto made = current->automatic.find(event.symbol);
        const bool is_fixed = event.what == SizeChange::replaced && made != current->automatic.end() &&
                              event.expression == made->second.example;
        if (!is_fixed && !(is_automatic && event.what == SizeChange::constant)) return;
        // Under Dynamo the line is found from the step.
        auto problem = (current->trace != nullptr ? current->trace->site() : Site{})
                           .problem(ProblemKind::hazard, Cause::silently_fixed);
        if (!given(problem.code)) problem.code = context_->tables->codes.named("torch.export.export").row.id;
        problem.compile = compile;
        problem.step = is_fixed ? event.step : StepId{};
        problem.title = is_fixed ? made->second.source : event.source;
        problem.guard = event.symbol;
        problem.now = is_fixed ? event.expression : event.example;
        current->fixed.push_back(std::move(problem));
    }

    void tracing(Call& call) {
        auto* open = trace();
        if (open == nullptr) return;
        const Stepper stepper(*open);
        call.proceed();
    }

    void nodeMade(Call& call) {
        auto* open = trace();
        if (open == nullptr) return;
        call.proceed();
        if (call.result()) open->nodeMade(call.result());
    }

    void tensorTraced(Call& call) {
        auto* open = trace();
        if (open != nullptr && typeName(call.argument(0)) == "FakeTensor")
            open->tensorTraced(call.argument(0), peek(call.argument(2, "proxy"_py), "proxy"_py, "node"_py));
    }

    void kernelMadeUp(Call& call) {
        auto* open = trace();
        if (open == nullptr || !text(call.argument(0)).ends_with("_fake_kernel")) return;
        const auto facts = python::call(call.argument(1, "metadata_fn"_py));
        open->blockerPassed(Cause::missing_kernel, text(entry(facts, "op"_py)), text(entry(facts, "reason"_py)));
    }

    void decomposing(Call& call) {
        hooks_.addMissing();
        lowering(call, "run_decompositions");
    }

    void translating(Call& call) { lowering(call, "onnx"); }

    void packaging(Call& call) {
        open(false);
        auto* backend = backend_();
        if (backend != nullptr && !context_->tables->writer.sink().failed()) watchPackaging(*context_, *backend, call);
    }

    void lowering(Call& call, const char* stage) {
        call.proceed();
        if (!call.exception() || current != nullptr) return;
        open(false);
        const auto chain = chainOf(call.exception());
        ProblemRow problem;
        describeFailure(chain.back(), problem);
        const auto cause = causeOfFailure(chain.back(), problem.message.text);
        if (cause == Cause::interrupted) return;
        problem.kind = ProblemKind::error;
        problem.cause = cause == Cause::mutated_state ? cause : Cause::lowering_error;
        problem.context = stage;

        const auto node = nodeBeingLowered(call.exception());
        const auto* origin = cause == Cause::mutated_state ? context_->origins.changeNamedIn(problem.message.text)
                             : node                        ? context_->origins.find(node)
                                                           : nullptr;
        if (node) problem.guard = capture::callableName(peek(node, "target"_py));
        if (origin == nullptr) {
            blameNotedStack(node, problem);
        } else {
            const auto& at = origin->site;
            std::tie(problem.compile, problem.step, problem.code, problem.file, problem.line) =
                std::tie(origin->compile, at.step, at.code, at.file, at.line);
            if (cause == Cause::mutated_state) problem.guard = origin->changes;
        }
        context_->tables->writer.count(std::move(problem));
    }

    /// For a node of a strict export, or of a program that was loaded from a file.
    void blameNotedStack(Handle node, ProblemRow& problem) const {
        auto& tables = *context_->tables;
        const auto stack = capture::CallStack::here();
        const auto* call = tables.callers.blamed(stack);
        const auto& code = tables.codes.of(call == nullptr ? Object() : call->code);
        problem.code = code.row.id;
        problem.file = code.row.file;
        problem.line = call == nullptr ? 0 : call->line;
        problem.caller = tables.callers.store(stack);
        for (const auto& each : capture::stackOfNode(node)) {
            const auto line = tables.codes.line(own(PyUnicode_DecodeFSDefault(each.path.c_str())), each.line);
            problem.caller = tables.callers.add({{}, problem.caller, each.function, line.file, each.line, {}});
            if (tables.codes.files().isUsers(each.path))
                std::tie(problem.file, problem.line) = std::tie(line.file, line.number);
        }
    }

    Open open_;
    Backend backend_;
    shapes::SizeWatcher& sizes_;
    bool forecast_;
    std::shared_ptr<Context> context_;
    HookSet hooks_{[this](const std::string& fault) { report(fault); }};
};

Engine::Engine(Open open, Backend backend, shapes::SizeWatcher& sizes, bool forecast)
    : state_(std::make_unique<State>(std::move(open), std::move(backend), sizes, forecast)) {}

Engine::~Engine() = default;

void Engine::dataWasRead(const std::string& method) {
    if (auto* trace = state_->trace()) trace->blockerPassed(Cause::fake_data, method, {});
}

void Engine::forgetRecording() {
    state_->forgetRecording();
}

}  // namespace unspool::exporting
