// What a problem of an export is about, and what torch.onnx.export did next.
#pragma once

#include <optional>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/finding.h"

namespace unspool {

/// None for a problem that is not particular to export.
std::optional<Topic> topicOfExport(const Recording& recording, const ProblemRow& problem);
/// Whether torch.onnx.export made the export. It tries a non-strict one, and then others.
bool isOnnxAttempt(const CallPath& path);
/// Whether a later attempt of the same torch.onnx.export captured the model.
bool onnxRecovered(const Recording& recording, const ProblemRow& problem);

}  // namespace unspool
