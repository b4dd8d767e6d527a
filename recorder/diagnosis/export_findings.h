// What a plain recording shows of an export that succeeded: a size that it narrowed, or a call of it that raised.
#pragma once

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/finding.h"
#include "recorder/replay/sizes.h"

namespace unspool {

/// A step at which an export gave up a part of a size's range, and went on.
struct LostRange {
    const Size* size = nullptr;
    StepId step{};
    SizeRange left{{}, {}};
    bool by_branch = false;
};

std::vector<LostRange> lostRangesOf(const Recording& recording, CompileId compile);

/// "exported program", "ONNX model" or "AOTInductor package", if one of them is running on the path. Otherwise empty.
std::string_view exportRunningOn(const Recording& recording, const CallPath& path);
/// The last export that succeeded, if there is one.
std::optional<CompileRow> lastExportOf(const Recording& recording);

/// `others` are the findings so far. What one of them tells already is left out.
std::vector<Finding> exportFindings(const Recording& recording, const std::vector<Finding>& others);

}  // namespace unspool
