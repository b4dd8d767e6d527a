// What the report and the window put beside a suggestion.
#pragma once

#include "recorder/diagnosis/suggestion.h"

namespace unspool {

struct SuggestionLabel {
    std::string_view safety;   // "safe", "unsafe" or "manual"
    std::string_view meaning;  // of that word
};

inline SuggestionLabel labelOf(const Suggestion& suggestion) {
    if (suggestion.kind == SuggestionKind::manual) return {"manual", "This takes your judgement."};
    if (suggestion.isSafe()) return {"safe", "The program means the same for every input."};
    return {"unsafe", "The program may do something else."};
}

}  // namespace unspool
