// Why PyTorch went without a CUDA graph, or recorded one again.
#pragma once

#include "recorder/format/backend.h"
#include "recorder/format/timings.h"
#include "recorder/replay/recording.h"

namespace unspool {

enum class SkipReason : std::uint8_t {
    other,
    on_cpu,
    several_devices,
    writes_input,
    reads_data,
    dynamic_sizes,
    waits_for_backward,
    recorded_too_often
};

struct CudaGraphSkip {
    RemarkEntry remark;
    SkipReason reason{};
    std::string words;  // PyTorch's reason, without its stack
    SourceLine at;      // empty if it is not known
    StepId step{};
};

std::vector<CudaGraphSkip> cudaGraphSkipsOf(const Recording& recording, CompileId compile);
std::vector<CaptureEntry> capturesOf(const Recording& recording, CompileId compile);

/// Why an earlier recording did not fit. A `fixed` input is a parameter, a buffer, or one that is marked as static.
enum class Misfit : std::uint8_t { none, fixed_input_moved, earlier_result_moved, result_kept, other };
Misfit misfitOf(const CaptureEntry& capture);

/// The innermost line of the user's, or else of a library's, in a stack that a message quotes. Empty if it has none.
SourceLine lineQuotedIn(const Recording& recording, std::string_view message);
/// For the error on reading a result that a CUDA graph has overwritten.
bool isOfGradient(std::string_view message);

}  // namespace unspool
