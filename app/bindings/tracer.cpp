#include "app/bindings/tracer.h"

#include <pybind11/stl.h>

#include "engine/native/calls/call.h"
#include "engine/native/calls/capture.h"
#include "engine/native/calls/operation.h"
#include "engine/native/engine.h"
#include "engine/native/graph/runner.h"
#include "engine/native/interpreter/reach.h"
#include "recorder/format/error.h"

namespace py = pybind11;

namespace unspool {
namespace {

using namespace native;

/// A call whose guards hold, with its sources loaded.
struct Match {
    std::shared_ptr<const Entry> entry;
    std::vector<Object> sources;
};

Trace& active() {
    if (activeTrace() == nullptr) throw Error("nothing is being traced");
    return *activeTrace();
}

/// `chosen` is an `unspool._tracer.options.Options`.
Traced trace(Handle function, Handle arguments, Handle keywords, Handle names, Handle subject, Handle chosen,
             Handle dry_run, std::optional<Mismatch> recompile) {
    if (activeTrace() != nullptr) throw Error("another call is being traced");
    const auto flag = [&](const char* name) { return py::bool_(chosen.attr(name)); };
    return traceOnce(function, Gathered(arguments, keywords).arguments(), names,
                     {chosen.attr("rules").attr("decide"), hold(subject), flag("fullgraph"), flag("forecast"),
                      flag("breaks_at_numbers"), flag("breaks_at_sizes"), dry_run.is_none() ? Object() : hold(dry_run),
                      flag("keep_examples"), std::move(recompile)});
}

/// An entry or a runner holds its function and the modules that it read, which may hold it in turn.
template <class Holder>
void showToCollector(PyHeapTypeObject* type) {
    type->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
    type->ht_type.tp_traverse = [](PyObject* self, visitproc visit, void* state) {
        int status = visit(asObject(Py_TYPE(self)), state);
        if (!reinterpret_cast<py::detail::instance*>(self)->get_value_and_holder().holder_constructed()) return status;
        const auto holder = Handle(self).cast<std::shared_ptr<Holder>>();
        if (holder.use_count() > 2) return status;  // a match or a trace holds it too
        holder->eachObject([&](const Object& each) {
            if (each && status == 0) status = visit(each.ptr(), state);
        });
        return status;
    };
}

void bindEntries(py::module_& module) {
    py::class_<Mismatch>(module, "Mismatch")
        .def(py::init<std::string, std::string, std::string>())
        .def_readonly("subject", &Mismatch::subject)
        .def_readonly("was", &Mismatch::was)
        .def_readonly("now", &Mismatch::now);
    py::class_<Match>(module, "Match")
        .def("inputs",
             [](const Match& self) {
                 std::vector<Handle> inputs;
                 inputs.reserve(self.entry->inputs.size());
                 for (const auto each : self.entry->inputs)
                     inputs.push_back(self.sources[static_cast<std::size_t>(each)]);
                 return tupleOf(inputs);
             })
        .def("finish", [](const Match& self, Handle outputs) {
            return self.entry->recipe->follow(self.sources, items(outputs));
        });
    py::class_<Entry, std::shared_ptr<Entry>>(module, "Entry", py::custom_type_setup(showToCollector<Entry>))
        .def_property_readonly("replayable", [](const Entry& self) { return self.recipe.has_value(); })
        .def("match",
             [](const std::shared_ptr<Entry>& self, Handle arguments) -> std::optional<Match> {
                 Match match{self, {}};
                 return self->guards.hold(items(arguments), match.sources, self->mismatch)
                            ? std::optional(std::move(match))
                            : std::nullopt;
             })
        .def_readonly("mismatch", &Entry::mismatch, py::return_value_policy::copy)
        .def_readonly("written", &Entry::written)
        .def("guards", [](const Entry& self) {
            std::vector<Object> all;
            for (const auto& each : self.guards.describe(self.guards.checks.size()))
                all.push_back(pack(string(each.source), string(each.kind), string(each.check)));
            return tupleOf(all);
        });
}

void bindTracing(py::module_& module) {
    py::class_<Runner, std::shared_ptr<Runner>>(module, "Runner", py::custom_type_setup(showToCollector<Runner>))
        .def("__call__", [](const Runner& self, const py::args& inputs) { return self.run(items(inputs)); });
    py::class_<Traced>(module, "Traced")
        .def("runner", [](Traced& self, GraphIndex graph) { return std::make_shared<Runner>(self.graphs, graph); })
        .def("take_result", [](Traced& self) { return std::move(self.result); })
        .def_readonly("entry", &Traced::entry)
        .def_readonly("steps", &Traced::steps)
        .def_readonly("inlined_override", &Traced::inlined_override)
        .def_property_readonly("opaque",
                               [](const Traced& self) { return self.graphs.opaque || self.graphs.depends_on_data; })
        .def_property_readonly("irreversible", [](const Traced& self) { return self.graphs.irreversible; })
        .def_property_readonly("speculates", [](const Traced& self) { return self.graphs.speculates; })
        .def_property_readonly("graphs", [](const Traced& self) { return self.graphs.finished(); })
        .def("module", [](Traced& self, GraphIndex graph, bool tested) { return self.graphs.moduleOf(graph, tested); })
        .def("take_examples",
             [](Traced& self, GraphIndex graph) { return std::exchange(self.graphs[graph].examples, {}); })
        .def("breaks", [](const Traced& self) {
            std::vector<Object> all;
            all.reserve(self.breaks.size());
            for (const auto& each : self.breaks) all.push_back(describe(each));
            return all;
        });
    module.def("trace", trace);
    module.def("is_tracing", [] { return activeTrace() != nullptr; });
    module.def("unrecorded", [](Handle function) {
        const Scoped<std::function<std::shared_ptr<Journal>()>> nowhere(journalSource(), nullptr);
        return invokeWith(function);
    });
    module.def("record_refusal", [](Handle subject, const Mismatch& mismatch, int limit) {
        if (const auto journal = journalSource() ? journalSource()() : nullptr)
            recordRefusal(*journal, subject, mismatch, limit);
    });
}

/// See engine/native/calls/capture.h.
void bindCapture(py::module_& module) {
    py::class_<Region>(module, "Region")
        .def_readonly("result", &Region::result)
        .def_property_readonly("whole", [](const Region& self) { return self.graph != no_graph; })
        .def_readonly("changed_state", &Region::changed_state)
        .def_readonly("saw_changed_state", &Region::saw_changed_state)
        .def("module", [](const Region& self) { return active().graphs.moduleOf(self.graph); })
        .def("inputs", [](const Region& self) { return active().graphs[self.graph].examples; })
        .def("widen", [](const Region& self, Handle inputs) { widenRegion(active(), self.graph, inputs); })
        .def("reference",
             [](const Region& self, const std::string& name) { return referToRegion(active(), self.graph, name); });
    module.def("region", [](Handle callable, Handle arguments, Handle keywords, Handle inputs, Handle outputs) {
        return traceRegion(active(), callable, arguments, keywords, inputs, outputs);
    });
    module.def("call", [](Handle callable, Handle arguments, Handle keywords) {
        return traceCall(active(), callable, arguments, keywords, false);
    });
    module.def("inline", [](Handle callable, Handle arguments, Handle keywords) {
        return traceCall(active(), callable, arguments, keywords, true);
    });
    module.def("tensors_in", [](Handle structure) { return tensorsIn(active(), structure); });
    module.def("is_plain_data", [](Handle value) {
        const bool plain = isPlainData(active(), value);
        if (plain) inspect(active(), value, Reach::deep);
        return plain;
    });
    module.def("node", [](Handle name, Handle target, Handle arguments, Handle keywords, Handle known) {
        auto result =
            captureCall(active(), name, target, arguments, keywords, items(known).empty() ? Handle() : items(known)[0]);
        return result ? pack(result) : pack();
    });
    module.def("constant", [](Handle object) { return referToConstant(active(), object); });
    module.def("is_outside", [](Handle object) { return active().outside.find(object) != nullptr; });
    module.def("is_computed", [](Handle object) { return active().graphs.find(object) != nullptr; });
    module.def("pin", [](Handle object) {
        active().outside.pin(object);
        active().outside.readIdentity(object);
    });
    module.def("read", [](Handle object) { inspect(active(), object, Reach::deep); });
    module.def("probe", [](Handle callable, Handle arguments, Handle keywords) {
        return probeCall(active(), callable, Gathered(arguments, keywords).arguments());
    });
    module.def("compute", [](Handle callable, Handle arguments, Handle keywords) {
        return compute(active(), callable, Gathered(arguments, keywords).arguments());
    });
    module.def("graph_inputs", [] { return active().graphs[active().graphs.current()].examples; });
    module.def("in_graph", [](Handle function, const std::string& cause) {
        if (const auto& scribe = active().scribe)
            scribe->verdict(scribe->codeOf(function), Place::call, Outcome::in_graph, fromWord<Cause>(cause).value());
    });
    module.def("defer", [](Handle call) { active().deferred.push_back(hold(call)); });
    module.def("depends_on_data", [] { return active().graphs.depends_on_data; });
    module.def("keep_as_it_stands", [] { active().graphs.opaque = true; });
    module.def("cannot_be_undone", [] { active().graphs.irreversible = true; });
    module.def("speculate", [] {
        auto& trace = active();
        // A subgraph may run many times in one call.
        const bool allowed = !trace.options.dry_run && trace.graphs.depth() == 1;
        trace.graphs.speculates |= allowed;
        return allowed;
    });
    module.def("set_variables", [] { return active().set_variables; });
    module.def("result_is_dropped",
               [] { return !active().frames.empty() && (&active().frames.back()->instruction() + 1)->op == Op::pop; });
    module.def("is_forecast", [] { return active().options.forecast; });
    module.def("is_dry_run", [] { return static_cast<bool>(active().options.dry_run); });
    module.def("breaks", [] { return active().stops; });
    module.def("skip_frame", [] { active().skips_frame = true; });
    module.def("stop", [](const std::string& cause, const std::string& type, std::string explanation,
                          std::vector<std::string> hints) {
        active().stop(Obstacle{fromWord<Cause>(cause).value(), type, type, std::move(explanation), std::move(hints)});
    });
}

}  // namespace

void bindTracer(py::module_ module) {
    // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 decides the signature
    py::register_local_exception_translator([](std::exception_ptr thrown) {
        try {
            std::rethrow_exception(thrown);
        } catch (const Raised&) {
        } catch (const python::Interruption&) {
            translateException();
        }
    });
    bindEntries(module);
    bindTracing(module);
    bindCapture(module);
}

}  // namespace unspool
