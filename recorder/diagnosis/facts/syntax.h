// The syntax tree of a Python file. It is made when reading, so it serves recordings of every format.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "recorder/diagnosis/facts/span.h"

namespace unspool {

/// Each comment gives a node's text, and then its parts.
enum class Syntax : std::uint8_t {
    block,          // statements
    function,       // name; decorators, parameters, block
    class_,         // name; decorators, bases, block
    if_,            // "if" or "elif"; test, block, and a block or an `elif`
    while_,         // test, blocks
    for_,           // target, iterable, blocks
    with,           // managers, block
    try_,           // blocks
    assignment,     // targets, value
    update,         // "+="; target, value
    return_,        // value, if it has one
    raise,          // exception and cause, if it has them
    assert_,        // test, and message
    evaluation,     // an expression whose value is dropped
    import_,        // bindings
    other,          // its first word; whatever could be read of it
    decorator,      // expression
    parameter,      // name, with any stars; default
    binding,        // the name that an import binds; a `name` with the whole of what it stands for
    name,           // name
    constant,       // as written: a number, a string, True, False, None or ...
    format,         // fields of an f-string
    attribute,      // name; object
    call,           // function, arguments
    keyword,        // name; value
    starred,        // "*" or "**"; value
    subscript,      // object, index
    slice,          // the bounds that are given
    operation,      // operator; one or two operands
    comparison,     // first operator; operands
    logic,          // "and", "or" or "not"; operands
    choice,         // value if true, test, value if false
    named,          // "as" or ":="; target and value, in the order written
    lambda,         // parameters, value
    collection,     // its opening bracket, or "(" for a bare tuple; items
    pair,           // key, value
    comprehension,  // its opening bracket; item, clauses
    clause,         // "for"; target, iterable. Or "if"; test
    yield,          // value, if it has one
};

struct SyntaxNode {
    Syntax kind{};
    std::string text;
    Span span;
    std::vector<const SyntaxNode*> parts;
    const SyntaxNode* parent = nullptr;

    bool is(Syntax other) const { return kind == other; }
    bool is(Syntax other, std::string_view spelled) const { return kind == other && text == spelled; }
    bool isStatement() const { return kind > Syntax::block && kind <= Syntax::other; }
    /// Null past the last.
    const SyntaxNode* part(std::size_t index) const { return index < parts.size() ? parts[index] : nullptr; }
    /// The nearest statement that holds it, which may be itself. Null for a file's own block.
    const SyntaxNode* statement() const;
    /// The nearest node of a kind above it, or null.
    const SyntaxNode* inside(Syntax outer) const;
    /// Itself and everything in it, in the order written.
    std::vector<const SyntaxNode*> all() const;
    /// The same without the blocks of a compound statement.
    std::vector<const SyntaxNode*> header() const;
    /// "item" for `loss.item` and for `loss.item()`. Empty if it ends in no name.
    std::string_view lastName() const;
    /// Of a call: the value of a keyword, or else the positional argument at an index. Null if it has neither.
    const SyntaxNode* argument(std::string_view keyword, std::size_t position = SIZE_MAX) const;
};

/// A statement that cannot be read becomes an `other`, so any text has a tree.
class SyntaxTree {
public:
    explicit SyntaxTree(std::vector<std::string> lines);
    SyntaxTree(const SyntaxTree&) = delete;
    SyntaxTree& operator=(const SyntaxTree&) = delete;

    const SyntaxNode& root() const { return nodes_.back(); }
    /// The smallest that holds the span.
    const SyntaxNode& nodeAt(const Span& span) const;
    /// The one that the line's first word belongs to. Null if there is none.
    const SyntaxNode* statementAt(int line) const;
    /// As written.
    std::string textOf(const Span& span) const;
    /// "torch.nn.functional.pad" for `F.pad`, by the file's imports, and "range" for the builtin. A call gives its
    /// function's. Empty if it begins with anything else, such as a variable.
    std::string resolved(const SyntaxNode& node) const;
    /// The node that binds a name. Null if the file has none, or several.
    const SyntaxNode* onlyBinderOf(std::string_view name) const;
    /// Whether an import at the top of the file has bound a module to its own name before this line.
    bool imports(std::string_view module, int line) const;

private:
    std::vector<std::string> lines_;
    std::deque<SyntaxNode> nodes_;
    std::multimap<std::string, const SyntaxNode*, std::less<>> binders_;
};

/// Adds the nodes of a file. The last is its block.
void parsePython(std::string_view source, std::deque<SyntaxNode>& nodes);

}  // namespace unspool
