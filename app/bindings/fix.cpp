#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <unistd.h>

#include "app/bindings/parts.h"
#include "app/cli/launch.h"
#include "recorder/format/formatted.h"
#include "recorder/privacy/redactor.h"
#include "recorder/replay/proved_fixes.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/live_file.h"
#include "recorder/writer/seal.h"

namespace py = pybind11;

namespace unspool {
namespace {

namespace fs = std::filesystem;

py::list asBytes(const std::vector<std::string>& words) {
    py::list list;
    for (const auto& each : words) list.append(py::bytes(each));
    return list;
}

/// Puts the first run's recording where the user looks for it, with the fix of each finding.
void keepRecording(const fs::path& made, const fs::path& output,
                   const std::vector<std::pair<std::string, std::string>>& fixes) {
    amend(made, [&](Database& database) {
        for (const auto& [finding, text] : fixes) setMeta(database, provedFixKey(finding), text);
    });
    checkWritable(output);
    const auto target = resolved(output);
    const auto draft = target.parent_path() / formatted(".unspool-{}", getpid());
    std::error_code problem;
    if (fs::copy_file(made, draft, problem)) {
        keepPrevious(target);
        fs::rename(draft, target, problem);
    }
    if (!problem) return;
    unlink(draft.c_str());
    throw Error(formatted("cannot write {}: {}", output.string(), problem.message()));
}

}  // namespace

int runFix(const cli::FixOptions& options) {
    using namespace py::literals;
    return py::module_::import("unspool._fix.command")
        .attr("run")(asBytes(options.command), asBytes(options.program), options.json,
                     "output"_a = py::bytes(options.output), "patch"_a = py::bytes(options.patch),
                     "calls"_a = options.calls, "time_limit"_a = options.time_limit, "apply"_a = options.apply,
                     "unsafe"_a = options.unsafe, "allow_network"_a = options.allow_network, "yes"_a = options.yes)
        .cast<int>();
}

void bindFix(py::module_& module) {
    module.def("require_writable", &checkWritable);
    module.def("keep_recording", &keepRecording);
    module.def("command_for", [](const std::vector<std::string>& program, const fs::path& python) {
        return asBytes(cli::commandFor("fix", program, python));
    });
    module.def("without_credentials", [](std::string text) {
        privacy::Redactor(false, {}).source(text);
        return text;
    });
}

}  // namespace unspool
