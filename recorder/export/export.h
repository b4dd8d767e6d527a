// Exports graphs in each format, to text or to files.
#pragma once

#include "recorder/export/graphviz.h"
#include "recorder/export/output.h"
#include "recorder/replay/graphs.h"
#include "recorder/replay/stages.h"

namespace unspool {

UNSPOOL_WORDS(ExportFormat, py, dot, svg, json)

/// Takes a format's word in any letter case. Refuses any other.
ExportFormat exportFormatNamed(std::string_view name);

/// By the extension. Python if that says nothing.
ExportFormat exportFormatFor(const std::filesystem::path& path);

/// What to tell a user whose file has an extension that names no format. Otherwise empty.
std::string warningAbout(const std::filesystem::path& path);

/// It is stamped, so that a later export may replace a file of it.
std::string exportText(const Recording& recording, const Graph& graph, ExportFormat format,
                       const ShouldStop& should_stop = {});

/// One stage of one of the tracer's graphs. Code, and what a cache kept, exist only as Python text.
std::string exportText(const Recording& recording, const StageView& stage, ExportFormat format,
                       const ShouldStop& should_stop = {});
/// The text of such a stage, with the lines behind each kernel.
std::string listingText(const Recording& recording, const StageView& stage);

struct ExportedGraphs {
    std::vector<std::filesystem::path> files;
    std::vector<std::string> refused;  // why, for each graph that this format cannot hold

    void throwIfAnyRefused() const;
};
/// Writes graph1.py, graph2.py… into a folder. If a file cannot be written, none is.
ExportedGraphs exportAll(const Recording& recording, ExportFormat format, const std::filesystem::path& folder,
                         Replace replace, const ShouldStop& should_stop = {}, std::string_view stage = "dynamo");

}  // namespace unspool
