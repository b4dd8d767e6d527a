// Exports graphs in each format, to text or to files.
#pragma once

#include "recorder/export/graphviz.h"
#include "recorder/replay/graphs.h"

namespace unspool {

UNSPOOL_WORDS(ExportFormat, py, dot, svg, json)

/// Takes a format's word in any letter case. Refuses any other.
ExportFormat exportFormatNamed(std::string_view name);

/// By the extension. Python if that says nothing.
ExportFormat exportFormatFor(const std::filesystem::path& path);

std::string exportText(const Recording& recording, const Graph& graph, ExportFormat format,
                       const ShouldStop& should_stop = {});

/// The file appears whole or not at all, and never takes the place of a recording.
void exportFile(const Recording& recording, const Graph& graph, ExportFormat format, const std::filesystem::path& path,
                const ShouldStop& should_stop = {});

/// Writes graph1.py, graph2.py… into a folder. If any graph is refused, none is written.
std::vector<std::filesystem::path> exportAll(const Recording& recording, ExportFormat format,
                                             const std::filesystem::path& folder, const ShouldStop& should_stop = {});

}  // namespace unspool
