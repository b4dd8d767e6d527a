// What every compile of one recording works with.
#pragma once

#include <optional>

#include "engine/capture/codes.h"
#include "engine/dynamo/disables.h"
#include "engine/dynamo/rule_trail.h"

namespace unspool::dynamo {

struct Context {
    Context(std::shared_ptr<Sink> sink, std::shared_ptr<const Disables> applied)
        : ledger(std::move(sink)), disables(std::move(applied)) {}

    capture::Ledger ledger;
    capture::Codes codes{ledger};
    RuleTrails trails{ledger};
    std::shared_ptr<const Disables> disables;

    /// Makes `verdict` say that `disable` decided, whether recursively, and where it was applied if that was seen.
    void markDisabled(VerdictRow& verdict, python::Handle function, std::optional<bool> recursive) {
        if (const auto* application = disables->find(function)) {
            const auto line = codes.line(application->path, application->line);
            verdict.file = line.file;
            verdict.line = line.number;
            verdict.note = "applied";
            recursive = application->recursive;
        }
        verdict.cause = Cause::disabled;
        verdict.trail = trails.ofMark("disable", RuleEffect::skip,
                                      !recursive   ? ""
                                      : *recursive ? "recursive"
                                                   : "not recursive");
    }
};

}  // namespace unspool::dynamo
