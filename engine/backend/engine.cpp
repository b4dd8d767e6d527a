#include "engine/backend/engine.h"

#include "engine/backend/watcher.h"

namespace unspool::backend {

namespace {

/// See `HookSet::add`. All differences between versions in where things are stand in this table.
struct Point {
    std::string_view places;
    void (Watcher::*watch)(python::Call&);
    std::string_view gives = {};
};

constexpr std::array points{
    Point{"_dynamo.utils:ChromiumEventLogger.log_event_start", &Watcher::phaseBegan, "the phases of the backend"},
    Point{"_dynamo.utils:ChromiumEventLogger.log_event_end", &Watcher::phaseEnded},
    Point{"_dynamo.utils:ChromiumEventLogger.log_instant_event", &Watcher::eventLogged, "what the caches did"},
    Point{"_dynamo.output_graph:OutputGraph.install_global_unsafe", &Watcher::globalInstalled},
    Point{"fx.traceback:set_stack_trace", &Watcher::stackSet, "the line of a failure in a backward"},

    Point{"_functorch._aot_autograd.graph_compile:aot_dispatch_base_graph|"
          "_functorch._aot_autograd.jit_compile_runtime_wrappers:aot_dispatch_base_graph",
          &Watcher::inferenceTraced, "AOTAutograd's graphs"},
    Point{"_functorch._aot_autograd.graph_compile:_log_fw_bw_graphs", &Watcher::halvesLogged},
    Point{"_functorch.partitioners:_extract_fwd_bwd_modules", &Watcher::halvesExtracted},
    Point{"_functorch._aot_autograd.autograd_cache:_get_debug_lines_for_cache_key", &Watcher::autogradKeyMade},
    Point{"_functorch._aot_autograd.aot_autograd_result:GenericAOTAutogradResult.wrap_post_compile|"
          "_functorch._aot_autograd.autograd_cache:GenericAOTAutogradCacheEntry.wrap_post_compile|"
          "_functorch._aot_autograd.autograd_cache:AOTAutogradCacheEntry.wrap_post_compile",
          &Watcher::autogradCacheHit},

    // `compile_fx_inner` itself is bound as a default argument, where no hook reaches it.
    Point{"_inductor.compile_fx:_compile_fx_inner", &Watcher::inductorCalled, "Inductor's graphs, code and kernels"},
    Point{"_inductor.codecache:FxGraphCache.load_with_key", &Watcher::graphCacheAsked},
    Point{"_inductor.graph:GraphLowering.run", &Watcher::lowering, "Inductor's optimised graphs"},
    Point{"_inductor.graph:GraphLowering.codegen", &Watcher::codeGenerated, "generated code"},
    Point{"_inductor.codegen.cpp:CppScheduling.define_kernel", &Watcher::kernelDefined, "the nodes of C++ kernels"},
    Point{"_inductor.codegen.triton:TritonScheduling.define_kernel", &Watcher::kernelDefined,
          "the nodes of Triton kernels"},
    Point{"_inductor.scheduler:Scheduler.codegen_extern_call", &Watcher::externCalled, "the nodes of fallbacks"},
    Point{"_inductor.codegen.wrapper:PythonWrapperCodegen.define_user_defined_triton_kernel|"
          "_inductor.codegen.wrapper:WrapperCodeGen.define_user_defined_triton_kernel",
          &Watcher::usersKernelDefined},
    Point{"_inductor.codegen.common:CSEProxy._default", &Watcher::operationWritten,
          "the operation that a kernel's compiler refuses"},
    Point{"_inductor.codegen.common:CSE.generate", &Watcher::expressionWritten},

    // Each of these modules imports the function by its name.
    Point{"_inductor.compile_fx:log_cudagraph_skip_and_bump_counter", &Watcher::cudaGraphsSkipped},
    Point{"_inductor.output_code:log_cudagraph_skip_and_bump_counter", &Watcher::cudaGraphsSkipped},
    Point{"_inductor.cudagraph_trees:log_cudagraph_skip_and_bump_counter", &Watcher::cudaGraphsSkipped},
    Point{"_dynamo.backends.cudagraphs:log_cudagraph_skip_and_bump_counter", &Watcher::cudaGraphsSkipped},
    Point{"_inductor.scheduler:Scheduler.should_partition", &Watcher::partitionAsked},
    Point{"_inductor.cudagraph_trees:CUDAGraphTreeManager.record_function", &Watcher::cudaGraphRecorded,
          "the recordings of CUDA graphs"},
    Point{"_inductor.cudagraph_trees:CUDAGraphTreeManager.check_warn_on_unable_to_start_executing",
          &Watcher::cudaGraphHeldUp},
};

/// These are met in every call, so they are hooked only when calls are timed.
constexpr std::array timing_points{
    Point{"_inductor.output_code:CompiledFxGraph.__call__|_inductor.codecache:CompiledFxGraph.__call__",
          &Watcher::graphRun, "the times of kernels"},
    Point{"_inductor.cudagraph_trees:CUDAGraphTreeManager.run_eager", &Watcher::cudaGraphWarmedUp},
    Point{"autograd:_engine_run_backward", &Watcher::backwardRun, "the times of backwards"},
};

void addEach(std::span<const Point> wanted, python::HookSet& hooks, const WatcherSource& watcher) {
    for (const auto& point : wanted) {
        hooks.add(point.places, point.gives, [watcher, &point](python::Call& call) {
            if (const auto watching = watcher()) ((*watching).*point.watch)(call);
        });
    }
}

}  // namespace

void addHooks(python::HookSet& hooks, const WatcherSource& watcher) {
    addEach(points, hooks, watcher);
}

void addTimingHooks(python::HookSet& hooks, const WatcherSource& watcher) {
    addEach(timing_points, hooks, watcher);
}

}  // namespace unspool::backend
