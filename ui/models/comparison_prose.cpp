#include "ui/models/comparison_prose.h"

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/report/phrases.h"
#include "recorder/report/verify_text.h"
#include "ui/models/prose.h"
#include "ui/models/strings.h"

namespace unspool::ui {
namespace {

constexpr std::size_t most_listed = 20;

QString tableRow(const QString& name, const QString& html) {
    return "<tr><td class=place><span class=quiet>" + name + "</span></td><td>" + html + "</td></tr>";
}

QString codeHtml(std::string_view text) {
    return "<code>" + escaped(text) + "</code>";
}

QString resultHtml(const Recording& recording, const Comparison& each) {
    auto html = "<p><b>" + escaped(each.subject) + "</b> of " + escaped(each.function) +
                QString(", in call %1").arg(each.call) +
                (each.judgement == Judgement::wrong ? "" : ": " + shown(word(each.judgement)).replace('_', ' ')) +
                "</p><table class=evidence cellspacing=0>";
    const auto where = each.index.empty() ? QString() : " <span class=quiet>at " + escaped(each.index) + "</span>";
    html += tableRow("eager", "<b>" + codeHtml(each.eager) + "</b>" + where) +
            tableRow("compiled", "<b>" + codeHtml(each.compiled) + "</b>" + where);
    html += tableRow("differs in",
                     each.mismatch != Mismatch::elements
                         ? shown(word(each.mismatch))
                         : QString("%L1 of %L2 elements, ").arg(each.wrong).arg(each.elements) + escaped(each.dtype));
    if (!each.first_nan.empty()) html += tableRow("first NaN", escaped(each.first_nan));
    if (!each.closer.empty()) html += tableRow("nearer to float64", escaped(each.closer));
    if (!each.stage.empty()) html += tableRow("stage", escaped(each.stage));
    const auto operations = operationsOf(recording, each);
    for (std::size_t index = 0; index < std::min(operations.size(), most_listed); ++index) {
        const auto path = tracedPath(recording, operations[index].step);
        const auto* site = originIn(path);
        html += tableRow(index == 0 ? "narrowed to" : "", codeHtml(operations[index].name) + "&nbsp; " +
                                                              (site == nullptr ? "" : linkTo(site->at, site->step)));
    }
    return html + "</table>";
}

/// The step at which an instruction's result tops the stack, if that is the value.
StepId stepShowing(const Recording& recording, StepId at, const std::string& value) {
    const auto first = recording.step(at);
    const auto shows = [&](const StepRow& step) { return valueAt(recording, step.top, step.id).text == value; };
    if (value.empty()) return at;
    for (auto next = at + 1; next <= recording.run(first.run).last_step;) {
        const auto later = recording.step(next);
        if (later.run == first.run) return shows(later) ? next : at;
        next = std::max(recording.run(later.run).last_step, next) + 1;
    }
    return at;
}

QString sideHtml(const Recording& recording, StepId step, const std::string& value) {
    if (!given(step)) return "The trace has ended.";
    const auto at = positionAt(recording, step);
    const auto what = value.empty() ? at.opname + " " + at.instruction.argument : value;
    return "<b>" + codeHtml(what) + "</b>&nbsp; <span class=quiet>" + escaped(at.line.brief()) + "</span>&nbsp; " +
           codeHtml(statementAt(recording, at.line));
}

QString onlyInHtml(const QString& side, const Recording& recording, const Recording& other, bool by_finding,
                   const std::vector<Problem>& problems) {
    QString html;
    std::size_t listed = 0;
    const auto add = [&](ProblemKind kind, const SourceLine& at, const std::string& headline) {
        html += "<p><img src='mark:" + shown(word(kind)) + "'> Only in " + side + ": " + escaped(headline) +
                " <span class=quiet>" + escaped(at.brief()) + "</span></p>";
    };
    for (const auto* each : by_finding ? findingsOnlyIn(recording, other) : std::vector<const Finding*>()) {
        if (++listed <= most_listed) add(each->kind, each->at, explain(recording, *each).headline);
    }
    if (listed > 0) return html;
    for (std::size_t index = 0; index < std::min(problems.size(), most_listed); ++index)
        add(problems[index].first.kind, problems[index].at, explainAlone(recording, problems[index]).headline);
    return html;
}

}  // namespace

QString resultsHtml(const Recording& recording, const ProblemRow* problem) {
    const auto counts = comparedCalls(recording);
    if (!counts) return {};
    QString html;
    const auto* chosen = problem == nullptr ? nullptr : comparisonOf(recording, *problem);
    std::size_t listed = 0;
    for (const auto& each : comparisonsOf(recording)) {
        const bool has_values = !each.eager.empty() || !each.compiled.empty();
        if (has_values && (chosen == nullptr || chosen == &each) && ++listed <= most_listed)
            html += resultHtml(recording, each);
    }
    return html + "<p class=quiet>" + escaped(describeCompared(*counts)) + "</p>";
}

Disagreeing disagreementOf(const Recording& before, const Recording& after) {
    const auto found = diff(before, after);
    Disagreeing made;
    QString headline = found.empty() ? "No differences." : "The traces take the same steps.";
    if (found.alignment && !found.empty()) {
        headline = found.alignment->lined_up == 0 ? "The two engines made no trace in common."
                                                  : "The engines agree wherever their traces line up.";
    }
    QString sides;
    if (const auto& parting = found.parting) {
        const auto disagreement = found.alignment ? found.alignment->disagreement : std::nullopt;
        const auto values = disagreement.value_or(Disagreement{});
        headline = disagreement ? escaped(describeDisagreement(before, after, *disagreement)) : "The traces part here.";
        sides = "<table class=evidence cellspacing=0>" +
                tableRow("A", sideHtml(before, parting->before, values.before.value)) +
                tableRow("B", sideHtml(after, parting->after, values.after.value)) + "</table>";
        made.before =
            given(parting->before) ? stepShowing(before, parting->before, values.before.value) : before.lastStep();
        made.after = given(parting->after) ? stepShowing(after, parting->after, values.after.value) : after.lastStep();
    }
    made.html = "<p><b>" + headline + "</b></p>" + sides +
                onlyInHtml("A", before, after, !found.alignment, found.gone) +
                onlyInHtml("B", after, before, !found.alignment, found.come);
    const auto outcomes = [](const std::vector<std::string>& all) {
        return all.empty() ? QString("not seen") : escaped(listed(all)).replace('_', ' ');
    };
    for (std::size_t index = 0; index < std::min(found.verdicts.size(), most_listed); ++index) {
        const auto& each = found.verdicts[index];
        made.html += "<p>" + codeHtml(each.function) + " is " + outcomes(each.before) + " in A, and " +
                     outcomes(each.after) + " in B.</p>";
    }
    if (std::max({found.verdicts.size(), found.gone.size(), found.come.size()}) > most_listed)
        made.html += "<p class=quiet>There is more: <code>unspool diff</code> lists it all.</p>";
    return made;
}

}  // namespace unspool::ui
