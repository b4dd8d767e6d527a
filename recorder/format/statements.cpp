#include "recorder/format/statements.h"

#include <algorithm>
#include <array>
#include <utility>

#include "recorder/format/text.h"

namespace unspool {
namespace {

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

}  // namespace

std::string withoutLocals(std::string qualname) {
    constexpr std::string_view mark = "<locals>.";
    for (auto at = qualname.find(mark); at != std::string::npos; at = qualname.find(mark, at))
        qualname.erase(at, mark.size());
    return qualname;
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

std::vector<Compound> enclosingStatements(std::string_view source, int line) {
    constexpr std::array<std::string_view, 4> clauses{"except", "else", "elif", "finally"};
    constexpr std::array<std::string_view, 5> compounds{"for", "while", "try", "with", "if"};
    std::vector<LogicalLine> open;
    for (const auto& logical : logicalLines(split(source, '\n'))) {
        if (logical.line > line) break;
        const bool clause = among(logical.keyword, clauses);
        while (!open.empty() && open.back().indent >= logical.indent + (clause ? 1 : 0)) open.pop_back();
        if (!clause) open.push_back(logical);
    }
    std::vector<Compound> found;
    for (auto each = open.rbegin(); each != open.rend() && each->keyword != "def"; ++each) {
        if (among(each->keyword, compounds)) found.push_back({std::string(each->keyword), each->line, each->last_line});
    }
    return found;
}

}  // namespace unspool
