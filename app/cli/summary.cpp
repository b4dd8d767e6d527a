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
#include "recorder/report/annotations.h"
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

UNSPOOL_WORDS(SummaryFormat, text, json, github, sarif)

SummaryFormat formatOf(const ReadOptions& options) {
    if (options.format.empty()) return options.json ? SummaryFormat::json : SummaryFormat::text;
    const auto format = fromWord<SummaryFormat>(lowered(trimmed(options.format)));
    if (!format) throw Error(formatted("there is no format '{}': use text, json, github or sarif", options.format));
    if (options.json && format != SummaryFormat::json) throw Error("give either --json or --format");
    return *format;
}

/// Prints what was asked for. With a baseline the changes are the news, so the usual text is printed only if another
/// option is about it. Says whether the run fails against the baseline.
bool tell(const ReadOptions& options, const std::filesystem::path& source, const std::function<std::string()>& json,
          const std::function<std::string()>& text) {
    const auto format = formatOf(options);
    const auto baseline = options.baseline.empty() ? std::nullopt : std::optional(readBaseline(options.baseline));
    const bool gated = baseline || !options.write_baseline.empty();
    if (gated && format == SummaryFormat::text && (options.all || !options.fail_on.empty())) print(text() + "\n");
    const auto run = gated ? findingsOfRun(source) : RunFindings{};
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
    if (format == SummaryFormat::text) {
        print(!gated ? text() : (baseline ? changesText(changes, options.baseline) : "") + written);
    } else if (format == SummaryFormat::json) {
        print(baseline ? summaryWithChanges(json(), changes) : json());
    } else {
        const auto all = baseline ? annotationsOf(changes) : annotationsOf(readJob(recordingsOfRun(source)));
        print(format == SummaryFormat::github ? githubText(all) : sarifText(all));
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
    const bool is_text = formatOf(options) == SummaryFormat::text;
    const logs::Input input(options.file, options.source);
    const auto& source = input.path();
    if (std::error_code ignored; std::filesystem::is_directory(source, ignored)) {
        const auto job = readJob(recordingsIn(source));
        const bool changed = tell(
            options, source, [&] { return summaryJson(job); }, [&] { return summaryText(job, options.file, detail); });
        if (!job.unreadable.empty()) throw Error(job.unreadable.front());
        if (changed || std::ranges::any_of(job.problems, fails, &JobProblem::problem)) return 1;
        for (const auto& each : job.members) {
            if (!forbidden.empty()) requireWhole(each.path, each.facts);
        }
        return 0;
    }
    const Recording recording(source);
    const ReadLock lock(recording);
    const auto files = recordingsOfRun(source);
    const auto others = files.size() > 1 && !forbidden.empty() ? std::optional(readJob(files)) : std::nullopt;
    const auto text = [&] {
        return others ? summaryText(*others, options.file + " and the files beside it", detail)
                      : summaryText(recording, detail) + otherProcessesText(files);
    };
    const bool changed = tell(
        options, source, [&] { return summaryJson(recording); }, text);
    if (changed || std::ranges::any_of(problemsOf(recording), fails)) return 1;
    if (others) {
        if (!others->unreadable.empty()) throw Error(others->unreadable.front());
        if (const auto found = std::ranges::find_if(others->problems, fails, &JobProblem::problem);
            found != others->problems.end()) {
            if (!is_text)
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
