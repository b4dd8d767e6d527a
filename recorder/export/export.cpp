#include "recorder/export/export.h"

#include <algorithm>
#include <list>
#include <map>

#include "recorder/export/dot.h"
#include "recorder/export/graph_json.h"
#include "recorder/export/python.h"
#include "recorder/export/python_syntax.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/sizes.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

/// "  # from model.py:12, model.py:13"
std::string linesBehind(const Recording& recording, const Kernel& kernel) {
    constexpr std::size_t most_lines = 12;
    std::vector<std::string> lines;
    for (const auto origin : kernel.origins) {
        const auto at = modelsLineAt(recording, recording.get<NodeRow>(origin).step);
        if (!at.path.empty() && std::ranges::count(lines, at.brief()) == 0) lines.push_back(at.brief());
    }
    std::string out;
    for (std::size_t index = 0; index < std::min(lines.size(), most_lines); ++index)
        out += (index == 0 ? "  # from " : ", ") + oneLine(lines[index]);
    return lines.size() > most_lines ? out + formatted(" and {} more", lines.size() - most_lines) : out;
}

}  // namespace

std::string listingText(const Recording& recording, const StageView& stage) {
    const auto listing = listingOf(recording, stage);
    std::map<int, std::string> comments;
    for (const auto& kernel : listing.kernels) comments[kernel.call_line] = linesBehind(recording, kernel);
    // The first line is fixed, and the second is blank: Python would obey a coding line in either.
    auto text =
        formatted("# Exported by unspool.\n\n# This is {}. It was made of {}, on PyTorch {}.\n", stage.title(),
                  oneLine(titleOf(recording, recording.get<GraphRow>(stage.traced))), oneLine(recording.facts().torch));
    if (recording.facts().fromLog() && stage.stage != Stage::code) {
        text += "# It is the text of a log, and does not run. For a graph that runs, use `unspool record`.\n";
    } else if (stage.stage != Stage::code) {
        text +=
            "# The cache keeps only this text, which does not run, and names the lines of the program that filled it.\n"
            "# For a graph that runs, record with TORCHINDUCTOR_FORCE_DISABLE_CACHES=1.\n";
    }
    int number = 0;
    for (const auto line : split(listing.text, '\n')) {
        const auto comment = comments.find(++number);
        std::string spaced(line);
        std::ranges::replace(spaced, '\t', ' ');
        text += printable(spaced) + (comment == comments.end() ? "" : comment->second) + "\n";
    }
    return text;
}

ExportFormat exportFormatNamed(std::string_view name) {
    const auto format = fromWord<ExportFormat>(lowered(trimmed(name)));
    if (!format) throw Error(formatted("there is no format '{}': use py, dot, svg or json", name));
    return *format;
}

ExportFormat exportFormatFor(const fs::path& path) {
    const auto extension = lowered(path.extension().string());
    return fromWord<ExportFormat>(extension.empty() ? "" : extension.substr(1)).value_or(ExportFormat::py);
}

std::string warningAbout(const fs::path& path) {
    const auto extension = lowered(path.extension().string());
    if (extension.empty() || fromWord<ExportFormat>(extension.substr(1))) return {};
    return formatted("{} names no format, so {} holds Python. The formats are py, dot, svg and json", extension,
                     path.filename().string());
}

std::string exportText(const Recording& recording, const Graph& graph, ExportFormat format,
                       const ShouldStop& should_stop) {
    if (format == ExportFormat::py) return stamped(toPython(recording, graph).text, Remark::python);
    if (format == ExportFormat::json) return stamped(toGraphJson(recording, graph), Remark::json);
    const auto outline = outlineOf(recording, graph);
    // DOT is data, and keeps every edge. A picture of a large graph is only feasible, and legible, with tags.
    const bool tags = format == ExportFormat::svg && graph.nodes.size() > 100;
    const auto dot = toDot(graph, outline, drawingOf(graph, outline, allOpen(outline), tags),
                           formatted("{} ({} engine)", graph.title(), recording.facts().engine));
    return format == ExportFormat::dot ? stamped(dot, Remark::dot) : stamped(toSvg(dot, should_stop), Remark::markup);
}

std::string exportText(const Recording& recording, const StageView& stage, ExportFormat format,
                       const ShouldStop& should_stop) {
    if (given(stage.graph)) return exportText(recording, finishedGraph(recording, stage.graph), format, should_stop);
    if (format != ExportFormat::py) throw NotExportable(formatted("{} is only text: export it as py", stage.title()));
    return stamped(listingText(recording, stage), Remark::python);
}

void ExportedGraphs::throwIfAnyRefused() const {
    if (refused.empty()) return;
    throw Error(formatted("{}{}{}", refused.front(),
                          refused.size() == 1 ? "" : formatted(" (and {} more graphs)", refused.size() - 1),
                          files.empty() ? "" : ". The other graphs were written"));
}

ExportedGraphs exportAll(const Recording& recording, ExportFormat format, const fs::path& folder, Replace replace,
                         const ShouldStop& should_stop, std::string_view stage) {
    if (recording.facts().graphs == 0) numberedGraph(recording, 1);  // says why there is none
    std::error_code problem;
    const bool made = fs::create_directories(folder, problem);
    if (problem) throw Error(formatted("cannot make the folder {}: {}", folder.string(), problem.message()));
    ExportedGraphs exported;
    try {
        std::list<Draft> drafts;
        for (const auto& row : numberedGraphs(recording)) {
            if (should_stop && should_stop()) throw Cancelled();
            StageView view;
            try {
                view = stageNamed(recording, row.id, stage);
            } catch (const Damaged&) {
                throw;
            } catch (const Error& missing) {
                exported.refused.emplace_back(missing.what());
                continue;
            }
            const auto suffix = view.stage == Stage::dynamo ? "" : "-" + view.name;
            const auto path = folder / formatted("graph{}{}.{}", row.number, suffix, word(format));
            try {
                drafts.emplace_back(path, exportText(recording, view, format, should_stop), replace);
                exported.files.push_back(path);
            } catch (const NotExportable& refusal) {
                exported.refused.push_back(formatted("graph {}: {}", row.number, refusal.what()));
            }
        }
        for (auto& draft : drafts) draft.publish();
    } catch (const Error&) {
        if (made) fs::remove(folder, problem);
        throw;
    }
    if (made && exported.files.empty()) fs::remove(folder, problem);
    return exported;
}

}  // namespace unspool
