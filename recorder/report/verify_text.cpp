#include "recorder/report/verify_text.h"

#include "recorder/diagnosis/export_words.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {

std::string describeCompared(const ComparedCalls& counts) {
    if (counts.calls == 0)
        return "No compiled call ran a graph, and nothing was exported, so nothing was compared with eager.";
    std::vector<std::string> parts;
    if (counts.wrong > 0) parts.push_back(formatted("{} wrong", counts.wrong));
    if (counts.agreed > 0) parts.push_back(formatted("{} in agreement", counts.agreed));
    if (counts.explained > 0) parts.push_back(formatted("{} with a note and no fault", counts.explained));
    if (counts.partly_compared > 0) parts.push_back(formatted("{} partly compared", counts.partly_compared));
    const auto calls = counts.calls - counts.exports;
    const auto whole = counts.exports == 0 ? counted(calls, "compiled call")
                       : calls <= 0        ? counted(counts.exports, "exported model")
                                           : formatted("{} ({} and {})", counts.calls,
                                                       counted(counts.exports, "exported model"), counted(calls, "call"));
    auto text = formatted("Compared {} of {} with eager{}{}.", counts.compared(), whole, parts.empty() ? "" : ": ",
                          fmt::join(parts, ", "));
    if (counts.not_compared > 0)
        text += formatted(" {} could not be compared.", counts.exports > 0 ? std::to_string(counts.not_compared)
                                                                           : counted(counts.not_compared, "call"));
    if (counts.unchecked_graphs > 0)
        text += formatted(" {} ran only in calls outside the sample.", counted(counts.unchecked_graphs, "graph"));
    return text;
}

std::vector<std::string> describeCoverage(const Recording& recording) {
    constexpr std::size_t most_told = 3;
    std::vector<std::string> told;
    for (const auto& model : checkedExportsOf(recording)) {
        if (auto text = coverageOf(model); !text.empty()) told.push_back(std::move(text));
    }
    if (told.size() > most_told + 1) {
        const auto rest = told.size() - most_told;
        told.resize(most_told);
        told.push_back(formatted("`unspool summary --json` has the sizes of {} more exported models.", rest));
    }
    return told;
}

}  // namespace unspool
