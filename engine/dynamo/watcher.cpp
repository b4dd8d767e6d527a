#include "engine/dynamo/watcher.h"

#include "engine/dynamo/exceptions.h"
#include "recorder/format/formatted.h"

namespace unspool::dynamo {

using namespace python;

namespace {

template <class T>
class Replaced {
public:
    Replaced(T& place, T value) : place_(place), before_(std::exchange(place, std::move(value))) {}
    Replaced(const Replaced&) = delete;
    Replaced& operator=(const Replaced&) = delete;
    ~Replaced() { place_ = std::move(before_); }

private:
    T& place_;
    T before_;
};

/// The exception of the traced program that is on its way up.
Object programException(Handle tracer) {
    const auto stack = peek(tracer, "exn_vt_stack"_py);
    return items(stack).empty() ? peek(stack, "_current_exception"_py) : hold(items(stack).back());
}

std::string compileLabel(const Call& call) {
    auto id = hold(call.argumentOf("CompileId"));
    if (!id)
        id = python::call(attribute(peek(imported("torch._guards"_py), "CompileContext"_py), "current_compile_id"_py));
    return present(id) ? text(python::attempt(PyObject_Str(id.ptr()))) : "";
}

}  // namespace

Watcher::Thread& Watcher::thread() {
    const auto id = PyThread_get_thread_ident();
    if (recent_.second == nullptr || recent_.first != id) recent_ = {id, &threads_[id]};
    return *recent_.second;
}

Attempt* Watcher::attempt() {
    const auto& compile = thread().compile;
    return compile ? compile->attempt() : nullptr;
}

void Watcher::frameOffered(Call& call) {
    auto& here = thread();
    OfferedFrame offer;
    offer.frame = hold(call.argument(1));
    offer.code = attribute(offer.frame, "f_code"_py);
    {
        const Replaced offering(here.offer, &offer);
        const Replaced through(here.callback, call.argument(0));
        const Replaced<std::shared_ptr<Compile>> outside(here.compile, nullptr);
        call.proceed();
    }
    if (call.exception()) run_errors_.stored(call.exception());
    if (offer.compile) {
        offer.compile->conclude(offer.outcome(context_, call));
    } else {
        offer.storeRefusal(context_, call);
    }
}

void Watcher::rulesAsked(Call& call) {
    call.proceed();
    if (!call.result()) return;
    RuleAnswer answer{isTrue(peek(call.result(), "skipped"_py)), text(peek(call.result(), "reason"_py))};
    if (auto* offer = thread().offer; offer != nullptr && !offer->rule && offer->code.is(call.argument(0))) {
        offer->rule = std::move(answer);
    } else if (auto* current = attempt()) {
        current->calls.ruleAnswered(std::move(answer));
    }
}

void Watcher::tensorsSought(Call& call) {
    call.proceed();
    if (auto* offer = thread().offer; offer != nullptr && call.result()) offer->has_tensor = isTrue(call.result());
}

template <class Trace>
void Watcher::compile(Call& call, Handle code, const Trace& trace) {
    auto& here = thread();
    const bool offered = here.offer != nullptr && !here.offer->compile && here.offer->code.is(code);
    auto settings = readSettings(here.callback, call.argumentOf("WrapBackendDebug"));
    if (const auto* site = context_.compile_calls->find(here.callback))
        settings += formatted("compile_call={}:{}\n", raw(context_.codes.files().of(site->code).row.id), site->line);
    const auto made = std::make_shared<Compile>(context_, code, offered ? call.argument(2, "locals"_py) : Handle(),
                                                compileLabel(call), settings);
    if (offered) here.offer->compile = made;
    context_.backend.compileBegan(made->id(), made->code(), made->label());
    {
        const Replaced compiling(here.compile, made);
        const capture::Tables::Tracing tracing(*context_.tables, [&] { return made->position(); });
        trace(*made);
    }
    made->end(call.exception());
    if (!offered) made->conclude({static_cast<bool>(call.exception()), false, false, {}});
    if (!call.exception()) recompiles_.compiled(made->code(), made->id(), made->label(), made->guards());
    if (call.exception()) run_errors_.stored(call.exception());
    here.last = made;
}

// One compile passes through several of the hooked entry points. The outermost opens it.
void Watcher::compiling(Call& call) {
    if (const auto& open = thread().compile; open && open->attempt() == nullptr) return;
    compile(call, call.argument(0, "code"_py), [&](Compile&) { call.proceed(); });
}

void Watcher::guardFailed(Call& call) {
    call.proceed();
    if (auto reason = text(call.result()); !reason.empty()) thread().failed_guards.push_back(std::move(reason));
}

// Under error_on_recompile this raises, so its reasons are gathered as they are made.
void Watcher::recompileExplained(Call& call) {
    auto& here = thread();
    here.failed_guards.clear();
    call.proceed();
    if (here.failed_guards.empty()) return;
    const auto frame = call.argument(1, "frame"_py);
    auto why = recompiles_.explain(context_.codes.of(attribute(frame, "f_code"_py)), here.failed_guards, frame);
    if (here.compile && here.compile->attempt() == nullptr) return here.compile->recompiling(std::move(why));
    run_errors_.refused(std::move(why));
}

void Watcher::running(Call& call) {
    const auto tracer = call.argument(0);
    auto* current = attempt();
    if (inherits(tracer, "InstructionTranslator")) {
        if (const auto open = thread().compile; open && current == nullptr) return open->watchAttempt(call);
        return compile(call, peek(tracer, "f_code"_py), [&](Compile& made) { made.watchAttempt(call); });
    }
    if (current == nullptr) return;
    current->calls.adopt(tracer);
    current->frames.beginRun(tracer);
    call.proceed();
    const auto verdict =
        current->frames.endRun(call.exception(), call.exception() ? programException(tracer) : Object());
    if (call.exception()) current->calls.inliningFailed(verdict, call.exception());
}

void Watcher::stepping(Call& call) {
    auto* current = attempt();
    if (current == nullptr || !current->frames.isRunning(call.argument(0))) return;
    current->frames.step();
    call.proceed();
    if (call.exception()) current->blockers.note(call.exception());
}

void Watcher::unwinding(Call& call) {
    auto* current = attempt();
    if (current == nullptr || !current->frames.isRunning(call.argument(0))) return;
    if (const auto raised = call.argument(1)) current->blockers.note(raised);
    const auto exception = programException(call.argument(0));
    call.proceed();
    current->frames.unwind(exception, !call.exception());
}

void Watcher::calling(Call& call) {
    if (auto* current = attempt()) current->calls.watchCall(call);
}

void Watcher::inlining(Call& call) {
    if (auto* current = attempt()) current->calls.watchInlining(call);
}

void Watcher::breakWorded(Call& call) {
    call.proceed();
    context_.messages.worded(call);
}

void Watcher::breakMade(Call& call) {
    if (auto* current = attempt()) current->blockers.note(call.argument(0));
}

void Watcher::mutating(Call& call) {
    auto* current = attempt();
    if (current == nullptr) return;
    const auto changed = realised(call.argument(1, "var"_py));
    current->frames.values().suspect(changed, current->frames.depth());
    thread().compile->guards()->written(peek(changed, "source"_py), {}, current->frames.currentStep());
}

void Watcher::attributeStored(Call& call) {
    call.proceed();
    auto* current = attempt();
    if (current == nullptr || call.exception()) return;
    const auto item = realised(call.argument(1, "item"_py));
    const auto name = call.argument(2, "name"_py);
    const auto value = call.argument(3, "value"_py);
    const bool is_global = typeName(item) == "NewGlobalVariable";
    const bool is_own_cell = typeName(peek(item, "source"_py)) == "LocalCellSource";
    thread().compile->guards()->written(peek(item, "source"_py), is_global || is_own_cell ? Handle() : name,
                                        current->frames.currentStep());
    if (is_global) return current->frames.globalStored(name, value);
    current->frames.values().attributeStored(item, name, value);
}

void Watcher::realising(Call& call) {
    call.proceed();
    if (auto* current = attempt(); current != nullptr && !call.exception())
        current->frames.values().lazyRealised(call.argument(0));
}

void Watcher::generatorRebuilt(Call& /*call*/) {
    if (auto* current = attempt()) current->calls.generatorEscaped();
}

void Watcher::generatorReturned(Call& call) {
    const auto stack = peek(call.argument(0), "stack"_py);
    if (!items(stack).empty() && classOf(realised(items(stack).back())).kind == ValueKind::generator)
        generatorRebuilt(call);
}

void Watcher::nodeMade(Call& call) {
    call.proceed();
    if (auto* current = attempt(); current != nullptr && call.result())
        current->graphs.nodeMade(call.result(), current->frames.currentStep());
}

void Watcher::nodeRemoved(Call& call) {
    if (auto* current = attempt()) current->graphs.nodeRemoved(call.argument(1, "node"_py));
}

void Watcher::graphEnding(Call& call) {
    if (const auto& compile = thread().compile) compile->graphEnding(call.argumentOf("GraphCompileReason"));
}

// The backend may change the graph, so it is stored first. Guards that the backend adds belong to this step.
void Watcher::backendCalled(Call& call) {
    auto* current = attempt();
    if (current == nullptr) return;
    const auto graph_module = call.argument(1, "gm"_py);
    current->graphs.finish(graph_module);
    context_.backend.watchBackend(call, current->graphs, graph_module,
                                  optionsOf(peek(call.argument(0), "compiler_fn"_py)));
}

// PyTorch counts a graph that does nothing as compiled, without calling the backend.
void Watcher::emptyGraphTested(Call& call) {
    call.proceed();
    if (auto* current = attempt(); current != nullptr && isTrue(call.result()))
        current->graphs.finish(call.argument(0));
}

void Watcher::guardAdded(Call& call) {
    const auto& compile = thread().compile;
    if (!compile) return;
    // An OrderedSet keeps its members in a dict. Asking that for its size runs no Python code.
    auto members = peek(call.argument(0), "inner"_py);
    if (const auto dict = peek(members, "_dict"_py)) members = dict;
    if (!members || !(PyAnySet_Check(members.ptr()) || PyDict_Check(members.ptr()))) return;
    const auto before = PyObject_Size(members.ptr());
    call.proceed();
    if (PyObject_Size(members.ptr()) == before) return;
    compile->guards()->added(call.argument(1, "guard"_py),
                             compile->attempt() == nullptr ? Site{} : compile->attempt()->frames.site());
}

Compile* Watcher::compileOwning(Handle shape_env) {
    auto& here = thread();
    if (here.compile) return here.compile.get();
    return here.last && here.last->owns(shape_env) ? here.last.get() : nullptr;
}

void Watcher::guardsBuilt(Call& call) {
    auto output = call.argumentOf("OutputGraphCommon");
    if (!output) output = call.argumentOf("OutputGraph");
    context_.backend.watchGuards(call);
    if (!output || call.exception()) return;
    if (auto* compile = compileOwning(attribute(output, "shape_env"_py))) {
        compile->guards()->store(context_.writer, compile->id(), output);
    }
}

void Watcher::symbolReplaced(Call& call) {
    call.proceed();
    const auto number = call.argument(2, "tgt"_py);
    if (const auto& compile = thread().compile; compile && !call.exception() && inherits(number, "Number")) {
        compile->specialised(call.argument(0), call.argument(1, "a"_py), number);
    }
}

void Watcher::constraintsChecked(Call& call) {
    call.proceed();
    if (thread().compile || !inherits(call.exception(), "ConstraintViolationError")) return;
    if (auto* compile = compileOwning(call.argument(0))) compile->failLate(call.exception());
}

void Watcher::backwardRunning(Call& call) {
    if (!typeName(call.argument(0)).starts_with("CompiledFunction")) return;
    call.proceed();
    if (call.exception()) run_errors_.left(call.exception(), "backward");
}

}  // namespace unspool::dynamo
