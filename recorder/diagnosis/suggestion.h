// One way out of a finding, as data.
#pragma once

#include <string>
#include <vector>

#include "recorder/diagnosis/facts/span.h"
#include "recorder/format/words.h"

namespace unspool {

struct SourceSpan {
    std::string path;  // empty if the place is not known
    Span span;
};

/// Puts `text` in place of what is `at`. Edits that insert at one place do so in the order listed.
struct Edit {
    SourceSpan at;
    std::string text;
};

/// An `option` is one of the call of torch.compile or of export. A `boundary` changes what is compiled.
UNSPOOL_WORDS(SuggestionKind, manual, setting, option, boundary, rewrite)

struct Suggestion {
    SuggestionKind kind{};
    std::string name;              // a stable word for what it does. Empty for a manual one
    std::string title;             // one sentence, which begins with a verb, "If" or "To"
    std::string changes = {};      // what the program would do differently. Only a safe or a manual one has none
    SourceSpan at = {};            // what it is about
    std::vector<Edit> edits = {};  // that carry it out, if they are known
    bool stopgap = false;          // it leaves the cause, or gives up a part of the goal
    bool adds_to_others = false;   // it is for a second cause on the line

    bool isSafe() const { return kind != SuggestionKind::manual && changes.empty(); }
};

/// It takes the user's judgement, so nothing is promised.
Suggestion manual(std::string title);
/// The program means the same for every input.
Suggestion safe(SuggestionKind kind, std::string name, std::string title);
Suggestion unsafe(SuggestionKind kind, std::string name, std::string title, std::string changes);
Suggestion asStopgap(Suggestion suggestion);

/// Safe ones come first and stopgaps last. Otherwise the order stays.
void putBestFirst(std::vector<Suggestion>& suggestions);
/// As one paragraph.
std::string adviceFrom(const std::vector<Suggestion>& suggestions);

}  // namespace unspool
