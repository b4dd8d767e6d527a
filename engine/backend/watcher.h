// Routes each hooked call of AOTAutograd and Inductor to the compile that it works for.
#pragma once

#include <optional>

#include "engine/backend/profiler.h"
#include "engine/capture/tables.h"
#include "engine/python/hook_set.h"

namespace unspool::backend {

class Watcher {
public:
    /// `hooks` are those that lead here, and must outlive it.
    Watcher(capture::Tables& tables, python::HookSet& hooks) : tables_(tables), hooks_(hooks) {}

    // What the watcher of Dynamo tells.

    void compileBegan(CompileId compile, CodeId code, const std::string& label);
    /// Runs the call that hands `graph_module` to the backend. `options` is null for a backend that takes none.
    void watchBackend(python::Call& call, capture::FxGraphs& graphs, python::Handle graph_module,
                      python::Handle options);
    /// Runs the call that makes a CheckFunctionManager.
    void watchGuards(python::Call& call);
    /// An exception that has left a compiled call or backward is stored as `problem`.
    void raised(python::Handle exception, const ProblemRow& problem);

    void profile(bool against_eager);
    /// Null unless calls are timed.
    Profiler* profiler() { return profiler_.get(); }

    // One method a hook. Each is given the call before it has run.

    void phaseBegan(python::Call& call);
    void phaseEnded(python::Call& call);
    void eventLogged(python::Call& call);
    void autogradKeyMade(python::Call& call);
    void autogradCacheHit(python::Call& call);
    void graphCacheAsked(python::Call& call);
    void inferenceTraced(python::Call& call);
    void halvesLogged(python::Call& call);
    void halvesExtracted(python::Call& call);
    void stackSet(python::Call& call);
    void inductorCalled(python::Call& call);
    void lowering(python::Call& call);
    void codeGenerated(python::Call& call);
    void kernelDefined(python::Call& call);
    void externCalled(python::Call& call);
    void usersKernelDefined(python::Call& call);
    void operationWritten(python::Call& call);
    void expressionWritten(python::Call& call);
    void cudaGraphsSkipped(python::Call& call);
    void partitionAsked(python::Call& call);
    void cudaGraphWarmedUp(python::Call& call);
    void cudaGraphRecorded(python::Call& call);
    void cudaGraphHeldUp(python::Call& call);
    void globalInstalled(python::Call& call);
    void graphRun(python::Call& call);
    void backwardRun(python::Call& call);

private:
    /// Inductor's compile of one forward or backward.
    struct InductorRun {
        CompileLog& log;
        bool backward = false;
        bool cache_noted = false;
        int aside = 0;  // how deep it is in the programs that it makes only to time its choices
        int listing = 0;
        StoredGraph optimised = {};
        std::vector<KernelEntry> kernels = {};
        python::Handle called = {};     // the scheduler's node for the call that is being written
        python::Handle operation = {};  // that is being written
        std::unordered_map<std::string, python::Object> written = {};  // the operation of each expression
    };
    struct OpenPhase {
        CompileLog* log;  // null if it belongs to no compile
        int part;
        PhaseEntry entry;
    };
    struct Thread {
        std::vector<OpenPhase> phases;
        InductorRun* inductor = nullptr;
        std::string backward_stack, autograd_key;
        /// Inductor's, until it is known whether it ends a compile, leaves a backward, or is put up with.
        std::optional<std::pair<CompileLog*, FailureEntry>> failure;
    };
    struct CodePlace {
        CompileLog* log;
        GraphId traced;
        int listing;
        bool backward;
    };

    Thread& thread() { return threads_[PyThread_get_thread_ident()]; }
    CompileLog* current(python::Handle label = {});
    /// The compile whose graph a CUDAGraphTreeManager is running.
    CompileLog* runBy(python::Handle manager);
    void beginPhase(CompileLog* log, std::string name);
    void endPhase(std::string_view name);
    void addHalves(python::Handle forward, python::Handle backward);
    void addCompiled(CompileLog& log, python::Handle compiled, bool backward, int listing);
    void addKernel(std::string name, python::Handle scheduled);
    void inductorFailed(InductorRun& run, python::Handle exception);

    capture::Tables& tables_;
    python::HookSet& hooks_;
    std::map<CompileId, CompileLog> logs_;
    std::unordered_map<std::string, CompileLog*> by_label_;
    std::unordered_map<std::string, CodePlace> code_;  // by its key, which is the name of its file
    std::unordered_map<unsigned long, Thread> threads_;
    std::shared_ptr<Profiler> profiler_;
};

}  // namespace unspool::backend
