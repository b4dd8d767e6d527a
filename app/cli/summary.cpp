#include "app/cli/read.h"

#include <set>
#include <span>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"
#include "recorder/html/report.h"
#include "recorder/replay/job.h"
#include "recorder/replay/read_lock.h"
#include "recorder/report/baseline.h"
#include "recorder/report/json.h"
#include "recorder/report/page.h"
#include "recorder/report/terminal.h"

namespace unspool::cli {
namespace {

std::set<ProblemKind> kindsNamed(const std::vector<std::string>& names) {
    std::set<ProblemKind> kinds;
    for (const auto& name : names) {
        auto plain = lowered(trimmed(name));
        if (plain.ends_with('s')) plain.pop_back();
        if (plain != "any" && fromWord<ProblemKind>(plain).value_or(ProblemKind::unknown) == ProblemKind::unknown) {
            throw Error(
                formatted("there is no kind of problem '{}': use error, skip, break, recompile, hazard or any", name));
        }
        for (const auto each : words<ProblemKind>()) {
            if (plain == "any" || plain == each) kinds.insert(*fromWord<ProblemKind>(each));
        }
    }
    return kinds;
}

/// `files` are a run's, and the first has been summarised.
std::string otherProcessesText(const std::vector<std::filesystem::path>& files) {
    std::vector<std::string> names;
    for (const auto& each : std::span(files).subspan(1)) names.push_back(each.filename().string());
    Page page;
    if (!names.empty())
        page.paragraph(formatted("That is one process of the run. Beside it: {}.", listed(names, 4)), "", "  ");
    return page.text;
}

/// Prints how the run differs from one baseline, and writes another. Says whether it fails.
bool gate(const ReadOptions& options, const std::function<std::string()>& summary_json) {
    const auto baseline = options.baseline.empty() ? std::nullopt : std::optional(readBaseline(options.baseline));
    const auto run = findingsOfRun(std::filesystem::path(options.file));
    const auto changes = baseline ? judged(*baseline, run) : BaselineChanges{};
    std::string written;
    if (!options.write_baseline.empty()) {
        requireWhole(run);
        const auto made = baselineOf(run);
        writeBaseline(made, options.write_baseline, replaceAnyIf(options.force));
        written = formatted("Wrote {}: {}, and {}.\n", oneLine(options.write_baseline),
                            counted(std::ssize(made.findings), "finding"),
                            counted(std::ssize(made.compiled), "compiled function"));
    }
    if (options.json) {
        print(baseline ? summaryWithChanges(summary_json(), changes) : summary_json());
    } else {
        print((baseline ? changesText(changes, options.baseline) : "") + written);
    }
    return changes.fails();
}

}  // namespace

int summary(const ReadOptions& options) {
    const auto forbidden = kindsNamed(options.fail_on);
    const auto fails = [&](const Problem& each) {
        return std::ranges::any_of(forbidden, [&](ProblemKind kind) { return countsAs(each.first, kind); });
    };
    const auto detail = options.all ? Detail::all : Detail::screen;
    // With a baseline the changes are the news, so the usual text is printed only if another option is about it.
    const auto tell = [&](const std::function<std::string()>& json, const std::function<std::string()>& text) {
        const bool gated = !options.baseline.empty() || !options.write_baseline.empty();
        if (!gated) print(options.json ? json() : text());
        if (gated && !options.json && (options.all || !forbidden.empty())) print(text() + "\n");
        return gated && gate(options, json);
    };
    if (std::error_code ignored; std::filesystem::is_directory(options.file, ignored)) {
        const auto job = readJob(recordingsIn(options.file));
        const bool changed =
            tell([&] { return summaryJson(job); }, [&] { return summaryText(job, options.file, detail); });
        if (!job.unreadable.empty()) throw Error(job.unreadable.front());
        if (changed || std::ranges::any_of(job.problems, fails, &JobProblem::problem)) return 1;
        for (const auto& each : job.members) {
            if (!forbidden.empty()) requireWhole(each.path, each.facts);
        }
        return 0;
    }
    const Recording recording(options.file);
    const ReadLock lock(recording);
    const auto files = recordingsOfRun(options.file);
    const auto others = files.size() > 1 && !forbidden.empty() ? std::optional(readJob(files)) : std::nullopt;
    const bool changed = tell([&] { return summaryJson(recording); },
                              [&] {
                                  return others
                                             ? summaryText(*others, options.file + " and the files beside it", detail)
                                             : summaryText(recording, detail) + otherProcessesText(files);
                              });
    if (changed || std::ranges::any_of(problemsOf(recording), fails)) return 1;
    if (others) {
        if (!others->unreadable.empty()) throw Error(others->unreadable.front());
        if (const auto found = std::ranges::find_if(others->problems, fails, &JobProblem::problem);
            found != others->problems.end()) {
            if (options.json)
                tellUser("the problem is another process's: see " +
                         others->members[found->members.front()].path.string());
            return 1;
        }
        for (const auto& each : others->members) requireWholeIfUsed(each.path, each.facts);
    }
    if (!forbidden.empty()) requireWhole(recording.path(), recording.facts());
    return 0;
}

}  // namespace unspool::cli
