// Small pieces of English.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace unspool {

inline constexpr const char* try_uncompiled = "To see whether it fails uncompiled too, run with TORCHDYNAMO_DISABLE=1.";

/// "3 breaks"
std::string counted(std::int64_t count, std::string_view noun);
/// "once", "twice", "3 times"
std::string times(std::int64_t count);
/// "a, b and c", or "a, b, c and 4 more" past `most`.
std::string listed(const std::vector<std::string>& items, std::size_t most = 3);
/// "4.1 s"
std::string secondsText(double seconds);
/// On one line, and ending in a full stop.
std::string sentence(std::string_view text);
/// With a space between those that are not empty.
std::string joinedSentences(const std::vector<std::string>& sentences);
/// What stands between the first `open` and the next `close`, or else the end. Empty if there is no `open`.
std::string_view between(std::string_view text, std::string_view open, std::string_view close);
bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words);
bool containsAny(std::string_view text, std::initializer_list<std::string_view> parts);
/// Whether `name` is in the text, and not as a part of a longer name.
bool containsName(std::string_view text, std::string_view name);
void addOnce(std::vector<std::string>& all, std::string one);

}  // namespace unspool
