// What a compile took its inputs to be, as far as its guards and the descriptions of its tensors tell.
#pragma once

#include "recorder/format/differences.h"
#include "recorder/logs/frames.h"

namespace unspool::logs {

/// Whatever is not known is empty.
struct Look {
    std::string type, value, length;
    bool is_dynamic = false;  // its value is a symbol
    std::string dtype, device, requires_grad;
    std::optional<std::vector<std::string>> sizes;
    std::vector<bool> dynamic_sizes;
    std::string comment;  // "model.py:12 in forward", where it was guarded
    StepId first_use{};
};

/// The lines that changed one object.
struct Mutation {
    std::string source;
    std::vector<Frames> stacks;
};

struct Inputs {
    std::map<std::string, Look, std::less<>> looks;  // by source, without L[…]
    std::map<std::string, std::string> modes;
    std::vector<Mutation> mutations;

    void addTensor(const std::string& source, const Json& description);
    /// Takes what it can from a tree of guards, and gives the guards.
    std::vector<GuardEntry> addGuards(std::string_view tree);
    void addMutations(std::string_view text);

    /// Null if the source has no guard.
    const Look* lookOf(std::string_view source) const;
    bool isInModule(std::string_view source) const;
    /// The stack at which the compiled code changed it. Null if it did not.
    const Frames* writeTo(std::string_view source) const;
};

std::vector<Difference> differencesBetween(const Inputs& earlier, const Inputs& later);

}  // namespace unspool::logs
