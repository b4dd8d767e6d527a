// Remembers where each string and number came from, and takes out of a text those that may not be shown.
#pragma once

#include <functional>

#include "recorder/format/flat_map.h"
#include "recorder/privacy/credentials.h"
#include "recorder/privacy/literals.h"

namespace unspool::privacy {

/// What is known of a string or a number, by its value. Several may hold at once.
enum Origin : std::uint8_t {
    in_code = 1,       // a constant of a traced function
    read = 2,          // the trace used it, or it is a tensor's size
    unread = 4,        // the trace only came near it
    data = 8,          // it came out of a tensor or an array, or was computed from something that did
    environment = 16,  // a variable's name or value, or something that was computed from one
    credential = 32,
};

/// One string or number, read once from the way that Python prints it.
struct Identity {
    // NOLINTNEXTLINE(google-explicit-constructor): most callers ask one question of a text
    template <std::convertible_to<std::string_view> Text>
    Identity(const Text& literal) : Identity(of(literal)) {}

    std::uint64_t key = 0;
    bool is_number = false;
    bool is_trivial = false;  // the empty string, or a whole number of one digit

private:
    Identity() = default;
    static Identity of(std::string_view literal);
};

class Redactor {
public:
    /// `is_name` says whether a word is a name in the program's code or in its libraries'.
    Redactor(bool keep_data, std::function<bool(std::string_view)> is_name)
        : keep_data_(keep_data), is_name_(std::move(is_name)) {}

    bool keepsData() const { return keep_data_; }

    void note(Identity literal, Origin origin);
    void noteAllIn(std::string_view text, Origin origin);
    void noteVariable(std::string_view name, std::string_view value);
    void noteCredential(std::string_view value);
    /// It is then masked inside other texts too, unless it could be there by chance.
    void notePrivate(std::string_view value);
    /// A dict's key that is not shown.
    void noteHiddenKey(std::string_view key);
    unsigned originsOf(Identity literal) const;

    /// What stands in for a literal that comes from the environment or is a credential. Otherwise empty.
    std::string_view secretMark(Identity literal) const;
    /// Whether it is in the code or was read, or is a whole number of one digit.
    bool isPublic(Identity literal) const;
    /// Whether a number must be left out of a graph or a message.
    bool isPrivateNumber(std::string_view number) const;
    /// "relu", "layers.0.weight", "cuda:0"
    bool isMadeOfNames(std::string_view words) const;

    /// Credentials and the environment's values. Each function below does this too.
    void secrets(std::string& text) const;
    /// Words of PyTorch's or the program's, such as a message or a guard, which may quote any value.
    void message(std::string& text) const;
    /// A list or tuple as Python prints it. Public items stay, a tuple's short numbers, and with `names`, names.
    void items(std::string& text, bool names = false) const;
    /// Generated code, which stays valid: a number gives way to 1, and its line gets a comment. With `folded`, data
    /// may have been folded into it, and so only public numbers stay.
    void code(std::string& text, bool folded) const;
    /// Export names a graph's input after the keys that lead to it.
    void nodeName(std::string& name, int position) const;
    /// The user's own code. A credential gives way to as many stars, so that columns stay right.
    void source(std::string& text);

private:
    void noteKey(std::uint64_t key, Origin origin);
    void quotedStrings(std::string& text) const;
    void printedNumbers(std::string& text) const;

    bool keep_data_;
    std::string_view private_mark_ = "<str>";
    std::function<bool(std::string_view)> is_name_;
    FlatMap<std::uint64_t, std::uint8_t> origins_;
    SecretTexts credentials_, private_texts_, hidden_keys_;
};

}  // namespace unspool::privacy
