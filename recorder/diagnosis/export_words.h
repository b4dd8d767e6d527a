// The words for an exported model that `verify` checked, and for the sizes that it tried.
#pragma once

#include "recorder/replay/checked_exports.h"

namespace unspool {

/// "The ONNX model of Summary"
std::string nameOfExport(ExportForm form, std::string_view function);
/// "batch 1 and 64; length 8", by what differs from the example. Empty if nothing does.
std::string sizesText(const CheckedExport& model, const std::function<bool(const ExportTrial&)>& is_meant);
/// Which sizes were compared, and which were not. Empty if not even the example was.
std::string coverageOf(const CheckedExport& model);

}  // namespace unspool
