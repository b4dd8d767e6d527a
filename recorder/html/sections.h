// The parts of a report. Each writes nothing if the recording has nothing for it.
#pragma once

#include "recorder/diagnosis/finding.h"
#include "recorder/export/graphviz.h"
#include "recorder/html/steps.h"

namespace unspool::html {

/// That are drawn.
constexpr std::size_t most_graphs = 60;

/// A finding, and where it stands in the report.
struct ListedFinding {
    const Finding& finding;
    const std::map<std::string, std::size_t>& numbers;  // of all the report's findings, by id
    std::size_t number = 0;                             // from 1
    std::size_t process = 0;                            // whose recording is shown
    std::string processes;                              // of a job: those that have it
    const Explanation* told = nullptr;                  // if it is a finding of the whole job, and of no one recording
};

void writeFinding(Markup& page, const Recording& recording, const ListedFinding& listed, Sources& sources,
                  Steps& steps);
void writeGraphs(Markup& page, const Recording& recording, const ShouldStop& should_stop);
void writeSizes(Markup& page, const Recording& recording, Sources& sources);
void writeCost(Markup& page, const Recording& recording);

}  // namespace unspool::html
