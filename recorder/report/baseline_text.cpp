// The gate's result, for a terminal.
#include "recorder/diagnosis/wording.h"
#include "recorder/report/baseline.h"
#include "recorder/report/page.h"

namespace unspool {
namespace {

std::string testsSentence(const Tests& tests) {
    return tests.empty() ? "" : formatted("In {}", listed({tests.begin(), tests.end()}, 5));
}

std::string nameOf(const std::string& function, const std::string& file) {
    return file.empty() ? function : formatted("{} ({})", function, file);
}

void tell(Page& page, const std::string& label, const RunFinding& seen, const std::string& how = {}) {
    page.line("");
    auto told = seen.told;
    told.link.clear();
    page.explanation(told, formatted("{}{}: ", label, word(seen.known.kind)), "   ", toneOf(seen.finding));
    page.paragraph(how, "   ", "   ", Tone::strong);
    page.paragraph(testsSentence(seen.known.tests), "   ", "     ", Tone::strong);
    page.line("   {}", replayLine(seen.recording, seen.finding.step));
}

void tell(Page& page, const BaselineChanges::MoreBreaks& more) {
    const auto& [known, places] = more.now;
    page.line("");
    page.paragraph(formatted("{} breaks at {}, where the baseline has {}.", nameOf(known.function, known.file),
                             counted(static_cast<std::int64_t>(more.count), "place"),
                             more.was == 0 ? "none" : std::to_string(more.was)),
                   "More breaks: ", "   ", Tone::bad);
    std::set<std::string> told;
    for (std::size_t index = 0; index < places.size(); ++index)
        page.line("   {}  {}", places[index].at.brief(), known.breaks[index]);
    for (const auto& each : places) {
        if (told.insert(each.headline).second) page.paragraph(each.headline, "   ", "   ");
    }
    page.paragraph(testsSentence(known.tests), "   ", "     ", Tone::strong);
    page.line("   {}", replayLine(places.back().recording, places.back().step));
}

}  // namespace

std::string changesText(const BaselineChanges& changes, const std::string& name) {
    std::vector<std::string> counts;
    const auto count = [&](std::size_t number, std::string_view noun, std::string_view rest) {
        if (number > 0) counts.push_back(formatted("{} {}", counted(static_cast<std::int64_t>(number), noun), rest));
    };
    count(changes.added.size(), "finding", "new");
    count(changes.worse.size(), "finding", "worse");
    count(changes.more_breaks.size(), "function", "with more breaks");
    count(changes.lost.size(), "function", "no longer compiled");
    if (counts.empty()) counts.emplace_back("nothing is new or worse");
    count(changes.mended.size(), "finding", "mended");
    count(changes.better.size(), "finding", "better");
    count(static_cast<std::size_t>(changes.unchanged), "finding", "as before");

    Page page;
    page.paragraph(
        formatted("{} against {}: {}.", changes.fails() ? "Failed" : "Passed", name, fmt::join(counts, ", ")), "", "  ",
        changes.fails() ? Tone::bad : Tone::good);
    for (const auto& each : changes.notes) page.paragraph(each, "", "  ");
    for (const auto& each : changes.added) tell(page, "New ", each.now);
    for (const auto& each : changes.worse) tell(page, "Worse ", each.now, each.how);
    for (const auto& each : changes.more_breaks) tell(page, each);

    const auto before = page.height();
    const auto item = [&](const std::string& label, const std::string& text, Tone tone) {
        if (page.height() == before) page.line("");
        page.paragraph(text, label + ": ", "   ", tone);
    };
    for (const auto& each : changes.lost)
        item("No longer compiled", joinedSentences({nameOf(each.function, each.file) + ".", testsSentence(each.tests)}),
             Tone::bad);
    for (const auto& each : changes.mended)
        item("Mended", formatted("the {} in {}: {}", word(each.kind), nameOf(each.function, each.file), each.code),
             Tone::good);
    for (const auto& [now, how] : changes.better)
        item("Better", formatted("{}. {}", nameOf(now.known.function, now.known.file), how), Tone::good);
    for (const auto& each : changes.between_tests)
        item("Not counted, since it depends on the order of the tests",
             joinedSentences({each.told.headline, testsSentence(each.known.tests)}), Tone::plain);
    if (!changes.fails() && changes.mended.empty() && changes.better.empty()) return page.text;
    page.line("");
    page.line("To {}, write the baseline again.", changes.fails() ? "accept this" : "keep it so");
    return page.text;
}

std::string testFindingsText(const RunFindings& run) {
    Page page;
    const auto findings =
        run.findings.empty() ? "no finding that needs action" : counted(std::ssize(run.findings), "finding");
    const bool compiled = std::ranges::any_of(run.facts, [](const Facts& each) { return each.compiles > 0; });
    if (!compiled && run.findings.empty()) return "Nothing was compiled.\n";
    page.line("{} compiled, {}.", counted(std::ssize(run.compiled), "function"), findings);
    for (std::size_t index = 0; index < run.findings.size(); ++index)
        tell(page, formatted("{}. ", index + 1), run.findings[index]);
    return page.text;
}

}  // namespace unspool
