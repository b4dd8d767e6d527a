// A finding: one cause, with all the problems that it led to.
#pragma once

#include <string>
#include <vector>

#include "recorder/diagnosis/explanation.h"

namespace unspool {

// clang-format off
/// What a finding is about, which is finer than its cause. The words are public, and docs/findings.md has each.
UNSPOOL_WORDS(Topic,
    unknown,
    // What the tracer could not get past.
    branch, while_loop, assertion, random_branch, number_branch, scalar, logged_scalar, data_sized, data_operator,
    print, logging, warning, time, random, seed, numpy, extension, skipped_function, backward, autograd_grad, module_hook,
    tensor_hook, optimizer, scheduler, rnn, sparse, new_parameter, new_leaf, context_manager, control_flow, forbidden,
    missing_fake, disabled, explicit_break, unsupported,
    // Errors.
    exception, operands, numpy_operand, double_backward, donated_buffer, wrapper_prefix, tracer_fault,
    // Errors and hazards of an export, and sizes that were declared dynamic.
    constraint, narrowed_size, size_relation, data_guard, fake_data, unknown_input, unknown_output, mutation, lowering,
    export_failed, leaked_fake, automatic_size, refused_input, lost_range, export_raised,
    // Failures of the backend.
    backend, backend_limit, compiler, saved_inplace, wrong_fake, kernel_error, autograd_rule, no_derivative,
    own_backend, own_kernel, device_assert, overwritten_output,
    // What `verify` found.
    wrong_result, rounding, not_compared,
    // Slow compiles, and slow calls.
    unrolled_loop, repeated_block, slower_than_eager, cuda_graph_skipped, cuda_graph_recorded_again,
    // Distributed jobs.
    data_parallel, ranks_differ, collective_order,
    // Frames that were not compiled, and objects that were never traced.
    skipped_frame, never_called, bypassed, switched_off,
    // What changed at a recompile.
    size, size_one, size_condition, fixed_size, parameter_size, rank, stride, dtype, requires_grad, mode, inference_tensor, training,
    flag, number, attribute, key, constant, optimizer_setting, length, keys, new_object, type, hooks, aliasing,
    compiled_again, guard,
    // Hazards.
    frozen, late_hook, cached, generator)
// clang-format on

struct Cost {
    int graphs = 0;                       // that were made because of it, or that it cut short
    int recompiles = 0;                   // among its problems
    double seconds = 0;                   // of the compiles that would not have happened without it
    std::vector<std::string> uncompiled;  // the functions that run as plain Python because of it
};

struct Finding {
    std::string id;  // the same in every run, on every machine, wherever the line has moved
    ProblemKind kind{};
    Cause cause{};
    Topic topic{};
    SourceLine at;
    StepId step{};
    std::string function;
    bool expected = false;  // there is nothing to mend
    bool reached_limit = false;
    std::string stage;  // of a wrong result or a backend's failure: "dynamo", "aot" or "inductor"
    Cost cost;
    CompileId entry{};                // of the function that the program called, under which it happened
    std::vector<ProblemRow> showing;  // the first few problems that show the cause itself. The first tells it best
    std::vector<ProblemId> problems;  // all of them, with those that it led to
    int most_recompiles = 0;          // of any one function
    std::string parent = {};          // the id of the break that made the piece of a function in which it happened
    SourceLine side_call = {};        // a call of the user's that holds all its breaks, and whose result is dropped
    int weight = 0;                   // ranks it among findings of its class

    const ProblemRow& lead() const { return showing.front(); }
};

/// Worst first: errors, wrong results, then by cost, and the expected ones last.
const std::vector<Finding>& findingsOf(const Recording& recording);
/// Null for a problem that is folded away.
const Finding* findingWith(const Recording& recording, ProblemId problem);
/// One problem, as if it were all that its cause led to.
Finding findingOfOne(const Recording& recording, const Problem& problem);
/// Those that the other recording does not have.
std::vector<const Finding*> findingsOnlyIn(const Recording& recording, const Recording& other);
/// Sorts worse before milder.
std::pair<int, int> severityOf(const Finding& finding);
/// For one of `findingsOf`.
const Explanation& explain(const Recording& recording, const Finding& finding);

}  // namespace unspool
