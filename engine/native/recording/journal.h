// What all native traces of one recording share.
#pragma once

#include "engine/capture/codes.h"
#include "engine/capture/rule_trail.h"

namespace unspool::native {

struct Journal {
    explicit Journal(std::shared_ptr<capture::Ledger> shared) : kept(std::move(shared)) {}

    std::shared_ptr<capture::Ledger> kept;
    capture::Ledger& ledger = *kept;
    /// Apart from the other engine's, which stores Dynamo's edited instructions for the same code.
    capture::Codes codes{ledger};
    capture::RuleTrails trails{ledger};
    /// For each function compiled, its number and its compiles so far.
    std::unordered_map<CodeId, std::pair<std::size_t, std::vector<CompileId>>> compiles;
};

}  // namespace unspool::native
