#include "recorder/diagnosis/wording.h"

#include <algorithm>

#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {

std::string counted(std::int64_t count, std::string_view noun) {
    return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string times(std::int64_t count) {
    return count == 1 ? "once" : count == 2 ? "twice" : counted(count, "time");
}

std::string listed(const std::vector<std::string>& items, std::size_t most) {
    const auto shown = std::min(items.size(), most);
    std::string out;
    for (std::size_t index = 0; index < shown; ++index)
        out += (index == 0 ? "" : index + 1 == items.size() ? " and " : ", ") + items[index];
    return shown < items.size() ? formatted("{} and {} more", out, items.size() - shown) : out;
}

std::string secondsText(double seconds) {
    return formatted("{:.{}f} s", seconds, seconds < 1 ? 2 : seconds < 10 ? 1 : 0);
}

std::string sentence(std::string_view text) {
    std::string out;
    for (const auto line : split(text, '\n')) {
        if (!trimmed(line).empty()) out.append(out.empty() ? "" : " ").append(trimmed(line));
    }
    return out.empty() || contains(".!?", {&out.back(), 1}) ? out : out + ".";
}

std::string joinedSentences(const std::vector<std::string>& sentences) {
    std::string out;
    for (const auto& each : sentences) out += (out.empty() || each.empty() ? "" : " ") + each;
    return out;
}

std::string_view between(std::string_view text, std::string_view open, std::string_view close) {
    const auto start = text.find(open);
    if (start == std::string_view::npos) return {};
    text.remove_prefix(start + open.size());
    return text.substr(0, text.find(close));
}

bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

bool containsAny(std::string_view text, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

bool containsName(std::string_view text, std::string_view name) {
    const auto is_letter = [&](std::size_t at) {
        return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
    };
    for (auto at = text.find(name); !name.empty() && at != std::string_view::npos; at = text.find(name, at + 1)) {
        if (!is_letter(at - 1) && !is_letter(at + name.size())) return true;
    }
    return false;
}

void addOnce(std::vector<std::string>& all, std::string one) {
    if (!one.empty() && std::ranges::count(all, one) == 0) all.push_back(std::move(one));
}

}  // namespace unspool
