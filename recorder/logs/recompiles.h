// Says what changed at a recompile, from PyTorch's reasons and from the guards of the two compiles.
#pragma once

#include <list>

#include "recorder/logs/guards.h"
#include "recorder/logs/places.h"

namespace unspool::logs {

/// One for each earlier graph, the latest first.
std::vector<std::string> reasonsIn(std::string_view payload);

class Recompiles {
public:
    explicit Recompiles(Places& places) : places_(places) {}

    void compiled(const CompileRow& row, const Trace& trace, Inputs inputs);
    /// None if this is no recompile. PyTorch 2.4 logs no reasons.
    std::optional<ProblemRow> explain(const CompileRow& row, const std::vector<std::string>& reasons,
                                      const Inputs& now);

private:
    struct Earlier {
        CompileId compile{};
        std::string label;
        Trace trace;
        Inputs inputs;
    };

    void describe(Change& change, const Earlier& earlier, const Inputs& now, std::string_view reason) const;
    std::optional<Placed> placeOfGuard(Earlier& earlier, const std::string& source, std::string_view reason);

    Places& places_;
    std::list<Earlier> earlier_;  // the latest first
    std::size_t looks_ = 0;
};

}  // namespace unspool::logs
