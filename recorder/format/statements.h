// The structure of a Python file: its definitions, and its other compound statements.
#pragma once

#include <vector>

#include "recorder/format/row.h"

namespace unspool {

/// An `elif`, `else`, `except` or `finally` clause is part of the statement that it follows.
struct SourceStatement {
    std::string keyword;  // "def", "class", "for", "while", "try", "with" or "if"
    /// Of a definition, its qualified name. Of a `with`, the last name of each context manager, joined by commas.
    std::string name;
    int line = 0;        // of its first decorator, if it has one
    int header_end = 0;  // the line of its colon
    int last_line = 0;
    UNSPOOL_ROW("statements", keyword, name, line, header_end, last_line)
};

/// Statements in the order that they begin.
class FileOutline {
public:
    FileOutline() = default;
    explicit FileOutline(std::vector<SourceStatement> statements);

    const std::vector<SourceStatement>& statements() const { return statements_; }
    /// The statements of one function that hold `line`, innermost first. A statement holds its own header.
    std::vector<SourceStatement> around(int line) const;

private:
    std::vector<SourceStatement> statements_;
    std::vector<int> parents_;  // -1 at the top
};

/// For a reader, which has no Python to parse the text.
std::vector<SourceStatement> outlineByIndentation(std::string_view source);

/// "make.<locals>.scale" as people write it: "make.scale".
std::string withoutLocals(std::string qualname);

}  // namespace unspool
