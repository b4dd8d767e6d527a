// Finds the records in a log, among whatever else was written to the same file.
#pragma once

#include <filesystem>
#include <functional>

#include "recorder/logs/record.h"

namespace unspool::logs {

enum class Interest : std::uint8_t { unknown, ignored, wanted };

struct Scanned {
    std::int64_t records = 0;
    std::int64_t strange_lines = 0;  // other output, damaged records, and kinds that are unknown
    bool cut_off = false;
};

/// Gives each wanted record to `take`, in the order of its process. It gives up on a file that has no record within
/// `patience` bytes.
Scanned scan(const std::filesystem::path& path, std::size_t patience,
             const std::function<Interest(std::string_view kind)>& interest_in,
             const std::function<void(Record&)>& take);

}  // namespace unspool::logs
