// Finds a file's statements where there is no Python to parse it.

#include <algorithm>
#include <array>
#include <utility>

#include "recorder/format/statements.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// One or more physical lines that Python reads as one. Blank lines and comments make none.
struct LogicalLine {
    std::string_view code;     // of its first physical line, without indentation
    std::string_view keyword;  // its first word after any `async`
    std::size_t indent = 0;
    int line = 0, last_line = 0;
};

/// Follows brackets, strings and backslashes from one physical line to the next.
class Continuation {
public:
    bool open() const { return brackets_ > 0 || !quote_.empty() || backslash_; }

    void read(std::string_view line) {
        backslash_ = false;
        for (std::size_t at = 0; at < line.size(); ++at) {
            const auto rest = line.substr(at);
            if (rest[0] == '\\') {
                backslash_ = ++at == line.size();
            } else if (!quote_.empty()) {
                if (rest.starts_with(quote_)) at += std::exchange(quote_, {}).size() - 1;
            } else if (rest[0] == '#') {
                break;
            } else if (rest[0] == '"' || rest[0] == '\'') {
                quote_ = rest.substr(0, rest.starts_with(R"(""")") || rest.starts_with("'''") ? 3 : 1);
                at += quote_.size() - 1;
            } else if (contains("([{", rest.substr(0, 1))) {
                ++brackets_;
            } else if (contains(")]}", rest.substr(0, 1))) {
                --brackets_;
            }
        }
    }

private:
    int brackets_ = 0;
    std::string_view quote_;
    bool backslash_ = false;
};

std::string_view keywordOf(std::string_view code) {
    if (code.starts_with("async ")) code = trimmed(code.substr(code.find(' ')));
    return code.substr(0, code.find_first_of(" \t:([{'\"*-"));
}

template <std::size_t Count>
bool among(std::string_view keyword, const std::array<std::string_view, Count>& keywords) {
    return std::ranges::find(keywords, keyword) != keywords.end();
}

std::vector<LogicalLine> logicalLines(const std::vector<std::string_view>& source) {
    std::vector<LogicalLine> all;
    Continuation continuation;
    int number = 0;
    for (const auto physical : source) {
        const auto code = trimmed(physical);
        ++number;
        if (continuation.open() && !all.empty()) {
            all.back().last_line = number;
        } else if (!code.empty() && code[0] != '#') {
            all.push_back(
                {code, keywordOf(code), static_cast<std::size_t>(code.data() - physical.data()), number, number});
        }
        continuation.read(physical);
    }
    return all;
}

/// "no_grad,open" for `with torch.no_grad(), open(path) as file:`.
std::string managersIn(std::string_view header) {
    std::string names;
    std::string name;
    int depth = 0;
    bool ended = false;
    for (const char letter : std::string(trimmed(header.substr(header.find("with") + 4))) + ",") {
        const bool in_name = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
        if (letter == '(' || letter == ')') depth += letter == '(' ? 1 : -1;
        if (depth > 0 || (ended && letter != ',')) continue;
        if (in_name) name += letter;
        if (letter == '.') name.clear();
        ended = !in_name && letter != '.' && letter != ',' && !name.empty();
        if (letter == ',' && !name.empty()) names += (names.empty() ? "" : ",") + std::exchange(name, {});
    }
    return names;
}

}  // namespace

std::vector<SourceStatement> outlineByIndentation(std::string_view source) {
    constexpr std::size_t deepest = 100;  // Python's own limit of indentation
    constexpr std::size_t most_statements = 20'000;
    constexpr std::array<std::string_view, 4> clauses{"except", "else", "elif", "finally"};
    constexpr std::array<std::string_view, 7> compounds{"def", "class", "for", "while", "try", "with", "if"};
    struct Open {
        std::size_t indent, statement;
        std::string scope;
    };
    std::vector<SourceStatement> all;
    std::vector<Open> open;
    int decorated_from = 0;
    for (const auto& logical : logicalLines(split(source, '\n'))) {
        const bool clause = among(logical.keyword, clauses);
        while (!open.empty() && open.back().indent >= logical.indent + (clause ? 1 : 0)) open.pop_back();
        for (const auto& each : open) all[each.statement].last_line = logical.last_line;
        if (decorated_from == 0) decorated_from = logical.line;
        if (logical.code.starts_with('@')) continue;
        SourceStatement made{
            std::string(logical.keyword), {}, std::exchange(decorated_from, 0), logical.last_line, logical.last_line};
        if (!among(logical.keyword, compounds) || open.size() >= deepest || all.size() >= most_statements) continue;
        auto scope = open.empty() ? "" : open.back().scope;
        if (made.keyword == "with") made.name = cut(managersIn(logical.code), 200, "");
        if (made.keyword == "def" || made.keyword == "class") {
            const auto rest = trimmed(logical.code.substr(logical.code.find(made.keyword) + made.keyword.size()));
            made.name = cut(scope + std::string(rest.substr(0, rest.find_first_of(" ([:"))), 200, "");
            scope = made.name + ".";
        }
        open.push_back({logical.indent, all.size(), std::move(scope)});
        all.push_back(std::move(made));
    }
    return all;
}

}  // namespace unspool
