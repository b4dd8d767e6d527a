// The --json output of each command. schemas/ has a JSON Schema for each.
#pragma once

#include "recorder/replay/diff.h"
#include "recorder/report/job_summary.h"

namespace unspool {

std::string summaryJson(const Recording& recording);
std::string summaryJson(const Job& job);
std::string whyJson(const Recording& recording, const WhyAnswer& answer);
std::string showJson(const Recording& recording, StepId step);
std::string diffJson(const Recording& before, const Recording& after, const Diff& diff);

}  // namespace unspool
