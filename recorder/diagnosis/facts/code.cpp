#include "recorder/diagnosis/facts/code.h"

#include <algorithm>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

struct ParsedFile {
    explicit ParsedFile(std::vector<std::string> lines) : tree(std::move(lines)) {}

    SyntaxTree tree;
    std::optional<std::vector<const SyntaxNode*>> searched;  // the kinds of node that a search can find
};

struct ParsedFiles {
    explicit ParsedFiles(const Recording& recording)
        : users(recording.database().all<FileId>("SELECT id FROM file WHERE user ORDER BY id DESC LIMIT 200")) {}

    /// Null once so much has been read that the recording can be no real program's.
    ParsedFile* of(const Recording& recording, FileId file) const {
        constexpr std::size_t most_bytes = 12 << 20;
        if (const auto found = files.find(file); found != files.end()) return &found->second;
        if (!given(file) || bytes > most_bytes) return nullptr;
        const auto& lines = recording.source(file);
        for (const auto& each : lines) bytes += each.size() + 1;
        return &files.try_emplace(file, lines).first->second;
    }

    std::vector<FileId> users;
    mutable std::map<FileId, ParsedFile> files;
    mutable std::size_t bytes = 0;
};

std::vector<Code> usersCodeWhere(const Recording& recording, FileId near, const std::function<bool(const Code&)>& test,
                                 std::size_t most) {
    const auto& parsed = recording.derived<ParsedFiles>();
    auto files = parsed.users;
    std::stable_partition(files.begin(), files.end(), [&](FileId each) { return each == near; });
    std::vector<Code> found;
    for (auto each = files.begin(); each != files.end() && found.empty(); ++each) {
        auto* file = parsed.of(recording, *each);
        if (file == nullptr) continue;
        if (!file->searched) {
            std::erase_if(file->searched.emplace(file->tree.root().all()), [](const SyntaxNode* node) {
                return !node->is(Syntax::call) && !node->is(Syntax::decorator) && !node->is(Syntax::assignment) &&
                       !node->is(Syntax::update) && !node->is(Syntax::keyword) && !node->is(Syntax::pair) &&
                       !node->is(Syntax::class_);
            });
        }
        const Code whole(file->tree, recording.line(*each, 0), file->tree.root());
        for (auto node = file->searched->rbegin(); node != file->searched->rend() && found.size() < most; ++node) {
            if (const auto code = whole.to(*node); test(code)) found.insert(found.begin(), code);
        }
    }
    return found;
}

bool isQuoted(const SyntaxNode& node, std::string_view name) {
    return node.is(Syntax::constant) && node.text.size() == name.size() + 2 && node.text.substr(1, name.size()) == name;
}

bool assignsTo(const SyntaxNode& statement, std::string_view name) {
    if (!statement.is(Syntax::assignment) && !statement.is(Syntax::update)) return false;
    const auto is_named = [&](const SyntaxNode* target) {
        if (target->is(Syntax::subscript))
            return isQuoted(*target->part(1), name) || target->part(0)->lastName() == name;
        return target->lastName() == name;
    };
    return std::any_of(statement.parts.begin(), statement.parts.end() - 1, [&](const SyntaxNode* target) {
        return target->is(Syntax::collection) ? std::ranges::any_of(target->parts, is_named) : is_named(target);
    });
}

}  // namespace

Code::Code() {
    static const SyntaxTree no_tree({});
    static const SyntaxNode nothing{Syntax::other, {}, {}, {}};
    tree_ = &no_tree;
    node_ = &nothing;
}

std::string Code::brief(std::string_view otherwise) const {
    constexpr int longest = 40;
    const auto& [line, column, end_line, end_column] = node_->span;
    return isKnown() && line == end_line && end_column - column <= longest ? text() : std::string(otherwise);
}

Code statementOn(const Recording& recording, const SourceLine& line) {
    const auto* file = recording.derived<ParsedFiles>().of(recording, line.file);
    return file == nullptr ? Code() : Code(file->tree, line, file->tree.root()).to(file->tree.statementAt(line.line));
}

Code codeAt(const Recording& recording, StepId step) {
    if (!given(step) || step > recording.lastStep() || !recording.knowsLineOf(step)) return {};
    const auto& instruction = recording.instruction(recording.step(step).instruction);
    const Span span{instruction.line, instruction.column, instruction.line + instruction.more_lines,
                    instruction.end_column};
    auto statement = statementOn(recording, recording.lineOf(step));
    if (!statement.isKnown() || span.end_column == 0) return statement;
    const auto& node = statement.tree().nodeAt(span);
    return node.is(Syntax::block) ? statement : statement.to(&node);
}

Code codeAt(const Recording& recording, const Site& site) {
    return given(site.step) ? codeAt(recording, site.step) : statementOn(recording, site.at);
}

Code callIn(const Code& code, std::string_view name) {
    if (code->is(Syntax::call)) return code;
    auto calls = code->header();
    std::erase_if(calls, [](const SyntaxNode* each) { return !each->is(Syntax::call); });
    const auto named = std::ranges::find(calls, name, &SyntaxNode::lastName);
    return code.to(named != calls.end() ? *named : calls.size() == 1 ? calls.front() : nullptr);
}

Code forkAround(const Code& code) {
    for (const auto *node = &*code, *inner = node; node != nullptr; inner = node, node = node->parent) {
        if (node->is(Syntax::if_) || node->is(Syntax::while_) || node->is(Syntax::assert_)) return code.to(node);
        if (node->is(Syntax::choice) && (inner == node || inner == node->part(1))) return code.to(node);
        if (node->isStatement()) break;
    }
    return {};
}

Code testOf(const Code& fork) {
    return fork.part(fork->is(Syntax::choice) ? 1 : 0);
}

bool isCheck(const Code& fork) {
    return fork->is(Syntax::assert_) || (fork->is(Syntax::if_) && fork.part(1).part(0)->is(Syntax::raise));
}

bool isReport(const Code& call) {
    if (!call->is(Syntax::call)) return false;
    const auto whole = call.resolved();
    const auto name = call->lastName();
    // `log` is also the logarithm, which takes no text.
    const auto is_text = [](const SyntaxNode* each) {
        return each->is(Syntax::format) || each->is(Syntax::collection, "{") ||
               (each->is(Syntax::constant) && each->text.find_first_of("'\"") != std::string::npos);
    };
    return whole == "print" || whole.starts_with("logging.") ||
           (name == "log" && std::ranges::any_of(call->parts, is_text)) ||
           isOneOf(name,
                   {"debug", "info", "warn", "warning", "warning_once", "error", "critical", "add_scalar", "log_dict"});
}

bool isStored(const SyntaxNode& node) {
    const auto* first = &node;
    while (first->is(Syntax::attribute) || (first->is(Syntax::subscript) && first->part(1)->is(Syntax::constant)))
        first = first->part(0);
    return first->is(Syntax::name);
}

std::vector<Code> usersCalls(const Recording& recording, FileId near, const std::function<bool(const Code&)>& test,
                             std::size_t most) {
    const auto passes = [&](const Code& each) {
        if (each->is(Syntax::decorator)) return !each->part(0)->is(Syntax::call) && test(each.part(0));
        return each->is(Syntax::call) && test(each);
    };
    return usersCodeWhere(recording, near, passes, most);
}

std::vector<Code> usersCalls(const Recording& recording, FileId near, std::initializer_list<std::string_view> names,
                             std::size_t most) {
    return usersCalls(
        recording, near, [&](const Code& each) { return isOneOf(each->lastName(), names); }, most);
}

std::vector<Code> usersAssignments(const Recording& recording, FileId near, std::string_view name) {
    return usersCodeWhere(
        recording, near, [&](const Code& each) { return !name.empty() && assignsTo(*each, name); }, 2);
}

std::vector<Code> usersChoicesOf(const Recording& recording, FileId near, std::string_view name) {
    const auto chooses = [&](const Code& each) {
        return each->is(Syntax::keyword, name) || (each->is(Syntax::pair) && isQuoted(*each->part(0), name)) ||
               assignsTo(*each, name);
    };
    return usersCodeWhere(recording, near, chooses, 1);
}

Code usersClass(const Recording& recording, FileId near, std::string_view name) {
    const auto found = usersCodeWhere(
        recording, near, [&](const Code& each) { return each->is(Syntax::class_, name); }, 2);
    return found.size() == 1 ? found.front() : Code();
}

Code valueBehind(const Code& code) {
    const auto* binder = code->is(Syntax::name) ? code.tree().onlyBinderOf(code->text) : nullptr;
    const bool is_assigned = binder != nullptr && binder->parent->is(Syntax::assignment);
    return is_assigned ? code.to(binder->parent->parts.back()) : code;
}

Code itemOf(const Code& collection, std::string_view key) {
    if (!collection->is(Syntax::collection) || key.empty() ||
        std::ranges::count(collection->parts, Syntax::starred, &SyntaxNode::kind) > 0)
        return {};
    const bool is_text = key.size() > 1 && contains("'\"", key.substr(0, 1));
    for (std::size_t index = 0; index < collection->parts.size(); ++index) {
        auto each = collection.part(index);
        if (!each->is(Syntax::pair)) {
            if (collection->text != "{" && key == std::to_string(index)) return each;
        } else if (is_text ? isQuoted(*each->part(0), key.substr(1, key.size() - 2))
                           : each->part(0)->is(Syntax::constant, key)) {
            return each.part(1);
        }
    }
    return {};
}

bool anyIn(const Code& statement, const std::function<bool(const Code&)>& test) {
    return std::ranges::any_of(statement->header(), [&](const SyntaxNode* each) { return test(statement.to(each)); });
}

}  // namespace unspool
