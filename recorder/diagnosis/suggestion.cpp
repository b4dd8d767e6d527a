#include "recorder/diagnosis/suggestion.h"

#include <algorithm>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"

namespace unspool {

Suggestion manual(std::string title) {
    return {SuggestionKind::manual, {}, std::move(title)};
}

Suggestion safe(SuggestionKind kind, std::string name, std::string title) {
    return {kind, std::move(name), std::move(title)};
}

Suggestion unsafe(SuggestionKind kind, std::string name, std::string title, std::string changes) {
    return {kind, std::move(name), std::move(title), std::move(changes)};
}

Suggestion asStopgap(Suggestion suggestion) {
    suggestion.stopgap = true;
    return suggestion;
}

void putBestFirst(std::vector<Suggestion>& suggestions) {
    std::ranges::stable_sort(suggestions, {}, [](const Suggestion& each) {
        return std::tuple(each.stopgap, each.adds_to_others, !each.isSafe());
    });
}

std::string adviceFrom(const std::vector<Suggestion>& suggestions) {
    std::vector<std::string> sentences;
    for (const auto& each : suggestions) {
        const bool stands_alone = sentences.empty() || each.title.starts_with("If ") || each.title.starts_with("To ");
        sentences.push_back(stands_alone ? each.title
                                         : (each.adds_to_others ? "Also " : "Or ") + lowered(each.title.substr(0, 1)) +
                                               each.title.substr(1));
        sentences.push_back(each.changes);
    }
    return joinedSentences(sentences);
}

}  // namespace unspool
