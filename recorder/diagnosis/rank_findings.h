// The findings that show only when the ranks of a job are compared.
#pragma once

#include <set>

#include "recorder/diagnosis/finding.h"
#include "recorder/replay/rank_course.h"

namespace unspool {

struct RankFinding {
    Finding finding;  // its ids and lines are those of the first member's recording
    Explanation explanation;
    std::vector<std::size_t> members;
};

/// Keeps one course of each kind, so a large job takes no more memory than a small one.
class RankComparison {
public:
    /// Leaves out a process that has no rank, and a rank's second process.
    void add(const Recording& recording, std::size_t member);
    /// Where some rank first parts from most: in its collectives, and in its graphs.
    std::vector<RankFinding> findings(Audience audience) const;

    /// The ranks that took one course.
    struct Group {
        RankCourse course;
        std::filesystem::path path;
        std::string rank;  // the first of them
        bool complete = false;
        std::vector<std::size_t> members = {};
    };

private:
    std::vector<Group> groups_;
    std::map<std::size_t, std::size_t> by_hash_;
    std::set<std::string> ranks_;
};

}  // namespace unspool
