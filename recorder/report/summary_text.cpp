// What `summary`, `check` and the end of `record` print.

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "recorder/diagnosis/finding.h"
#include "recorder/report/phrases.h"
#include "recorder/report/terminal.h"

namespace unspool {
namespace {

constexpr std::size_t screen_lines = 38;

struct Listed {
    const Finding* finding;
    std::function<Explanation()> explain;
};

std::string labelOf(std::size_t index, const Finding& finding) {
    return formatted("{}. {}: ", index + 1, finding.expected ? "expected" : word(finding.kind));
}

/// The line, and what the finding is without what it cost.
void listBriefly(Page& page, std::size_t index, const Listed& each) {
    const auto told = each.explain();
    const auto& at = told.evidence.empty() || each.finding->cause != Cause::guard_failed ? each.finding->at
                                                                                         : told.evidence.front().at;
    const auto headline = std::string_view(told.headline).substr(0, told.headline.find(" The graph breaks"));
    page.paragraph(formatted("{}  {}", at.brief(), headline), labelOf(index, *each.finding), "   ");
}

/// The worst findings get their whole story and the next a line or two each, until the page is full.
void listFindings(Page& page, const std::vector<Listed>& all, Detail detail) {
    const bool everything = detail == Detail::blockers || detail == Detail::all;
    const std::size_t last_line = everything ? SIZE_MAX / 2 : detail == Detail::closing ? 0 : screen_lines - 3;
    std::size_t index = 0;
    for (; index < all.size(); ++index) {
        Page story;
        if (detail != Detail::closing) story.line("");
        auto told = all[index].explain();
        if (detail == Detail::closing) told.link.clear();
        story.explanation(told, labelOf(index, *all[index].finding), "   ", toneOf(*all[index].finding));
        const auto kept_for_rest = 2 * std::min<std::size_t>(all.size() - index - 1, 5);
        const bool is_minor = all[index].finding->expected && !all.front().finding->expected && !everything;
        if (index > 0 && (is_minor || page.height() + story.height() + kept_for_rest > last_line)) break;
        page.text += story.text;
    }
    if (index < all.size() && detail != Detail::closing) page.line("");
    for (; index < all.size() && page.height() + 2 <= last_line; ++index) listBriefly(page, index, all[index]);
    if (detail != Detail::closing && !all.empty()) page.line("");
    if (index < all.size())
        page.line("{}. `unspool summary{}` lists them.",
                  counted(static_cast<std::int64_t>(all.size() - index), "more finding"),
                  detail == Detail::closing ? "" : " --all");
}

/// Under --all every problem follows, with the tracer's own words.
void listProblems(Page& page, const Facts& facts, const std::vector<Problem>& problems, Detail detail,
                  const std::function<Explanation(std::size_t)>& explain_one) {
    const auto folded = std::ranges::count_if(problems, [](const Problem& each) { return each.first.folded; });
    if (folded > 0 && detail == Detail::screen)
        page.line("Folded away: {}. --all shows them.", describeFolded(folded, facts));
    if (detail != Detail::all || problems.empty()) return;
    page.line("Each thing that the tracer did:");
    for (std::size_t index = 0; index < problems.size(); ++index) {
        auto told = explain_one(index);
        told.advice.clear();
        page.line("");
        page.explanation(told, labelOf(problems[index]));
        page.tracerWords(problems[index].first);
    }
    page.line("");
}

/// "2 findings (1 error, 3 breaks)"
std::string countsOf(std::size_t findings, const std::vector<Problem>& problems, const Facts& facts) {
    const bool has_problems = std::ranges::any_of(problems, [](const Problem& each) { return !each.first.folded; });
    if (findings > 0)
        return counted(static_cast<std::int64_t>(findings), "finding") +
               (has_problems ? " from " + tallyOf(problems) : "");
    if (facts.compiles == 0 && !facts.exported) return "nothing compiled";
    if (facts.fromLog()) return "no problem that it shows";
    if (facts.forecast) return "no problems forecast";
    return facts.complete && facts.died_of.empty() ? "no problems" : "no problems in what was compiled";
}

void sayForecast(Page& page, const Facts& facts) {
    if (facts.forecast)
        page.line(
            "This is a forecast of what Dynamo would do, and leaves out recompiles. `unspool record` shows what it "
            "does.");
}

std::string lastLine(const std::filesystem::path& path, const Facts& facts, bool kept) {
    if (!facts.stands_for.empty())
        return replayLine(facts.stands_for, {}) +
               (facts.source_folder.empty() ? "" : " --source " + shellWord(facts.source_folder));
    return kept ? replayLine(path, {}) : "Add -o FILE to keep the recording, and replay it with `unspool view`.";
}

std::string memberNames(const Job& job, const std::vector<std::size_t>& members) {
    constexpr std::size_t most = 8;
    std::vector<std::string> names;
    for (std::size_t index = 0; index < std::min(members.size(), most); ++index)
        names.push_back(job.members[members[index]].name);
    return formatted("{}{}", fmt::join(names, ", "),
                     members.size() > most ? formatted(" and {} more", members.size() - most) : "");
}

}  // namespace

std::string tallyOf(const std::vector<Problem>& problems) {
    std::map<ProblemKind, std::int64_t> counts;
    for (const auto& each : problems) {
        if (!each.first.folded)
            counts[each.first.kind] += each.first.kind == ProblemKind::recompile ? each.first.count : 1;
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [kind, count] : counts) parts.push_back(counted(count, word(kind)));
    return parts.empty() ? "no problems" : formatted("{}", fmt::join(parts, ", "));
}

std::string nothingCompiledText(const Recording& recording) {
    const auto& facts = recording.facts();
    if (facts.exported) return "The program's strict export succeeded, so it has no blocker.";
    if (facts.fromLog()) return "The log shows no compile and no export.";
    if (!facts.complete) return "Nothing was compiled before the recording ended.";
    if (facts.torch.empty()) return nothingRecordedText({});
    if (!facts.died_of.empty()) return "Nothing was compiled: the program died first.";
    if (facts.byNative() && !facts.forecast)
        return "Nothing was compiled: no function under torch.compile was called. A non-strict torch.export is "
               "recorded only without --engine native.";
    return "Nothing was compiled: no function under torch.compile was called, and no export was seen.";
}

std::string nothingRecordedText(const std::vector<std::string>& command) {
    for (const auto& word : command) {
        if (word == "-I" || word == "-E" || word == "-S")
            return formatted(
                "Nothing was compiled that unspool could see: Python ran with {}, which keeps it from attaching.",
                word);
    }
    return "Nothing was compiled: no Python process that unspool could attach to used torch.compile or torch.export, "
           "strict or non-strict.";
}

std::string summaryText(const Recording& recording, Detail detail, const std::string& alias) {
    const auto& facts = recording.facts();
    const auto& problems = problemsOf(recording);
    std::vector<Listed> findings;
    for (const auto& each : findingsOf(recording))
        findings.push_back({&each, [&] { return explain(recording, each); }});

    Page page;
    // The native engine ends a graph each time that it passes a blocker, so its count is no forecast of Dynamo's.
    const auto graphs = facts.forecast ? "" : counted(facts.graphs, "graph") + ", ";
    page.heading(formatted("{}: {}, {}{}{}", alias.empty() ? recording.name().string() : alias, describeSteps(facts),
                           graphs, countsOf(findings.size(), problems, facts),
                           detail == Detail::closing ? " (" + facts.engine + " engine)" : ""));
    if (detail != Detail::closing) {
        page.line("{}{}{}", describeEngine(facts), facts.python.empty() ? "" : ", Python " + facts.python,
                  facts.ending.empty() ? "" : ". The program " + facts.ending + ".");
    }
    for (const auto& each : caveatsOf(recording)) page.paragraph(each, "", "  ", Tone::warning);
    if (facts.compiles == 0 && problems.empty() && findings.empty()) {
        page.paragraph(nothingCompiledText(recording), "", "  ");
        return page.text;
    }
    sayForecast(page, facts);
    if (facts.compiles == 0)
        page.line("Nothing was compiled{}", findings.empty() ? ": the tracer turned down every frame." : ".");
    listFindings(page, findings, detail);
    listProblems(page, facts, problems, detail, [&](std::size_t index) { return explain(recording, problems[index]); });
    page.line("{}", lastLine(recording.path(), facts, alias.empty()));
    return page.text;
}

std::string summaryText(const Job& job, const std::string& place, Detail detail, bool kept) {
    const auto labelled = [&](Explanation told, const std::vector<std::size_t>& members) {
        told.headline =
            formatted("[{}] {}", members.size() == job.members.size() ? "all" : "only " + memberNames(job, members),
                      told.headline);
        return told;
    };
    std::vector<Problem> problems;
    problems.reserve(job.problems.size());
    for (const auto& each : job.problems) problems.push_back(each.problem);
    std::vector<Listed> findings;
    findings.reserve(job.findings.size());
    for (const auto& each : job.findings)
        findings.push_back({&each.finding, [&] { return labelled(each.explanation, each.members); }});
    std::vector<std::size_t> differing;
    std::vector<std::size_t> cut_off;
    for (std::size_t index = 0; index < job.members.size(); ++index) {
        if (job.members[index].differs) differing.push_back(index);
        if (!job.members[index].facts.complete) cut_off.push_back(index);
    }

    Page page;
    const auto facts = job.total();
    page.heading(formatted("{}: {}, {} ({} engine)", place,
                           counted(std::ssize(job.members), facts.stands_for.empty() ? "recording" : "log"),
                           countsOf(findings.size(), problems, facts), facts.engine));
    sayForecast(page, facts);
    for (const auto& each : facts.fromLog() ? caveatsOfLog(facts) : std::vector<std::string>())
        page.paragraph(each, "", "  ", Tone::warning);
    if (job.members.size() > 1)
        page.line("{}", differing.empty() ? "All have the same problems and number of graphs."
                                          : "Unlike the others: " + memberNames(job, differing));
    if (!cut_off.empty()) page.line("Cut off, or still recording: {}", memberNames(job, cut_off));
    for (const auto& each : job.unreadable) page.line("Not read: {}", each);
    if (!facts.died_of.empty()) page.paragraph("A process died of " + sentence(firstLine(facts.died_of)), "", "  ");
    listFindings(page, findings, detail);
    listProblems(page, facts, problems, detail, [&](std::size_t index) {
        return labelled(job.problems[index].explanation, job.problems[index].members);
    });
    page.line("{}", lastLine(job.members[differing.empty() ? 0 : differing.front()].path, facts, kept));
    return page.text;
}

}  // namespace unspool
