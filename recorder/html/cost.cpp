// Where compile time went, in a report.
#include "recorder/report/cost.h"

#include <utility>
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/html/sections.h"

namespace unspool::html {
namespace {

constexpr std::size_t most_compiles = 50;
constexpr double widest_bar = 240;

void writeTime(Markup& page, double seconds, double longest) {
    page.add(R"(<td class="number">{:.2f} s</td><td><div class="bar" style="width:{:.0f}px"></div></td>)", seconds,
             longest > 0 ? widest_bar * std::clamp(seconds / longest, 0.0, 1.0) : 0.0);
}

void writeActivities(Markup& page, const std::vector<CompileCost>& compiles) {
    std::map<Activity, double> activities;
    double longest = 0;
    for (const auto& compile : compiles) {
        for (const auto& [activity, seconds] : compile.activities)
            longest = std::max(longest, activities[activity] += seconds);
    }
    page.add("<table>");
    for (const auto& [activity, seconds] : activities) {
        if (seconds < 0.005) continue;
        page.add("<tr><td>{}</td>", describeActivity(activity));
        writeTime(page, seconds, longest);
        page.add("</tr>");
    }
    page.add("</table>");
}

void writeCompile(Markup& page, const Recording& recording, const CompileCost& compile, double longest) {
    page.add(R"(<tr><td class="faint">{}</td><td class="code">{}</td>)", compile.row.label,
             nameOfCompiled(recording, compile.row.id));
    writeTime(page, compile.seconds, longest);
    page.add("<td>");
    for (const auto graph : compile.graphs) {
        const auto number = recording.get<GraphRow>(graph).number;
        page.add(std::cmp_less_equal(number, most_graphs) ? R"(<a href="#graph-{0}">Graph {0}</a>. )" : "Graph {0}. ",
                 number);
    }
    const auto kernels = describeKernels(kernelsOf(recording, compile));
    std::vector<std::string> notes{kernels.empty() ? "" : sentence(kernels)};
    for (const auto& each : compile.caches) notes.push_back(describeCache(each));
    for (const auto& each : remarksOf(recording, compile.row.id))
        notes.push_back("CUDA graphs: " + sentence(each.words));
    page.add("{}</td></tr>", joinedSentences(notes));
}

void writeProfile(Markup& page, const Recording& recording) {
    const auto& profile = profileOf(recording);
    if (profile.empty()) return;
    page.add(
        "<h4>Later calls, in all</h4><table><tr><th>Function</th><th>Timed calls</th><th>Guards</th><th>Graphs</th>"
        "<th>Python between graphs</th></tr>");
    for (const auto& each : profile) {
        const auto& calls = each.calls;
        page.add(R"(<tr><td class="code">{}</td><td class="number">{}</td>)", nameOfCompiled(recording, each.entry),
                 each.timed_calls);
        for (const auto nanoseconds : {calls.guards, calls.graphs, calls.python})
            page.add(R"(<td class="number">{:.2f} ms</td>)", static_cast<double>(nanoseconds) / 1e6);
        page.add("</tr>");
    }
    page.add("</table>");
    for (const auto& each : profile) {
        if (each.speedup)
            page.add("<p>{} is {}.</p>", nameOfCompiled(recording, each.entry), describeSpeedup(*each.speedup));
    }
}

}  // namespace

void writeCost(Markup& page, const Recording& recording) {
    const auto& compiles = compileCosts(recording);
    std::vector<const CompileCost*> slowest;
    double seconds = 0;
    for (const auto& each : compiles) {
        slowest.push_back(&each);
        seconds += each.seconds;
    }
    if (seconds <= 0) return;
    std::ranges::stable_sort(slowest, std::greater(), &CompileCost::seconds);
    page.add(R"(<section id="cost"><h2>Cost</h2><p>{} took {:.2f} s.</p>)", counted(std::ssize(compiles), "compile"),
             seconds);
    writeActivities(page, compiles);
    page.add("<h4>The slowest compiles</h4><table>");
    for (std::size_t index = 0; index < std::min(slowest.size(), most_compiles); ++index)
        writeCompile(page, recording, *slowest[index], slowest.front()->seconds);
    page.add("</table>");
    if (slowest.size() > most_compiles)
        page.add("<p>{} more, which `unspool cost --json` lists.</p>", slowest.size() - most_compiles);
    writeProfile(page, recording);
    page.add("</section>");
}

}  // namespace unspool::html
