// The syntax at a place in the recorded source, and searches of the user's files.
#pragma once

#include <functional>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/facts/syntax.h"
#include "recorder/diagnosis/suggestion.h"

namespace unspool {

/// A node with its file. Where the source is not known, it is an empty statement, so it is always safe to ask.
class Code {
public:
    Code();
    Code(const SyntaxTree& tree, SourceLine file, const SyntaxNode& node)
        : tree_(&tree), file_(std::move(file)), node_(&node) {}

    bool isKnown() const { return !file_.path.empty(); }
    const SyntaxNode& operator*() const { return *node_; }
    const SyntaxNode* operator->() const { return node_; }
    const SyntaxTree& tree() const { return *tree_; }
    /// Another node of the same file, which may be null.
    Code to(const SyntaxNode* other) const { return other == nullptr ? Code() : Code(*tree_, file_, *other); }
    Code part(std::size_t index) const { return to(node_->part(index)); }
    Code statement() const { return to(node_->statement()); }

    SourceLine line() const { return {file_.file, file_.path, node_->span.line}; }
    SourceSpan span() const { return {file_.path, node_->span}; }
    std::string text() const { return tree_->textOf(node_->span); }
    /// Its text if that is short enough for a sentence, and else `otherwise`.
    std::string brief(std::string_view otherwise) const;
    std::string resolved() const { return tree_->resolved(*node_); }

private:
    const SyntaxTree* tree_;
    SourceLine file_;
    const SyntaxNode* node_;
};

Code statementOn(const Recording& recording, const SourceLine& line);
/// What the instruction evaluates. For a frame that was not traced, or on Python 3.10, the whole statement.
Code codeAt(const Recording& recording, const Site& site);
Code codeAt(const Recording& recording, StepId step);
/// The call that `code` is, or else the one in its statement whose function has this last name, or else its only one.
Code callIn(const Code& code, std::string_view name);

/// The `if`, `while`, `assert` or conditional expression that `code` is, or is in the test of.
Code forkAround(const Code& code);
Code testOf(const Code& fork);
/// An `assert`, or an `if` that begins by raising.
bool isCheck(const Code& fork);
/// Whether any node of a statement passes, apart from those in its blocks.
bool anyIn(const Code& statement, const std::function<bool(const Code&)>& test);
/// Whether a call prints, logs or warns.
bool isReport(const Code& call);
/// For a variable that its file assigns once: what is assigned. For anything else, the code itself.
Code valueBehind(const Code& code);
/// Of a dict that is written out, the value under a key such as `0` or `'mask'`. Of a list or a tuple, an item.
Code itemOf(const Code& collection, std::string_view key);
/// A name, or attributes and items of one: nothing is computed.
bool isStored(const SyntaxNode& node);

/// These give the last few matches. Whether they ran is not known. Other files are searched only if `near` has none.
/// A decorator counts as a call.
std::vector<Code> usersCalls(const Recording& recording, FileId near, const std::function<bool(const Code&)>& test,
                             std::size_t most = 2);
std::vector<Code> usersCalls(const Recording& recording, FileId near, std::initializer_list<std::string_view> names,
                             std::size_t most = 2);
/// The statements that assign to a variable, an attribute or a key of this name.
std::vector<Code> usersAssignments(const Recording& recording, FileId near, std::string_view name);
/// The class of this name, if there is just one in the first file that has any.
Code usersClass(const Recording& recording, FileId near, std::string_view name);
/// As `usersAssignments`, and keywords and the entries of dicts.
std::vector<Code> usersChoicesOf(const Recording& recording, FileId near, std::string_view name);

}  // namespace unspool
