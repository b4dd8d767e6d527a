#include "recorder/report/verify_text.h"

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {

std::string describeCompared(const ComparedCalls& counts) {
    if (counts.calls == 0) return "No compiled call ran a graph, so nothing was compared with eager.";
    std::vector<std::string> parts;
    if (counts.wrong > 0) parts.push_back(formatted("{} wrong", counts.wrong));
    if (counts.agreed > 0) parts.push_back(formatted("{} in agreement", counts.agreed));
    if (counts.explained > 0) parts.push_back(formatted("{} with a note and no fault", counts.explained));
    if (counts.partly_compared > 0) parts.push_back(formatted("{} partly compared", counts.partly_compared));
    auto text = formatted("Compared {} of {} with eager{}{}.", counts.compared(),
                          counted(counts.calls, "compiled call"), parts.empty() ? "" : ": ", fmt::join(parts, ", "));
    if (counts.not_compared > 0) text += formatted(" {} could not be compared.", counted(counts.not_compared, "call"));
    if (counts.unchecked_graphs > 0)
        text += formatted(" {} ran only in calls outside the sample.", counted(counts.unchecked_graphs, "graph"));
    return text;
}

}  // namespace unspool
