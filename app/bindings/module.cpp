// unspool._native: the recorder, the reading functions and the command line, for the Python package.
#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "app/bindings/parts.h"
#include "app/bindings/recorder.h"
#include "app/cli/command_line.h"
#include "engine/native/bindings/bindings.h"
#include "recorder/export/export.h"
#include "recorder/format/text.h"
#include "recorder/replay/job.h"
#include "recorder/report/json.h"
#include "recorder/report/sizes.h"

namespace py = pybind11;

namespace unspool {
namespace {

namespace fs = std::filesystem;

Graph chosenGraph(const Recording& recording, int number, const std::string& step) {
    return step.empty() ? numberedGraph(recording, number) : partialGraph(recording, stepNamed(recording, step));
}

void bindErrors(py::module_& module) {
    static const py::handle error = PyErr_NewExceptionWithDoc(
        "unspool.Error", "Bad input, or a file that cannot be read or written.", nullptr, nullptr);
    module.attr("Error") = error;
    // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 decides the signature
    py::register_local_exception_translator([](std::exception_ptr thrown) {
        try {
            std::rethrow_exception(thrown);
        } catch (const Error& ours) {
            if (PyErr_Occurred() == nullptr) PyErr_SetString(error.ptr(), oneLine(ours.what()).c_str());
        }
    });
}

template <Worded T>
void bindWords(py::module_& module, const char* name) {
    py::native_enum<T> bound(module, name, "enum.Enum");
    for (const auto each : words<T>()) bound.value(std::string(each).c_str(), *fromWord<T>(each));
    bound.finalize();
}

void bindReading(py::module_& module) {
    py::class_<Recording> bound(module, "Recording");
    bindBackend(bound);
    bindSharing(module, bound);
    bound.def(py::init<fs::path>())
        .def("summary", [](const Recording& self) { return summaryJson(self); })
        .def("why", [](const Recording& self, const std::string& name) { return whyJson(self, why(self, name)); })
        .def("show",
             [](const Recording& self, const std::string& step) { return showJson(self, stepNamed(self, step)); })
        .def("diff",
             [](const Recording& self, const Recording& other) { return diffJson(self, other, diff(self, other)); })
        .def("sizes", [](const Recording& self, const std::string& name) { return sizesJson(self, name); })
        .def("graph_count", [](const Recording& self) { return self.facts().graphs; })
        .def("export_text",
             [](const Recording& self, int number, const std::string& step, const std::string& format) {
                 return exportText(self, chosenGraph(self, number, step), exportFormatNamed(format), interrupted);
             })
        .def("export_file",
             [](const Recording& self, int number, const std::string& step, const std::string& format,
                const fs::path& path, bool force) {
                 if (const auto warning = warningAbout(path);
                     format.empty() && !warning.empty() &&
                     PyErr_WarnEx(PyExc_UserWarning, oneLine(warning).c_str(), 2) != 0)
                     throw py::error_already_set();
                 const auto chosen = format.empty() ? exportFormatFor(path) : exportFormatNamed(format);
                 writeWhole(path, exportText(self, chosenGraph(self, number, step), chosen, interrupted),
                            replaceAnyIf(force));
             })
        .def("export_all", [](const Recording& self, const std::string& format, const fs::path& folder, bool force) {
            const auto exported = exportAll(self, exportFormatNamed(format), folder, replaceAnyIf(force), interrupted);
            exported.throwIfAnyRefused();
            return exported.files;
        });
    py::class_<logs::Input>(module, "Input")
        .def(py::init([](const fs::path& path, const std::optional<fs::path>& source) {
            return inputOf(path, source.value_or(""));
        }))
        .def_property_readonly("path", &logs::Input::path)
        .def_property_readonly("first", &logs::Input::first);
    module.def("job_summary", [](const fs::path& folder, const std::optional<fs::path>& source) {
        const auto input = inputOf(folder, source.value_or(""));
        return summaryJson(readJob(input.recordings().empty() ? recordingsIn(folder) : input.recordings()));
    });
}

}  // namespace
}  // namespace unspool

PYBIND11_MODULE(_native, module) {
    using namespace unspool;
    module.attr("version") = UNSPOOL_VERSION;
    bindErrors(module);
    bindWords<Cause>(module, "Cause");
    bindWords<RuleEffect>(module, "RuleEffect");
    bindWords<RuleResult>(module, "RuleResult");
    bindReading(module);
#ifdef UNSPOOL_NATIVE
    native::bindTracer(module.def_submodule("tracer"));
#endif
    py::class_<Recorder>(module, "Recorder")
        .def(py::init([](const fs::path& output, const std::optional<std::string>& run, const std::string& python,
                         bool keep_data) {
                 return std::make_unique<Recorder>(Destination{output, run.value_or("")},
                                                   std::vector<MetaRow>{{"python", python}}, keep_data);
             }),
             py::arg("output"), py::arg("run"), py::arg("python"), py::arg("keep_data") = false)
        .def("attach",
             [](Recorder& self, const std::string& torch) {
                 self.note("torch", torch);
                 self.attach();
             })
        .def("attach_native",
             [](Recorder& self, const std::optional<std::string>& torch) {
                 if (torch) self.note("torch", *torch);
                 self.attachNative();
             })
        .def("attach_export", &Recorder::attachExport)
        .def("detach_export", &Recorder::detachExport)
        .def("export_read_data", &Recorder::exportReadData)
        .def("profile", &Recorder::profile)
        .def("note", &Recorder::note)
        .def("note_exported", &Recorder::noteExported)
        .def("close", &Recorder::close);
    bindVerify(module);
    bindFix(module);
    module.def("main", [](std::vector<std::string> arguments, const fs::path& python, const std::string& version,
                          const fs::path& package) {
        return cli::run(std::move(arguments), {python, version, package, runFix});
    });
}
