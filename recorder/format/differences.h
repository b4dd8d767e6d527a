// Joins PyTorch's reason for a recompile with the differences that we found between the two calls.
#pragma once

#include "recorder/format/changes.h"
#include "recorder/format/rows.h"

namespace unspool {

struct Difference {
    Change change;
    bool guarded = false;  // a guard is known to fail on it
};

/// The change that PyTorch named, and then the others that a guard would have failed on.
std::vector<Change> changesFrom(std::vector<Difference> differences, const Change& named);
/// The least is that of the earlier graph that came nearest to fitting.
std::pair<int, std::size_t> distanceOf(const std::vector<Change>& changes);
/// Fills in what a recompile's row says of its changes, of which there is at least one.
void storeChanges(ProblemRow& made, const std::vector<Change>& changes, const std::vector<std::string>& reasons);

}  // namespace unspool
