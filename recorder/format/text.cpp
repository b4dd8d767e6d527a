#include "recorder/format/text.h"

#include <algorithm>

#include "recorder/format/formatted.h"

namespace unspool {
namespace {

bool continues(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

struct Character {
    char32_t point;
    std::size_t length;  // zero when the bytes are no character
};

Character firstCharacter(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) return {lead, 1};
    if (lead < 0xC2 || lead > 0xF4) return {lead, 0};
    const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    char32_t point = lead & (0xFFU >> (length + 1));
    for (std::size_t index = 1; index < length; ++index) {
        if (index >= text.size() || !continues(text[index])) return {lead, 0};
        point = (point << 6U) | (static_cast<unsigned char>(text[index]) & 0x3FU);
    }
    const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
    if (overlong || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) return {lead, 0};
    return {point, length};
}

std::string escaped(std::string_view text, bool keep_lines) {
    std::string out;
    while (!text.empty()) {
        const auto [point, length] = firstCharacter(text);
        const auto number = static_cast<unsigned>(point);
        if (point == '\n') {
            out += keep_lines ? "\n" : "\\n";
        } else if (point == '\t') {
            out += "    ";
        } else if (length == 0 || point < 0x20 || (point >= 0x7F && point <= 0x9F)) {
            out += formatted("\\x{:02x}", number);
        } else if ((point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069) || point == 0xFFFE ||
                   point == 0xFFFF) {
            out += formatted("\\u{:04x}", number);
        } else {
            out += text.substr(0, length);
        }
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return out;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    if (text.empty()) return pieces;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blank = " \t\r\n\f";
    const auto first = text.find_first_not_of(blank);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blank) - first + 1);
}

std::string_view firstLine(std::string_view text) {
    return text.substr(0, text.find('\n'));
}

std::string_view baseName(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

std::string lowered(std::string_view text) {
    std::string out(text);
    for (char& letter : out) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return out;
}

std::uint64_t stableHash(std::string_view text) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
    return hash;
}

std::string cut(std::string_view text, std::size_t limit, std::string_view mark) {
    if (text.size() <= limit) return std::string(text);
    while (limit > 0 && continues(text[limit])) --limit;
    return std::string(text.substr(0, limit)).append(mark);
}

std::string printable(std::string_view text) {
    return escaped(text, true);
}

std::string oneLine(std::string_view text) {
    return escaped(text, false);
}

}  // namespace unspool
