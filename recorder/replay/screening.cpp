#include "recorder/replay/screening.h"

#include <algorithm>
#include <set>

#include "recorder/format/spelling.h"
#include "recorder/privacy/screen.h"

namespace unspool {
namespace {

using WordSet = std::set<std::string, std::less<>>;

void addNames(std::string_view text, WordSet& names) {
    while (!text.empty()) {
        const std::string_view word(text.begin(), std::ranges::find_if_not(text, isWordLetter));
        if (!word.empty() && !names.contains(word)) names.emplace(word);
        text.remove_prefix(std::min(word.size() + 1, text.size()));
    }
}

template <class Row, class Visit>
void eachRowOf(const Recording& recording, const Visit& visit) {
    recording.database().each<Row>("SELECT * FROM " + std::string(Row::table), [&](Row row) {
        visit(row);
        return true;
    });
}

}  // namespace

bool wasScreened(const Recording& recording) {
    return !recording.meta(privacy::data_key).empty();
}

bool keptData(const Recording& recording) {
    return recording.meta(privacy::data_key) == "kept";
}

// Which strings were read, and which came from the environment, was not recorded. So only the code's own are shown.
Database::Filter screenFor(const Recording& recording) {
    const auto names = std::make_shared<WordSet>();
    const auto screen = std::make_shared<privacy::Screen>(
        false, [names](std::string_view word) { return names->contains(word); }, nullptr);
    eachRowOf<FileRow>(recording, [&](const FileRow& row) { screen->see(row); });
    eachRowOf<GraphRow>(recording, [&](const GraphRow& row) { screen->see(row); });
    eachRowOf<SourceRow>(recording, [&](SourceRow& row) {
        screen->redact(row);
        addNames(row.source.text, *names);
    });
    eachRowOf<CodeRow>(recording, [&](const CodeRow& row) { addNames(row.qualname + " " + row.parameters, *names); });
    eachRowOf<TrackerRow>(recording, [&](const TrackerRow& row) {
        screen->see(row);
        addNames(row.name + " " + row.type, *names);
    });
    eachRowOf<TextRow>(recording, [&](TextRow& row) { screen->redact(row); });
    eachRowOf<InstructionRow>(recording, [&](InstructionRow& row) { screen->redact(row); });
    recording.eachValue([&](ValueRow row) {
        screen->redact(row);
        return true;
    });
    return [screen](const std::any& row) { screen->redactRead(row); };
}

}  // namespace unspool
