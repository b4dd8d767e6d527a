#include "recorder/logs/scanner.h"

#include <cstring>
#include <list>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/logs/limits.h"
#include "recorder/logs/lines.h"

namespace unspool::logs {
namespace {

constexpr std::size_t longest_prefix = 400;

/// PREFIX V1231 02:34:30.358000 ID torch/x.py:12] JSON
struct HeadLine {
    std::string_view prefix, id, json;
    bool follows_stump = false;  // a record that was cut short stands before it on its line
};

std::size_t startOfJson(std::string_view line, std::size_t from) {
    constexpr std::string_view mark = "] {\"";
    const auto* found =
        static_cast<const char*>(memmem(line.data() + from, line.size() - from, mark.data(), mark.size()));
    return found == nullptr ? std::string_view::npos : static_cast<std::size_t>(found - line.data()) + 2;
}

std::optional<HeadLine> headAt(std::string_view line, std::size_t json) {
    constexpr std::size_t level_and_date = 5;
    auto rest = line.substr(0, json - 1);
    std::array<std::string_view, 3> words;  // the place, the id and the time
    for (auto& word : words) {
        const auto space = rest.rfind(' ');
        if (space == std::string_view::npos) return std::nullopt;
        word = rest.substr(space + 1);
        rest = rest.substr(0, rest.find_last_not_of(' ', space) + 1);
    }
    if (rest.size() < level_and_date || !isDigit(rest.back()) || !contains(words[2], ":") ||
        !std::ranges::all_of(words[1], isDigit))
        return std::nullopt;
    return HeadLine{rest.substr(0, rest.size() - level_and_date), words[1], trimmed(line.substr(json))};
}

// The mark cannot occur inside JSON, where a quote is escaped. So the last one begins the only whole record.
std::optional<HeadLine> headOf(std::string_view line) {
    const auto first = startOfJson(line, 0);
    if (first == std::string_view::npos) return std::nullopt;
    auto last = first;
    for (auto next = first; next != std::string_view::npos; next = startOfJson(line, next)) last = next;
    auto head = headAt(line, last);
    if (head && last != first) {
        head->prefix = headAt(line, first).value_or(HeadLine{}).prefix;
        head->follows_stump = true;
    }
    return head && head->prefix.size() <= longest_prefix ? head : std::nullopt;
}

/// Without any date or time, which differs from line to line.
std::string steadyPartOf(std::string_view prefix) {
    std::string steady;
    while (!prefix.empty()) {
        const auto length = isDigit(prefix[0]) ? prefix.find_first_not_of("0123456789:.,-/T") : 1;
        const auto run = prefix.substr(0, length);
        const auto is_separator = [](char letter) { return !isDigit(letter); };
        if (run.size() < 8 || std::ranges::none_of(run, is_separator)) steady += run;
        prefix.remove_prefix(run.size());
    }
    return steady;
}

std::string labelOf(const Record& record) {
    const auto frame = textOf(record.at("frame_id"));
    const auto autograd = textOf(record.at("compiled_autograd_id"));
    const auto label = frame.empty() ? "" : frame + "/" + textOf(record.at("frame_compile_id"));
    return cut(autograd.empty() ? label : "!" + autograd + (label.empty() ? "" : "/") + label, 40, "");
}

class Scanner {
public:
    Scanner(const std::function<Interest(std::string_view)>& interest_in, const std::function<void(Record&)>& take)
        : interest_in_(interest_in), take_(take) {}

    Scanned scanned;

    void read(std::string_view line) {
        if (readPayload(line)) return;
        if (const auto head = headOf(line)) return readHead(*head);
        if (!trimmed(line).empty()) ++scanned.strange_lines;
    }

    void finish() {
        while (!open_.empty()) close(std::prev(open_.end()));
    }

private:
    /// The record that the lines with a prefix belong to.
    struct Open {
        std::string prefix;
        Interest interest{};
        Record record;
    };

    void close(std::list<Open>::iterator each) {
        if (each->interest == Interest::wanted) take_(each->record);
        open_.erase(each);
    }

    // Some launchers put their prefix only before the first line of a message.
    bool readPayload(std::string_view line) {
        if (open_.empty()) return false;
        if (line.starts_with('\t')) {
            const auto own = std::ranges::find(open_, std::string_view(), &Open::prefix);
            return addPayload(own == open_.end() ? open_.front() : *own, line.substr(1));
        }
        const auto start = line.substr(0, longest_prefix + 1);
        for (auto tab = start.find('\t'); tab != std::string_view::npos; tab = start.find('\t', tab + 1)) {
            const auto own = std::ranges::find(open_, steadyPartOf(line.substr(0, tab)), &Open::prefix);
            if (own != open_.end()) return addPayload(*own, line.substr(tab + 1));
        }
        return false;
    }

    bool addPayload(Open& open, std::string_view text) {
        if (open.interest == Interest::unknown) ++scanned.strange_lines;
        auto& payload = open.record.payload;
        if (open.interest == Interest::wanted && payload.size() < longest_payload)
            payload.append(text.substr(0, longest_payload - payload.size())).push_back('\n');
        return true;
    }

    void readHead(const HeadLine& head) {
        Open made{steadyPartOf(head.prefix), {}, {}};
        if (const auto earlier = std::ranges::find(open_, made.prefix, &Open::prefix); earlier != open_.end())
            close(earlier);
        if (open_.size() > most_processes) close(std::prev(open_.end()));
        auto& record = made.record;
        record.kind = record.key = between(head.json.substr(0, limits::value_text), "\"", "\"");
        const bool is_named = record.key == "artifact" || record.key == "graph_dump";
        if (is_named) record.kind = between(head.json.substr(0, 2 * limits::value_text), "\"name\": \"", "\"");
        made.interest = interest_in_(record.kind);
        if (is_named && made.interest == Interest::unknown) made.interest = Interest::ignored;
        scanned.cut_off = !head.json.ends_with('}') || (made.interest == Interest::wanted && !parse(head, made));
        if (scanned.cut_off) made.interest = Interest::unknown;
        scanned.records += made.interest == Interest::unknown ? 0 : 1;
        scanned.strange_lines += (head.follows_stump ? 1 : 0) + (made.interest == Interest::unknown ? 1 : 0);
        const bool has_payload = head.json.rfind("\"has_payload\"") != std::string_view::npos;
        open_.push_front(std::move(made));
        if (!has_payload && !scanned.cut_off) close(open_.begin());
    }

    static bool parse(const HeadLine& head, Open& open) {
        // PyTorch 2.4 writes the id of the thread, and not that of the process.
        constexpr std::size_t most_pid_digits = 9;
        auto json = head.json.size() > longest_head ? Json() : parsedJson(head.json);
        if (!json.is_object()) return false;
        auto& record = open.record;
        record.head = std::move(json.get_ref<Json::object_t&>());
        record.process = open.prefix + " " + std::string(head.id.size() > most_pid_digits ? "" : head.id);
        if (record.at("rank").is_number_unsigned()) record.rank = textOf(record.at("rank"));
        record.label = labelOf(record);
        record.attempt = lineNumberIn(textOf(record.at("attempt")));
        return true;
    }

    const std::function<Interest(std::string_view)>& interest_in_;
    const std::function<void(Record&)>& take_;
    std::list<Open> open_;  // the latest first
};

}  // namespace

Scanned scan(const std::filesystem::path& path, std::size_t patience,
             const std::function<Interest(std::string_view)>& interest_in, const std::function<void(Record&)>& take) {
    Lines lines(path);
    if (lines.isBinary()) return {};
    Scanner scanner(interest_in, take);
    while (const auto line = lines.next()) {
        scanner.read(*line);
        if (scanner.scanned.records == 0 && lines.bytesRead() > patience) return {};
    }
    scanner.finish();
    scanner.scanned.cut_off |= lines.isBroken();
    return scanner.scanned;
}

}  // namespace unspool::logs
