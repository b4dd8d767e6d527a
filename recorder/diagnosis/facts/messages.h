// PyTorch's messages, as facts. No rule reads one itself.
#pragma once

#include <optional>

#include "recorder/diagnosis/finding.h"

namespace unspool {

/// Something that a message can say.
enum class Sign : std::uint8_t {
    branching,
    data_sized,
    bool_operator,   // torch.equal or torch.allclose
    undecided,       // a condition on a number that was read from a tensor
    needs_integer,   // the same, for the number itself
    list_of_floats,  // tolist() of a tensor that holds no integers
    no_meta_kernel,
    not_reorderable,
    side_effect,
    skipped,
    failed_resume,  // the state at a break could not be rebuilt
    break_by_backend,
    reads_scalar,
    selects_nonzero,
    unknown_output,
    double_backward,
    donated_buffer,
    type_error,
    none,
    cond,
    symbolic_value,
    fake_operand,
    narrowed_range,
    accumulated_limit,
    complex_input,
    needs_backward,
    late_gpu_error,
    out_of_bounds,
    numpy_array,
    wrapper_prefix,
    overwritten_output,
    needs_tuple,  // of an export's examples
    needs_module,
    other_structure,  // of dynamic_shapes
    other_arguments,  // than forward takes
    refused_input,    // by an exported program
};

/// What one message says before its hints. A problem's title and context count too.
class Signs {
public:
    explicit Signs(std::string_view message);
    explicit Signs(const ProblemRow& problem);

    bool has(Sign sign) const;

private:
    std::string words_;
};

template <class Message>
bool says(const Message& message, Sign sign) {
    return Signs(message).has(sign);
}

/// Something that a message can name.
enum class Named : std::uint8_t {
    operation,
    condition,
    context_manager,
    attribute,
    callee,
    ufunc,
    output_class,
    custom_operator
};

/// Empty if it does not.
std::string nameIn(const ProblemRow& problem, Named what);

/// Its number in PyTorch's registry of graph breaks. None before PyTorch 2.9, and for other engines.
std::optional<int> breakIdOf(const ProblemRow& problem);
/// The topic of the break's id. For a general id, or none, that of a known phrase.
std::optional<Topic> topicNamedBy(const ProblemRow& problem);

/// Without the tracer's classes, and its names for the program's values.
std::string inUsersWords(std::string_view text);
/// The exception that the program would see, as a sentence, out of the tracer's words around it.
std::string exceptionOf(const ProblemRow& problem);
/// The first line of an export's exception, as a sentence.
std::string exportErrorOf(const ProblemRow& problem);
/// Why the tracer stopped, without a full stop.
std::string reasonOf(const ProblemRow& problem);

/// What an exported program said of an input that it refused.
struct RefusedInput {
    std::string condition;  // that the input fails: "x.size(0) == 2"
    std::string size;       // the first that the condition names: "x.size(0)", or "args[0].size(0)" before PyTorch 2.9
    bool refuses_one = false;  // the condition sets a size of 1 apart from larger ones
};
RefusedInput refusedInputIn(std::string_view message);

struct Hint {
    std::string text;
    std::string setting, value;  // of torch._dynamo.config, if it names one
};

/// Those that are about this break, and not about breaks in general.
std::vector<Hint> hintsOf(const ProblemRow& problem);
/// Of violated constraints: the first, and PyTorch's fixes on one line. Each may be empty.
std::string firstViolationIn(std::string_view message);
std::string suggestedFixesIn(std::string_view message);

}  // namespace unspool
