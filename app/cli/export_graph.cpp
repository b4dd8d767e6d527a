// `unspool export` and `unspool cost`.
#include <charconv>

#include "app/cli/read.h"
#include "recorder/export/export.h"
#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"
#include "recorder/replay/problems.h"
#include "recorder/replay/stages.h"
#include "recorder/report/cost.h"

namespace unspool::cli {
namespace {

/// A torch.cond inside an export has Dynamo trace its branches first, and those graphs are not the export's.
/// Of an export's graphs, only the one that AOTInductor was given has later stages.
int firstGraph(const Recording& recording, bool has_stages) {
    for (const auto& each : numberedGraphs(recording)) {
        const bool is_exported = recording.get<CompileRow>(each.compile).engine == EngineKind::export_;
        if (is_exported && (!has_stages || stagesOf(recording, each.id).size() > 1)) return each.number;
    }
    return 1;
}

int graphNumbered(const Recording& recording, const std::string& name, bool has_stages) {
    if (name.empty()) return firstGraph(recording, has_stages);
    int number = 0;
    const char* end = name.data() + name.size();
    if (const auto read = std::from_chars(name.data(), end, number); read.ptr != end || read.ec != std::errc()) {
        throw Error(formatted("'{}' is not a graph: give a number from 1, or 'all'", name));
    }
    return number;
}

}  // namespace

int exportGraph(const ReadOptions& options) {
    const auto format = options.format.empty() ? exportFormatFor(options.output) : exportFormatNamed(options.format);
    const auto input = oneOf(options.file, options);
    const Recording recording(input.first());
    const auto stage = options.stage.empty() ? "dynamo" : lowered(options.stage);
    if (!options.subject.empty() && stage != "dynamo")
        throw Error("a partial graph has no later stage: give --graph in place of --step");

    if (lowered(options.graph) == "all") {
        if (options.output.empty()) throw Error("--graph all needs a folder: add -o DIR");
        const auto exported = exportAll(recording, format, options.output, replaceAnyIf(options.force), {}, stage);
        for (const auto& path : exported.files) print(oneLine(path.string()) + "\n");
        exported.throwIfAnyRefused();
        return 0;
    }
    const auto graph = options.subject.empty()
                           ? numberedGraph(recording, graphNumbered(recording, options.graph, stage != "dynamo"))
                           : partialGraph(recording, stepNamed(recording, options.subject));
    const auto text = stage == "dynamo" ? exportText(recording, graph, format)
                                        : exportText(recording, stageNamed(recording, graph.row.id, stage), format);
    if (options.output.empty() || options.output == "-") {
        print(text);
    } else {
        writeWhole(options.output, text, replaceAnyIf(options.force));
        if (const auto warning = warningAbout(options.output); options.format.empty() && !warning.empty())
            tellUser(warning);
    }
    return 0;
}

int cost(const ReadOptions& options) {
    const auto input = oneOf(options.file, options);
    const Recording recording(input.first());
    if (!options.output.empty())
        writeWhole(options.output, stamped(costTrace(recording), Remark::json), replaceAnyIf(options.force));
    print(options.json ? costJson(recording) : costText(recording));
    if (!options.output.empty() && !options.json)
        print(formatted("\nWrote {}, which Perfetto opens.\n", oneLine(options.output)));
    return 0;
}

}  // namespace unspool::cli
