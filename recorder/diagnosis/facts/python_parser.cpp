// Python's grammar, by recursive descent. It accepts more than Python does, since the text has already run.

#include <algorithm>

#include "recorder/diagnosis/facts/python_tokens.h"

namespace unspool {
namespace {

class PythonParser {
public:
    PythonParser(std::string_view source, std::deque<SyntaxNode>& nodes) : tokens_(tokensOf(source)), nodes_(nodes) {}

    void file() {
        Parts statements;
        while (!at(Kind::end)) {
            if (!eat(Kind::dedent)) statement(statements);
        }
        make(Syntax::block, {}, 0, statements)->span = {1, 0, INT32_MAX, 0};
    }

private:
    using Kind = PythonToken::Kind;
    using Made = SyntaxNode*;
    using Parts = std::vector<Made>;
    struct Unreadable {};
    static constexpr int deepest = 100;

    class Deeper {
    public:
        explicit Deeper(int& depth) : depth_(depth) {
            if (depth_ >= deepest) throw Unreadable{};
            ++depth_;
        }
        Deeper(const Deeper&) = delete;
        Deeper& operator=(const Deeper&) = delete;
        ~Deeper() { --depth_; }

    private:
        int& depth_;
    };

    const PythonToken& peek(std::size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
    bool at(Kind kind) const { return peek().kind == kind; }
    bool at(std::string_view text) const { return peek().text == text; }
    bool atAny(std::initializer_list<std::string_view> texts) const {
        return std::find(texts.begin(), texts.end(), peek().text) != texts.end();
    }
    std::string next() {
        if (at(Kind::end)) throw Unreadable{};
        return std::string(tokens_[at_++].text);
    }
    template <class Wanted>
    bool eat(Wanted wanted) {
        const bool found = at(wanted);
        at_ += found ? 1 : 0;
        return found;
    }
    template <class Wanted>
    void expect(Wanted wanted) {
        if (!eat(wanted)) throw Unreadable{};
    }
    std::string word() {
        if (!at(Kind::name)) throw Unreadable{};
        return next();
    }

    /// It reaches from the token at `first` to the last one that was read.
    Made make(Syntax kind, std::string text, std::size_t first, const Parts& parts = {}) {
        auto last = std::max(at_, first + 1) - 1;
        while (last > first && tokens_[last].text.empty()) --last;
        const auto &start = tokens_[first].span, &end = tokens_[last].span;
        auto& made = nodes_.emplace_back(SyntaxNode{kind,
                                                    std::move(text),
                                                    {start.line, start.column, end.end_line, end.end_column},
                                                    {parts.begin(), parts.end()}});
        for (auto* each : parts) each->parent = &made;
        return &made;
    }
    /// Reads something that the tree has no place for, such as an annotation.
    template <class Read>
    void skip(const Read& read) {
        const auto count = nodes_.size();
        read();
        nodes_.resize(count);
    }

    void statement(Parts& into) {
        const auto first = at_;
        const auto count = nodes_.size();
        const auto before = into.size();
        try {
            const Deeper deeper(depth_);
            if (auto* made = compound()) return into.push_back(made);
            return simpleLine(into);
        } catch (const Unreadable&) {
            at_ = first;
            nodes_.resize(count);
            into.resize(before);
        }
        while (!at(Kind::end) && !at(Kind::indent) && !eat(Kind::newline)) ++at_;
        Parts parts;
        if (at(Kind::indent) && depth_ < deepest) {
            const Deeper deeper(depth_);
            parts.push_back(indented());
        }
        if (at_ == first) ++at_;
        into.push_back(make(Syntax::other, std::string(tokens_[first].text), first, parts));
    }

    Made indented() {
        expect(Kind::indent);
        const auto first = at_;
        Parts statements;
        while (!at(Kind::end) && !eat(Kind::dedent)) statement(statements);
        return make(Syntax::block, {}, first, statements);
    }

    Made block() {
        expect(":");
        if (eat(Kind::newline)) return indented();
        const auto first = at_;
        Parts statements;
        simpleLine(statements);
        return make(Syntax::block, {}, first, statements);
    }

    Made compound() {
        const auto first = at_;
        Parts parts;
        while (at("@")) {
            const auto start = at_++;
            parts.push_back(make(Syntax::decorator, {}, start, {item()}));
            expect(Kind::newline);
        }
        eat("async");
        if (atAny({"def", "class"})) return definition(first, std::move(parts));
        if (!parts.empty()) throw Unreadable{};
        if (at("if")) return branches();
        if (!atAny({"while", "for", "with", "try"})) return nullptr;
        const auto keyword = next();
        if (keyword == "while") parts.push_back(item());
        if (keyword == "for") {
            parts.push_back(targets());
            parts.push_back(items());
        }
        if (keyword == "with") parts.push_back(items());
        parts.push_back(block());
        while (keyword != "with" && (at("else") || (keyword == "try" && atAny({"except", "finally"})))) {
            if (next() == "except" && !at(":")) skip([&] { items(); });
            parts.push_back(block());
        }
        const auto kind = keyword == "while"  ? Syntax::while_
                          : keyword == "for"  ? Syntax::for_
                          : keyword == "with" ? Syntax::with
                                              : Syntax::try_;
        return make(kind, keyword, first, parts);
    }

    Made branches() {
        std::vector<std::pair<std::size_t, Parts>> arms;
        do {
            auto& [first, parts] = arms.emplace_back(at_++, Parts());
            parts.push_back(item());
            parts.push_back(block());
        } while (at("elif"));
        Made rest = eat("else") ? block() : nullptr;
        for (auto each = arms.rbegin(); each != arms.rend(); ++each) {
            if (rest != nullptr) each->second.push_back(rest);
            rest = make(Syntax::if_, std::string(tokens_[each->first].text), each->first, each->second);
        }
        return rest;
    }

    Made definition(std::size_t first, Parts parts) {
        const bool is_class = next() == "class";
        auto name = word();
        if (eat("[")) {
            skip([&] { parameters("]", parts, false); });
            expect("]");
        }
        if (eat("(")) {
            is_class ? arguments(parts) : parameters(")", parts, true);
            expect(")");
        }
        if (eat("->")) skip([&] { test(); });
        parts.push_back(block());
        return make(is_class ? Syntax::class_ : Syntax::function, std::move(name), first, parts);
    }

    void parameters(std::string_view close, Parts& into, bool keep) {
        for (; !at(close); eat(",")) {
            const auto first = at_;
            auto name = atAny({"*", "**", "/"}) ? next() : "";
            if (!name.empty() && !at(Kind::name)) continue;
            name += word();
            if (close != ":" && eat(":")) skip([&] { item(); });
            Parts value;
            if (eat("=")) value.push_back(test());
            if (keep) into.push_back(make(Syntax::parameter, std::move(name), first, value));
        }
    }

    void simpleLine(Parts& into) {
        do {
            into.push_back(simple());
        } while (eat(";") && !at(Kind::newline));
        expect(Kind::newline);
    }

    Made simple() {
        const auto first = at_;
        if (atAny({"import", "from"})) return imports();
        Parts parts;
        if (atAny({"return", "raise", "assert", "del", "global", "nonlocal", "pass", "break", "continue"})) {
            const auto keyword = next();
            if (keyword == "return" && !endsList()) parts.push_back(items());
            while (!endsList()) {
                parts.push_back(test());
                if (!eat(",") && !eat("from")) break;
            }
            const auto kind = keyword == "return"   ? Syntax::return_
                              : keyword == "raise"  ? Syntax::raise
                              : keyword == "assert" ? Syntax::assert_
                                                    : Syntax::other;
            return make(kind, keyword, first, parts);
        }
        parts.push_back(items());
        const bool is_annotated = eat(":");
        if (is_annotated) skip([&] { test(); });
        if (at(Kind::symbol) && peek().text.size() > 1 && peek().text.ends_with('=')) {
            auto symbol = next();
            parts.push_back(items());
            return make(Syntax::update, std::move(symbol), first, parts);
        }
        while (eat("=")) parts.push_back(items());
        return make(parts.size() > 1 ? Syntax::assignment
                    : is_annotated   ? Syntax::other
                                     : Syntax::evaluation,
                    {}, first, parts);
    }

    Made imports() {
        const auto first = at_;
        std::string package;
        if (next() == "from") {
            while (!eat("import")) package += at(Kind::newline) ? throw Unreadable{} : next();
            package += ".";
        }
        Parts bindings;
        for (eat("("); !endsList(); eat(",")) {
            const auto start = at_;
            auto name = next();
            auto whole = name;
            while (eat(".")) whole += "." + word();
            if (eat("as")) {
                name = word();
            } else {
                whole = name;
            }
            bindings.push_back(make(Syntax::binding, name, start, {make(Syntax::name, package + whole, start)}));
        }
        eat(")");
        return make(Syntax::import_, {}, first, bindings);
    }

    bool endsList() const {
        return peek().text.empty() || atAny({")", "]", "}", "=", ":", ";", "in"}) ||
               (at(Kind::symbol) && peek().text.ends_with('='));
    }

    /// One, or a tuple without brackets.
    template <class Read>
    Made several(const Read& read, std::string_view also_begins = "\n") {
        const auto first = at_;
        Parts parts{read()};
        if (!at(",")) return parts.front();
        while (eat(",") && (!endsList() || at(also_begins))) parts.push_back(read());
        return make(Syntax::collection, "(", first, parts);
    }
    Made items() {
        return several([&] { return item(); });
    }
    /// With the `in` that follows them.
    Made targets() {
        auto* made = several([&] { return at("*") ? starred() : operation(0); });
        expect("in");
        return made;
    }

    Made starred() {
        const auto first = at_;
        auto stars = next();
        return make(Syntax::starred, std::move(stars), first, {logic(0)});
    }

    Made item() {
        const Deeper deeper(depth_);
        const auto first = at_;
        if (atAny({"*", "**"})) return starred();
        if (eat("yield")) {
            eat("from");
            return make(Syntax::yield, {}, first, endsList() ? Parts() : Parts{items()});
        }
        auto* value = test();
        if (!atAny({":=", "as"})) return value;
        auto symbol = next();
        return make(Syntax::named, std::move(symbol), first, {value, test()});
    }

    Made test() {
        const Deeper deeper(depth_);
        const auto first = at_;
        Parts parts;
        if (eat("lambda")) {
            parameters(":", parts, true);
            expect(":");
            parts.push_back(test());
            return make(Syntax::lambda, {}, first, parts);
        }
        parts.push_back(logic(0));
        if (!eat("if")) return parts.front();
        parts.push_back(logic(0));
        expect("else");
        parts.push_back(test());
        return make(Syntax::choice, {}, first, parts);
    }

    Made logic(int level) {
        const auto first = at_;
        if (level == 2) {
            if (!eat("not")) return comparison();
            const Deeper deeper(depth_);
            return make(Syntax::logic, "not", first, {logic(level)});
        }
        const char* keyword = level == 0 ? "or" : "and";
        Parts parts{logic(level + 1)};
        while (eat(keyword)) parts.push_back(logic(level + 1));
        return parts.size() == 1 ? parts.front() : make(Syntax::logic, keyword, first, parts);
    }

    Made comparison() {
        const auto first = at_;
        Parts parts{operation(0)};
        std::string symbol;
        while (atAny({"<", ">", "<=", ">=", "==", "!=", "in", "is", "not"})) {
            auto each = next();
            if (each == "not" || (each == "is" && at("not"))) each += " " + next();
            if (symbol.empty()) symbol = each;
            parts.push_back(operation(0));
        }
        return parts.size() == 1 ? parts.front() : make(Syntax::comparison, symbol, first, parts);
    }

    /// How tightly the operator that comes next binds, or -1.
    int precedence() const {
        static const std::map<std::string_view, int> levels{{"|", 0},  {"^", 1},  {"&", 2}, {"<<", 3},
                                                            {">>", 3}, {"+", 4},  {"-", 4}, {"*", 5},
                                                            {"/", 5},  {"//", 5}, {"%", 5}, {"@", 5}};
        const auto found = at(Kind::symbol) ? levels.find(peek().text) : levels.end();
        return found == levels.end() ? -1 : found->second;
    }

    Made operation(int lowest) {
        const auto first = at_;
        auto* left = factor();
        for (int level = precedence(); level >= lowest; level = precedence()) {
            auto symbol = next();
            left = make(Syntax::operation, std::move(symbol), first, {left, operation(level + 1)});
        }
        return left;
    }

    Made factor() {
        const Deeper deeper(depth_);
        const auto first = at_;
        if (atAny({"-", "+", "~", "await"})) {
            auto symbol = next();
            return make(Syntax::operation, std::move(symbol), first, {factor()});
        }
        auto* value = atom();
        while (atAny({".", "(", "["})) {
            Parts parts{value};
            if (eat(".")) {
                auto name = word();
                value = make(Syntax::attribute, std::move(name), first, parts);
            } else if (eat("[")) {
                parts.push_back(several([&] { return index(); }, ":"));
                expect("]");
                value = make(Syntax::subscript, {}, first, parts);
            } else {
                ++at_;
                arguments(parts);
                expect(")");
                value = make(Syntax::call, {}, first, parts);
            }
        }
        return eat("**") ? make(Syntax::operation, "**", first, {value, factor()}) : value;
    }

    Made index() {
        const auto first = at_;
        Parts bounds;
        if (!at(":")) bounds.push_back(item());
        if (!at(":")) return bounds.front();
        while (eat(":")) {
            if (!atAny({":", ",", "]"})) bounds.push_back(test());
        }
        return make(Syntax::slice, {}, first, bounds);
    }

    void arguments(Parts& into) {
        for (; !at(")"); eat(",")) {
            const auto first = at_;
            if (at(Kind::name) && peek(1).text == "=") {
                auto name = next();
                ++at_;
                into.push_back(make(Syntax::keyword, std::move(name), first, {test()}));
                continue;
            }
            Parts parts{item()};
            into.push_back(clauses(parts) ? make(Syntax::comprehension, "(", first, parts) : parts.front());
        }
    }

    /// False if no comprehension follows.
    bool clauses(Parts& into) {
        if (!atAny({"for", "async"})) return false;
        while (atAny({"for", "async", "if"})) {
            const auto first = at_;
            eat("async");
            auto keyword = next();
            Parts parts;
            if (keyword == "for") parts.push_back(targets());
            parts.push_back(logic(0));
            into.push_back(make(Syntax::clause, std::move(keyword), first, parts));
        }
        return true;
    }

    Made atom() {
        const auto first = at_;
        if (at(Kind::string) || at(Kind::format_start)) return strings();
        if (at(Kind::number) || atAny({"True", "False", "None", "..."})) {
            auto text = next();
            return make(Syntax::constant, std::move(text), first);
        }
        if (!atAny({"(", "[", "{"})) {
            auto name = word();
            return make(Syntax::name, std::move(name), first);
        }
        const auto open = next();
        const std::string_view close = open == "(" ? ")" : open == "[" ? "]" : "}";
        Parts parts;
        bool has_comma = false;
        bool is_comprehension = false;
        while (!eat(close)) {
            const auto start = at_;
            parts.push_back(item());
            if (open == "{" && eat(":")) parts.back() = make(Syntax::pair, {}, start, {parts.back(), test()});
            is_comprehension |= clauses(parts);
            has_comma |= eat(",");
        }
        if (open == "(" && parts.size() == 1 && !has_comma) return parts.front();
        return make(is_comprehension ? Syntax::comprehension : Syntax::collection, open, first, parts);
    }

    Made strings() {
        const auto first = at_;
        std::string text;
        Parts fields;
        bool is_format = false;
        while (at(Kind::string) || at(Kind::format_start)) {
            if (at(Kind::string)) {
                text += next();
                continue;
            }
            is_format = true;
            for (++at_; !eat(Kind::format_end); expect(Kind::field_end)) fields.push_back(items());
        }
        return make(is_format ? Syntax::format : Syntax::constant, is_format ? "" : text, first, fields);
    }

    const std::vector<PythonToken> tokens_;
    std::deque<SyntaxNode>& nodes_;
    std::size_t at_ = 0;
    int depth_ = 0;
};

}  // namespace

void parsePython(std::string_view source, std::deque<SyntaxNode>& nodes) {
    PythonParser(source, nodes).file();
}

}  // namespace unspool
