#include "engine/dynamo/engine.h"

#include <list>
#include <set>

#include "engine/backend/engine.h"
#include "engine/dynamo/compiled_objects.h"
#include "engine/dynamo/watcher.h"
#include "engine/python/hook_set.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

/// A place in PyTorch to hook. All differences between versions in where things are stand in this table.
struct Point {
    /// See `HookSet::add`.
    std::string_view places;
    void (Watcher::*watch)(Call&);
    std::string_view gives;
    bool opens = false;
};

constexpr std::array points{
    Point{"_dynamo.convert_frame:CatchErrorsWrapper.__call__", &Watcher::frameOffered, "verdicts on skipped frames",
          true},
    Point{"_dynamo.convert_frame:_compile", &Watcher::compiling, "errors raised outside the tracer", true},
    Point{"_dynamo.convert_frame:compile_frame", &Watcher::compiling, {}, true},
    Point{"_dynamo.convert_frame:has_tensor_in_frame", &Watcher::tensorsSought, "which frames held no tensor"},
    Point{"_dynamo.convert_frame:get_and_maybe_log_recompilation_reasons|"
          "_dynamo.convert_frame:get_and_maybe_log_recompilation_reason",
          &Watcher::recompileExplained, "recompiles"},
    Point{"_dynamo.guards:get_and_maybe_log_recompilation_reasons", &Watcher::recompileExplained, {}},
    Point{"_dynamo.guards:get_guard_fail_reason", &Watcher::guardFailed, "the reasons for recompiles"},
    Point{"autograd.function:BackwardCFunction.apply", &Watcher::backwardRunning, "errors in a compiled backward"},
    Point{"autograd.function:BackwardCFunction.apply_boxed", &Watcher::backwardRunning, {}},
    Point{"_dynamo.trace_rules:check_verbose", &Watcher::rulesAsked, "rule trails"},
    Point{"_dynamo.symbolic_convert:InstructionTranslatorBase.run", &Watcher::running, "frames and steps", true},
    Point{"_dynamo.symbolic_convert:InstructionTranslatorBase.step", &Watcher::stepping, "steps"},
    Point{"_dynamo.symbolic_convert:InstructionTranslatorBase.exception_handler", &Watcher::unwinding,
          "exceptions as they unwind"},
    Point{"_dynamo.symbolic_convert:InstructionTranslatorBase.call_function", &Watcher::calling,
          "verdicts on calls that are not inlined"},
    Point{"_dynamo.symbolic_convert:InliningInstructionTranslator.build_inline_tracer|"
          "_dynamo.symbolic_convert:InliningInstructionTranslator.inline_call_",
          &Watcher::inlining, "inline decisions and bound arguments"},
    Point{"_dynamo.symbolic_convert:InstructionTranslator.replace_tos_if_return_is_generator",
          &Watcher::generatorReturned,
          {}},
    Point{"_dynamo.variables.functions:LocalGeneratorObjectVariable.reconstruct", &Watcher::generatorRebuilt, {}},
    Point{"_dynamo.variables.lazy:LazyCache.realize", &Watcher::realising, "when lazy values are realised"},
    Point{"_dynamo.variables.lazy:ComputedLazyCache.realize", &Watcher::realising, {}},
    Point{"_dynamo.exc:format_graph_break_message", &Watcher::breakWorded, {}},
    Point{"_dynamo.symbolic_convert:format_graph_break_message", &Watcher::breakWorded, {}},
    Point{"_dynamo.exc:Unsupported.__init__", &Watcher::breakMade, "the causes of graph breaks"},
    Point{"_dynamo.exc:UserError.__init__", &Watcher::breakMade, {}},
    Point{"_dynamo.exc:StepUnsupported.__init__", &Watcher::breakMade, {}},
    Point{"_dynamo.side_effects:SideEffects.mutation", &Watcher::mutating, "changes to containers"},
    Point{"_dynamo.side_effects:SideEffects.store_attr", &Watcher::attributeStored,
          "writes to cells, attributes and globals"},
    Point{"_dynamo.output_graph:SubgraphTracer.create_node", &Watcher::nodeMade, "the step of each graph node"},
    Point{"_dynamo.output_graph:SubgraphTracer.remove_node", &Watcher::nodeRemoved, "when graph nodes are removed"},
    Point{"_dynamo.output_graph:OutputGraph.compile_subgraph", &Watcher::graphEnding, "graph breaks"},
    Point{"_dynamo.output_graph:OutputGraph.call_user_compiler", &Watcher::backendCalled, "finished graphs"},
    Point{"_dynamo.output_graph:is_noop_graph", &Watcher::emptyGraphTested, {}},
    Point{"_guards:GuardsSet.add", &Watcher::guardAdded, "the step of each guard"},
    Point{"_dynamo.guards:CheckFunctionManager.__init__", &Watcher::guardsBuilt, "guards"},
    Point{"fx.experimental.symbolic_shapes:ShapeEnv._set_replacement", &Watcher::symbolReplaced,
          "where sizes were specialised"},
    Point{"fx.experimental.symbolic_shapes:ShapeEnv.produce_guards_verbose|fx.experimental.symbolic_shapes:ShapeEnv."
          "produce_guards",
          &Watcher::constraintsChecked, "an export's violated constraints"},
};

constexpr std::string_view recursive_disable = "_dynamo.eval_frame:DisableContext.__call__";
constexpr std::string_view plain_disable =
    "_dynamo.decorators:get_nonrecursive_disable_wrapper|_dynamo.decorators:skip";

}  // namespace

struct Engine::State {
    std::function<std::shared_ptr<capture::Tables>()> open;
    std::shared_ptr<Disables> disables = std::make_shared<Disables>();
    std::shared_ptr<CompileCalls> compile_calls = std::make_shared<CompileCalls>();
    CompiledObjects compiled{compile_calls};
    std::shared_ptr<Watcher> watcher;
    HookSet hooks{[this](const std::string& fault) { report(fault); }};
    HookSet backend_hooks{[this](const std::string& fault) { report(fault); }};
    bool gave_up = false;
    bool profiles = false, against_eager = false;

    void start() {
        auto tables = open();
        for (const auto gap : hooks.gaps()) tables->writer.append(MetaRow{"gap:" + std::string(gap), {}});
        watcher = std::make_shared<Watcher>(std::move(tables), disables, backend_hooks);
        watcher->context().compile_calls = compile_calls;
        if (profiles) watcher->context().backend.profile(against_eager);
    }

    static backend::WatcherSource backendOf(const std::shared_ptr<State>& state) {
        return [state]() -> std::shared_ptr<backend::Watcher> {
            if (!state->watcher || state->watcher->writer().sink().failed()) return nullptr;
            return {state->watcher, &state->watcher->context().backend};
        };
    }

    void timeCall(Call& call) {
        const auto frame = RunErrors::runningCall();
        if (frame && !watcher && !gave_up) start();
        if (frame && watcher) watcher->context().backend.profiler()->passed(frame, call);
    }

    void report(const std::string& fault) {
        if (watcher) return watcher->writer().sink().fail(fault);
        gave_up = true;
        tellUser(fault + ". The program goes on unrecorded.");
    }
};

Engine::Engine(std::function<std::shared_ptr<capture::Tables>()> open) : state_(std::make_shared<State>()) {
    state_->open = std::move(open);
}

void Engine::attach() {
    if (!state_->hooks.empty()) return;
    auto& hooks = state_->hooks;
    for (const auto& point : points) {
        hooks.add(point.places, point.gives, [state = state_, &point](Call& call) {
            if (!state->watcher && point.opens && !state->gave_up) state->start();
            const auto watcher = state->watcher;
            if (watcher && !watcher->writer().sink().failed()) ((*watcher).*point.watch)(call);
        });
    }
    backend::addHooks(state_->backend_hooks, State::backendOf(state_));
    const auto follow = [&](std::string_view place, void (CompiledObjects::*watch)(Call&)) {
        hooks.add(place, "compiled objects that are never traced",
                  [state = state_, watch](Call& call) { (state->compiled.*watch)(call); });
    };
    follow("_dynamo.eval_frame:_TorchDynamoContext.__call__", &CompiledObjects::wrapping);
    follow("_dynamo.eval_frame:_NullDecorator.__call__", &CompiledObjects::notWrapping);
    follow("_dynamo.eval_frame:OptimizedModule.__getattr__", &CompiledObjects::forwarding);
    // Every compiled call ends with this, in a `finally`. Without it, only the exception that ends the program is seen.
    hooks.add("_dynamo.eval_frame:_maybe_set_eval_frame", {}, [state = state_](Call& call) {
        if (state->profiles) state->timeCall(call);
        const auto exception = RunErrors::leavingCall();
        if (exception && !state->watcher && !state->gave_up) state->start();
        if (exception && state->watcher) state->watcher->runErrors().left(exception, "call");
    });
    constexpr std::string_view disable_sites = "where disable was applied";
    hooks.add(recursive_disable, disable_sites,
              [disables = state_->disables](Call& call) { disables->applied(call.argument(1), true); });
    hooks.add(plain_disable, disable_sites,
              [disables = state_->disables](Call& call) { disables->applied(call.argument(0), false); });
}

void Engine::profile(bool against_eager) {
    state_->profiles = true;
    state_->against_eager = against_eager;
    backend::addTimingHooks(state_->backend_hooks, State::backendOf(state_));
    if (state_->watcher) state_->watcher->context().backend.profile(against_eager);
}

backend::Watcher* Engine::backendWatcher() {
    if (!state_->watcher && !state_->gave_up) state_->start();
    return state_->watcher ? &state_->watcher->context().backend : nullptr;
}

// The parent's watcher is leaked: it may be in the middle of a trace, on a thread that the child does not have.
void Engine::forgetRecording() {
    static auto& inherited = *new std::vector<std::shared_ptr<Watcher>>;
    inherited.push_back(std::move(state_->watcher));
    state_->gave_up = false;
    state_->compiled = CompiledObjects(state_->compile_calls);
}

void Engine::finish(bool program_ends, const std::function<bool()>& may_open) {
    const auto fatal = program_ends ? RunErrors::fatal() : Object();
    if (!state_->watcher && !state_->gave_up && (state_->compiled.hasNews() || program_ends) && may_open())
        state_->start();
    const auto watcher = state_->watcher;
    if (!watcher) return;
    state_->compiled.store(watcher->context());
    watcher->context().late_hooks.store(watcher->writer());
    if (auto* profiler = watcher->context().backend.profiler()) profiler->finish();
    if (fatal) watcher->runErrors().programDied(fatal);
}

Engine::~Engine() {
    state_->hooks.clear();
    state_->backend_hooks.clear();
    if (state_->watcher) state_->watcher->writer().storeCounts();
}

}  // namespace unspool::dynamo
