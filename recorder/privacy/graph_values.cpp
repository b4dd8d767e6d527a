#include "recorder/privacy/graph_values.h"

#include <algorithm>

#include "recorder/format/formatted.h"
#include "recorder/format/spelling.h"

namespace unspool::privacy {
namespace {

/// More than a program would spell out in a line or two.
constexpr std::size_t most_listed = 64;

/// Edits the text as it stands. Parsing it into a tree would show in the time of a trace.
class JsonWalk {
public:
    JsonWalk(Redactor& redactor, std::string& json, Doubted doubted)
        : redactor_(redactor), rest_(json), edits_(json), doubted_(doubted) {}

    bool run() {
        while (!rest_.empty()) {
            const char letter = rest_[0];
            if (letter == '"') {
                string(takeString());
            } else if (letter == '{' && startsWithAny(rest_, {R"({"float":")", R"({"int":")"})) {
                const auto whole = take(std::min(rest_.find('}'), rest_.size() - 1) + 1);
                const auto digits = whole.substr(whole.find(':') + 2);
                number(whole, digits.substr(0, digits.find('"')), whole[2] == 'f');
            } else if (isDigit(letter) || letter == '-') {
                const auto digits = take(rest_.find_first_of(",]}"));
                number(digits, digits, false);
            } else if (key() == "constant" && rest_.starts_with(R"(,"data":)")) {
                elements();
            } else {
                if (letter == '{') keys_.emplace_back();
                if (letter == '}' && !keys_.empty()) keys_.pop_back();
                lists_ += letter == '[' ? 1 : letter == ']' ? -1 : 0;
                rest_.remove_prefix(1);
            }
        }
        edits_.apply();
        return withheld_;
    }

private:
    std::string_view key() const { return keys_.empty() ? "" : keys_.back(); }
    bool isUnder(std::string_view wanted) const { return std::ranges::count(keys_, wanted) > 0; }
    bool isSize() const { return isUnder("shape") || isUnder("stride"); }

    std::string_view take(std::size_t length) {
        const auto taken = rest_.substr(0, length);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::string_view takeString() {
        std::size_t end = 1;
        while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
        return take(end + 1);
    }

    void withhold(std::string_view part, std::string_view type) {
        edits_.replace(part, formatted(R"({{"withheld":"{}"}})", type));
    }

    void string(std::string_view quoted) {
        if (quoted.size() < 2) return;
        const auto inside = quoted.substr(1, quoted.size() - 2);
        if (rest_.starts_with(':') && !keys_.empty()) {
            keys_.back() = inside;
        } else if (key() == "hint") {
            if (!isNumber(inside)) return;
            if (isSize()) redactor_.note(inside, read);
            if (redactor_.isPrivateNumber(inside)) edits_.replace(quoted, R"("")");
        } else if (key() == "opaque") {
            if (startsWithAny(inside, {"b'", "b\\"})) edits_.replace(quoted, R"("bytes")");
        } else if (!isOfFormat(key()) && !mayStay(quoted)) {
            withhold(quoted, "str");
        }
    }

    static bool isOfFormat(std::string_view key) {
        return key == "import" || key == "tensor" || key == "brief" || key == "symbol" || key == "withheld" ||
               key == "device" || key == "layout" || key == "name";
    }

    bool mayStay(std::string_view quoted) const {
        const auto origins = redactor_.originsOf(quoted);
        const auto contents = contentsOf(quoted);
        auto masked = contents;
        redactor_.secrets(masked);
        if ((origins & credential) != 0 || masked != contents || isCredential(credentialName(key()), contents))
            return false;
        const bool is_doubted =
            (origins & environment) != 0 || ((origins & read) == 0 && (doubted_.strings || (origins & data) != 0));
        return !is_doubted || (origins & in_code) != 0 || redactor_.isMadeOfNames(contents);
    }

    void number(std::string_view part, std::string_view digits, bool is_float) {
        if (key() == "node" || key() == "graph" || !isNumber(digits)) return;
        // A slice's bounds follow from the shapes before and after it.
        if (isSize() || isUnder("slice")) return redactor_.note(digits, read);
        const bool is_listed = doubted_.listed && lists_ > (isUnder("data") ? 1 : 2);
        const bool is_doubted =
            !redactor_.keepsData() && (is_listed || (doubted_.distinctive && isDistinctive(digits)) ||
                                       (is_float ? doubted_.floats : doubted_.integers));
        const bool is_one_of_many = is_listed && ++listed_ > most_listed &&
                                    (digits.size() == 1 || (redactor_.originsOf(digits) & in_code) == 0);
        if (redactor_.isPrivateNumber(digits) || (is_doubted && (is_one_of_many || !redactor_.isPublic(digits)))) {
            withhold(part, is_float ? "float" : "int");
            withheld_ = true;
        } else if (isDistinctive(digits)) {
            redactor_.note(digits, read);
        }
    }

    /// A constant's elements stay only if the code could have spelled them out.
    void elements() {
        std::size_t end = 0;
        for (int depth = 0; end < rest_.size() && (depth > 0 || rest_[end] != '}'); ++end)
            depth += rest_[end] == '{' ? 1 : rest_[end] == '}' ? -1 : 0;
        const auto all = take(end);
        const auto may_stay = [&](const Literal& each) {
            return redactor_.keepsData() ? !redactor_.isPrivateNumber(each.text) : redactor_.isPublic(each.text);
        };
        const bool is_short = static_cast<std::size_t>(std::ranges::count(all, ',')) <= most_listed;
        if ((is_short || redactor_.keepsData()) && std::ranges::all_of(numbersIn(all), may_stay)) return;
        edits_.replace(all, "");
        withheld_ = true;
    }

    Redactor& redactor_;
    std::string_view rest_;
    Edits edits_;
    Doubted doubted_;
    std::vector<std::string_view> keys_;  // the latest of each open object
    int lists_ = 0;
    std::size_t listed_ = 0;
    bool withheld_ = false;
};

}  // namespace

bool redactNode(Redactor& redactor, std::string& json, Doubted doubted) {
    return JsonWalk(redactor, json, doubted).run();
}

}  // namespace unspool::privacy
