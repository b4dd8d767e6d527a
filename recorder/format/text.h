// Operations on UTF-8 text that the standard library of C++20 lacks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace unspool {

/// The pieces between separators. Empty text has none.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
std::string_view firstLine(std::string_view text);
std::string_view baseName(std::string_view path);
std::string lowered(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

/// FNV-1a, which unlike std::hash is the same everywhere.
std::uint64_t stableHash(std::string_view text);

/// At most `limit` bytes of whole characters, then `mark` if anything was left out.
std::string cut(std::string_view text, std::size_t limit, std::string_view mark);

/// Replaces control characters, direction overrides and invalid bytes with visible escapes. Keeps line feeds.
std::string printable(std::string_view text);

/// `printable`, with line feeds escaped too.
std::string oneLine(std::string_view text);

}  // namespace unspool
