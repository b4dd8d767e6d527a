// What the Python half of `verify` writes through. It is typed in unspool/_native/verify.pyi.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "app/bindings/parts.h"
#include "app/bindings/recorder.h"
#include "engine/capture/tables.h"
#include "engine/python/hook.h"
#include "engine/verify/isolation.h"
#include "recorder/format/checked_exports.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"
#include "recorder/format/wire.h"
#include "recorder/replay/comparisons.h"

namespace py = pybind11;

namespace unspool {
namespace {

/// Reads the attributes of a `Comparison` of unspool/_verify/comparison.py.
class Attributes {
public:
    explicit Attributes(py::handle object) : object_(object) {}

    template <class T>
    void read(const char* name, T& value) const {
        const py::object found = object_.attr(name);
        if constexpr (Worded<T>) {
            value = fromWord<T>(python::text(found)).value_or(T::unknown);
        } else if constexpr (std::is_same_v<T, std::string>) {
            constexpr std::size_t longest = 1 << 20;
            value = cut(python::text(found), longest, "…");
        } else {
            value = static_cast<T>(found.cast<std::int64_t>());
        }
    }

private:
    py::handle object_;
};

Comparison comparisonFrom(py::handle object) {
    const Attributes from(object);
    Comparison made;
    from.read("number", made.number);
    from.read("compile", made.compile);
    from.read("caller", made.caller);
    from.read("function", made.function);
    from.read("call", made.call);
    from.read("count", made.count);
    from.read("judgement", made.judgement);
    from.read("hindrance", made.hindrance);
    from.read("detail", made.detail);
    from.read("closer", made.closer);
    from.read("others", made.others);
    from.read("backend", made.backend);

    const py::object difference_object = object.attr("difference");
    const Attributes difference(difference_object);
    difference.read("role", made.role);
    difference.read("mismatch", made.mismatch);
    difference.read("subject", made.subject);
    difference.read("dtype", made.dtype);
    difference.read("wrong", made.wrong);
    difference.read("elements", made.elements);
    difference.read("index", made.index);
    difference.read("eager", made.eager);
    difference.read("compiled", made.compiled);
    difference.read("first_nan", made.first_nan);

    const py::object location_object = object.attr("location");
    const Attributes location(location_object);
    location.read("stage", made.stage);
    location.read("narrowing", made.narrowing);
    location.read("change", made.change);
    location.read("graph", made.graph);
    location.read("nodes", made.nodes);
    location.read("operations", made.operations);
    location.read("constant", made.constant);
    location.read("eager_operand", made.eager_operand);
    location.read("eager_lines", made.eager_lines);
    location.read("script", made.script);
    return made;
}

template <class Entry>
void storePart(Recorder& recorder, CompileId compile, BundleKind kind, int part, const Entry& entry) {
    // Every bundle has a compile. What belongs to none is kept under the first id, whether or not that is in use.
    BundleRow row{given(compile) ? compile : CompileId{1}, kind, part, {}};
    appendEntry(row.entries.text, entry);
    recorder.tablesFor("dynamo")->writer.append(row);
}

void storeComparison(Recorder& recorder, const Comparison& comparison) {
    storePart(recorder, comparison.compile, BundleKind::comparisons, comparison.number, comparison);
}

void storeProblem(Recorder& recorder, const Comparison& comparison) {
    ProblemRow problem;
    problem.kind = ProblemKind::wrong;
    problem.cause = Cause::wrong_result;
    problem.compile = comparison.compile;
    problem.title = comparison.subject + " differs from eager";
    problem.context = markOf(comparison);
    const auto tables = recorder.tablesFor("dynamo");
    const auto stack = capture::CallStack::here();
    if (const auto* at = tables->callers.blamed(stack)) {
        const auto& code = tables->codes.of(at->code);
        problem.code = code.row.id;
        problem.file = code.row.file;
        problem.line = at->line;
    }
    tables->writer.count(std::move(problem));
}

void storeData(Recorder& recorder, const Comparison& comparison, const py::bytes& data) {
    constexpr std::size_t part_bytes = 256 << 10;
    constexpr int parts_of_each = 1 << 14;
    int part = comparison.number * parts_of_each;
    for (std::string_view rest = data; !rest.empty(); rest.remove_prefix(std::min(part_bytes, rest.size()))) {
        storePart(recorder, comparison.compile, BundleKind::tensors, ++part,
                  KeptData{comparison.number, std::string(rest.substr(0, part_bytes))});
    }
}

void storeExportTrial(Recorder& recorder, int part, py::handle subject, py::handle trial, const std::string& sizes,
                      std::int64_t caller, int comparison) {
    ExportTrial made{.caller = CallerId{caller}, .sizes = sizes, .comparison = comparison};
    Attributes(subject).read("number", made.model);
    Attributes(subject).read("function", made.function);
    Attributes(subject).read("kind", made.form);
    Attributes(trial).read("variation", made.variation);
    Attributes(trial).read("outcome", made.outcome);
    storePart(recorder, {}, BundleKind::exports, part, made);
}

void storeExportComparison(Recorder& recorder, int comparison, py::handle subject, py::handle fault) {
    ExportComparison made{comparison};
    Attributes(subject).read("kind", made.form);
    Attributes(subject).read("made", made.made);
    if (!fault.is_none()) {
        Attributes(fault).read("symptom", made.symptom);
        Attributes(fault).read("cause", made.cause);
        Attributes(fault).read("detail", made.detail);
        Attributes(fault).read("message", made.message);
        const auto tables = recorder.tablesFor("dynamo");
        auto& files = tables->codes.files();
        for (const py::handle frame : fault.attr("frames")) {
            auto& file = files.at(py::object(frame.attr("path")));
            if (files.isInTorch(file.row.path)) continue;
            files.keepText(file);
            const auto function = python::text(py::object(frame.attr("function")));
            made.place =
                tables->callers.add({{}, made.place, function, file.row.id, frame.attr("line").cast<int>(), {}});
        }
    }
    storePart(recorder, {}, BundleKind::export_comparisons, comparison, made);
}

std::unique_ptr<python::Hook> hookCalling(py::handle owner, const py::str& name, const py::object& begin) {
    const auto watch = [begin](python::Call& call) {
        const auto end = python::call(begin, call.positional(), call.named());
        if (!python::present(end)) return;
        call.proceed();
        python::call(end, call.result() ? call.result() : py::handle(Py_None));
    };
    return std::make_unique<python::Hook>(owner, name, watch, [](const std::string& fault) { logDebug(fault); });
}

}  // namespace

void bindVerify(py::module_& module) {
    auto verify = module.def_submodule("verify");
    py::class_<python::Hook>(verify, "Hook").def(py::init(&hookCalling));
    verify.def("next_compile",
               [](Recorder& recorder) { return raw(recorder.tablesFor("dynamo")->writer.lastCompile()) + 1; });
    verify.def("store_export_trial", storeExportTrial);
    verify.def("store_export_comparison", storeExportComparison);
    verify.def("position", [](Recorder& recorder) {
        const auto at = recorder.tablesFor("dynamo")->position();
        return py::make_tuple(raw(at.compile), raw(at.graph));
    });
    verify.def("store_caller", [](Recorder& recorder) {
        return raw(recorder.tablesFor("dynamo")->callers.store(capture::CallStack::here()));
    });
    verify.def("store_count", [](Recorder& recorder, const std::string& name, std::int64_t count) {
        recorder.tablesFor("dynamo")->writer.append(MetaRow{"verify_" + name, std::to_string(count)});
    });
    verify.def("store_comparison",
               [](Recorder& recorder, py::handle object) { storeComparison(recorder, comparisonFrom(object)); });
    verify.def("store_fault", [](Recorder& recorder, py::handle object, const py::bytes& data) {
        const auto comparison = comparisonFrom(object);
        storeProblem(recorder, comparison);
        storeData(recorder, comparison, data);
    });
    verify.def("encoded", [](py::handle object) {
        std::string bytes;
        appendEntry(bytes, comparisonFrom(object));
        return py::bytes(bytes);
    });
    // Unlike os.fork, it runs none of the program's fork handlers in the parent, and the others once it is sealed.
    verify.def("fork_sealed", [](const std::vector<int>& kept) {
        const auto child = isolation::forkSealed(kept);
        if (child == 0) PyOS_AfterFork_Child();
        return child;
    });
    verify.def("end_child", isolation::endChild);
    verify.attr("NOT_SEALED") = isolation::not_sealed;
    verify.def("unwatched", [](const py::function& function) {
        const python::Unwatched unwatched;
        return function();
    });
}

}  // namespace unspool
