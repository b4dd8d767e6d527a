// Findings, problems and verdicts in plain sentences. The terminal, the window and Python all show these.
#pragma once

#include "recorder/diagnosis/suggestion.h"
#include "recorder/replay/moment.h"
#include "recorder/replay/why.h"

namespace unspool {

/// A line of source, and its part in the explanation.
struct Evidence {
    SourceLine at;
    std::string code, remark;
    StepId step{};
};

struct Explanation {
    std::string headline;
    std::vector<Evidence> evidence;
    std::vector<std::string> notes;
    std::string advice;  // the suggestions, in words
    StepId step{};
    std::string link = {};                     // to PyTorch's page on it
    std::vector<Suggestion> suggestions = {};  // best first
};

/// Its advice is that of its finding.
Explanation explain(const Recording& recording, const Problem& problem);
/// As its rule would tell it if it were a finding by itself.
Explanation explainAlone(const Recording& recording, const Problem& problem);
Explanation explain(const Recording& recording, const Verdict& verdict);
/// For a function with no verdict.
Explanation explainUnseen(const Recording& recording, const Match& match);

}  // namespace unspool
