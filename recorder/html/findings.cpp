// A finding in a report. It reads without scripts; report.js adds the stepping.
#include <algorithm>
#include <span>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/change_words.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/suggestion_label.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/html/sections.h"
#include "recorder/replay/proved_fixes.h"

namespace unspool::html {
namespace {

constexpr int lines_around_finding = 3;
constexpr std::size_t most_callers = 12;
constexpr std::int64_t most_effects = 12;
constexpr std::size_t longest_message = 20'000;

bool exists(const Recording& recording, StepId step) {
    return raw(recording.shown(step)) > 0 && step <= recording.lastStep();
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

/// What stands between backticks is code.
void writeWithCode(Markup& page, std::string_view text) {
    for (auto close = text.find('`', text.find('`') + 1); close != std::string_view::npos;
         close = text.find('`', text.find('`') + 1)) {
        const auto open = text.find('`');
        page.add("{}<code>{}</code>", text.substr(0, open), text.substr(open + 1, close - open - 1));
        text.remove_prefix(close + 1);
    }
    page.add("{}", text);
}

void writeSuggestions(Markup& page, const std::vector<Suggestion>& suggestions) {
    if (suggestions.empty()) return;
    page.add(R"(<ol class="advice" aria-label="Suggestions, best first">)");
    for (const auto& each : suggestions) {
        const auto [safety, meaning] = labelOf(each);
        page.add(R"(<li><span class="safety {0}" title="{1}">{0}</span><div>)", safety, meaning);
        writeWithCode(page, each.title);
        if (each.stopgap)
            page.add(
                R"( <span class="chip" title="It leaves the cause, or gives up a part of the goal.">stopgap</span>)");
        if (each.adds_to_others) page.add(R"( <span class="chip">for the line's other cause</span>)");
        if (!each.changes.empty()) page.add(R"(<div class="faint">{}</div>)", each.changes);
        page.add("</div></li>");
    }
    page.add("</ol>");
}

void writeProvedFix(Markup& page, const std::vector<ProvedChange>& changes, Sources& sources) {
    for (const auto& each : changes) {
        sources.shows_fixes = true;
        page.add(R"(<div class="proved"><span class="safety {0}">proved, {0}</span> )",
                 each.changes.empty() ? "safe" : "unsafe");
        writeWithCode(page, each.title);
        page.add(R"( <span class="faint">{}</span><pre>)", each.changes);
        for (const std::string_view line : each.lines) {
            const bool is_place = line.starts_with('@');
            page.add(R"(<span class="{}">{}</span>)",
                     is_place                ? "faint"
                     : line.starts_with('+') ? "added"
                                             : "removed",
                     line.substr(is_place ? 1 : 0));
        }
        page.add("</pre></div>");
    }
}

void writeProblem(Markup& page, const Recording& recording, const Problem& problem) {
    const auto& row = problem.first;
    const bool recompiled = row.kind == ProblemKind::recompile;
    page.add(
        R"(<li><span class="faint sort">{}{}</span> <code>{}</code>: {} <span class="place" title="{}">{}</span></li>)",
        word(row.kind), row.count > 1 ? formatted(" ×{}", row.count) : "",
        given(row.compile) ? nameOfCompiled(recording, row.compile) : withoutLocals(problem.function.qualname),
        recompiled ? describeChange(recording, changesOf(row).front())
                   : std::string(phraseFor(row.cause, recording.facts())),
        problem.at.path, problem.at.brief());
}

/// The finding's part of the tree of causes: the findings that follow from it, and its own problems.
void writeEffects(Markup& page, const Recording& recording, const ListedFinding& listed) {
    Markup items;
    std::int64_t findings = 0;
    for (const auto& each : findingsOf(recording)) {
        if (each.parent != listed.finding.id || !listed.numbers.contains(each.id) || ++findings > most_effects)
            continue;
        const auto& headline = explain(recording, each).headline;
        items.add(R"(<li><a href="#finding-{0}">Finding {0}</a>: {1}</li>)", listed.numbers.at(each.id),
                  headline.substr(0, std::min(headline.find(". "), headline.size()) + 1));
    }
    std::vector<const Problem*> problems;
    for (const auto& each : problemsOf(recording)) {
        if (findingWith(recording, each.first.id) == &listed.finding) problems.push_back(&each);
    }
    if (findings == 0 && problems.size() < 2) return;
    std::ranges::sort(problems, {}, [](const Problem* each) { return each->first.id; });
    const auto shown = std::min<std::int64_t>(std::ssize(problems), most_effects);
    for (const auto* each : std::span(problems).first(static_cast<std::size_t>(shown)))
        writeProblem(items, recording, *each);
    if (const auto more = std::ssize(problems) - shown + std::max<std::int64_t>(findings - most_effects, 0); more > 0)
        items.add(R"(<li class="faint">and {} more</li>)", more);
    page.add(R"(<details class="effects"><summary>What it led to: {}{}</summary><ul>)",
             counted(std::ssize(problems), "problem"),
             findings == 0 ? "" : ", and " + counted(findings, "later finding"));
    page.text += items.text;
    page.add("</ul></details>");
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
    const auto& told = listed.told != nullptr ? *listed.told : explain(recording, finding);
    const auto kind = finding.expected ? "expected" : word(finding.kind);
    page.add(R"(<article class="finding {0}" id="finding-{1}" data-id="{2}"><div class="labels">)"
             R"(<a class="kind" href="#finding-{1}">{1}. {0}</a>)",
             kind, listed.number, finding.id);
    if (!listed.processes.empty()) page.add(R"(<span class="chip">{}</span>)", listed.processes);
    if (const auto parent = listed.numbers.find(finding.parent); parent != listed.numbers.end())
        page.add(R"(<a class="chip" href="#finding-{0}">follows from finding {0}</a>)", parent->second);
    writeCostOf(page, finding.cost);
    page.add("</div><h3>{}</h3>", told.headline);
    const auto cause = std::ranges::find(told.evidence, finding.at, &Evidence::at);
    for (const auto& each : told.evidence)
        writeEvidence(page, recording, each, cause != told.evidence.end() && &each == &*cause && !finding.expected,
                      sources);
    if (!told.notes.empty()) page.add("<p>{}</p>", joinedSentences(told.notes));
    writeProvedFix(page, provedFixOf(recording, finding.id), sources);
    writeSuggestions(page, told.suggestions);
    writeEffects(page, recording, listed);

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
