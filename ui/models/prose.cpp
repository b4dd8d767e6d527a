#include "ui/models/prose.h"

#include <QRegularExpression>
#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/suggestion_label.h"
#include "recorder/replay/proved_fixes.h"
#include "recorder/replay/sizes.h"
#include "recorder/report/phrases.h"
#include "recorder/report/terminal.h"
#include "ui/models/strings.h"

namespace unspool::ui {
namespace {

constexpr std::size_t most_verdicts = 20;

QString markHtml(ProblemKind kind) {
    return "<img src='mark:" + shown(word(kind)) + "'> ";
}

/// Escaped, with a link on each name of one of the compile's sizes.
QString withSizeLinks(const Recording& recording, CompileId compile, const std::string& text) {
    if (!given(compile)) return escaped(text);
    const auto& sizes = sizesOf(recording, compile).all;
    QString html;
    std::size_t done = 0;
    const auto in_name = [&](std::size_t at) {
        return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
    };
    for (std::size_t at = 0; at < text.size() && !sizes.empty(); ++at) {
        const auto size = std::ranges::find_if(sizes, [&](const Size& each) {
            return each.name.size() > 1 && text.compare(at, each.name.size(), each.name) == 0 && !in_name(at - 1) &&
                   !in_name(at + each.name.size());
        });
        if (at < done || size == sizes.end()) continue;
        html += escaped(text.substr(done, at - done)) +
                QString("<a href='size:%1,%2'>").arg(raw(compile)).arg(size - sizes.begin()) + escaped(size->name) +
                "</a>";
        done = at + size->name.size();
    }
    return html + escaped(text.substr(done));
}

/// What advice puts between backticks is code.
QString withCode(QString html) {
    static const QRegularExpression quoted("`([^`]+)`");
    return html.replace(quoted, "<code>\\1</code>");
}

QString adviceHtml(const Explanation& told) {
    if (told.suggestions.empty())
        return told.advice.empty() ? "" : "<p style='white-space:pre-wrap'>" + withCode(escaped(told.advice)) + "</p>";
    QString rows;
    for (const auto& each : told.suggestions) {
        const auto safety = shown(labelOf(each).safety);
        const auto remarks = joinedSentences({each.changes, each.stopgap ? "This is a stopgap." : ""});
        rows += "<tr><td class=place><span class=" + safety + ">" + safety + "</span></td><td>" +
                withCode(escaped(each.title)) + " <span class=quiet>" + escaped(remarks) + "</span></td></tr>";
    }
    return "<table class=suggestions cellspacing=0>" + rows + "</table>";
}

QString provedFixHtml(const std::vector<ProvedChange>& changes) {
    QString html;
    for (const auto& each : changes) {
        const QString safety = each.changes.empty() ? "safe" : "unsafe";
        html += "<p class=evidence><span class=" + safety + ">proved, " + safety + "</span>&nbsp; " +
                withCode(escaped(each.title)) + " <span class=quiet>" + escaped(each.changes) + "</span></p>";
        QStringList lines;
        for (const auto& line : each.lines) {
            const bool is_place = line.starts_with('@');
            const QString style = is_place ? "quiet" : line.starts_with('+') ? "added" : "removed";
            lines << "<span class=" + style + ">" + escaped(line.substr(is_place ? 1 : 0)) + "</span>";
        }
        html += "<p class=suggestions style='white-space:pre-wrap'><code>" + lines.join("<br>") + "</code></p>";
    }
    return html;
}

/// A `proved` fix takes the place of the suggestions.
QString explanationHtml(const Recording& recording, const Explanation& told, const QString& lead = {},
                        CompileId compile = {}, const std::vector<ProvedChange>& proved = {}) {
    auto html = "<p>" + lead + "<b>" + withSizeLinks(recording, compile, told.headline) + "</b></p>";
    // A pane is short, so what to do comes before the evidence.
    html += proved.empty() ? adviceHtml(told) : provedFixHtml(proved);
    QString rows;
    for (const auto& each : told.evidence) {
        const auto statement = statementAt(recording, each.at);
        rows += "<tr><td class=place>" + linkTo(each.at, each.step) + "</td><td><code>" +
                escaped(statement.empty() ? each.code : statement) + "</code>&nbsp; <span class=quiet>" +
                escaped(each.remark) + "</span></td></tr>";
    }
    if (!rows.isEmpty()) html += "<table class=evidence cellspacing=0>" + rows + "</table>";
    if (!told.notes.empty()) html += "<p>" + withSizeLinks(recording, compile, joinedSentences(told.notes)) + "</p>";
    return html;
}

QString placeHtml(const Cursor& cursor) {
    const auto& recording = cursor.recording();
    if (cursor.frame() == nullptr) return {};
    const auto& compile = compileOf(recording, cursor.attempt().compile);
    const auto name = nameOfRun(recording, cursor.frame()->run).full();
    const auto* fate = cursor.attempt().ending == AttemptEnding::restarted
                           ? ", in an attempt that the tracer began again"
                       : compile.state == CompileState::failed  ? ", which fails later on"
                       : compile.state == CompileState::skipped ? ", which ends up skipped"
                                                                : "";
    const auto title = titleOfCompile(recording, compile.id);
    const QString doing = compile.engine == EngineKind::export_ ? ", while exporting " : ", while compiling ";
    return "In <b>" + escaped(name) + "</b>" + (title == name ? QString() : doing + escaped(title)) + fate + ". ";
}

QString trailHtml(const Verdict& verdict) {
    if (verdict.rule() != nullptr && verdict.rule()->list == "default")
        return verdict.problem || verdict.row.outcome == Outcome::skipped ? "" : "<p class=quiet>No rule skips it.</p>";
    QString html;
    for (const auto& rule : verdict.trail) {
        const auto line = QString::number(rule.position) + ". " + escaped(describeRule(rule));
        html += rule.result == RuleResult::matched ? "<p class=evidence><b>" + line + "</b></p>"
                                                   : "<p class=evidence><span class=quiet>" + line + "</span></p>";
    }
    return html.isEmpty() ? html : "<p class=quiet>Rules, in the order checked:</p>" + html;
}

}  // namespace

QString bannerHtml(const Cursor& cursor) {
    const auto& recording = cursor.recording();
    const auto& facts = recording.facts();
    QString html;
    for (const auto& caveat : caveatsOf(recording)) html += "<p><img src='mark:hazard'> " + escaped(caveat) + "</p>";
    const auto* finding = cursor.finding();
    const auto* problem = cursor.problem();
    if ((finding != nullptr || problem != nullptr) && !cursor.isAtFinding()) {
        const auto kind = finding != nullptr ? finding->kind : problem->first.kind;
        return html + "<p>" + placeHtml(cursor) + "</p><p>" + markHtml(kind) + "<a href='back:'>Back to the " +
               (kind == ProblemKind::wrong  ? "wrong result"
                : kind == ProblemKind::cost ? "finding"
                                            : shown(word(kind))) +
               " at " + escaped((problem != nullptr ? problem->at : finding->at).brief()) + "</a></p>";
    }
    if (finding != nullptr) {
        if (problem != nullptr && problem->first.id != finding->lead().id) {
            html += "<p>" + markHtml(problem->first.kind) + escaped(explainAlone(recording, *problem).headline) +
                    " <span class=quiet>That is a part of this finding:</span></p>";
        }
        return html + explanationHtml(recording, explain(recording, *finding), markHtml(finding->kind),
                                      finding->lead().compile, provedFixOf(recording, finding->id));
    }
    if (problem != nullptr)
        return html + explanationHtml(recording, explain(recording, *problem), markHtml(problem->first.kind));
    if (facts.compiles == 0)
        return html + "<p style='white-space:pre-wrap'>" + escaped(trimmed(nothingCompiledText(recording))) + "</p>";
    if (facts.fromLog())
        return html + "<p><b>The log shows no problem.</b> It has " + escaped(counted(facts.graphs, "graph")) + ".</p>";
    return html + "<p><b>No problems" +
           (!facts.complete         ? " so far"
            : facts.died_of.empty() ? ""
                                    : " in what was compiled") +
           ".</b> " + escaped(counted(facts.graphs, "graph")) + " reached the backend, from " +
           QString("%L1 ").arg(facts.steps) + (facts.steps == 1 ? "step" : "steps") + ". " + placeHtml(cursor) + "</p>";
}

QString matchHtml(const Recording& recording, Match match, ProblemId problem) {
    std::ranges::stable_sort(match.verdicts, {}, [&](const Verdict& each) {
        const bool is_asked = given(problem) && each.row.problem == problem;
        const bool cost_nothing = !each.problem && each.row.outcome != Outcome::skipped;
        return std::tuple(!is_asked, cost_nothing, each.row.place != Place::frame_entry);
    });
    auto html =
        "<h4>" + escaped(match.qualname) + " <span class=quiet>" + escaped(match.defined.brief()) + "</span></h4>";
    if (match.verdicts.empty()) return html + explanationHtml(recording, explainUnseen(recording, match));
    for (std::size_t index = 0; index < std::min(match.verdicts.size(), most_verdicts); ++index) {
        const auto& verdict = match.verdicts[index];
        html +=
            (index > 0 ? "<hr>" : "") + explanationHtml(recording, explain(recording, verdict)) + trailHtml(verdict);
    }
    if (match.verdicts.size() > most_verdicts)
        html += "<p class=quiet>There are more: <code>unspool why</code> lists them all.</p>";
    return html;
}

QString answerHtml(const Recording& recording, const WhyAnswer& answer) {
    QString html;
    for (std::size_t index = 0; index < std::min(answer.matches.size(), most_verdicts); ++index)
        html += matchHtml(recording, answer.matches[index]);
    if (!html.isEmpty()) return html;
    html = "<p>No function that the tracer met, or that the recorded files define, matches <b>" +
           escaped(answer.question) + "</b>.</p>";
    for (const auto& name : answer.near)
        html += "<p class=evidence>Did you mean <code>" + escaped(name) + "</code>?</p>";
    return html;
}

QString messageHtml(const Problem& problem) {
    const auto& row = problem.first;
    if (row.message.text.empty()) return {};
    auto html = (row.exception.empty() ? "" : "<h4>" + escaped(row.exception) + "</h4>") +
                "<p style='white-space:pre-wrap'>" + escaped(row.message.text) + "</p>";
    if (!row.traceback.text.empty())
        html += "<h4>The tracer's own traceback</h4><p style='white-space:pre-wrap'><code>" +
                escaped(row.traceback.text) + "</code></p>";
    return html;
}

QString linkTo(const SourceLine& line, StepId step) {
    return QString("<a href='go:%1,%2,%3'>").arg(raw(step)).arg(raw(line.file)).arg(line.line) + escaped(line.brief()) +
           "</a>";
}

void follow(Cursor& cursor, const QUrl& link) {
    const auto parts = link.path().split(',');
    const auto number = [&](int index) { return parts.value(index).toLongLong(); };
    cursor.guarded([&] {
        const auto& recording = cursor.recording();
        if (link.scheme() == "go") {
            cursor.goToEvidence(StepId{number(0)}, recording.line(FileId{number(1)}, static_cast<int>(number(2))));
        } else if (link.scheme() == "size") {
            cursor.chooseSize(sizesOf(recording, CompileId{number(0)}).all.at(static_cast<std::size_t>(number(1))));
        } else if (link.scheme() == "back" && cursor.problem() != nullptr) {
            cursor.chooseProblem(static_cast<std::size_t>(cursor.problem() - cursor.problems().data()));
        } else if (link.scheme() == "back" && cursor.finding() != nullptr) {
            cursor.chooseFinding(*cursor.finding());
        }
    });
}

}  // namespace unspool::ui
