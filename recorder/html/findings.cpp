// A finding in a report. It reads without scripts; report.js adds the stepping.
#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/html/sections.h"

namespace unspool::html {
namespace {

constexpr int lines_around_finding = 3;
constexpr std::size_t most_callers = 12;
constexpr std::size_t longest_message = 20'000;

bool exists(const Recording& recording, StepId step) {
    return raw(step) > 0 && step <= recording.lastStep();
}

void writeEvidence(Markup& page, const Recording& recording, const Evidence& evidence, bool open, Sources& sources) {
    page.add(R"(<details class="evidence"{}><summary><span class="place" title="{}">{}</span><code>{}</code>)"
             R"(<span class="remark">← {}</span></summary><pre class="source">)",
             open ? " open" : "", evidence.at.path, evidence.at.brief(), evidence.code, evidence.remark);
    const int line = std::clamp(evidence.at.line, 0, INT32_MAX / 2);
    const auto& lines = sources
                            .files()[sources.disclose(recording, evidence.at.file, line - lines_around_finding,
                                                      line + lines_around_finding)]
                            .lines;
    for (auto each = lines.lower_bound(line - lines_around_finding);
         each != lines.end() && each->first <= line + lines_around_finding; ++each)
        page.add(R"(<span class="line{}" data-number="{}">{}</span>)", each->first == line ? " here" : "", each->first,
                 each->second);
    page.add("{}</pre></details>", lines.contains(line) ? "" : "The text of this line was not recorded.");
}

void writeCostOf(Markup& page, const Cost& cost) {
    std::vector<std::string> parts;
    if (cost.graphs > 0) parts.push_back(counted(cost.graphs, "graph"));
    if (cost.recompiles > 0) parts.push_back(counted(cost.recompiles, "recompile"));
    if (cost.seconds >= 0.05) parts.push_back(secondsText(cost.seconds));
    if (!cost.uncompiled.empty()) parts.push_back(listed(cost.uncompiled) + " left uncompiled");
    for (const auto& each : parts) page.add(R"(<span class="chip">{}</span>)", each);
}

/// The untraced frames, which have no recorded values.
void writeCallers(Markup& page, const Recording& recording, const Finding& finding) {
    auto path = pathOf(recording, finding.lead());
    std::erase_if(path, [](const Site& each) { return given(each.step) || !each.isModels(); });
    if (path.empty()) return;
    path.resize(std::min(path.size(), most_callers));
    page.add("<details><summary>The calls that led here</summary><table>");
    for (const auto& each : path) {
        page.add(R"(<tr><td class="place" title="{}">{}</td><td class="code">{}</td><td class="faint">{}</td></tr>)",
                 each.at.path, each.at.brief(), each.function, each.module);
    }
    page.add("</table></details>");
}

}  // namespace

void writeFinding(Markup& page, const Recording& recording, const ListedFinding& listed, Sources& sources,
                  Steps& steps) {
    const auto& finding = listed.finding;
    const auto& told = explain(recording, finding);
    const auto kind = finding.expected ? "expected" : word(finding.kind);
    page.add(R"(<article class="finding {0}" id="finding-{1}" data-id="{2}"><div class="labels">)"
             R"(<a class="kind" href="#finding-{1}">{1}. {0}</a>)",
             kind, listed.number, finding.id);
    if (!listed.processes.empty()) page.add(R"(<span class="chip">{}</span>)", listed.processes);
    writeCostOf(page, finding.cost);
    page.add("</div><h3>{}</h3>", told.headline);
    const auto cause = std::ranges::find(told.evidence, finding.at, &Evidence::at);
    for (const auto& each : told.evidence)
        writeEvidence(page, recording, each, cause != told.evidence.end() && &each == &*cause && !finding.expected,
                      sources);
    if (!told.notes.empty()) page.add("<p>{}</p>", joinedSentences(told.notes));
    if (!told.advice.empty()) page.add(R"(<p class="advice">{}</p>)", told.advice);

    auto step = finding.step;
    for (const auto& each : told.evidence) {
        if (!exists(recording, step)) step = each.step;
    }
    if (exists(recording, step)) {
        const auto first = steps.addUpTo(recording, listed.process, step);
        page.add(R"(<details class="steps" data-process="{}" data-first="{}" data-last="{}"><summary>{}</summary>)"
                 "<noscript>Stepping needs JavaScript.</noscript></details>",
                 listed.process, raw(first), raw(step),
                 first == step ? formatted("The frames and values at step {}", raw(step))
                               : formatted("The frames and values at step {}, and the {} before it", raw(step),
                                           counted(raw(step) - raw(first), "step")));
    }
    writeCallers(page, recording, finding);
    const auto& lead = finding.lead();
    const auto words = lead.message.text + (lead.kind == ProblemKind::error ? "\n\n" + lead.traceback.text : "");
    if (!trimmed(words).empty()) {
        page.add("<details><summary>The message as it was recorded</summary><pre>{}</pre>",
                 cut(trimmed(words), longest_message, "…"));
        if (told.link.starts_with("https://")) page.add(R"(<p><a href="{0}" rel="noreferrer">{0}</a></p>)", told.link);
        page.add("</details>");
    }
    page.add("</article>");
}

}  // namespace unspool::html
