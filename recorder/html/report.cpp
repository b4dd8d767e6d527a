#include "recorder/html/report.h"

#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/html/sections.h"
#include "recorder/replay/job.h"
#include "recorder/replay/read_lock.h"
#include "recorder/replay/screening.h"
#include "recorder/report/job_summary.h"
#include "recorder/report/phrases.h"
#include "recorder/report/progress.h"
#include "recorder/report/terminal.h"

namespace unspool::html {
namespace {

constexpr std::string_view style_sheet =
#include "html/report.css.inc"
    ;
constexpr std::string_view script =
#include "html/report.js.inc"
    ;

constexpr std::size_t most_findings = 100;
constexpr std::size_t most_in_menu = 9;

std::string namesOf(const Job& job, const std::vector<std::size_t>& members) {
    if (members.size() == job.members.size()) return "all processes";
    std::vector<std::string> names;
    names.reserve(members.size());
    for (const auto each : members) names.push_back(job.members[each].name);
    return "only " + listed(names, 8);
}

class ReportWriter {
public:
    explicit ReportWriter(const ShouldStop& should_stop) : should_stop_(should_stop) {}

    void begin(const std::string& title, const Facts& facts, std::size_t findings,
               const std::vector<std::string>& caveats) {
        title_ = title;
        findings_ = findings;
        header_.add("<h1>{}</h1><p>{}, {}, {}. <span class=\"faint\">{}{}.{}</span></p>", title,
                    counted(static_cast<std::int64_t>(findings), "finding"), counted(facts.graphs, "graph"),
                    facts.fromLog() ? "no steps" : describeSteps(facts), describeEngine(facts),
                    facts.python.empty() ? "" : ", Python " + facts.python,
                    facts.ending.empty() ? "" : " The program " + facts.ending + ".");
        for (const auto& each : caveats) header_.add(R"(<p class="caveat">{}</p>)", each);
        if (facts.forecast)
            header_.add(
                R"(<p class="caveat">This is a forecast of what Dynamo would do, and leaves out recompiles.</p>)");
        if (findings == 0 && facts.compiles > 0) header_.add("<p>No problem was seen in what was compiled.</p>");
    }

    void addFinding(const Recording& recording, const ListedFinding& listed) {
        if (should_stop_ && should_stop_()) throw Cancelled();
        keeps_data_ |= keptData(recording);
        Progress::reach("Reading findings", listed.number - 1, findings_);
        if (listed.number <= most_findings) return writeFinding(body_, recording, listed, sources_, steps_);
        body_.add(R"(<p id="finding-{0}">{0}. <span class="place">{1}</span> {2}</p>)", listed.number,
                  listed.finding.at.brief(),
                  (listed.told != nullptr ? *listed.told : explain(recording, listed.finding)).headline);
    }

    void addProcesses(const Job& job, std::size_t shown) {
        body_.add(R"(<section id="processes"><h2>Processes</h2><table><tr><th>Process</th><th>Host</th><th>Steps</th>)"
                  "<th>Graphs</th><th>Findings</th><th></th></tr>");
        for (std::size_t index = 0; index < job.members.size(); ++index) {
            const auto& each = job.members[index];
            body_.add("<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>", each.name, each.facts.host,
                      each.facts.steps, each.facts.graphs);
            for (std::size_t finding = 0; finding < job.findings.size(); ++finding) {
                if (std::ranges::binary_search(job.findings[finding].members, index))
                    body_.add(R"(<a href="#finding-{0}">{0}</a> )", finding + 1);
            }
            body_.add(R"(</td><td class="odd">{}</td></tr>)",
                      joinedSentences(
                          {each.differs ? "Unlike the others." : "",
                           each.facts.complete ? "" : "Cut off, or still recording.",
                           each.facts.died_of.empty() ? "" : "Died of " + sentence(firstLine(each.facts.died_of))}));
        }
        body_.add("</table><p>What follows is of {}. A report on another process's file has its own.</p></section>",
                  job.members[shown].name);
    }

    Report finish(const Recording& recording) {
        keeps_data_ |= keptData(recording);
        writeGraphs(body_, recording, should_stop_);
        writeSizes(body_, recording, sources_);
        writeCost(body_, recording);
        const auto disclosed = sources_.writeSection(body_, keeps_data_);

        Markup page;
        page.add(
            R"(<!doctype html><html lang="en"><head><meta charset="utf-8">)"
            R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">)"
            R"(<meta name="viewport" content="width=device-width, initial-scale=1"><title>{} · unspool</title><style>)",
            title_);
        page.text.append(style_sheet).append(R"(</style></head><body><nav><a href="#findings">Findings</a>)");
        for (std::size_t number = 1; findings_ > 1 && number <= std::min(findings_, most_in_menu); ++number)
            page.add(R"(<a href="#finding-{0}">{0}</a>)", number);
        for (const auto& [id, name] :
             {std::pair("processes", "Processes"), {"graphs", "Graphs"}, {"sizes", "Sizes"}, {"cost", "Cost"}}) {
            if (contains(body_.text, formatted(R"(<section id="{}">)", id)))
                page.add(R"(<a href="#{}">{}</a>)", id, name);
        }
        page.add(R"(<a href="#disclosed">Discloses {} of source</a></nav><main id="findings">)",
                 counted(disclosed.lines, "line"));
        page.text.append(header_.text).append(body_.text);
        page.text.append(R"(</main><script type="application/json" id="data">)").append(steps_.json());
        page.text.append("</script><script>").append(script).append("</script></body></html>\n");
        return {std::move(page.text), disclosed.lines, disclosed.files};
    }

private:
    const ShouldStop& should_stop_;
    std::string title_;
    std::size_t findings_ = 0;
    bool keeps_data_ = false;
    Markup header_, body_;
    Sources sources_;
    Steps steps_{sources_};
};

Report reportOnJob(const std::filesystem::path& folder, const ShouldStop& should_stop) {
    const auto job = readJob(recordingsIn(folder), Audience::others);
    const auto facts = job.total();
    auto caveats = facts.fromLog() ? caveatsOfLog(facts) : std::vector<std::string>();
    for (const auto& each : job.unreadable) caveats.push_back("Not read: " + each);
    if (std::ranges::any_of(job.members, [](const JobMember& each) { return !each.facts.complete; }))
        caveats.emplace_back("Some recordings were cut off, or are still being written.");
    if (!facts.died_of.empty()) caveats.push_back("A process died of " + sentence(firstLine(facts.died_of)));
    if (facts.compiles == 0) caveats.emplace_back("Nothing was compiled.");
    ReportWriter writer(should_stop);
    writer.begin(formatted("{} ({})", facts.stands_for.empty() ? folder.string() : facts.stands_for,
                           counted(std::ssize(job.members), "recording")),
                 facts, job.findings.size(), caveats);

    std::map<std::string, std::size_t> numbers;
    for (const auto& each : job.findings) numbers.emplace(each.finding.id, numbers.size() + 1);
    std::map<std::size_t, Recording> opened;
    const auto recording_of = [&](std::size_t member) -> const Recording& {
        return opened.try_emplace(member, job.members[member].path, Audience::others).first->second;
    };
    for (std::size_t index = 0; index < job.findings.size(); ++index) {
        const auto& each = job.findings[index];
        const auto& recording = recording_of(each.members.front());
        const ReadLock lock(recording);
        if (each.finding.cause == Cause::ranks_differ) {
            writer.addFinding(recording, {each.finding, numbers, index + 1, each.members.front(),
                                          namesOf(job, each.members), &each.explanation});
            continue;
        }
        const auto own = std::ranges::find(findingsOf(recording), each.finding.id, &Finding::id);
        if (own == findingsOf(recording).end())
            throw Error(recording.path().string() + " changed while it was being read");
        writer.addFinding(recording, {*own, numbers, index + 1, each.members.front(), namesOf(job, each.members)});
    }
    const auto most =
        std::ranges::max_element(job.members, {}, [](const JobMember& each) { return each.facts.graphs; });
    const auto shown = static_cast<std::size_t>(most - job.members.begin());
    writer.addProcesses(job, shown);
    const ReadLock lock(recording_of(shown));
    return writer.finish(recording_of(shown));
}

Report reportOnOne(const Recording& recording, const ShouldStop& should_stop) {
    const ReadLock lock(recording);
    const auto& findings = findingsOf(recording);
    auto caveats = caveatsOf(recording);
    if (recording.facts().compiles == 0 && findings.empty()) caveats.push_back(nothingCompiledText(recording));
    ReportWriter writer(should_stop);
    writer.begin(recording.name().filename().string(), recording.facts(), findings.size(), caveats);
    std::map<std::string, std::size_t> numbers;
    for (const auto& each : findings) numbers.emplace(each.id, numbers.size() + 1);
    for (std::size_t index = 0; index < findings.size(); ++index)
        writer.addFinding(recording, {findings[index], numbers, index + 1});
    return writer.finish(recording);
}

}  // namespace

Report reportOn(const Recording& recording, const ShouldStop& should_stop) {
    return wasScreened(recording) ? reportOnOne(recording, should_stop) : reportOn(recording.path(), should_stop);
}

Report reportOn(const std::filesystem::path& source, const ShouldStop& should_stop) {
    std::error_code ignored;
    return std::filesystem::is_directory(source, ignored)
               ? reportOnJob(source, should_stop)
               : reportOnOne(Recording(source, Audience::others), should_stop);
}

}  // namespace unspool::html
