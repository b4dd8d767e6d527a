// What a log says of symbolic sizes.
#pragma once

#include "recorder/format/sizes.h"
#include "recorder/logs/guards.h"
#include "recorder/logs/places.h"

namespace unspool::logs {

struct LoggedSize {
    SizeEvent event;
    Frames frames;
    int attempt = 0;
};

LoggedSize readSize(const Record& record, const Paths& paths);

/// Gives a hazard for each question that `draft_export` answered from its example.
std::vector<ProblemRow> storeSizes(Rows& rows, Places& places, Trace& trace, CompileId compile,
                                   const std::vector<LoggedSize>& sizes, Inputs& inputs);

}  // namespace unspool::logs
