// The closed sets of a recording. Their words are public: add to them, never rename one.
// Each set has `unknown`, which is what a word from a later release is read as.
#pragma once

#include "recorder/format/words.h"

namespace unspool {

UNSPOOL_WORDS(Outcome, not_seen, compiled, partly_compiled, inlined, in_graph, skipped, failed, unknown)

/// Where the tracer asked what to do with a function.
UNSPOOL_WORDS(Place, frame_entry, inlined_call, wrapped, call, unknown)

/// Worst first. Only a finding can be about `cost`.
UNSPOOL_WORDS(ProblemKind, error, wrong, skip, break_, recompile, hazard, cost, unknown)

// clang-format off
UNSPOOL_WORDS(Cause,
    unknown,
    // A function that was traced.
    traced, dont_skip_tracing, modelled, torch_operation, allow_in_graph, graph_break,
    // A function that is marked, or listed, for a treatment of its own.
    nonstrict_trace, constant_result, reordered, collective, triton_kernel, config_patch, polyfill,
    // A frame that was refused at its entry.
    rule, disabled, generator, no_tensor, recompile_limit, dispatch_mode, dynamo_disabled, already_running,
    special_method, generated_code,
    // A frame that was given up after tracing began.
    break_in_loop, break_in_block, cannot_resume, empty_graph, skip_frame, suppressed_error, not_replayable,
    // What the tracer could not get past.
    data_dependent, c_function, explicit_break, binding, user_exception, unsupported, tensor_error, constraint,
    backend_error, tracer_fault, trace_limit, interrupted,
    // What only an export fails on.
    fake_data, missing_kernel, unregistered_class, mutated_state, lowering_error,
    guard_failed,
    // An exception that left compiled code while it ran.
    raised_at_run,
    // Hazards.
    lru_cache, generator_escapes, frozen_value, leaked_fake, silently_fixed,
    // What `verify` finds, what is slow, and what shows only when the ranks of a job are compared.
    wrong_result, slow_compile, slow_run, ranks_differ,
    // Why a compiled object was never traced.
    never_called, bypassed, precompiled,
    // Answers about a function that has no verdict. These are never stored.
    never_offered, no_such_function)
// clang-format on

UNSPOOL_WORDS(CompileState, running, compiled, skipped, failed, interrupted, unknown)
UNSPOOL_WORDS(AttemptEnding, running, finished, restarted, abandoned, unknown)
UNSPOOL_WORDS(RunEnding, running, returned, yielded, raised, stopped, unknown)

UNSPOOL_WORDS(ValueKind, other, constant, tensor, symbol, sequence, mapping, set, object, function, generator, cell,
              lazy, exception, null, unknown)
UNSPOOL_WORDS(FunctionKind, none, user, nested, method, generator, context_manager, partial, wrapper, skipped, builtin,
              torch, in_graph, constant_result, reordered, collective, triton_kernel, config_patch, polyfill, unknown)

UNSPOOL_WORDS(NodeOp, placeholder, get_attr, call_function, call_method, call_module, output, unknown)
UNSPOOL_WORDS(RuleEffect, skip, inline_, in_graph, unknown)
UNSPOOL_WORDS(RuleResult, no_match, matched, not_applicable, unknown)
UNSPOOL_WORDS(BundleKind, guards, bytecode, guard_sources, terse_guards, sizes, phases, caches, kernels, code, remarks,
              settings, profile, failures, comparisons, tensors, timings, kernel_times, captures, exports,
              export_comparisons, quotes, unknown)

UNSPOOL_WORDS(EngineKind, unknown, dynamo, native, export_)
/// How far a graph has come: the tracer's own, AOTAutograd's two halves, Inductor's, and the code made from that.
UNSPOOL_WORDS(Stage, dynamo, forward, backward, optimised, code, unknown)

/// What a slot's key means, and what it holds. Stored as a number: append only.
enum class SlotKind : std::int32_t {
    local,      // of a frame; the key is a name
    cell,       // of a frame; the key is a name, and the value is a cell
    version,    // of a value that was realised or changed in place: its newer description
    contents,   // of a cell
    length,     // of a container; holds a count, not a value
    item,       // the key is a position
    key,        // of a mapping; the key is a position
    attribute,  // the key is a name; of a root frame, a global that the trace wrote
    seen,       // an attribute from outside the trace, as the trace read it
    turn,       // of a container; holds a count that is added to each position, modulo the limit of items
};

}  // namespace unspool
