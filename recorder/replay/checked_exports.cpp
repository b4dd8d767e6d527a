#include "recorder/replay/checked_exports.h"

#include <charconv>
#include <map>

#include "recorder/format/text.h"
#include "recorder/replay/bundles.h"
#include "recorder/replay/comparisons.h"
#include "recorder/replay/graphs.h"
#include "recorder/replay/sizes.h"

namespace unspool {
namespace {

struct StoredExports {
    explicit StoredExports(const Recording& recording) {
        if (recording.meta("verify").empty()) return;
        std::map<int, CheckedExport> by_number;
        for (auto& trial : bundled<ExportTrial>(recording.database(), CompileId{1}, BundleKind::exports)) {
            auto& model = by_number.try_emplace(trial.model, CheckedExport{trial.function, trial.form, trial.caller})
                              .first->second;
            model.trials.push_back(std::move(trial));
        }
        for (auto& [number, model] : by_number) models.push_back(std::move(model));
        for (auto& each : bundled<ExportComparison>(recording.database(), CompileId{1}, BundleKind::export_comparisons))
            comparisons[each.comparison] = std::move(each);
    }

    std::vector<CheckedExport> models;
    std::map<int, ExportComparison> comparisons;
};

StepId firstStepOn(const Recording& recording, const CompileRow& compile, const CallerRow& place) {
    StepId found{};
    const auto look = [&](const StepRow& step) {
        const auto& instruction = recording.instruction(step.instruction);
        if (instruction.line == place.line && recording.code(instruction.code).file == place.file) found = step.id;
        return !given(found);
    };
    recording.database().each<StepRow>("SELECT * FROM step WHERE id BETWEEN ? AND ? ORDER BY id", look,
                                       compile.first_step, compile.last_step);
    return found;
}

}  // namespace

const std::vector<CheckedExport>& checkedExportsOf(const Recording& recording) {
    return recording.derived<StoredExports>().models;
}

NamedSizes sizesIn(const ExportTrial& trial) {
    NamedSizes sizes;
    for (const auto line : split(trial.sizes, '\n')) {
        std::int64_t value = 0;
        std::from_chars(line.data(), line.data() + line.size(), value);
        if (contains(line, " ")) sizes.emplace_back(line.substr(line.find(' ') + 1), value);
    }
    return sizes;
}

const ExportComparison* exportComparisonOf(const Recording& recording, const Comparison& comparison) {
    const auto& all = recording.derived<StoredExports>().comparisons;
    const auto found = all.find(comparison.number);
    return found == all.end() ? nullptr : &found->second;
}

// A strict export's recorded graph is Dynamo's, whose nodes have other names.
StepId stepOfWrongNode(const Recording& recording, const Comparison& comparison) {
    const auto compile = recording.find<CompileRow>(comparison.compile);
    if (!compile || compile->engine != EngineKind::export_) return {};
    auto in_graph = comparison;
    for (const auto& each : numberedGraphs(recording)) {
        if (each.compile == compile->id) in_graph.graph = each.id;
    }
    const auto operations = operationsOf(recording, in_graph);
    return operations.empty() ? StepId{} : operations.front().step;
}

void placeWrongExport(const Recording& recording, const Comparison& comparison, ProblemRow& problem) {
    const auto compile = recording.find<CompileRow>(comparison.compile);
    if (compile) problem.code = compile->code;
    if (const auto step = stepOfWrongNode(recording, comparison); given(step)) {
        const auto at = modelsLineAt(recording, step);
        std::tie(problem.step, problem.file, problem.line) = std::tie(step, at.file, at.line);
    } else if (const auto place = recording.find<CallerRow>(exportComparisonOf(recording, comparison)->place)) {
        problem.step = compile ? firstStepOn(recording, *compile, *place) : StepId{};
        std::tie(problem.file, problem.line) = std::tie(place->file, place->line);
    }
}

}  // namespace unspool
