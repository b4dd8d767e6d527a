#include "ui/models/arrangement.h"

#include "recorder/replay/comparisons.h"

namespace unspool::ui {
namespace {

Area tabs(int share, QStringList panes) {
    return {share, std::move(panes), {}};
}

Area divide(int share, std::vector<Area> parts) {
    return {share, {}, std::move(parts)};
}

}  // namespace

QStringList jobNames() {
    return {"Trace", "Why", "Graph", "Cost"};
}

bool Area::has(const QString& pane) const {
    return panes.contains(pane) || std::ranges::any_of(parts, [&](const Area& each) { return each.has(pane); });
}

std::vector<Area*> Area::leaves() {
    std::vector<Area*> all;
    for (auto& each : parts) std::ranges::copy(each.leaves(), back_inserter(all));
    if (parts.empty()) all.push_back(this);
    return all;
}

std::size_t leafFor(Job job, const QString& pane) {
    auto whole = arrangementFor(job);
    const auto leaves = whole.leaves();
    const bool is_list = QStringList{"Findings", "Calls", "Frames", "Search", "Breakpoints"}.contains(pane);
    for (const auto& neighbour : {pane, QString(is_list ? "Frames" : ""), QString(is_list ? "Findings" : "")}) {
        const auto found = std::ranges::find_if(leaves, [&](const Area* each) { return each->has(neighbour); });
        if (found != leaves.end()) return static_cast<std::size_t>(found - leaves.begin());
    }
    return job == Job::cost ? leaves.size() - 2 : leaves.size() - 1;
}

Area arrangementFor(Job job) {
    switch (job) {
        case Job::trace:
            return divide(
                1, {divide(27, {tabs(25, {"Findings"}), tabs(32, {"Calls", "Search", "Breakpoints"}),
                                tabs(43, {"Frames"})}),
                    divide(73, {tabs(17, {"Timeline"}), tabs(61, {"Source"}),
                                divide(22, {tabs(48, {"Locals and cells"}),
                                            tabs(52, {"Stack", "Bytecode", "History", "Origins", "Executions"})})})});
        case Job::why:
            return divide(1, {divide(27, {tabs(50, {"Findings"}), tabs(50, {"Frames", "Search"})}),
                              divide(73, {tabs(68, {"Source"}),
                                          divide(32, {tabs(40, {"Locals and cells", "Origins"}),
                                                      tabs(60, {"Why", "Message", "Guards", "Sizes", "Results"})})})});
        case Job::graph:
            return divide(
                1, {divide(20, {tabs(40, {"Graphs", "Findings"}), tabs(60, {"Node", "Frames"})}), tabs(37, {"Graph"}),
                    divide(43, {tabs(52, {"Source"}), tabs(48, {"Graph code", "Generated code"})})});
        case Job::cost:
            return divide(1, {divide(1, {tabs(27, {"Timeline"}),
                                         divide(73, {divide(38, {tabs(68, {"Cost"}), tabs(32, {"Findings", "Graphs"})}),
                                                     tabs(62, {"Source"})})})});
        default:
            return divide(
                1,
                {divide(1, {tabs(16, {"Timeline"}), tabs(56, {"Source"}),
                            divide(28, {tabs(50, {"Stack", "Bytecode"}), tabs(50, {"Locals and cells", "Frames"})})})});
    }
}

QVariant saved(const Area& area) {
    QVariantList parts;
    for (const auto& each : area.parts) parts.append(saved(each));
    return QVariantMap{{"share", area.share}, {"panes", area.panes}, {"parts", parts}};
}

Area restored(const QVariant& saved) {
    const auto fields = saved.toMap();
    Area area{std::max(fields["share"].toInt(), 1), fields["panes"].toStringList(), {}};
    for (const auto& each : fields["parts"].toList()) area.parts.push_back(restored(each));
    return area;
}

std::pair<Job, QString> homeOf(const Recording& recording, const Finding& finding) {
    if (finding.kind == ProblemKind::cost) return {Job::cost, {}};
    if (comparisonOf(recording, finding.lead()) != nullptr) return {Job::why, "Results"};
    switch (finding.topic) {
        case Topic::constraint:
        case Topic::narrowed_size:
        case Topic::size_relation:
        case Topic::data_guard:
        case Topic::lost_range:
        case Topic::automatic_size: return {Job::why, "Sizes"};
        default: return {Job::trace, finding.kind == ProblemKind::recompile ? "Guards" : "Why"};
    }
}

}  // namespace unspool::ui
