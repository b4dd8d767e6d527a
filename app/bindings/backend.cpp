#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "app/bindings/parts.h"
#include "recorder/export/export.h"
#include "recorder/report/cost.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

std::string stageText(const Recording& recording, int number, const std::string& stage, ExportFormat format) {
    return exportText(recording, stageNamed(recording, numberedGraph(recording, number).row.id, stage), format,
                      [] { return PyErr_CheckSignals() != 0; });
}

}  // namespace

void bindBackend(pybind11::class_<Recording>& recording) {
    recording.def("cost", [](const Recording& self) { return costJson(self); })
        .def("write_trace",
             [](const Recording& self, const fs::path& path, bool force) {
                 writeWhole(path, stamped(costTrace(self), Remark::json), replaceAnyIf(force));
             })
        .def("stages",
             [](const Recording& self, int number) {
                 std::vector<std::string> names;
                 for (auto& each : stagesOf(self, numberedGraph(self, number).row.id))
                     names.push_back(std::move(each.name));
                 return names;
             })
        .def("export_stage_text",
             [](const Recording& self, int number, const std::string& stage, const std::string& format) {
                 return stageText(self, number, stage, exportFormatNamed(format));
             })
        .def("export_stage_file", [](const Recording& self, int number, const std::string& stage,
                                     const std::string& format, const fs::path& path, bool force) {
            writeWhole(
                path,
                stageText(self, number, stage, format.empty() ? exportFormatFor(path) : exportFormatNamed(format)),
                replaceAnyIf(force));
        });
}

}  // namespace unspool
