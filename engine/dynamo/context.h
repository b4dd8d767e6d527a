// What every compile of one recording works with.
#pragma once

#include <optional>

#include "engine/backend/watcher.h"
#include "engine/capture/callers.h"
#include "engine/capture/codes.h"
#include "engine/capture/rule_trail.h"
#include "engine/capture/tables.h"
#include "engine/dynamo/compile_calls.h"
#include "engine/dynamo/disables.h"
#include "engine/dynamo/late_hooks.h"
#include "engine/dynamo/messages.h"

namespace unspool::dynamo {

using capture::RuleAnswer;
using capture::RuleTrails;

struct Context {
    Context(std::shared_ptr<capture::Tables> shared, std::shared_ptr<const Disables> applied,
            python::HookSet& backend_hooks)
        : tables(std::move(shared)), disables(std::move(applied)), backend(*tables, backend_hooks) {}

    std::shared_ptr<capture::Tables> tables;
    capture::RowWriter& writer = tables->writer;
    capture::Codes& codes = tables->codes;
    capture::Callers& callers = tables->callers;
    RuleTrails trails{writer};
    Messages messages;
    LateHooks late_hooks;
    std::shared_ptr<const Disables> disables;
    std::shared_ptr<const CompileCalls> compile_calls;
    backend::Watcher backend;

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
