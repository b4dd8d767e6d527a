#include "recorder/diagnosis/causes.h"

namespace unspool {
namespace {

struct Wording {
    std::string_view phrase, advice;
};

Wording wordingOf(Cause cause) {
    switch (cause) {
        case Cause::unknown: return {"an unknown reason", ""};
        case Cause::traced: return {"ordinary tracing", ""};
        case Cause::dont_skip_tracing: return {"dont_skip_tracing", ""};
        case Cause::modelled: return {"the tracer's own model of it", ""};
        case Cause::torch_operation: return {"a tensor operation", ""};
        case Cause::allow_in_graph: return {"allow_in_graph", ""};
        case Cause::graph_break: return {"a graph break", ""};
        case Cause::nonstrict_trace: return {"nonstrict_trace", ""};
        case Cause::constant_result: return {"assume_constant_result", ""};
        case Cause::reordered: return {"reorderable_logging_functions", ""};
        case Cause::collective: return {"a collective's functional form", ""};
        case Cause::triton_kernel: return {"a Triton kernel", ""};
        case Cause::config_patch: return {"patch_dynamo_config", ""};
        case Cause::polyfill: return {"a stand-in written in Python", ""};
        case Cause::rule:
            return {"a skip rule", "Make the call outside the compiled function, and pass its result in."};
        case Cause::disabled:
            return {"torch.compiler.disable", "Remove the disable, or make the call outside the compiled function."};
        case Cause::generator:
            return {"it is a generator", "Compile an ordinary function that does the work between the yields."};
        case Cause::no_tensor: return {"it has no tensor to work on", ""};
        case Cause::recompile_limit: return {"the recompile limit", "Stop the recompiles, or raise the limit."};
        case Cause::dispatch_mode:
            return {"an active TorchDispatchMode", "Call the compiled function outside the mode."};
        case Cause::dynamo_disabled:
            return {"Dynamo being switched off",
                    "Unset TORCH_COMPILE_DISABLE, TORCHDYNAMO_DEBUG_FUNCTION and torch._dynamo.config.disable."};
        case Cause::already_running: return {"it began before Dynamo was on", ""};
        case Cause::special_method:
            return {"it is a special method that Dynamo never compiles on its own",
                    "Move its tensor work into an ordinary function."};
        case Cause::generated_code: return {"it is generated code", "Put the code in a function, and call that."};
        case Cause::break_in_loop:
            return {"a graph break in a loop",
                    "Move the break out of the loop, or compile the loop's body as a function instead."};
        case Cause::break_in_block: return {"a graph break in a block", "Move the break out of the block."};
        case Cause::cannot_resume:
            return {"a graph break that tracing cannot resume after",
                    "Remove the break, or move it out of the function."};
        case Cause::empty_graph: return {"it does no tensor operation", ""};
        case Cause::skip_frame: return {"a call of skip_frame", "Remove the skip_frame call."};
        case Cause::suppressed_error:
            return {"an error that suppress_errors hid",
                    "Switch torch._dynamo.config.suppress_errors off to see the error, and fix that."};
        case Cause::not_replayable:
            return {"an object that outlives the trace and cannot be made again",
                    "Make the object outside the compiled function, or finish with it inside."};
        case Cause::data_dependent:
            return {"a use of a tensor's value in Python",
                    "Keep the value in a tensor: use torch.where, or torch.cond for a branch."};
        case Cause::c_function:
            return {"a call of a built-in function that cannot be traced",
                    "Make the call outside the compiled function."};
        case Cause::explicit_break: return {"a call of graph_break", "Remove the graph_break call."};
        case Cause::binding: return {"a call whose arguments do not fit the function", "Fix the call's arguments."};
        case Cause::user_exception:
            return {"an exception that the program raises",
                    "Fix the exception, or catch it inside the compiled function."};
        case Cause::unsupported:
            return {"something that the tracer does not support", "Move it out of the compiled function."};
        case Cause::tensor_error:
            return {"a tensor operation that fails", "Fix the operands' shapes, dtypes or devices."};
        case Cause::constraint:
            return {"a size that was declared dynamic and is not",
                    "Change the line that fixes the size, or do not declare that size dynamic."};
        case Cause::backend_error:
            return {"an error in the backend",
                    "Try backend=\"eager\". If that works, export the graph and report it to the backend."};
        case Cause::tracer_fault:
            return {"a crash inside PyTorch's tracer",
                    "If the function runs uncompiled, this is a fault in PyTorch, not in your code: upgrade PyTorch, "
                    "or report it."};
        case Cause::trace_limit:
            return {"the limit on a trace's depth or steps",
                    "Compile a smaller part, such as the body of the loop or of the recursion."};
        case Cause::interrupted: return {"an interruption", ""};
        case Cause::guard_failed: return {"a failed guard", "Keep it the same between calls."};
        case Cause::lru_cache:
            return {"a look through lru_cache",
                    "Call the cached function outside the compiled one, and pass its result in."};
        case Cause::generator_escapes:
            return {"a generator that escapes", "Make the generator outside the compiled function."};
        case Cause::frozen_value:
            return {"a value that was frozen into the trace",
                    "Make the call outside the compiled function, and pass its result in."};
        case Cause::fake_data:
            return {"a use of a tensor's data, which export does not have", "Use torch's own operations in its place."};
        case Cause::missing_kernel:
            return {"an operator with no fake kernel", "Give it one with torch.library.register_fake."};
        case Cause::unregistered_class:
            return {"an input or output of a class that export does not know",
                    "Pass and return its tensors, or register the class."};
        case Cause::mutated_state:
            return {"a change to the model's own state", "Register the tensor as a buffer, and change it in place."};
        case Cause::lowering_error:
            return {"an operation that could not be lowered", "Write the line with other operations."};
        case Cause::leaked_fake: return {"a fake tensor that outlives the export", "Skip the store while exporting."};
        case Cause::silently_fixed: return {"an automatic size that was fixed", "Change the line that fixes the size."};
        case Cause::wrong_result:
            return {"a result that differs from eager's", "Keep the lines out of the compiled function."};
        case Cause::slow_compile: return {"a large graph", "Compile only the part that repeats."};
        case Cause::slow_run: return {"compiled calls that are slow", "See where their time goes, with unspool cost."};
        case Cause::ranks_differ: return {"ranks that compile different things", "Make every rank take one path."};
        case Cause::raised_at_run: return {"an exception that left compiled code", "Fix the exception."};
        case Cause::never_called: return {"it was never called", "Call the object that torch.compile returned."};
        case Cause::bypassed: return {"another method was called in its place", "Compile that method."};
        case Cause::precompiled: return {"a precompile cache served it", ""};
        case Cause::never_offered: return {"it was never offered to the tracer", ""};
        case Cause::no_such_function: return {"no such function", ""};
    }
    return {};
}

/// Where Dynamo's wording would name a setting, or a culprit, that the native engine does not have.
Wording wordingOf(Cause cause, const Facts& facts) {
    const auto usual = wordingOf(cause);
    if (facts.byDynamo()) return usual;
    if (cause == Cause::tracer_fault) {
        return {"a crash inside the tracer",
                "If the function runs uncompiled, this is a fault in the tracer, not in your code: report it, with "
                "the recording."};
    }
    if (cause == Cause::recompile_limit) return {usual.phrase, "Stop the recompiles."};
    return usual;
}

}  // namespace

std::string_view phraseFor(Cause cause, const Facts& facts) {
    return wordingOf(cause, facts).phrase;
}

std::string_view adviceFor(Cause cause, const Facts& facts) {
    return wordingOf(cause, facts).advice;
}

}  // namespace unspool
