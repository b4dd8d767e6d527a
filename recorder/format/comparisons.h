// What `verify` learned from comparing a compiled call with eager. Only what did not simply agree is stored.
#pragma once

#include "recorder/format/row.h"
#include "recorder/format/words.h"

namespace unspool {

/// `second_compile`: another compile of the same graphs was compared in place of the live code.
/// `not_compared`: nothing of the call was compared. `partly_compared`: the hindrance names a part that was not.
/// `branch`: it leaves other things behind than eager, because the program asks whether it is being compiled.
UNSPOOL_WORDS(Judgement, unknown, wrong, rounding, tie, second_compile, not_compared, partly_compared, branch)

// clang-format off
/// Why the live code, or a part of what it does, was not compared. Only older recordings have `iterator`,
/// `lazy_module` and `earlier_graph`.
UNSPOOL_WORDS(Hindrance, unknown, none, own_draws, cuda_graphs, other_draws, unrepeatable, eager_raised, no_gradients,
              iterator, distributed, tensor_kind, lazy_module, earlier_graph, transform, too_much_state, memory,
              own_fault, not_isolated, outside_sample, opaque, unseen_value, unseen_backward, tie, time, no_runtime, model_changed)
// clang-format on

/// How the caller gets to see a value. `state` is what the call left in an attribute, a global or a container.
UNSPOOL_WORDS(Role, unknown, result, write, state, gradient)

/// In what way it differs. `value` is of something that is not a tensor, and `failure` is a backward that raised.
/// `retained` is the gradient of a result, which the program asked for with `retain_grad` or a hook.
UNSPOOL_WORDS(Mismatch, unknown, elements, shape, dtype, device, aliasing, presence, value, failure, retained)

/// How the operations were arrived at:
/// `fewest`: compiled alone they show it, and without any one of them they do not.
/// `out_of_time`: compiled alone they show it, if there are any, but fewer might.
/// `departure`: it is the graph's first to compute what eager never did.
/// `only_live`: there are none, because another compile of the graph is right.
UNSPOOL_WORDS(Narrowing, unknown, none, fewest, out_of_time, departure, only_live)

/// `shared`: it also runs as plain Python in the compiled call. `own`: it does not.
/// `lost`: it does not, and it gives eager's first value that no graph computed.
/// `asks`: it asks whether it is being compiled. `blamed`: it has one of `nodes`.
UNSPOOL_WORDS(EagerLine, unknown, shared, own, lost, asks, blamed)

/// One to a part of a compile's `comparisons` bundle. The part is its number.
struct Comparison {
    int number = 0;       // from 1, in the recording
    CompileId compile{};  // none if another process compiled it, and then forked this one
    CallerId caller{};
    std::string function;    // that the program called
    std::int64_t call = 0;   // which call of the compiled function, from 1
    std::int64_t count = 1;  // of the calls that came to the same
    Judgement judgement{};
    Hindrance hindrance{};
    std::string detail;  // of the hindrance; for a tie, the operator

    Role role{};
    Mismatch mismatch{};
    std::string subject;  // "result[0]", "self.linear.weight"
    std::string dtype;
    std::int64_t wrong = 0, elements = 0;
    std::string index;            // of the worst element: "[2, 0]"
    std::string eager, compiled;  // its two values; or the two shapes or dtypes; or what each shares memory with
    std::string first_nan;        // the index of the first NaN that eager does not have
    std::int64_t others = 0;      // how many more values differ
    std::string closer;           // to the float64 reference: "eager", "compiled", or empty if that is not known

    /// "dynamo", "aot", "inductor", "backend" for any other, or "program" for its own branch. Empty if not found.
    /// For an export: "export", "decomposition", "onnx" or "inductor".
    std::string stage;
    std::string backend;  // its name
    Narrowing narrowing{};
    /// "sizes" or "memory": what has changed since the call that was compiled, if only that call's code shows it.
    /// "sharing": `nodes` show it only because their inputs share memory.
    /// "overwritten": the input that `detail` names was written to between the forward and the backward.
    std::string change;
    GraphId graph{};
    std::string nodes;            // for each its name, a colon and its operator, joined by commas
    std::int64_t operations = 0;  // in the whole graph
    /// A number in the graph, and what eager used in its place. Without the latter, it is a zero that the first of
    /// `nodes` takes, and that the second then divides by.
    std::string constant, eager_operand;
    /// The lines of `nodes` and, for a fault of Dynamo's, the user's lines that eager ran, in the order first reached.
    /// Each is a line of text with an `EagerLine`, the line's number, that of the line before it in its frame or 0, and
    /// the path.
    std::string eager_lines;
    std::string script;  // that shows the difference. It holds no tensor's data
    UNSPOOL_ROW("comparisons", number, compile, caller, function, call, count, judgement, hindrance, detail, role,
                mismatch, subject, dtype, wrong, elements, index, eager, compiled, first_nan, others, closer, stage,
                backend, narrowing, change, graph, nodes, operations, constant, eager_operand, eager_lines, script)
};

/// Under --keep-data: a piece of the file, as torch.save writes it, that holds the inputs of a comparison's script.
struct KeptData {
    int comparison = 0;
    std::string bytes;
    UNSPOOL_ROW("tensors", comparison, bytes)
};

}  // namespace unspool
