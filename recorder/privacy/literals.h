// Finds the strings and numbers in a text, as Python prints them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::privacy {

struct Literal {
    std::string_view text;  // a part of what was searched. A string's has its quotes, and a number's has no sign
    int depth = 0;          // of the brackets around it
};

std::vector<Literal> stringsIn(std::string_view text);
std::vector<Literal> numbersIn(std::string_view text);

/// Whether the whole text is one string or bytes object, which may be cut short.
bool isString(std::string_view text);
/// Whether the whole text is one number, with or without a sign.
bool isNumber(std::string_view text);

/// What stands between a string's quotes, with its escapes undone.
std::string contentsOf(std::string_view string);
double magnitudeOf(std::string_view number);
bool isWhole(std::string_view number);
/// With four significant digits or more, a number is unlikely to turn up twice by chance.
bool isDistinctive(std::string_view number);

/// `<str, length 7>` or `<float>`. A `length` of zero is counted from the text.
std::string placeholderFor(std::string_view literal, std::int64_t length = 0);

/// Replaces parts of a text, from left to right.
class Edits {
public:
    explicit Edits(std::string& text) : text_(text) {}

    /// `part` lies in the text. One that overlaps an earlier part is left.
    void replace(std::string_view part, std::string_view with);
    std::string_view before(std::string_view part) const { return {text_.data(), part.data()}; }
    std::string_view after(std::string_view part) const {
        return {part.data() + part.size(), text_.data() + text_.size()};
    }
    /// Ends the life of every part. False if none was replaced.
    bool apply();

private:
    std::string& text_;
    std::string out_;
    std::size_t done_ = 0;
};

}  // namespace unspool::privacy
