#include "recorder/replay/proved_fixes.h"

#include "recorder/format/text.h"

namespace unspool {

std::string provedFixKey(std::string_view finding) {
    return "fix:" + std::string(finding);
}

std::vector<ProvedChange> provedFixOf(const Recording& recording, std::string_view finding) {
    std::vector<ProvedChange> found;
    const auto text = recording.meta(provedFixKey(finding));
    for (const auto line : split(text, '\n')) {
        if (line.starts_with('T')) {
            found.push_back({std::string(line.substr(1))});
        } else if (found.empty() || line.empty()) {
            continue;
        } else if (line.starts_with('C')) {
            found.back().changes = line.substr(1);
        } else {
            found.back().lines.emplace_back(line);
        }
    }
    return found;
}

}  // namespace unspool
