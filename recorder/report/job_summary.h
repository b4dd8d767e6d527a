// Merges the problems of a job's processes.
#pragma once

#include "recorder/diagnosis/explanation.h"
#include "recorder/diagnosis/finding.h"

namespace unspool {

struct JobMember {
    std::filesystem::path path;
    std::string name;  // "rank 3", or the file's name outside a distributed job
    Facts facts;
    std::vector<std::size_t> problems;  // indexes into the job's
    bool differs = false;               // from most of the others, in its problems, graphs or completeness
};

struct JobProblem {
    Problem problem;  // as the first member that has it saw it, with the count of them all
    Explanation explanation;
    std::vector<std::size_t> members;
};

struct JobFinding {
    Finding finding;  // as the first member that has it saw it
    Explanation explanation;
    std::vector<std::size_t> members;
};

struct Job {
    std::vector<JobMember> members;
    std::vector<JobProblem> problems;  // worst first
    std::vector<JobFinding> findings;
    std::vector<std::string> unreadable;  // why, for each file that was refused

    /// The members' facts added up. Its engine is "mixed" if theirs differ.
    Facts total() const;
};

/// Refuses the job only if no file can be read.
Job readJob(const std::vector<std::filesystem::path>& files, Audience audience = Audience::owner);

}  // namespace unspool
