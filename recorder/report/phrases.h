// Short descriptions of rules, cells, values and a recording as a whole.
#pragma once

#include "recorder/diagnosis/wording.h"
#include "recorder/replay/alignment.h"
#include "recorder/replay/moment.h"

namespace unspool {

/// "MOD_INLINELIST: matched torch.nn, so inline (only under an inlined caller)"
std::string describeRule(const RuleRow& rule);
/// "made by outer; shared with inner"
std::string describeCell(const Cell& cell);
/// "nested function", "TensorVariable"…
std::string describeKind(const Value& value);
/// What the user must know before trusting the recording: that it is cut off, or lacks something.
std::vector<std::string> caveatsOf(const Recording& recording);
/// Those that hold for any log, and so for a job of them.
std::vector<std::string> caveatsOfLog(const Facts& facts);
/// "14 steps", or "a log", which has none.
std::string describeSteps(const Facts& facts);
/// "native engine, PyTorch 2.5.1", and how `check` traced, if it did.
std::string describeEngine(const Facts& facts);
/// "The engines first disagree on a value, at model.py:7: gain() is 7 under dynamo, and 2 under native."
std::string describeDisagreement(const Recording& before, const Recording& after, const Disagreement& found);
/// "3 skips with no need of action"
std::string describeFolded(std::int64_t count, const Facts& facts);

}  // namespace unspool
