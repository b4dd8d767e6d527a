// A substitution by a regular expression.
#pragma once

#include <regex>
#include <string>
#include <string_view>

namespace unspool {

class Rewrite {
public:
    /// Every match must hold `clue`. Looking for that is a hundred times quicker than running the pattern.
    Rewrite(std::string_view clue, const char* pattern, const char* replacement)
        : clue_(clue), pattern_(pattern), replacement_(replacement) {}

    void applyTo(std::string& text) const {
        if (text.find(clue_) != std::string::npos) text = std::regex_replace(text, pattern_, replacement_);
    }

private:
    std::string_view clue_;
    std::regex pattern_;
    const char* replacement_;
};

}  // namespace unspool
