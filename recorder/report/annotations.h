// Findings in the forms that code reviews show: GitHub's annotations, and SARIF.
#pragma once

#include "recorder/report/baseline.h"
#include "recorder/report/job_summary.h"

namespace unspool {

struct Annotation {
    std::string rule;  // the finding's topic
    ProblemKind kind{};
    std::string id;
    SourceLine at;  // in the repository, if any of its lines is
    Explanation told;
};

/// Without those that are expected.
std::vector<Annotation> annotationsOf(const Job& job);
/// Only what fails the gate.
std::vector<Annotation> annotationsOf(const BaselineChanges& changes);

std::string githubText(const std::vector<Annotation>& all);
std::string sarifText(const std::vector<Annotation>& all);

}  // namespace unspool
