#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "app/bindings/parts.h"
#include "recorder/export/export.h"
#include "recorder/html/report.h"
#include "recorder/replay/problems.h"
#include "recorder/report/baseline.h"
#include "recorder/report/page.h"

namespace py = pybind11;

namespace unspool {
namespace {

namespace fs = std::filesystem;

/// What the pytest plugin asks about the recordings of one session.
struct TestRun {
    Selection selection;
    RunFindings findings;
    Style style;
};

void bindTestRun(py::module_& module) {
    py::class_<TestRun>(module, "TestRun")
        .def(py::init([](const std::vector<fs::path>& files, const std::vector<std::string>& passed, bool whole,
                         std::size_t width, bool colour) {
            const Selection selection{Tests(passed.begin(), passed.end()), whole};
            return TestRun{selection, findingsOfRun(files, selection), {std::max<std::size_t>(width, 40), colour}};
        }))
        .def("text",
             [](const TestRun& self) {
                 const StyleInUse style(self.style);
                 return testFindingsText(self.findings);
             })
        .def("compare",
             [](const TestRun& self, const fs::path& path) {
                 const StyleInUse style(self.style);
                 const auto changes = changesSince(readBaseline(path), self.findings, self.selection);
                 return std::pair(!changes.fails(), changesText(changes, path.filename().string()));
             })
        .def("write_baseline", [](const TestRun& self, const fs::path& path) {
            writeBaseline(baselineOf(self.findings), path, Replace::own);
        });
    module.def("findings_text", [](const fs::path& path, const std::vector<std::string>& ids) {
        const Recording recording(path);
        Page page;
        for (const auto& each : findingsOf(recording)) {
            if (std::ranges::count(ids, each.id) == 0) continue;
            page.line("");
            page.explanation(explain(recording, each), formatted("{}: ", word(each.kind)));
        }
        return page.text;
    });
    module.def("is_strict_baseline", [](const fs::path& path) { return readBaseline(path).isStrict(); });
}

}  // namespace

void bindSharing(py::module_& module, py::class_<Recording>& recording) {
    recording.def("report_html", [](const Recording& self) { return html::reportOn(self, interrupted).text; })
        .def("graph_html", [](const Recording& self, int number, const std::string& step) {
            const auto graph = step.empty() ? numberedGraph(self, number) : partialGraph(self, stepNamed(self, step));
            return html::graphFragment(self, graph, interrupted);
        });
    module.def("write_report", [](const fs::path& source, const fs::path& path, bool force) {
        writeWhole(path, stamped(html::reportOn(inputOf(source).path(), interrupted).text, Remark::markup),
                   replaceAnyIf(force));
    });
    module.def("write_baseline", [](const fs::path& source, const fs::path& path, bool force) {
        const auto run = findingsOfRun(inputOf(source).path());
        requireWhole(run);
        writeBaseline(baselineOf(run), path, replaceAnyIf(force));
    });
    module.def("check_baseline", [](const fs::path& source, const fs::path& path) {
        const auto run = findingsOfRun(inputOf(source).path());
        return changesJson(judged(readBaseline(path), run));
    });
    bindTestRun(module);
}

}  // namespace unspool
