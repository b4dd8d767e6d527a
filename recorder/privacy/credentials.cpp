#include "recorder/privacy/credentials.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool::privacy {
namespace {

constexpr std::size_t longest_name = 80;

char lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

bool isAlphanumeric(char letter) {
    return letter != '_' && isWordLetter(letter);
}

bool isOfToken(char letter) {
    return isWordLetter(letter) || letter == '-' || letter == '.' || letter == '+' || letter == '/' || letter == '=';
}

template <class Test>
std::string_view leading(std::string_view text, const Test& test) {
    return {text.begin(), std::ranges::find_if_not(text, test)};
}

/// `start` is in lower case.
std::size_t commonLength(std::string_view text, std::string_view start) {
    return static_cast<std::size_t>(std::ranges::mismatch(text, start, {}, lower).in1 - text.begin());
}

std::string_view longestAlphanumericRun(std::string_view text) {
    std::string_view longest;
    while (!text.empty()) {
        const auto run = leading(text, isAlphanumeric);
        if (run.size() > longest.size()) longest = run;
        text.remove_prefix(std::min(run.size() + 1, text.size()));
    }
    return longest;
}

/// The key that begins `text`, if it begins as a well-known service's keys do.
std::string_view issuedKey(std::string_view text) {
    constexpr std::size_t shortest_run = 16, shortest_body = 12;
    static constexpr std::array<std::string_view, 25> prefixes{
        "sk-",   "sk_live_", "sk_test_", "rk_live_",  "hf_",   "ghp_",  "gho_",  "ghu_",  "ghs_",
        "ghr_",  "gsk_",     "glpat-",   "xoxb-",     "xoxp-", "xoxa-", "xoxs-", "xapp-", "github_pat_",
        "ya29.", "npm_",     "nvapi-",   "wandb_v1_", "akia",  "aiza",  "eyj"};
    const char first = lower(text[0]), second = lower(text[1]);
    for (const auto prefix : prefixes) {
        if (first != prefix[0] || second != prefix[1] || commonLength(text, prefix) < prefix.size()) continue;
        auto key = leading(text, [](char letter) { return isOfToken(letter) && letter != '/' && letter != '='; });
        while (key.ends_with('.')) key.remove_suffix(1);
        const auto body = key.substr(std::min(prefix.size(), key.size()));
        // A name may begin with hf_ too, but is made of short words.
        const bool could_be_name = isWordLetter(prefix.back()) && prefix.size() <= 4;
        if (could_be_name ? longestAlphanumericRun(body).size() >= shortest_run : body.size() >= shortest_body)
            return key;
    }
    return {};
}

std::string_view bearerToken(std::string_view text) {
    constexpr std::string_view scheme = "bearer ";
    constexpr std::size_t longest_word = 15;
    if (commonLength(text, scheme) < scheme.size()) return {};
    const auto token = leading(text.substr(scheme.size()), isOfToken);
    return token.size() > longest_word || std::ranges::any_of(token, isDigit) ? token : std::string_view();
}

/// `text` begins with "://".
std::string_view passwordOfAddress(std::string_view text) {
    const auto authority =
        leading(text.substr(3), [](char letter) { return !contains("/ \n'\"{", std::string_view(&letter, 1)); });
    const auto colon = authority.find(':');
    const auto end = authority.rfind('@');
    return end != std::string_view::npos && colon < end ? authority.substr(colon + 1, end - colon - 1) : "";
}

std::string_view privateKey(std::string_view text) {
    constexpr std::string_view header_end = "PRIVATE KEY-----";
    const auto found = text.substr(0, longest_name).find(header_end);
    if (found == std::string_view::npos) return {};
    text.remove_prefix(found + header_end.size());
    const auto end = text.find("-----END");
    return text.substr(0, end != std::string_view::npos ? end : text.find_first_of("'\""));
}

/// What the `=`, `==` or `:` at `at` gives to a credential's name.
std::string_view namedValue(std::string_view text, std::size_t at, bool is_source) {
    auto rest = text.substr(at + 1);
    rest.remove_prefix(leading(rest, [](char letter) { return letter == ' '; }).size());
    if (startsWithAny(rest, {"b'", "b\""})) rest.remove_prefix(1);
    const bool quoted = startsWithAny(rest, {"'", "\""});
    if (!quoted && (text[at] != '=' || at == 0 || !isWordLetter(text[at - 1]) || rest.data() != &text[at] + 1))
        return {};
    auto before = text.substr(0, at).substr(at - std::min(at, longest_name));
    before = before.substr(before.rfind('\n') + 1);
    if (before.ends_with(": str ")) before = before.substr(0, before.rfind(':'));
    const auto name = credentialName(before);
    if (name == CredentialName::no) return {};
    const auto value = quoted
                           ? leading(rest.substr(1), [&](char letter) { return letter != rest[0] && letter != '\n'; })
                           : leading(rest, isOfToken);
    while (!before.empty() && isWordLetter(before.back())) before.remove_suffix(1);
    const bool is_text =
        quoted || before.ends_with('?') || before.ends_with('&') || (!is_source && std::ranges::any_of(value, isDigit));
    return is_text && isCredential(name, value) ? value : "";
}

/// A hash of the first four bytes, which is the same for both cases of a letter.
unsigned startOf(const char* text) {
    constexpr std::uint32_t lower_case = 0x20202020, golden_ratio = 0x9E3779B1;
    std::uint32_t start = 0;
    std::memcpy(&start, text, sizeof start);
    return (start | lower_case) * golden_ratio >> 19U;
}

}  // namespace

CredentialName credentialName(std::string_view path) {
    while (!path.empty() && !isAlphanumeric(path.back())) path.remove_suffix(1);
    const auto take = [&](std::string_view word) {
        const bool found = path.size() >= word.size() && lower(path.back()) == word.back() &&
                           commonLength(path.substr(path.size() - word.size()), word) == word.size();
        if (found) path.remove_suffix(word.size());
        return found;
    };
    const auto take_any = [&](std::initializer_list<std::string_view> words) {
        return std::ranges::any_of(words, take);
    };
    if (take_any({"password", "passwd", "passphrase", "secret", "credential", "credentials", "authorization"}))
        return CredentialName::yes;
    if (take_any({"token", "auth", "cookie"})) return CredentialName::perhaps;
    if (!take_any({"_key", "-key", "key"})) return CredentialName::no;
    return take_any({"api", "access", "private", "secret", "license", "signing", "encryption", "account", "auth"})
               ? CredentialName::yes
               : CredentialName::no;
}

bool isCredential(CredentialName name, std::string_view value) {
    if (name != CredentialName::perhaps) return name == CredentialName::yes && value.size() >= 4;
    const auto is_of_word = [](char letter) { return letter == '_' || (letter >= 'a' && letter <= 'z'); };
    return value.size() >= 8 && !startsWithAny(value, {"<", "["}) && !contains(value, " ") &&
           (value.size() >= 20 || !std::ranges::all_of(value, is_of_word));
}

bool looksRandom(std::string_view value) {
    constexpr std::size_t shortest = 32, shortest_run = 24;
    if (value.size() < shortest || value.starts_with('/') || !std::ranges::all_of(value, isOfToken)) return false;
    const auto run = longestAlphanumericRun(value);
    std::size_t switches = 0;
    for (std::size_t at = 1; at < run.size(); ++at) switches += isDigit(run[at]) != isDigit(run[at - 1]) ? 1 : 0;
    return run.size() >= shortest_run && switches >= 6;
}

std::vector<std::string_view> credentialsIn(std::string_view text, bool is_source) {
    std::vector<std::string_view> all;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        const auto rest = text.substr(at);
        std::string_view found;
        if (isWordLetter(letter)) {
            const auto word = leading(rest, isWordLetter);
            if (rest.size() > 12) found = lower(letter) == 'b' ? bearerToken(rest) : issuedKey(rest);
            if (found.empty()) at += word.size() - 1;
        } else if (letter == '=' || letter == ':') {
            found = rest.starts_with("://") ? passwordOfAddress(rest) : namedValue(text, at, is_source);
        } else if (rest.starts_with("-----BEGIN")) {
            found = privateKey(rest);
        } else if (is_source && (letter == '"' || letter == '\'')) {
            const auto value = leading(rest.substr(1), isOfToken);
            if (rest.substr(1 + value.size()).starts_with(letter) && looksRandom(value)) found = value;
        }
        if (found.empty()) continue;
        all.push_back(found);
        at = static_cast<std::size_t>(found.data() - text.data()) + found.size() - 1;
    }
    return all;
}

// Python prints some characters as escapes, so the pieces between those are looked for one by one.
void SecretTexts::add(std::string_view secret) {
    const auto is_plain = [](char letter) {
        return letter != '\\' && letter != '\'' && letter != '"' && letter != '\n';
    };
    while (!secret.empty()) {
        const auto piece = leading(secret, is_plain);
        if (piece.size() >= shortest) {
            starts_.set(startOf(piece.data()));
            secrets_.insert(lowered(piece));
        }
        secret.remove_prefix(std::min(piece.size() + 1, secret.size()));
    }
}

std::vector<std::string_view> SecretTexts::foundIn(std::string_view text) const {
    std::vector<std::string_view> all;
    for (std::size_t at = 0; !secrets_.empty() && at + shortest <= text.size(); ++at) {
        if (!starts_[startOf(&text[at])]) continue;
        const auto rest = text.substr(at);
        const auto start = lowered(rest.substr(0, shortest));
        std::size_t longest = 0;
        for (auto each = secrets_.lower_bound(start); each != secrets_.end() && each->starts_with(start); ++each) {
            const auto common = commonLength(rest, *each);
            if (common == each->size() || rest.substr(common).starts_with("…")) longest = std::max(longest, common);
        }
        if (longest == 0) continue;
        all.push_back(rest.substr(0, longest));
        at += longest - 1;
    }
    return all;
}

}  // namespace unspool::privacy
