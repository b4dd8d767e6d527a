#include "recorder/privacy/literals.h"

#include <algorithm>
#include <charconv>

#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"

namespace unspool::privacy {
namespace {

bool isQuote(char letter) {
    return letter == '\'' || letter == '"';
}

bool isCutShort(std::string_view text) {
    return text.ends_with(limits::cut_mark) || text.ends_with("…");
}

/// Of the string whose opening quote begins `text`. Zero if that quote is never closed.
std::size_t stringLength(std::string_view text) {
    std::size_t at = 1;
    for (; at < text.size() && text[at] != '\n'; ++at) {
        if (text[at] == text[0]) return at + 1;
        if (text[at] == '\\' && at + 1 < text.size()) ++at;
    }
    return isCutShort(text.substr(0, at)) ? at : 0;
}

std::size_t numberLength(std::string_view text) {
    const auto digits_from = [&](std::size_t at) {
        while (at < text.size() && isDigit(text[at])) ++at;
        return at;
    };
    auto end = digits_from(0);
    if (end == 0) return 0;
    if (end < text.size() && text[end] == '.') {
        // A full stop may end a sentence. NumPy also ends a whole float with one.
        const auto fraction = digits_from(end + 1);
        if (fraction > end + 1 || startsWithAny(text.substr(fraction), {"]", ",", ")"})) end = fraction;
    }
    if (end < text.size() && text[end] == 'e') {
        const auto first = end + (startsWithAny(text.substr(end), {"e-", "e+"}) ? 2 : 1);
        if (digits_from(first) > first) end = digits_from(first);
    }
    return end;
}

/// A bracket that is still open at the end of a line counts only if the next line is indented or blank.
[[gnu::always_inline]] inline void followBrackets(std::string_view text, std::size_t at, int& depth) {
    switch (text[at]) {
        case '(':
        case '[':
        case '{': ++depth; break;
        case ')':
        case ']':
        case '}': depth = std::max(depth - 1, 0); break;
        case '\n': depth = startsWithAny(text.substr(at + 1), {" ", "\n"}) ? depth : 0; break;
        default: break;
    }
}

std::string_view withoutSign(std::string_view number) {
    return number.substr(number.starts_with('-') ? 1 : 0);
}

}  // namespace

std::vector<Literal> stringsIn(std::string_view text) {
    std::vector<Literal> found;
    if (text.find('\'') == std::string_view::npos && text.find('"') == std::string_view::npos) return found;
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        followBrackets(text, at, depth);
        if (!isQuote(text[at])) continue;
        const auto start = at > 0 && text[at - 1] == 'b' ? at - 1 : at;
        if (start > 0 && (isWordLetter(text[start - 1]) || text[start - 1] == '\\')) continue;
        const auto length = stringLength(text.substr(at));
        if (length == 0) continue;
        found.push_back({text.substr(start, at - start + length), depth});
        at += length - 1;
    }
    return found;
}

std::vector<Literal> numbersIn(std::string_view text) {
    std::vector<Literal> found;
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        followBrackets(text, at, depth);
        if (!isDigit(text[at]) || (at > 0 && (isWordLetter(text[at - 1]) || text[at - 1] == '.'))) continue;
        const auto length = numberLength(text.substr(at));
        const auto rest = text.substr(at + length);
        if (rest.empty() || !isWordLetter(rest[0]) || startsWithAny(rest, {"L", "j"}))
            found.push_back({text.substr(at, length), depth});
        at += length - 1;
    }
    return found;
}

bool isString(std::string_view text) {
    if (text.starts_with('b')) text.remove_prefix(1);
    return text.size() > 1 && isQuote(text[0]) && stringLength(text) == text.size();
}

bool isNumber(std::string_view text) {
    text = withoutSign(text);
    return !text.empty() && numberLength(text) == text.size();
}

std::string contentsOf(std::string_view string) {
    if (string.starts_with('b')) string.remove_prefix(1);
    const char quote = string[0];
    if (string.ends_with(limits::cut_mark)) string.remove_suffix(std::string_view(limits::cut_mark).size());
    if (string.find('\\') == std::string_view::npos) return std::string(string.substr(1, string.find(quote, 1) - 1));
    std::string out;
    for (std::size_t at = 1; at < string.size() && string[at] != quote; ++at) {
        if (string[at] != '\\' || at + 1 == string.size()) {
            out += string[at];
            continue;
        }
        const char kind = string[++at];
        const auto digits = string.substr(at + 1, kind == 'x' ? 2 : kind == 'u' ? 4 : 0);
        int code = kind == 'n' ? '\n' : kind == 't' ? '\t' : kind == 'r' ? '\r' : kind;
        std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
        out += static_cast<char>(code);
        at += digits.size();
    }
    return out;
}

double magnitudeOf(std::string_view number) {
    number = withoutSign(number);
    const auto* end = number.data() + number.size();
    // Most are whole and short, and those parse several times as fast.
    if (std::uint32_t whole = 0; std::from_chars(number.data(), end, whole) == std::from_chars_result{end, {}})
        return whole;
    double value = 0;
    std::from_chars(number.data(), end, value);
    return value;
}

bool isWhole(std::string_view number) {
    return std::ranges::all_of(withoutSign(number), isDigit);
}

bool isDistinctive(std::string_view number) {
    number = number.substr(0, number.find('e'));
    const auto first = number.find_first_of("123456789");
    if (first == std::string_view::npos) return false;
    return std::ranges::count_if(number.substr(first, number.find_last_of("123456789") - first + 1), isDigit) >= 4;
}

std::string placeholderFor(std::string_view literal, std::int64_t length) {
    if (isNumber(literal) || isDigit(literal[0])) return isWhole(literal) ? "<int>" : "<float>";
    const bool is_bytes = literal.starts_with('b');
    const auto* type = is_bytes ? "bytes" : "str";
    if (length == 0 && isCutShort(literal)) return formatted("<{}>", type);
    const auto begins_character = [&](char byte) {
        return is_bytes || (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
    };
    if (length == 0) length = std::ranges::count_if(contentsOf(literal), begins_character);
    return formatted("<{}, length {}>", type, length);
}

void Edits::replace(std::string_view part, std::string_view with) {
    const auto start = static_cast<std::size_t>(part.data() - text_.data());
    if (start < done_ || part.empty()) return;
    out_.append(text_, done_, start - done_).append(with);
    done_ = start + part.size();
}

bool Edits::apply() {
    if (done_ == 0) return false;
    text_ = std::move(out_.append(text_, done_));
    out_ = {};
    done_ = 0;
    return true;
}

}  // namespace unspool::privacy
