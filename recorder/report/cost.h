// What `unspool cost` prints. schemas/cost.schema.json describes the JSON.
#pragma once

#include "recorder/diagnosis/cost_lines.h"
#include "recorder/replay/cost_keys.h"
#include "recorder/replay/profile.h"

namespace unspool {

std::string costText(const Recording& recording);
std::string costJson(const Recording& recording);
/// The compiles, their phases and the timed calls, in the JSON that Perfetto and chrome://tracing open.
std::string costTrace(const Recording& recording);
/// The part of `costText` on later calls and their kernels.
std::string profileText(const Recording& recording);
/// "1.67× as fast as eager (1.52 to 1.81)"
std::string describeSpeedup(const Speedup& speedup);

/// "compiling kernels"
std::string_view describeActivity(Activity activity);
/// "Inductor's cache missed: no earlier run had this key."
std::string describeCache(const CacheEntry& cache);
/// "3 fused kernels, 2 library calls and 1 fallback to eager". Empty if there are none.
std::string describeKernels(const std::vector<Kernel>& kernels);
/// The section of `diff` on keys, or nothing.
std::string keyChangesText(const std::vector<KeyChange>& changes);

}  // namespace unspool
