// Problems and verdicts in plain sentences. The terminal, the window and Python all show these.
#pragma once

#include "recorder/replay/moment.h"
#include "recorder/replay/why.h"

namespace unspool {

/// A line of source, and its part in the story.
struct Evidence {
    SourceLine at;
    std::string code, remark;
    StepId step{};
};

struct Explanation {
    std::string headline;
    std::vector<Evidence> evidence;
    std::vector<std::string> notes;
    std::string advice;
    StepId step{};
};

Explanation explain(const Recording& recording, const Problem& problem);
Explanation explain(const Recording& recording, const Verdict& verdict);
/// For a function with no verdict.
Explanation explainUnseen(const Recording& recording, const Match& match);

/// "MOD_INLINELIST: matched torch.nn, so inline (only under an inlined caller)"
std::string describeRule(const RuleRow& rule);
/// "made by outer; shared with inner"
std::string describeCell(const Cell& cell);
/// "nested function", "TensorVariable"…
std::string describeKind(const Value& value);
/// What the user must know before trusting the recording: that it is cut off, or lacks something.
std::vector<std::string> caveatsOf(const Recording& recording);
/// "3 breaks"
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace unspool
