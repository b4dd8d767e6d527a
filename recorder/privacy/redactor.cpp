#include "recorder/privacy/redactor.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool::privacy {
namespace {

/// A value's text is cut a little after this.
constexpr std::size_t compared_bytes = 190;

std::uint64_t keyOfString(std::string_view contents) {
    return std::hash<std::string_view>()(contents.substr(0, compared_bytes)) | std::uint64_t{1} << 63U;
}

bool endsWithAny(std::string_view text, std::initializer_list<std::string_view> ends) {
    return std::ranges::any_of(ends, [&](std::string_view each) { return text.ends_with(each); });
}

std::string_view withoutLastBlanks(std::string_view text) {
    return text.substr(0, text.find_last_not_of(" \n") + 1);
}

/// As in `L['x']` and `_modules['0']`.
bool nameFollows(std::string_view before) {
    if (!before.ends_with('[')) return false;
    before.remove_suffix(1);
    if (endsWithAny(before, {"L", "G"})) return before.size() == 1 || !isWordLetter(before[before.size() - 2]);
    return endsWithAny(before, {"_modules", "_parameters", "_buffers", "__dict__"});
}

/// As in `['a' 'b']`, `f(key='a')` and `x == 'a'`, and unlike the quotes in a sentence or an exception's own words.
bool valueFollows(std::string_view before, int depth) {
    before = withoutLastBlanks(before);
    if (endsWithAny(before, {"==", "!="})) return true;
    return depth > 0 && endsWithAny(before, {"[", "(", "{", ",", "=", ":", "'", "\"", "..."}) &&
           !endsWithAny(before, {"Error(", "Exception(", "Warning("});
}

/// Takes the elements out of `tensor([1., 2.])` and `array([1, 2])`.
void withholdPrintedArrays(std::string& text) {
    for (const std::string_view opening : {"tensor(", "array("}) {
        Edits edits(text);
        for (auto at = text.find(opening); at != std::string::npos; at = text.find(opening, at + 1)) {
            const auto rest = std::string_view(text).substr(at + opening.size());
            if (rest.empty() || (at > 0 && (isWordLetter(text[at - 1]) || text[at - 1] == '.')) ||
                !(isDigit(rest[0]) || startsWithAny(rest, {"[", "-"})))
                continue;
            std::size_t end = 0;
            for (int depth = 0; end < rest.size() && (depth > 0 || (rest[end] != ',' && rest[end] != ')')); ++end)
                depth += rest[end] == '[' ? 1 : rest[end] == ']' ? -1 : 0;
            edits.replace(rest.substr(0, end), "<data>");
            at += end;
        }
        edits.apply();
    }
}

void mask(std::string& text, const std::vector<std::string_view>& parts, std::string_view mark) {
    Edits edits(text);
    for (const auto part : parts) edits.replace(part, mark);
    edits.apply();
}

/// In a kernel, it gives a variable a value that is not loaded from memory. In a graph, it fills a tensor.
bool setsValue(std::string_view line) {
    return (contains(line, "tmp") && contains(line, " = ") && !contains(line, "_ptr")) || contains(line, "full") ||
           contains(line, "scalar_tensor");
}

}  // namespace

// A number is the same one with either sign, as an int or a float, and in single precision.
Identity Identity::of(std::string_view literal) {
    constexpr double largest = 1e38;
    Identity made;
    if (literal.empty() || (!isDigit(literal[0]) && literal[0] != '-')) {
        made.key = keyOfString(literal.empty() ? "" : contentsOf(literal));
        made.is_trivial = literal == "''";
        return made;
    }
    const auto magnitude = magnitudeOf(literal);
    made.key = std::uint64_t{std::bit_cast<std::uint32_t>(static_cast<float>(std::min(magnitude, largest)))} + 1;
    made.is_number = isNumber(literal);
    made.is_trivial = magnitude < 10 && magnitude == std::floor(magnitude);
    return made;
}

// A string or number that is forgotten stays out of the values, since only what is known may be shown there.
void Redactor::noteKey(std::uint64_t key, Origin origin) {
    constexpr std::size_t most_remembered = 1 << 19;
    if (origins_.size() < most_remembered || (origin != read && origin != unread)) origins_[key] |= origin;
}

void Redactor::note(Identity literal, Origin origin) {
    noteKey(literal.key, origin);
}

void Redactor::noteAllIn(std::string_view text, Origin origin) {
    for (const auto& each : stringsIn(text)) note(each.text, origin);
    if (isString(text)) return;
    for (const auto& each : numbersIn(text)) note(each.text, origin);
}

void Redactor::noteVariable(std::string_view name, std::string_view value) {
    private_mark_ = environment_mark;
    noteKey(keyOfString(name), environment);
    if (value.empty()) return;
    noteKey(keyOfString(value), environment);
    if (isNumber(value) && isDistinctive(value)) note(value, environment);
    const auto kind =
        endsWithAny(name, {"_KEY", "_PASS", "_PWD", "_PAT"}) ? CredentialName::perhaps : credentialName(name);
    if (isCredential(kind, value)) noteCredential(value);
    for (const auto part : credentialsIn(value, false)) noteCredential(part);
    notePrivate(value);
}

void Redactor::noteCredential(std::string_view value) {
    constexpr std::size_t longest_word = 11;
    noteKey(keyOfString(value), credential);
    const auto is_of_word = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    if (value.size() > longest_word || !std::ranges::all_of(value, is_of_word)) credentials_.add(value);
}

void Redactor::notePrivate(std::string_view value) {
    constexpr std::size_t shortest = 8;
    const bool is_numbers = value.find_first_not_of("0123456789.,:- ") == std::string_view::npos;
    if (value.size() >= shortest && !value.starts_with('/') && !value.ends_with(".py") && !is_numbers &&
        !isMadeOfNames(value))
        private_texts_.add(value);
}

void Redactor::noteHiddenKey(std::string_view key) {
    std::string name(key);
    std::ranges::replace_if(name, std::not_fn(isWordLetter), '_');
    hidden_keys_.add(name);
}

unsigned Redactor::originsOf(Identity literal) const {
    return origins_.valueOrDefault(literal.key);
}

std::string_view Redactor::secretMark(Identity literal) const {
    const auto origins = originsOf(literal);
    if ((origins & credential) != 0) return credential_mark;
    if ((origins & environment) == 0 || (origins & in_code) != 0) return {};
    return literal.is_number && isPublic(literal) ? "" : environment_mark;
}

bool Redactor::isPublic(Identity literal) const {
    return literal.is_trivial || (originsOf(literal) & (in_code | read)) != 0;
}

bool Redactor::isPrivateNumber(std::string_view number) const {
    if (!isDistinctive(number)) return false;
    const auto origins = originsOf(number);
    return (origins & (in_code | read)) == 0 && (origins & (keep_data_ ? environment : environment | data)) != 0;
}

bool Redactor::isMadeOfNames(std::string_view words) const {
    constexpr std::size_t longest = 120, most_digits = 3;
    if (words.size() > longest) return false;
    while (!words.empty()) {
        const auto word = words.substr(0, words.find_first_of(".:"));
        if (!std::ranges::all_of(word, isWordLetter)) return false;
        auto stem = word.substr(0, word.find_last_not_of("0123456789") + 1);
        const bool is_numbered = word.size() - stem.size() <= most_digits;
        if (stem.ends_with('_')) stem.remove_suffix(1);
        if (!(is_numbered && stem.empty()) && !is_name_(word) && !(is_numbered && is_name_(stem))) return false;
        words.remove_prefix(std::min(word.size() + 1, words.size()));
    }
    return true;
}

void Redactor::secrets(std::string& text) const {
    if (text.size() < SecretTexts::shortest) return;
    mask(text, credentials_.foundIn(text), credential_mark);
    mask(text, private_texts_.foundIn(text), private_mark_);
    mask(text, credentialsIn(text, false), credential_mark);
}

// The quotes stay, so that a guard or a value's path can still be read as one.
void Redactor::quotedStrings(std::string& text) const {
    Edits edits(text);
    for (const auto& [string, depth] : stringsIn(text)) {
        const auto before = edits.before(string);
        if (nameFollows(before)) continue;
        const auto origins = originsOf(string);
        if ((origins & (credential | in_code)) == in_code || origins == read) continue;
        const bool is_value = valueFollows(before, depth);
        if (origins == 0 && !is_value) continue;
        const auto contents = contentsOf(string);
        if (contents.empty() || (contents.starts_with('<') && contents.ends_with('>') && origins == 0)) continue;
        const bool is_key = before.ends_with('[') && edits.after(string).starts_with(']') &&
                            (contents.size() <= 3 || origins == unread);
        const bool by_chance = origins == 0 || !is_value || is_key;
        if ((origins & credential) == 0 && by_chance && isMadeOfNames(contents)) continue;
        const auto mark = secretMark(string);
        if (mark.empty() && (origins & read) != 0) continue;
        edits.replace(string, "'" + (mark.empty() ? placeholderFor(string) : std::string(mark)) + "'");
    }
    edits.apply();
}

void Redactor::printedNumbers(std::string& text) const {
    constexpr std::size_t most_sizes = 8;
    const auto all = numbersIn(text);
    const auto gap = [&](std::size_t second) {
        return std::string_view(all[second - 1].text.end(), all[second].text.begin());
    };
    Edits edits(text);
    for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
        // A long list of numbers is no shape, and only NumPy prints one without commas.
        bool is_array = false;
        for (end = first + 1; end < all.size() && gap(end).find_first_not_of(" ,.-\n") == std::string_view::npos; ++end)
            is_array |= !contains(gap(end), ",") && contains(gap(end), " ");
        is_array |= end - first > most_sizes;
        for (auto index = first; index < end; ++index) {
            const auto& [number, depth] = all[index];
            if (!is_array && !isDistinctive(number)) continue;
            if (endsWithAny(edits.before(number), {".py:", "line ", "length "})) continue;
            const bool is_unread = (originsOf(number) & unread) != 0;
            const bool follows_item = endsWithAny(edits.before(number), {"} ", "' "});
            const bool is_item = !keep_data_ && !isPublic(number) &&
                                 (depth > 0 ? is_array || follows_item || !isWhole(number) || is_unread
                                            : is_unread && edits.before(number).ends_with("== "));
            if (is_item || isPrivateNumber(number)) edits.replace(number, placeholderFor(number));
        }
    }
    edits.apply();
}

void Redactor::message(std::string& text) const {
    if (text.empty()) return;
    if (!keep_data_) withholdPrintedArrays(text);
    quotedStrings(text);
    secrets(text);
    printedNumbers(text);
}

void Redactor::items(std::string& text, bool names) const {
    Edits edits(text);
    for (const auto& each : stringsIn(text)) {
        if (const auto mark = secretMark(each.text); !mark.empty()) {
            edits.replace(each.text, mark);
        } else if (!isPublic(each.text) && !(names && isMadeOfNames(contentsOf(each.text)))) {
            edits.replace(each.text, placeholderFor(each.text));
        }
    }
    edits.apply();
    const auto strings = stringsIn(text);
    for (const auto& [number, depth] : numbersIn(text)) {
        const auto holds_it = [at = number.begin()](const Literal& each) {
            return each.text.begin() < at && at < each.text.end();
        };
        if (edits.before(number).ends_with("length ") || std::ranges::any_of(strings, holds_it)) continue;
        const bool is_doubted = text.starts_with('[') || isDistinctive(number) || (originsOf(number) & data) != 0;
        if (keep_data_ ? isPrivateNumber(number) : is_doubted && !isPublic(number))
            edits.replace(number, placeholderFor(number));
    }
    edits.apply();
    secrets(text);
}

void Redactor::code(std::string& text, bool folded) const {
    secrets(text);
    Edits edits(text);
    for (const auto line : split(text, '\n')) {
        bool changed = false;
        for (const auto& each : numbersIn(line)) {
            const auto number = each.text;
            if (endsWithAny(edits.before(number), {".py:", "line "})) continue;
            if (!isPrivateNumber(number) &&
                (!folded || keep_data_ || isPublic(number) || (isWhole(number) && !setsValue(line))))
                continue;
            edits.replace(number, isWhole(number) ? "1" : "1.0");
            changed = true;
        }
        if (!changed) continue;
        const auto end = std::string_view(line.end(), line.data() + line.size() + (edits.after(line).empty() ? 0 : 1));
        edits.replace(end, std::string(line.ends_with(';') ? "  //" : "  #") + " 1 stands in for data\n");
    }
    edits.apply();
}

void Redactor::nodeName(std::string& name, int position) const {
    mask(name, hidden_keys_.foundIn(name), "key" + std::to_string(position));
}

void Redactor::source(std::string& text) {
    const auto star = [&](std::string_view part) {
        const auto start = text.begin() + (part.data() - text.data());
        std::replace_if(
            start, start + std::ssize(part), [](char letter) { return letter != '\n'; }, '*');
    };
    for (const auto part : credentialsIn(text, true)) {
        noteCredential(part);
        star(part);
    }
    for (const auto part : credentials_.foundIn(text)) star(part);
}

}  // namespace unspool::privacy
