// Follows a number forward through the source, to what the program does with it.
#pragma once

#include <set>
#include <span>

#include "recorder/diagnosis/facts/code.h"

namespace unspool {

/// Tells which expressions of a frame are tensors, by what its variables held at a step.
class Tensors {
public:
    Tensors() = default;
    Tensors(const Recording& recording, StepId step);

    /// False if it is not known to be one.
    bool has(const Code& code) const { return has(code, 0); }

private:
    bool has(const Code& code, int depth) const;

    std::set<std::string, std::less<>> names_;
};

struct Use {
    /// Those that need the number in Python come first.
    enum class Kind : std::uint8_t { branch, loop_length, check, index, passed, operand, kept, reported, returned };
    Kind kind{};
    Code code;
};

/// The uses of what `value` gives, by kind. `frames` begins with the value's own, and ends with the compiled function.
/// It follows variables, results, and the arguments of functions in the same file. Any other call is `passed`.
std::vector<Use> usesOf(const Recording& recording, const Code& value, std::span<const Site> frames);

}  // namespace unspool
