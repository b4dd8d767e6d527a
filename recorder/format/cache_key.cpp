#include "recorder/format/cache_key.h"

#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool {

void addKeyPart(std::string& parts, std::string_view line) {
    constexpr std::size_t hash_letters = 6;
    const auto name = line.find("] ");
    const auto value = line.find(": ");
    if (!line.starts_with('[') || name >= value || value == std::string_view::npos ||
        parts.size() > limits::source_file)
        return;
    parts += oneLine(line.substr(name + 2, value - name - 2)) + "\t" + oneLine(line.substr(1, hash_letters)) + "\t" +
             oneLine(cut(trimmed(line.substr(value + 2)), limits::value_text, "…")) + "\n";
}

}  // namespace unspool
