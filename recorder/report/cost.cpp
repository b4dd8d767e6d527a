#include "recorder/report/cost.h"

#include <algorithm>
#include <span>

#include "recorder/diagnosis/cost_lines.h"
#include "recorder/diagnosis/facts/cuda_graphs.h"
#include "recorder/diagnosis/finding.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/replay/times.h"
#include "recorder/report/page.h"
#include "recorder/report/phrases.h"
#include "recorder/report/terminal.h"

namespace unspool {
namespace {

constexpr std::size_t most_functions = 6;
constexpr std::size_t most_lines = 5;
constexpr const char* detail_indent = "           ";

/// All the compiles of one function, with those of its pieces.
struct Function {
    std::string name;
    double seconds = 0;
    std::vector<const CompileCost*> compiles;
};

template <class T>
std::span<const T> firstFew(const std::vector<T>& all, std::size_t most) {
    return std::span(all).first(std::min(all.size(), most));
}

void sayRest(Page& page, std::size_t count, std::size_t most) {
    if (count > most) page.line("  and {} more, which --json lists", count - most);
}

std::vector<Function> functionsOf(const Recording& recording) {
    std::vector<Function> all;
    std::map<std::pair<std::string, CodeId>, std::size_t> places;
    for (const auto& each : compileCosts(recording)) {
        auto name = nameOfCompiled(recording, each.row.id);
        const auto [place, is_new] = places.try_emplace({name, recording.original(each.row.code).id}, all.size());
        if (is_new) all.push_back({std::move(name)});
        all[place->second].seconds += each.seconds;
        all[place->second].compiles.push_back(&each);
    }
    std::ranges::stable_sort(all, std::greater(), &Function::seconds);
    return all;
}

/// The longest first.
std::vector<std::pair<Activity, double>> activitiesOf(const std::vector<const CompileCost*>& compiles) {
    std::map<Activity, double> sums;
    for (const auto* compile : compiles) {
        for (const auto& [activity, seconds] : compile->activities) sums[activity] += seconds;
    }
    std::vector<std::pair<Activity, double>> sorted(sums.begin(), sums.end());
    std::ranges::stable_sort(sorted, std::greater(), &std::pair<Activity, double>::second);
    return sorted;
}

void listActivities(Page& page, const Recording& recording) {
    std::vector<const CompileCost*> all;
    double total = 0;
    for (const auto& each : compileCosts(recording)) {
        all.push_back(&each);
        total += each.seconds;
    }
    page.text += "\nBy phase\n";
    for (const auto& [activity, seconds] : activitiesOf(all)) {
        if (seconds >= total / 200)
            page.line("  {:>7}  {:>3.0f}%  {}", secondsText(seconds), 100 * seconds / total,
                      describeActivity(activity));
    }
}

/// Each sentence once, with how often it holds.
void sayEach(Page& page, const std::vector<std::string>& sentences) {
    constexpr std::size_t most = 5;
    std::vector<std::string> distinct;
    for (const auto& each : sentences) addOnce(distinct, each);
    for (const auto& each : firstFew(distinct, most)) {
        const auto count = std::ranges::count(sentences, each);
        page.paragraph(count > 1 ? formatted("{} ({})", each, times(count)) : each, detail_indent,
                       std::string(detail_indent) + "  ");
    }
    if (distinct.size() > most) page.line("{}and {} more, which --json lists", detail_indent, distinct.size() - most);
}

void sayKernels(Page& page, const Recording& recording, const std::vector<Kernel>& kernels) {
    if (kernels.empty()) return;
    page.line("{}Inductor's code calls {}.", detail_indent, describeKernels(kernels));
    std::vector<std::string> fallbacks;
    for (const auto& each : kernels) {
        if (each.kind != KernelKind::fallback) continue;
        const auto lines = linesOf(recording, each);
        fallbacks.push_back(formatted(
            "{} runs as it would uncompiled{}", stemOf(each.name),
            lines.empty() ? "" : formatted(": {}  {}", lines.front().brief(), statementAt(recording, lines.front()))));
    }
    sayEach(page, fallbacks);
}

std::string describeSkip(const CudaGraphSkip& skip) {
    return formatted("{}{}: {}",
                     !skip.remark.whole   ? "CUDA graphs leave out an operation"
                     : skip.remark.at_run ? "CUDA graphs were skipped during a call, of this function or another"
                                          : "CUDA graphs were skipped",
                     skip.at.path.empty() ? "" : ", at " + skip.at.brief(), sentence(skip.words));
}

void showFunction(Page& page, const Recording& recording, const Function& function, bool is_only) {
    const auto& sizes = recording.derived<GraphSizes>().operations;
    std::int64_t operations = 0;
    double late = 0;
    std::vector<Kernel> kernels;
    std::vector<std::string> caches;
    std::vector<std::string> remarks;
    std::vector<std::string> changes;
    std::int64_t captures = 0;
    for (const auto* each : function.compiles) {
        operations += sizes.contains(each->row.id) ? sizes.at(each->row.id) : 0;
        late += each->late_seconds;
        std::ranges::move(kernelsOf(recording, *each), back_inserter(kernels));
        for (const auto& cache : each->caches) caches.push_back(describeCache(cache));
        for (const auto& skip : cudaGraphSkipsOf(recording, each->row.id)) remarks.push_back(describeSkip(skip));
        captures += std::ssize(capturesOf(recording, each->row.id));
        if (const auto change = whatDiffers(recording, each->row.id); !change.empty())
            changes.push_back(
                formatted("Compile {} took {}: {}", each->row.label, secondsText(each->seconds), sentence(change)));
        const auto last = std::find_if(each->phases.rbegin(), each->phases.rend(),
                                       [](const Phase& phase) { return phase.unfinished; });
        if (last != each->phases.rend())
            remarks.push_back(formatted("The recording ends inside this compile, in the phase \"{}\" ({}).",
                                        describeActivity(last->activity), last->name));
    }
    page.line("  {:>7}  {}: {}, {}", secondsText(function.seconds), function.name,
              counted(std::ssize(function.compiles), "compile"), counted(operations, "operation"));
    std::vector<std::string> longest;
    for (const auto& [activity, seconds] : activitiesOf(function.compiles)) {
        if (seconds > function.seconds / 10)
            longest.push_back(formatted("{} {}", describeActivity(activity), secondsText(seconds)));
    }
    if (!is_only && !longest.empty()) page.line("{}Mostly {}.", detail_indent, listed(longest, 4));
    if (late >= 0.05)
        page.line("{}{} of it came after the trace, as when backward() first ran.", detail_indent, secondsText(late));
    sayEach(page, changes);
    sayEach(page, caches);
    sayKernels(page, recording, kernels);
    if (captures > 0) page.line("{}PyTorch recorded {} of it.", detail_indent, counted(captures, "CUDA graph"));
    sayEach(page, remarks);
}

void listLines(Page& page, const Recording& recording) {
    const auto busiest = firstFew(recording.derived<GraphSizes>().lines, most_lines);
    if (!busiest.empty()) page.text += "\nThe lines that made the most operations\n";
    std::size_t width = 0;
    for (const auto& each : busiest) width = std::max(width, each.at.brief().size());
    for (const auto& each : busiest)
        page.line("  {:>7}  {:<{}}  {}", each.operations, each.at.brief(), width,
                  cut(statementAt(recording, each.at), 100, "…"));
}

}  // namespace

std::string costText(const Recording& recording) {
    const auto& facts = recording.facts();
    const auto functions = functionsOf(recording);
    const auto seconds = secondsCompiling(recording);
    Page page;
    page.heading(formatted("{}: {}{} of {}", recording.name().string(),
                           seconds > 0 ? secondsText(seconds) + " in " : "", counted(facts.compiles, "compile"),
                           counted(std::ssize(functions), "function")));
    for (const auto& each : caveatsOf(recording)) page.paragraph(each, "", "  ", Tone::warning);
    if (functions.empty()) {
        page.paragraph(nothingCompiledText(recording), "", "  ");
        return page.text;
    }
    if (seconds > 0) {
        listActivities(page, recording);
        page.text += "\nBy function\n";
        for (const auto& each : firstFew(functions, most_functions))
            showFunction(page, recording, each, functions.size() == 1);
        sayRest(page, functions.size(), most_functions);
        if (std::ranges::count(compileCosts(recording), CacheState::miss, &CompileCost::cache) > 0)
            page.line("  `unspool diff` with an earlier run names the part of a cache's key that changed.");
    } else {
        page.line("{}", facts.fromLog() ? "The log has no times for these."
                                        : "The release that made this recording kept no times.");
    }
    listLines(page, recording);
    if (seconds > 0) page.text += profileText(recording);
    for (const auto& each : findingsOf(recording)) {
        if (each.kind != ProblemKind::cost) continue;
        page.line("");
        page.explanation(explain(recording, each), "cost: ");
    }
    return page.text;
}

}  // namespace unspool
