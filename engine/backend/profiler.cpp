#include "engine/backend/profiler.h"

#include <thread>

#include "engine/backend/call_plan.h"
#include "engine/python/frame.h"

namespace unspool::backend {

using namespace python;

struct Profiler::Probe {
    std::weak_ptr<Profiler> profiler;  // a graph may outlive the recording
    CompileLog* log;
    Event event;
};

Profiler::Thread& Profiler::thread() {
    auto& found = threads_[PyThread_get_thread_ident()];
    if (found.number == 0) found.number = static_cast<int>(threads_.size());
    return found;
}

std::shared_ptr<Profiler::Compiled> Profiler::compiledIn(Handle frame) {
    constexpr int sweep_every = 1024;
    const auto function = variableNamed(frame, "fn"_py);
    if (const auto found = compiled_.find(function.ptr());
        found != compiled_.end() && found->second->function.saw(function))
        return found->second;
    if (++objects_ % sweep_every == 0)
        std::erase_if(compiled_, [](const auto& each) { return !each.second->function.watches(each.first); });
    auto made = std::make_shared<Compiled>(Compiled{WeakIdentity(function), objects_});
    return compiled_[function.ptr()] = std::move(made);
}

void Profiler::passed(Handle frame, Call& setting) {
    auto& here = thread();
    auto& call = here.call;
    if (!call.frames.empty() && call.frames.back() == frame.ptr()) {
        call.frames.pop_back();
        if (call.frames.empty()) end(here);
        return;
    }
    const bool is_outermost = call.frames.empty();
    if (is_outermost) begin(call, frame);
    setting.proceed();
    if (call.timing.eager && (is_outermost || !isPyTorchsOwn(frame))) runUncompiled(frame);
    call.frames.push_back(frame.ptr());
    if (is_outermost) call.began = HostClock::now();
}

void Profiler::begin(Running& call, Handle frame) {
    constexpr std::int64_t most_samples = 400'000;
    call = {.object = compiledIn(frame)};
    auto& object = *call.object;
    const auto turn = object.calls++;
    if (turn >= most_sampled_calls) return;
    const Untraced untraced;
    auto& timing = call.timing;
    const bool is_captured = object.clock.isCapturing();
    timing.eager =
        against_eager_ && isEagerTurn(turn) && !is_captured && !isPyTorchsOwn(frame) && !isCheckpointed(frame);
    if (timing.eager && !std::exchange(object.ran_eager, true)) timing.aside = SetAside::warm_up;
    if (is_captured) timing.aside = SetAside::capture;
    call.is_sampled = ++samples_ <= most_samples;
    if (!call.is_sampled) return;
    timing.inputs = hashOfInputs(frame, object.number);
    call.first_node = nextNodeNumber();
    call.event = object.clock.mark();
}

void Profiler::compiling(CompileLog& log) {
    setAside(SetAside::compiling);
    if (auto& call = thread().call; call.entry == nullptr) call.entry = &log;
}

void Profiler::setAside(SetAside why) {
    if (auto& call = thread().call; !call.frames.empty()) call.timing.aside = std::max(call.timing.aside, why);
    for (auto* each : backwards_) each->setAside(why);
}

void Profiler::end(Thread& here) {
    constexpr std::size_t most_forwards = 4096;
    const auto now = HostClock::now();
    auto call = std::exchange(here.call, {});
    auto& timing = call.timing;
    auto* log = timing.eager ? call.object->entry : call.entry != nullptr ? call.entry : call.guarded;
    if (log == nullptr) return;
    call.object->entry = log;
    timing.host = nanosecondsFrom(call.began, now);

    auto& total = totals_[log];
    ++total.calls;
    // A reader learns of the other calls that are left out of the totals from their samples.
    const bool is_left_out = timing.eager || timing.aside != SetAside::none;
    if (timing.aside == SetAside::compiling || (is_left_out && !call.is_sampled)) ++total.compiling_calls;
    if (!is_left_out) {
        total.graph_runs += call.times.graph_runs;
        total.guards += call.times.guards;
        total.graphs += call.times.graphs;
        total.python += timing.host - call.times.guards - call.times.graphs;
    }
    unstored_.insert(log);

    if (call.is_sampled) {
        const Untraced untraced;
        const auto clock = call.object->clock;
        timing.call = ++calls_;
        timing.thread = here.number;
        timing.began = writer_.now() - nanosecondsFrom(call.began, HostClock::now()) / 1000;
        Span span{timing.host, call.event, call.event ? clock.mark() : Object()};
        unread_.push_back({log, timing, {std::move(span)}, clock});
        if (const auto end_node = nextNodeNumber(); end_node > call.first_node)
            here.forwards.push_back({{call.first_node, end_node, clock}, {log, timing, {}, clock}});
        if (here.forwards.size() > most_forwards) here.forwards.pop_front();
    }
    if (now - stored_ > std::chrono::seconds(1)) store();
}

void Profiler::timeKernels(Call& call, CompileLog& log, int listing, const std::string& key) {
    auto found = kernels_.find({&log, listing});
    if (found == kernels_.end())
        found = kernels_.try_emplace({&log, listing}, log, listing, key, text(peek(call.argument(0), "source_code"_py)))
                    .first;
    if (found->second.run(call)) setAside(SetAside::kernels_timed);
}

void Profiler::timeBackward(Call& call) {
    auto& here = thread();
    // Compiled autograd would trace the hooks. A backward inside a compiled call is in that call's time already.
    const auto compiles = peek(imported("torch._dynamo.compiled_autograd"_py), "compiled_autograd_enabled"_py);
    if (here.forwards.empty() || !here.call.frames.empty() || isTrue(compiles)) return;
    std::vector<BackwardTimer::Forward> forwards;
    for (const auto& each : here.forwards) forwards.push_back(each.first);
    auto waiting = std::exchange(here.forwards, {});
    std::optional<BackwardTimer> timer;
    {
        const Untraced untraced;
        timer.emplace(call.argument(0, "t_outputs"_py), std::move(forwards));
    }
    backwards_.insert(&*timer);
    call.proceed();
    backwards_.erase(&*timer);

    const Untraced untraced;
    for (auto& part : timer->finish()) {
        auto& sample = waiting[part.forward].second;
        if (sample.spans.empty()) {
            sample.entry.backward = true;
            sample.entry.aside = sample.entry.eager ? sample.entry.aside : SetAside::none;
            sample.entry.began = writer_.now() - nanosecondsFrom(part.began, HostClock::now()) / 1000;
        }
        sample.entry.aside = std::max(sample.entry.aside, part.aside);
        sample.spans.push_back(std::move(part.span));
    }
    for (auto each = waiting.rbegin(); each != waiting.rend(); ++each) {
        if (each->second.spans.empty()) {
            here.forwards.push_front(std::move(*each));
        } else if (!call.exception()) {
            unread_.push_back(std::move(each->second));
        }
    }
}

bool Profiler::store() {
    const Untraced untraced;
    stored_ = HostClock::now();
    std::map<CompileLog*, std::vector<TimingEntry>> read;
    for (auto& each : std::exchange(unread_, {})) {
        if (each.clock.isCapturing() || !each.spans.back().hasEnded()) {
            unread_.push_back(std::move(each));
            continue;
        }
        auto& entry = read[each.log].emplace_back(each.entry);
        entry.host = 0;
        for (const auto& span : each.spans) {
            entry.host += span.host;
            entry.device += span.onDevice();
        }
    }
    for (const auto& [log, entries] : read) log->add(entries);
    for (auto* log : std::exchange(unstored_, {})) log->add(totals_[log], 1);
    bool is_all = unread_.empty();
    for (auto& [place, timer] : kernels_) is_all &= timer.store();
    return is_all;
}

// To wait for the device itself could be to wait for ever, as for a collective that another rank never joins.
void Profiler::finish() {
    const auto deadline = HostClock::now() + std::chrono::seconds(2);
    while (!store() && HostClock::now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    for (auto& each : unread_) {
        for (auto& span : each.spans) span.ended = {};
        each.clock = {};
    }
    store();
}

// Guards that fail give no sign, so their time ends where the next graph's begin. That of the last is not seen.
void Profiler::note(const Probe& probe, bool ends) {
    auto& call = thread().call;
    if (call.frames.empty()) return;
    if (call.entry == nullptr && probe.event != Event::guards_begun) call.entry = probe.log;
    if (probe.log->clock && !call.object->clock) call.object->clock = probe.log->clock;
    const auto now = HostClock::now();
    const auto since = [&](HostClock::time_point start) { return nanosecondsFrom(start, now); };
    if (probe.event == Event::graph) {
        if (ends && --call.graphs_running == 0) call.times.graphs += since(call.graph_began);
        if (!ends && call.graphs_running++ == 0) call.graph_began = now;
        call.times.graph_runs += ends ? 1 : 0;
        call.guards_began = {};
    } else if (call.graphs_running == 0) {
        const bool follows =
            probe.event == Event::guards_held ||
            (call.guarded != nullptr && call.guarded != probe.log && call.guarded->code == probe.log->code);
        if (follows && call.guards_began != HostClock::time_point()) call.times.guards += since(call.guards_began);
        call.guards_began = probe.event == Event::guards_begun ? now : HostClock::time_point();
        call.guarded = probe.log;
    }
}

PyObject* Profiler::probed(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
    const auto& probe = *static_cast<Probe*>(PyCapsule_GetPointer(items(self)[0], nullptr));
    const auto tell = [&](bool ends) {
        if (const auto profiler = probe.profiler.lock()) profiler->note(probe, ends);
    };
    tell(false);
    if (probe.event != Event::graph) return Py_NewRef(Py_True);
    PyObject* result = mayTakeGil(
        [&] { return PyObject_Vectorcall(items(self)[1], arguments, static_cast<std::size_t>(count), keywords); });
    tell(true);
    return result;
}

Object Profiler::probe(CompileLog& log, Event event, Handle graph) {
    static PyMethodDef definition{"timed", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(probed)),
                                  METH_FASTCALL | METH_KEYWORDS, nullptr};
    const auto capsule = attempt(PyCapsule_New(new Probe{weak_from_this(), &log, event}, nullptr, [](PyObject* self) {
        delete static_cast<Probe*>(PyCapsule_GetPointer(self, nullptr));
    }));
    const auto held = capsule ? attempt(PyTuple_Pack(2, capsule.ptr(), graph ? graph.ptr() : Py_None)) : Object();
    return held ? attempt(PyCFunction_New(&definition, held.ptr())) : Object();
}

void Profiler::timeGuards(CompileLog& log, Handle root) {
    const auto words = attempt(Py_BuildValue("[s]", "True  # timed by unspool"));
    for (const auto& [adder, event] : {std::pair("add_lambda_guard"_py, Event::guards_begun),
                                       std::pair("add_epilogue_lambda_guard"_py, Event::guards_held)}) {
        const auto add = attribute(root, adder);
        const auto guard = probe(log, event);
        // Newer versions also take the user's stack.
        if (!call(add, guard, words, Handle(Py_None))) call(add, guard, words);
    }
}

void Profiler::timeGraph(CompileLog& log, Handle globals, Handle name) {
    const auto graph = entry(globals, name);
    if (const auto timed = graph ? probe(log, Event::graph, graph) : Object();
        timed && PyDict_SetItem(globals.ptr(), name.ptr(), timed.ptr()) != 0)
        PyErr_Clear();
}

}  // namespace unspool::backend
