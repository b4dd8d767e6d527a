#include "recorder/diagnosis/finding_teller.h"

#include <algorithm>

#include "recorder/diagnosis/facts/conditions.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/times.h"

namespace unspool {
namespace {

constexpr std::size_t most_own_lines = 5;
constexpr double long_seconds = 1;

std::string inPackage(const Recording& recording, const SourceLine& line) {
    const auto owner = ownerOf(recording, line);
    return owner == Owner::library ? ", in " + packageOf(line.path) : owner == Owner::torch ? ", in PyTorch" : "";
}

}  // namespace

std::string remarkWithLayer(const CallPath& path, const std::string& remark) {
    const auto* origin = originIn(path);
    if (origin == nullptr || origin == path.data() || !given(origin->step)) return remark;
    const auto layer =
        std::find_if(path.data(), origin, [](const Site& each) { return each.function.ends_with(".forward"); });
    return layer == origin ? remark : remark + ", inside " + layer->function;
}

FindingTeller::FindingTeller(const Recording& recording, const Finding& finding)
    : ExplanationBuilder(recording),
      recording(recording),
      finding(finding),
      lead(finding.lead()),
      path(pathOf(recording, lead)),
      origin(originIn(path)),
      code(origin == nullptr ? Code() : codeAt(recording, *origin)),
      settings(recording, lead.compile),
      call(isInExport(path) ? exportCallOn(recording, path) : compileCallOf(recording, lead.compile)) {}

Explanation FindingTeller::tell() {
    told.step = finding.step;
    applyRule(*this);
    if (!finding.parent.empty() && !finding.expected)
        told.notes.emplace_back(
            "This is in a piece that an earlier break left to be compiled by itself, so mend that first.");
    putBestFirst(told.suggestions);
    told.advice = adviceFrom(told.suggestions);
    std::size_t own_lines = 0;
    std::erase_if(told.evidence, [&](const Evidence& each) {
        return recording.isUsers(each.at.file) && ++own_lines > most_own_lines;
    });
    for (auto& each : told.evidence) each.code = statementAt(recording, each.at);
    return std::move(told);
}

std::string FindingTeller::subject() const {
    return origin == nullptr ? finding.function : fullNameOf(recording, path, *origin);
}

std::string FindingTeller::entry() const {
    return given(finding.entry) ? nameOfCompiled(recording, finding.entry) : finding.function;
}

std::string FindingTeller::share() const {
    if (finding.cost.seconds < long_seconds) return {};
    return formatted("{} of the {} spent compiling", secondsText(finding.cost.seconds),
                     secondsText(secondsCompiling(recording)));
}

void FindingTeller::citeOrigin(const std::string& remark) {
    if (origin == nullptr) return cite(finding.at, remark, finding.step);
    if (const auto* own = usersIn(path); own != nullptr && own != origin) cite(own->at, "your call", own->step);
    cite(origin->at, remark + inPackage(recording, origin->at), origin->step);
    if (!isInLibrary()) return;
    std::vector<std::string> reasons;
    for (const auto& each : conditionsLeadingTo(recording, path)) {
        reasons.push_back(formatted("{} is {} ({})", each.name, each.value, each.at.brief()));
        const auto name = lastNameIn(each.name);
        for (const auto& choice :
             name == "training" ? std::vector<Code>() : usersChoicesOf(recording, usersFile(), name)) {
            choices.push_back({name, choice});
            citeAll({choice.line()}, "mentions " + name);
        }
    }
    told.notes.push_back(formatted("The line is in {}, not in your code.{}", packageOf(origin->at.path),
                                   reasons.empty() ? "" : " It is reached because " + listed(reasons) + "."));
}

void FindingTeller::citeOriginOf(StepId step, const std::string& remark) {
    const auto frames = tracedPath(recording, step);
    const auto* site = originIn(frames);
    if (site != nullptr) cite(site->at, remark + inPackage(recording, site->at), site->step);
}

void FindingTeller::citeAll(const std::vector<SourceLine>& lines, const std::string& remark) {
    for (const auto& each : lines) {
        if (std::ranges::count(told.evidence, each, &Evidence::at) == 0) cite(each, remark);
    }
}

void FindingTeller::citeEach(const std::vector<Code>& found, const std::string& remark) {
    for (const auto& each : found) citeAll({each.line()}, remark);
}

void FindingTeller::citeCall(const std::string& remark) {
    // While a graph runs, the function that it came from stands at its first line.
    const auto is_call = [&](const Site& each) {
        const bool is_blamed = &each == origin && std::ranges::count(told.evidence, each.at, &Evidence::at) > 0;
        return each.owner == Owner::user && !given(each.step) && !is_blamed &&
               !statementOn(recording, each.at)->is(Syntax::function);
    };
    if (const auto found = std::ranges::find_if(path, is_call); found != path.end()) citeAll({found->at}, remark);
}

void FindingTeller::suggest(Suggestion suggestion) {
    if (suggestion.title.empty() || std::ranges::count(told.suggestions, suggestion.title, &Suggestion::title) > 0)
        return;
    const bool is_of_line = suggestion.kind == SuggestionKind::manual || suggestion.kind == SuggestionKind::rewrite;
    if (suggestion.at.path.empty())
        suggestion.at = (!is_of_line                                  ? call.call
                         : code.isKnown() && origin->at == finding.at ? code
                                                                      : statementOn(recording, finding.at))
                            .span();
    told.suggestions.push_back(std::move(suggestion));
}

void FindingTeller::suggestEdit(Suggestion suggestion) {
    if (!isInLibrary()) suggest(std::move(suggestion));
}

}  // namespace unspool
