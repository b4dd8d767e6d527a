// A stretch of source text.
#pragma once

#include <utility>

namespace unspool {

/// As in Python's `ast`: lines count from 1, and columns from 0 in bytes of UTF-8.
struct Span {
    int line = 0, column = 0, end_line = 0, end_column = 0;

    std::pair<int, int> start() const { return {line, column}; }
    std::pair<int, int> end() const { return {end_line, end_column}; }
    bool holds(const Span& other) const { return start() <= other.start() && other.end() <= end(); }
    /// The empty spans at its two ends.
    Span before() const { return {line, column, line, column}; }
    Span after() const { return {end_line, end_column, end_line, end_column}; }
};

}  // namespace unspool
