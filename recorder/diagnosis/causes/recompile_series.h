// Judges the recompiles of one cause together: whether they end by themselves, and why they do not.
#pragma once

#include <map>
#include <set>

#include "recorder/diagnosis/finding.h"
#include "recorder/format/changes.h"
#include "recorder/replay/provenance.h"

namespace unspool {

class RecompileSeries {
public:
    /// `wrapped` is the function that the frame stands for, if the frame is a decorator's.
    void add(const ProblemRow& problem, const Change& change, const std::string& wrapped);
    /// Sets the finding's topic, and whether it is expected.
    void judge(const Recording& recording, Finding& finding) const;

private:
    std::map<CodeId, int> by_function_;
    std::set<std::tuple<CodeId, std::string, std::string, int>> changed_;
    bool repeats_ = false;  // one value changed twice in one function
    CompileId last_{};
    Change last_change_;
};

/// Where a compile that took the changed value as a symbol went on to fix it.
std::optional<Provenance> fixingOf(const Recording& recording, CompileId compile, const Change& change);

}  // namespace unspool
