#include "recorder/diagnosis/facts/python_tokens.h"

#include <algorithm>
#include <array>

#include "recorder/format/text.h"

namespace unspool {
namespace {

bool isDigitByte(char letter) {
    return letter >= '0' && letter <= '9';
}

bool isNameByte(char letter) {
    const auto byte = static_cast<unsigned char>(letter);
    return std::isalnum(byte) != 0 || letter == '_' || byte >= 0x80;
}

class Tokeniser {
public:
    explicit Tokeniser(std::string_view source) : source_(source) {}

    std::vector<PythonToken> run() && {
        while (at_ < source_.size()) readLine();
        for (; indents_.size() > 1; indents_.pop_back()) mark(Kind::dedent);
        mark(Kind::end);
        return std::move(tokens_);
    }

private:
    using Kind = PythonToken::Kind;
    static constexpr int deepest_format = 8;

    char peek(std::size_t ahead = 0) const { return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0'; }
    bool sees(std::string_view text) const { return source_.substr(at_).starts_with(text); }
    bool ended() const { return at_ >= source_.size(); }
    int column() const { return static_cast<int>(at_ - line_start_); }

    void advance(std::size_t count = 1) {
        for (; count > 0 && !ended(); --count) {
            if (source_[at_++] != '\n') continue;
            ++line_;
            line_start_ = at_;
        }
    }

    void mark(Kind kind) { tokens_.push_back({kind, {}, {line_, column(), line_, column()}}); }

    template <class Read>
    void take(Kind kind, const Read& read) {
        const auto start = at_;
        const Span begun{line_, column()};
        read();
        tokens_.push_back({kind, source_.substr(start, at_ - start), {begun.line, begun.column, line_, column()}});
    }

    void skipComment() {
        while (!ended() && peek() != '\n') advance();
    }

    void readLine() {
        constexpr int tab = 8;
        int width = 0;
        for (; peek() == ' ' || peek() == '\t' || peek() == '\f' || peek() == '\r'; advance())
            width = peek() == '\t' ? (width / tab + 1) * tab : width + 1;
        if (peek() == '#') skipComment();
        if (ended() || peek() == '\n') return advance();
        if (width > indents_.back()) {
            indents_.push_back(width);
            mark(Kind::indent);
        }
        for (; width < indents_.back(); indents_.pop_back()) mark(Kind::dedent);
        for (int depth = 0; !ended() && (peek() != '\n' || depth > 0);) readToken(depth);
        mark(Kind::newline);
        advance();
    }

    /// `depth` follows the brackets.
    void readToken(int& depth) {
        const char letter = peek();
        if (letter == '#') return skipComment();
        if (letter == '\\') return advance(2);
        if (static_cast<unsigned char>(letter) <= ' ') return advance();
        if (isDigitByte(letter) || (letter == '.' && isDigitByte(peek(1))))
            return take(Kind::number, [&] { readNumber(); });
        std::size_t length = 0;
        while (isNameByte(peek(length))) ++length;
        const auto prefix = length <= 2 ? lowered(source_.substr(at_, length)) : "?";
        if ((peek(length) == '"' || peek(length) == '\'') && prefix.find_first_not_of("rbuft") == std::string::npos)
            return readString(prefix);
        if (length > 0) return take(Kind::name, [&] { advance(length); });
        if (contains("([{", {&letter, 1})) ++depth;
        if (contains(")]}", {&letter, 1}) && depth > 0) --depth;
        static constexpr std::array<std::string_view, 24> long_symbols{
            "**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==",
            "!=",  "->",  "+=",  "-=",  "*=",  "/=", "%=", "&=", "|=", "^=", "@=", ":="};
        const auto* found = peek(1) == ' ' || isNameByte(peek(1))
                                ? long_symbols.end()
                                : std::ranges::find_if(long_symbols, [&](auto each) { return sees(each); });
        take(Kind::symbol, [&] { advance(found == long_symbols.end() ? 1 : found->size()); });
    }

    void readNumber() {
        const bool is_hex = sees("0x") || sees("0X");
        while (isNameByte(peek()) || peek() == '.')
            advance(!is_hex && (peek() == 'e' || peek() == 'E') && (peek(1) == '-' || peek(1) == '+') ? 2 : 1);
    }

    void readString(const std::string& prefix) {
        const std::string triple(3, peek(prefix.size()));
        const auto quote = source_.substr(at_ + prefix.size()).starts_with(triple) ? triple : triple.substr(2);
        const auto is_open = [&] { return !ended() && !sees(quote) && (peek() != '\n' || quote.size() > 1); };
        if (prefix.find_first_of("ft") == std::string::npos || formats_ == deepest_format) {
            return take(Kind::string, [&] {
                advance(prefix.size() + quote.size());
                while (is_open()) advance(peek() == '\\' ? 2 : 1);
                advance(sees(quote) ? quote.size() : 0);
            });
        }
        ++formats_;
        take(Kind::format_start, [&] { advance(prefix.size() + quote.size()); });
        while (is_open()) {
            if (sees("\\N{") && !contains(prefix, "r")) {
                advance(3);
            } else if (peek() == '{' && peek(1) != '{') {
                readField();
            } else {
                advance(sees("{{") || (peek() == '\\' && peek(1) != '{') ? 2 : 1);
            }
        }
        take(Kind::format_end, [&] { advance(sees(quote) ? quote.size() : 0); });
        --formats_;
    }

    /// Up to its format, which is text with fields of its own.
    void readField() {
        advance();
        const auto ends = [&] {
            return peek() == '}' || peek() == ':' || ((peek() == '!' || peek() == '=') && peek(1) != '=');
        };
        for (int depth = 0; !ended() && (depth > 0 || !ends());) readToken(depth);
        mark(Kind::field_end);
    }

    std::string_view source_;
    std::size_t at_ = 0, line_start_ = 0;
    int line_ = 1, formats_ = 0;
    std::vector<int> indents_{0};
    std::vector<PythonToken> tokens_;
};

}  // namespace

std::vector<PythonToken> tokensOf(std::string_view source) {
    return Tokeniser(source).run();
}

}  // namespace unspool
