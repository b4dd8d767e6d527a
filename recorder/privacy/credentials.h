// Knows a credential by its name or its shape, and masks it wherever it stands.
#pragma once

#include <bitset>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::privacy {

inline constexpr std::string_view credential_mark = "<credential>";
inline constexpr std::string_view environment_mark = "<environment>";

/// How surely a name says that its value is a credential. A `token` is as often a piece of text.
enum class CredentialName : std::uint8_t { no, perhaps, yes };

/// By the last name in a path such as `config['api_key']` or `self.password`.
CredentialName credentialName(std::string_view path);
bool isCredential(CredentialName name, std::string_view value);
/// Whether a whole string is one long run of letters and digits, such as a generator of keys makes.
bool looksRandom(std::string_view value);

/// The parts of a text that are credentials by their shape, or by the name before them.
/// In source code, what follows a name counts only if it is in quotes.
std::vector<std::string_view> credentialsIn(std::string_view text, bool is_source);

/// Texts to look for inside any other, whatever the case of their letters.
class SecretTexts {
public:
    static constexpr std::size_t shortest = 6;

    void add(std::string_view secret);
    /// A secret also counts where the text is cut off in the middle of it.
    std::vector<std::string_view> foundIn(std::string_view text) const;

private:
    std::bitset<1U << 13U> starts_;
    std::set<std::string, std::less<>> secrets_;
};

}  // namespace unspool::privacy
