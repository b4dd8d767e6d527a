#include "ui/models/finding_rows.h"

#include <map>
#include <set>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/change_words.h"
#include "recorder/diagnosis/explanation.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/report/phrases.h"
#include "ui/models/strings.h"

namespace unspool::ui {
namespace {

constexpr std::size_t findings_told = 30;  // a sentence takes a look at the trace

QString spaced(std::string_view word) {
    return shown(word).replace('_', ' ');
}

Row problemRow(Cursor& cursor, std::size_t index) {
    const auto& recording = cursor.recording();
    const auto& problem = cursor.problems()[index];
    const auto& first = problem.first;
    const bool recompiled = first.kind == ProblemKind::recompile;
    const auto name = recompiled && given(first.compile) ? nameOfCompiled(recording, first.compile)
                                                         : withoutLocals(problem.function.qualname);
    const auto what =
        recompiled ? shown(describeChange(recording, changesOf(first).front())) : spaced(word(first.cause));
    Row row{{shown(name) + ": " + what}};
    row.detail = spaced(word(first.kind)) + (first.count > 1 ? QString(" ×%1").arg(first.count) : "") + '\t' +
                 shown(problem.at.brief());
    row.tooltip = shown(name) + ": " + shown(phraseFor(first.cause, recording.facts())) + '\n' +
                  shown(problem.at.path) + ':' + QString::number(problem.at.line);
    row.mark = markOf(first.kind);
    row.selected = &problem == cursor.problem();
    row.choose = [&cursor, index] { cursor.chooseProblem(index); };
    return row;
}

Row findingRow(Cursor& cursor, const Finding& finding, bool told, std::size_t problems) {
    const auto topic = spaced(word(finding.topic));
    Row row{{shown(finding.function) + ": " + topic}};
    if (told) {
        const auto headline = shown(explain(cursor.recording(), finding).headline);
        const auto stop = headline.indexOf(". ");
        row.cells[0] = stop < 0 ? headline : headline.left(stop + 1);
    }
    row.detail = (finding.expected ? "expected " : "") + spaced(word(finding.kind));
    if (problems > 1) row.detail += QString(", %1 problems").arg(problems);
    row.detail += '\t' + shown(finding.at.brief());
    row.tooltip = row.cells[0] + '\n' + topic + '\n' + shown(finding.at.path) + ':' + QString::number(finding.at.line);
    row.mark = markOf(finding.kind);
    const bool is_current = &finding == cursor.finding();
    row.open = is_current && cursor.problem() != nullptr && cursor.problem()->first.id != finding.lead().id;
    row.selected = is_current && !(row.open && problems > 1);
    if (finding.expected) row.emphasis = Emphasis::quiet;
    row.choose = [&cursor, &finding] { cursor.chooseFinding(finding); };
    return row;
}

}  // namespace

Rows findingRows(Cursor& cursor, const QString& filter) {
    const auto& recording = cursor.recording();
    const auto wanted = filter.split(' ', Qt::SkipEmptyParts);
    const auto matches = [&](const Row& row) {
        const auto text = TreeModel::wordsOf(row).join(' ') + ' ' + row.tooltip;
        return std::ranges::all_of(wanted,
                                   [&](const QString& each) { return text.contains(each, Qt::CaseInsensitive); });
    };
    std::map<const Finding*, std::vector<std::size_t>> held;
    for (std::size_t index = 0; index < cursor.problems().size(); ++index)
        held[findingWith(recording, cursor.problems()[index].first.id)].push_back(index);

    // False if the filter leaves nothing of the row.
    const auto fill = [&](Row& row, std::vector<std::size_t> indexes, std::size_t fewest, Rows later) {
        if (!wanted.isEmpty() && !matches(row)) {
            std::erase_if(indexes, [&](std::size_t index) { return !matches(problemRow(cursor, index)); });
            if (indexes.empty() && later.empty()) return false;
            row.open = true;
            fewest = 1;
        }
        const auto count = std::ssize(indexes);
        if (indexes.size() >= fewest) {
            row.children = [&cursor, indexes = std::move(indexes), selects = !row.selected] {
                Rows some;
                for (const auto index : indexes) some.emplace_back(problemRow(cursor, index)).selected &= selects;
                return some;
            };
        }
        if (later.empty()) return true;
        // Later findings are always in view, so the problems fold under a row of their own.
        if (row.children)
            later.insert(later.begin(), {.cells = {shown(counted(count, "problem"))},
                                         .emphasis = Emphasis::quiet,
                                         .open = row.open,
                                         .children = row.children});
        row.open = true;
        row.children = [later = std::move(later)] { return later; };
        return true;
    };

    // A finding comes after the one that it follows from, so going backwards meets it first.
    const auto& findings = findingsOf(recording);
    std::map<std::string, Rows> by_parent;
    std::set<std::string> placed;
    for (auto number = findings.size(); number-- > 0;) {
        const auto& finding = findings[number];
        auto row = findingRow(cursor, finding, number < findings_told, held[&finding].size());
        auto later = std::exchange(by_parent[finding.id], {});
        std::ranges::reverse(later);
        placed.insert(finding.id);
        const auto parent = placed.contains(finding.parent) ? "" : finding.parent;
        if (fill(row, held[&finding], 2, std::move(later))) by_parent[parent].push_back(std::move(row));
    }
    auto rows = std::move(by_parent[""]);
    std::ranges::reverse(rows);
    if (findings.empty() && wanted.isEmpty() && held.contains(nullptr))
        rows.push_back({.cells = {"No findings."}, .emphasis = Emphasis::quiet});
    if (const auto& folded = held[nullptr]; !folded.empty()) {
        Row row{.cells = {shown(describeFolded(std::ssize(folded), recording.facts()))}, .emphasis = Emphasis::heading};
        if (fill(row, folded, 1, {})) rows.push_back(std::move(row));
    }
    return rows;
}

}  // namespace unspool::ui
