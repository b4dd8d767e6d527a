// The structure of Python source, as far as indentation shows it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace unspool {

/// One or more physical lines that Python reads as one. Blank lines and comments make none.
struct LogicalLine {
    std::string_view code;     // of its first physical line, without indentation
    std::string_view keyword;  // its first word after any `async`
    std::size_t indent = 0;
    int line = 0, last_line = 0;
};

std::vector<LogicalLine> logicalLines(const std::vector<std::string_view>& source);

/// "make.<locals>.scale" as people write it: "make.scale".
std::string withoutLocals(std::string qualname);

struct Compound {
    std::string keyword;  // "for", "while", "try", "with", "if"…
    int line = 0;
    int last_line = 0;  // of its header
};

/// The statements of one function that hold `line`, innermost first. A statement holds its own header.
/// An `except`, `else` or `finally` clause counts as the statement that it belongs to.
std::vector<Compound> enclosingStatements(std::string_view source, int line);

}  // namespace unspool
