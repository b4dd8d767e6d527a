#include "engine/backend/watcher.h"

#include "engine/backend/caches.h"
#include "engine/backend/cuda_graphs.h"
#include "engine/backend/failures.h"
#include "engine/backend/settings.h"
#include "engine/capture/tensor.h"
#include "engine/python/frame.h"
#include "engine/python/traceback.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::backend {

using namespace python;

namespace {

/// Not how a backend asks for another trace, nor the user's Ctrl-C.
bool isFailure(Handle exception) {
    return exception && !isInterruption(exception) && !inherits(exception, "RestartAnalysis") &&
           !inherits(exception, "SkipFrame");
}

/// Under freezing, Inductor takes the weights for constants.
bool freezes(Handle options) {
    return isTrue(entry(options, "freezing"_py)) ||
           isTrue(attribute(imported("torch._inductor.config"_py), "freezing"_py));
}

/// The first that is not the CPU, if there is one.
std::string deviceOf(Handle graph_module) {
    for (const auto& node : nodesWithin(graph_module)) {
        const auto value = entry(peek(node, "meta"_py), "example_value"_py);
        auto device = capture::isTensor(value) ? capture::readTensor(value).device : "";
        if (!device.empty() && device != "cpu" && device != "meta") return device;
    }
    return "cpu";
}

Handle firstOf(Handle result) {
    return items(result).empty() ? result : items(result)[0];
}

}  // namespace

// A backward is compiled, and kernels are tuned, outside any trace. PyTorch then knows the compile by its label.
CompileLog* Watcher::current(Handle label) {
    if (const auto position = tables_.position(); given(position.compile)) {
        const auto found = logs_.find(position.compile);
        return found == logs_.end() ? nullptr : &found->second;
    }
    const auto id =
        present(label)
            ? hold(label)
            : call(attribute(peek(imported("torch._guards"_py), "CompileContext"_py), "current_compile_id"_py));
    const auto found = present(id) ? by_label_.find(text(attempt(PyObject_Str(id.ptr())))) : by_label_.end();
    return found == by_label_.end() ? nullptr : found->second;
}

void Watcher::compileBegan(CompileId compile, CodeId code, const std::string& label) {
    auto& log = logs_.try_emplace(compile, tables_.writer, compile).first->second;
    log.code = code;
    by_label_[label] = &log;
    if (profiler_) profiler_->compiling(log);
}

void Watcher::watchBackend(Call& call, capture::FxGraphs& graphs, Handle graph_module, Handle options) {
    auto* log = current();
    if (log == nullptr) return;
    log->traced = graphs.root();
    if (freezes(options)) tables_.writer.screen().foldsWeights(log->id());
    log->lineage.learn(graphs, graph_module);
    if (profiler_) log->clock = DeviceClock(deviceOf(graph_module));
    beginPhase(log, "backend_compile");
    call.proceed();
    endPhase("backend_compile");

    auto& here = thread();
    auto failure = std::exchange(here.failure, std::nullopt);
    const bool failed = isFailure(call.exception());
    if (failed) {
        auto entry = failure && failure->first == log
                         ? std::move(failure->second)
                         : readFailure(call.exception(), log->lineage, here.backward_stack, tables_.callers);
        entry.traced = log->traced;
        log->add(entry);
    }
    if (failed || log->used_inductor || given(log->forward)) {
        log->add(changedSettings(options), 1);
        for (const auto gap : hooks_.gaps()) tables_.writer.append(MetaRow{"gap:" + std::string(gap), {}});
    }
    if (!log->used_inductor || !given(log->backward)) log->lineage = {};
}

void Watcher::watchGuards(Call& call) {
    auto* log = current();
    beginPhase(log, "build_guards");
    call.proceed();
    endPhase("build_guards");
    if (!profiler_ || log == nullptr || call.exception()) return;
    const auto manager = peek(call.argument(0), "guard_manager"_py);
    profiler_->timeGuards(*log, peek(manager, "root"_py));
}

void Watcher::raised(Handle exception, const ProblemRow& problem) {
    if (auto failure = std::exchange(thread().failure, std::nullopt)) {
        failure->second.problem = problem.id;
        failure->first->add(failure->second);
        return;
    }
    const CodePlace* place = nullptr;
    int line = 0;
    for (const auto& passed : framesPassedBy(exception)) {
        const auto path = text(peek(codeOf(passed.frame), "co_filename"_py));
        const auto file = baseName(path);
        if (const auto found = code_.find(std::string(file.substr(0, file.find('.')))); found != code_.end()) {
            place = &found->second;
            line = passed.line;
        }
    }
    if (place == nullptr) return;
    place->log->add(FailureEntry{.problem = problem.id,
                                 .traced = place->traced,
                                 .stage = "inductor",
                                 .backward = place->backward,
                                 .running = true,
                                 .exception = problem.exception,
                                 .message = problem.message.text,
                                 .raised_at = problem.caller,
                                 .listing = place->listing,
                                 .line = line});
}

void Watcher::profile(bool against_eager) {
    profiler_ = std::make_shared<Profiler>(tables_.writer, against_eager);
    tables_.writer.append(MetaRow{"profiled", "1"});
    if (against_eager) tables_.writer.append(MetaRow{"against_eager", "1"});
}

// A phase is stored as it begins, so that a compile that never ends shows where it was.
void Watcher::beginPhase(CompileLog* log, std::string name) {
    constexpr int most_phases = 20'000;
    hooks_.addMissing();
    if (log != nullptr && log->count(BundleKind::phases) >= most_phases) log = nullptr;
    auto& phases = thread().phases;
    PhaseEntry entry{std::move(name), static_cast<int>(phases.size()), tables_.writer.now()};
    phases.push_back({log, log == nullptr ? 0 : log->add(entry), std::move(entry)});
}

void Watcher::endPhase(std::string_view name) {
    auto& phases = thread().phases;
    const auto is_it = [&](const OpenPhase& each) { return each.entry.name == name; };
    for (bool ended = std::ranges::none_of(phases, is_it); !ended; phases.pop_back()) {
        auto& phase = phases.back();
        phase.entry.ended = tables_.writer.now();
        if (phase.log != nullptr) phase.log->add(phase.entry, phase.part);
        ended = is_it(phase);
    }
}

void Watcher::phaseBegan(Call& call) {
    auto name = text(call.argument(1, "event_name"_py));
    // PyTorch names a phase only for work that it does once.
    if (profiler_)
        profiler_->setAside(contains(name, "utotun")    ? SetAside::autotuning
                            : contains(name, "compile") ? SetAside::compiling
                                                        : SetAside::warm_up);
    beginPhase(current(call.argumentOf("CompileId")), std::move(name));
}

void Watcher::phaseEnded(Call& call) {
    endPhase(text(call.argument(1, "event_name"_py)));
}

void Watcher::eventLogged(Call& call) {
    const auto name = text(call.argument(1, "event_name"_py));
    const auto details = call.argument(3, "metadata"_py);
    auto& here = thread();
    if (auto* log = name.starts_with("autograd_cache_") ? current() : nullptr) {
        auto cache = readCache(CacheKind::aot_autograd, details, false);
        auto parts = std::exchange(here.autograd_key, {});
        if (cache.parts.empty() && !cache.key.empty()) cache.parts = std::move(parts);
        log->add(cache);
    } else if (name.starts_with("fx_graph_cache_") && here.inductor != nullptr && !here.inductor->cache_noted) {
        here.inductor->log.add(readCache(CacheKind::fx_graph, details, here.inductor->backward));
    }
}

void Watcher::autogradKeyMade(Call& call) {
    call.proceed();
    if (call.result() && items(call.result()).empty() && current() != nullptr)
        thread().autograd_key = keyParts(call.argument(0, "pickler"_py), call.argument(1, "details"_py));
}

void Watcher::autogradCacheHit(Call& call) {
    hooks_.addMissing();
    call.proceed();
    auto* log = current();
    if (log == nullptr || call.exception()) return;
    log->addListing(Stage::forward, false, true, {}, text(peek(call.argument(0), "aot_forward_graph_str"_py)));
    log->addListing(Stage::backward, true, true, {}, text(peek(call.argument(0), "aot_backward_graph_str"_py)));
}

void Watcher::graphCacheAsked(Call& call) {
    call.proceed();
    auto* log = current();
    if (log == nullptr || items(call.result()).size() < 2) return;
    const bool backward = isTrue(call.argument(5, "is_backward"_py));
    log->used_inductor = true;
    log->add(readCache(CacheKind::fx_graph, items(call.result())[1], backward));
    if (auto* run = thread().inductor) {
        run->cache_noted = true;
    } else {
        addCompiled(*log, items(call.result())[0], backward, 0);
    }
}

void Watcher::addCompiled(CompileLog& log, Handle compiled, bool backward, int listing) {
    if (listing == 0) {
        log.addListing(Stage::optimised, backward, true, {}, text(peek(compiled, "inductor_post_grad_graph_str"_py)));
        listing = log.addListing(Stage::code, backward, true, {}, text(peek(compiled, "source_code"_py)));
    }
    if (auto key = text(peek(compiled, "cache_key"_py)); !key.empty())
        code_[key] = {&log, log.traced, listing, backward};
}

void Watcher::addHalves(Handle forward, Handle backward) {
    hooks_.addMissing();
    auto* log = current();
    if (log == nullptr || !given(log->traced) || thread().inductor != nullptr) return;
    log->lineage.learnInputs(forward);
    log->lineage.learnSteps(forward);
    log->lineage.learnSteps(backward);
    StoredGraph stored;
    log->addGraph(forward, Stage::forward, log->traced, stored);
    log->forward = std::exchange(stored.id, {});
    log->addGraph(backward, Stage::backward, log->traced, stored);
    log->backward = stored.id;
}

void Watcher::inferenceTraced(Call& call) {
    call.proceed();
    if (call.result()) addHalves(firstOf(call.result()), {});
}

void Watcher::halvesLogged(Call& call) {
    addHalves(call.argument(0, "fw_module"_py), call.argument(1, "bw_module"_py));
}

void Watcher::halvesExtracted(Call& call) {
    if (peek(imported("torch._functorch._aot_autograd.graph_compile"_py), "_log_fw_bw_graphs"_py)) return;
    call.proceed();
    if (const auto halves = items(call.result()); halves.size() == 2) addHalves(halves[0], halves[1]);
}

void Watcher::stackSet(Call& call) {
    auto& stack = thread().backward_stack;
    stack.clear();
    for (PyObject* each : items(call.argument(0, "stack"_py))) stack += text(each);
}

void Watcher::inductorCalled(Call& call) {
    hooks_.addMissing();
    auto* log = current();
    if (log == nullptr || !given(log->traced)) return;
    log->used_inductor = true;
    if (freezes({})) tables_.writer.screen().foldsWeights(log->id());
    InductorRun run{*log, isTrue(call.argument(SIZE_MAX, "is_backward"_py))};
    auto& here = thread();
    auto* outer = std::exchange(here.inductor, &run);
    call.proceed();
    here.inductor = outer;
    log->add(run.kernels);
    if (isFailure(call.exception())) inductorFailed(run, call.exception());
    if (call.result()) addCompiled(*log, call.result(), run.backward, run.listing);
}

void Watcher::inductorFailed(InductorRun& run, Handle exception) {
    auto failure = readFailure(exception, run.log.lineage, {}, tables_.callers);
    failure.traced = run.log.traced;
    failure.stage = "inductor";
    failure.backward = run.backward;
    failure.listing = run.listing;
    failure.statement = statementRefused(failure.message);
    if (const auto equals = failure.statement.find(" = "); equals != std::string::npos) {
        auto expression = failure.statement.substr(equals + 3);
        if (expression.ends_with(';')) expression.pop_back();
        if (const auto found = run.written.find(expression); found != run.written.end())
            failure.operation = text(found->second);
    }
    thread().failure.emplace(&run.log, std::move(failure));
}

void Watcher::lowering(Call& call) {
    hooks_.addMissing();
    auto* run = thread().inductor;
    if (run == nullptr || given(run->optimised.id)) return;
    const auto parent = run->backward ? run->log.backward : run->log.forward;
    run->log.addGraph(peek(call.argument(0), "module"_py), Stage::optimised, given(parent) ? parent : run->log.traced,
                      run->optimised);
}

void Watcher::codeGenerated(Call& call) {
    hooks_.addMissing();
    auto* run = thread().inductor;
    if (run == nullptr) return;
    const auto first = attribute(attribute(peek(call.argument(0), "module"_py, "_graph"_py), "_root"_py), "next"_py);
    const bool is_own = run->optimised.nodes.find(first) != nullptr;
    run->aside += is_own ? 0 : 1;
    call.proceed();
    run->aside -= is_own ? 0 : 1;
    if (!is_own || !call.result()) return;
    const auto code = firstOf(call.result());
    const auto value = peek(code, "value"_py);
    run->listing =
        run->log.addListing(Stage::code, run->backward, false, run->optimised.id, text(value ? value : code));
}

void Watcher::addKernel(std::string name, Handle scheduled) {
    auto* run = thread().inductor;
    if (run == nullptr || run->aside > 0 || name.empty()) return;
    std::vector<NodeId> ids;
    for (const auto& node : nodesBehind(scheduled)) {
        if (const auto* id = run->optimised.nodes.find(node)) ids.push_back(*id);
    }
    run->kernels.push_back({run->optimised.id, std::move(name), joinedIds(std::move(ids))});
    constexpr std::size_t most_in_a_part = 500;
    if (run->kernels.size() == most_in_a_part) run->log.add(std::exchange(run->kernels, {}));
}

void Watcher::kernelDefined(Call& call) {
    call.proceed();
    addKernel(text(call.result()), call.argument(2, "node_schedule"_py));
}

void Watcher::externCalled(Call& call) {
    const auto scheduled = call.argument(1, "scheduler_node"_py);
    const auto buffer = peek(scheduled, "node"_py);
    if (!inherits(buffer, "MultiOutput")) addKernel(text(peek(buffer, "python_kernel_name"_py)), scheduled);
    auto* run = thread().inductor;
    if (run == nullptr) return;
    const auto outer = std::exchange(run->called, scheduled);
    call.proceed();
    run->called = outer;
}

void Watcher::usersKernelDefined(Call& call) {
    call.proceed();
    if (const auto* run = thread().inductor) addKernel(text(firstOf(call.result())), run->called);
}

// A kernel's compiler can only point at a line. These two keep which of Inductor's operations each line is.
void Watcher::operationWritten(Call& call) {
    auto* run = thread().inductor;
    if (run == nullptr) return;
    const auto outer = std::exchange(run->operation, call.argument(1, "name"_py));
    call.proceed();
    run->operation = outer;
}

void Watcher::expressionWritten(Call& call) {
    auto* run = thread().inductor;
    if (run != nullptr && run->operation)
        run->written.try_emplace(text(call.argument(2, "expr"_py)), hold(run->operation));
}

CompileLog* Watcher::runBy(Handle manager) {
    return current(inherits(manager, "CUDAGraphTreeManager") ? peek(manager, "compile_id"_py) : Object());
}

void Watcher::cudaGraphWarmedUp(Call& /*call*/) {
    if (profiler_) profiler_->setAside(SetAside::warm_up);
}

void Watcher::cudaGraphRecorded(Call& call) {
    constexpr int most_captures = 1000;
    if (profiler_) profiler_->setAside(SetAside::capture);
    auto* log = runBy(call.argument(0));
    if (log == nullptr || log->count(BundleKind::captures) >= most_captures) return;
    auto capture = readCapture(call);
    capture.caller = tables_.callers.store(capture::CallStack::here());
    log->add(capture);
}

void Watcher::cudaGraphHeldUp(Call& call) {
    const auto warned = peek(call.argument(0), "warned_functions"_py);
    const auto count = [&] { return integer(python::call(attribute(warned, "__len__"_py))); };
    const auto before = count();
    call.proceed();
    if (auto* log = count() != before ? runBy(call.argument(0)) : nullptr)
        log->addRemark(
            {"skipping cudagraphs due to results of earlier calls that still wait for their backward", true});
}

void Watcher::cudaGraphsSkipped(Call& call) {
    const auto frame = currentFrame();
    auto* log = runBy(frame ? variableNamed(frame, "self"_py) : Handle());
    if (logs_.empty()) return;
    (log != nullptr ? *log : logs_.rbegin()->second)
        .addRemark(
            {cut(trimmed(text(call.argument(0, "msg"_py))), limits::message, limits::cut_mark), true, log == nullptr});
}

void Watcher::partitionAsked(Call& call) {
    call.proceed();
    auto* run = thread().inductor;
    const auto reason = text(call.result());
    // Without CUDA graphs it gives a reason too, which is that everything is in one partition.
    if (run == nullptr || reason.empty() || contains(reason, "includes all ops")) return;
    const auto nodes = nodesBehind(call.argument(1, "node"_py));
    const auto* id = nodes.empty() ? nullptr : run->optimised.nodes.find(nodes.back());
    run->log.addRemark({reason, false, false, id == nullptr ? NodeId{} : *id});
}

void Watcher::globalInstalled(Call& call) {
    const auto name = call.argument(1, "name"_py);
    if (!profiler_ || !text(name).starts_with("__compiled_fn")) return;
    call.proceed();
    if (auto* log = current(); log != nullptr && !call.exception())
        profiler_->timeGraph(*log, peek(call.argument(0), "global_scope"_py), name);
}

void Watcher::graphRun(Call& call) {
    if (!profiler_) return;
    const auto found = code_.find(text(peek(call.argument(0), "cache_key"_py)));
    if (found != code_.end()) profiler_->timeKernels(call, *found->second.log, found->second.listing, found->first);
}

void Watcher::backwardRun(Call& call) {
    if (profiler_) profiler_->timeBackward(call);
}

}  // namespace unspool::backend
