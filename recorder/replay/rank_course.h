// What one rank of a job compiled, in the order that it did, in a form that can be compared with another rank's.
#pragma once

#include <array>

#include "recorder/replay/recording.h"

namespace unspool {

struct RankOperation {
    std::string name;    // "all_reduce"
    std::string tensor;  // "f32[2, 64]", for a collective whose ranks must agree on that
    std::string line;    // "model.py:12", for a collective
    StepId step{};
};

struct RankGraph {
    CompileId compile{};
    std::string function;  // with the line that it begins or resumes at
    std::vector<RankOperation> operations;
    std::map<std::string, std::vector<RankOperation>> collectives;  // by the name of the stage
};

using RankCourse = std::vector<RankGraph>;

RankCourse courseOf(const Recording& recording);
/// Equal for two courses that do not part.
std::size_t hashOf(const RankCourse& course);

/// The first difference between two courses. A side that has nothing there has null.
struct RankParting {
    std::array<const RankGraph*, 2> graphs{};
    std::array<const RankOperation*, 2> operations{};
    std::string stage = {};  // if it is in the collectives
};

/// The first graph that only one compiled, or whose operations differ. Sizes and constants may differ.
std::optional<RankParting> partingInGraphs(const RankCourse& one, const RankCourse& other);
/// The first graph that both compiled, and whose collectives differ, or come in another order.
std::optional<RankParting> partingInCollectives(const RankCourse& one, const RankCourse& other);

}  // namespace unspool
