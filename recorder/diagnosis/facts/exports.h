// What torch.onnx.export did after an export failed.
#pragma once

#include <optional>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/finding.h"

namespace unspool {

/// Whether torch.onnx.export made the export. It tries a non-strict one, and then others.
bool isOnnxAttempt(const CallPath& path);
/// Whether a later attempt of the same torch.onnx.export captured the model.
bool onnxRecovered(const Recording& recording, const ProblemRow& problem);

}  // namespace unspool
