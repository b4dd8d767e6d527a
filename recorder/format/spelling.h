// Questions about how a name or a statement is spelled.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>

namespace unspool {

inline bool isDigit(char letter) {
    return letter >= '0' && letter <= '9';
}

/// A letter, digit or underscore of ASCII, in any locale.
inline bool isWordLetter(char letter) {
    static constexpr auto table = [] {
        std::array<bool, 256> is_of_word{};
        for (std::size_t each = 0; each < is_of_word.size(); ++each)
            is_of_word[each] =
                (each >= '0' && each <= '9') || each == '_' || ((each | 0x20U) >= 'a' && (each | 0x20U) <= 'z');
        return is_of_word;
    }();
    return table[static_cast<unsigned char>(letter)];
}

inline bool startsWithAny(std::string_view text, std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view each) { return text.starts_with(each); });
}

}  // namespace unspool
