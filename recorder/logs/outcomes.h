// Decides what became of each compile, and stores that with its problems.
// Some of it shows only later: before PyTorch 2.6, the line of a break is in the name of the function that resumes.
#pragma once

#include <deque>

#include "recorder/logs/places.h"
#include "recorder/logs/stops.h"

namespace unspool::logs {

struct EndedCompile {
    CompileRow row;
    Trace trace;
    GraphId graph{};
    std::optional<Stop> broke, failed;
    std::optional<ProblemRow> recompile;
    std::vector<ProblemRow> hazards;
    bool finished = false;  // the log has its end
    bool has_guards = false;
    bool errors_suppressed = false, limit_is_error = false;
    bool logs_breaks = false;  // this PyTorch says where a graph breaks
    bool logs_skips = false;   // and also when that costs it the whole frame
};

class Outcomes {
public:
    Outcomes(Rows& rows, Places& places) : rows_(rows), places_(places) {}

    void add(EndedCompile compile);
    void close();

private:
    void resumedBy(const EndedCompile& resume);
    void borrowFrames(EndedCompile& compile);
    void storeFirst(bool is_last);
    std::optional<ProblemRow> problemOf(EndedCompile& compile, bool is_last);
    ProblemRow stopped(EndedCompile& compile, const Stop& stop, ProblemKind kind);
    void blameBlock(ProblemRow& problem, const EndedCompile& compile, const Stop& stop);
    VerdictId count(VerdictRow verdict);

    Rows& rows_;
    Places& places_;
    std::deque<EndedCompile> waiting_;
    std::map<std::tuple<CodeId, Place, Outcome, Cause, FileId, int>, VerdictRow> verdicts_;
    std::map<std::pair<CodeId, std::size_t>, Frame> known_breaks_;  // by the hash of the message
};

}  // namespace unspool::logs
