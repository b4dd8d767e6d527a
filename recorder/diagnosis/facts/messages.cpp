#include "recorder/diagnosis/facts/messages.h"

#include <algorithm>
#include <regex>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/plain_name.h"
#include "recorder/replay/rewrite.h"

namespace unspool {
namespace {

constexpr std::size_t longest_message = 600;

/// In lower case. Any of those that "|" splits is enough.
std::string_view phrasesOf(Sign sign) {
    switch (sign) {
        case Sign::branching: return "branching|jump|control flow|branch on";
        case Sign::data_sized: return "dynamic shap";
        case Sign::bool_operator: return "aten.equal|aten.allclose";
        case Sign::undecided: return "could not guard on";
        case Sign::needs_integer: return "extract specialized integer";
        case Sign::list_of_floats: return "non-integer";
        case Sign::no_meta_kernel: return "no meta kernel";
        case Sign::not_reorderable: return "reorder a debugging function|can't actually be reordered";
        case Sign::side_effect: return "side effect";
        case Sign::skipped: return "marked as skipped";
        case Sign::failed_resume: return "generator reconstruction with mutations";
        case Sign::break_by_backend: return "adding a graph break";
        case Sign::reads_scalar: return "_local_scalar_dense";
        case Sign::selects_nonzero: return "aten.nonzero";
        case Sign::unknown_output: return "encountered unrecognized type|pytree-flattenable";
        case Sign::double_backward: return "double backward";
        case Sign::donated_buffer: return "donated buffer";
        case Sign::type_error: return "typeerror";
        case Sign::none: return "nonetype| none|(none|=none";
        case Sign::cond: return "torch.cond";
        case Sign::symbolic_value: return "symint|symfloat|symbool|symnodevariable";
        case Sign::fake_operand: return "got faketensor";
        case Sign::narrowed_range: return "not all values";
        case Sign::accumulated_limit: return "accumulated";
        case Sign::complex_input: return "complex-valued";
        case Sign::needs_backward: return "register_autograd";
        case Sign::late_gpu_error: return "cuda error";
        case Sign::out_of_bounds: return "out of bounds";
        case Sign::numpy_array: return "numpy|__array__";
        case Sign::wrapper_prefix: return "_orig_mod.";
        case Sign::overwritten_output: return "output of cudagraphs";
        case Sign::needs_tuple: return "`args` to be a tuple";
        case Sign::needs_module: return "`mod` to be an instance";
        case Sign::other_structure: return "mismatch between the structure|top-level keys must be";
        case Sign::other_arguments:
            return "too many positional arguments|missing a required argument|unexpected keyword argument";
        case Sign::refused_input: return "error: guard failed: |error: expected input at ";
    }
    return {};
}

/// "TypeError: bad" for `TypeError("bad")`.
std::string fromRepr(std::string_view repr) {
    const auto open = repr.find('(');
    if (open == std::string_view::npos || repr.size() < open + 4) return std::string(repr);
    auto words = repr.substr(open + 1, repr.rfind(')') - open - 1);
    if (words.size() > 1 && contains("'\"", words.substr(0, 1))) words = words.substr(1, words.size() - 2);
    return formatted("{}: {}", repr.substr(0, open), words.substr(0, words.find("\\n")));
}

}  // namespace

Signs::Signs(std::string_view message) {
    constexpr std::size_t most_read = 2000;
    words_ = lowered(message.substr(0, std::min(message.find("Hint:"), most_read)));
}

Signs::Signs(const ProblemRow& problem) : Signs(problem.message.text) {
    words_ += "\n" + Signs(problem.context).words_ + "\n" + Signs(problem.title).words_;
}

bool Signs::has(Sign sign) const {
    return std::ranges::any_of(split(phrasesOf(sign), '|'),
                               [&](std::string_view each) { return contains(words_, each); });
}

std::string nameIn(const ProblemRow& problem, Named what) {
    const std::string_view message = problem.message.text;
    const auto either = [](std::string_view first, std::string_view second) {
        return std::string(first.empty() ? second : first);
    };
    switch (what) {
        case Named::operation: return either(between(problem.context, "aten.", "."), between(message, "aten.", "."));
        case Named::condition:
            return std::string(
                trimmed(between(between(message, "data-dependent expression ", "\n"), "", " (unhinted")));
        case Named::context_manager: return std::string(between(problem.explanation, "`", "`"));
        case Named::attribute: return std::string(between(problem.explanation, "Attribute '", "'"));
        case Named::callee: return std::string(between(problem.context, "qualname: ", ","));
        case Named::ufunc: return std::string(between(problem.context, "<ufunc '", "'"));
        case Named::output_class: return either(between(message, "Variable(", ")"), between(message, "<class '", "'"));
        case Named::custom_operator:
            return either(between(message, "CustomOpDef(", ")"), between(problem.title, "", ": "));
    }
    return {};
}

std::string inUsersWords(std::string_view text) {
    static const std::vector<Rewrite> rewrites{
        {"torch._dynamo.variables.", R"(torch\._dynamo\.variables\.\w+\.)", ""},
        {"`<class ", R"(`<class '([\w.]+)'>`)", "`$1`"},
        {"<", R"(<(?:built-in method|built-in function|function) ([\w.]+)[^<>]*>)", "$1"},
        {" at 0x", R"( at 0x[0-9a-f]+)", ""},
        {"SymNodeVariable", R"(\bSymNodeVariable(\(\))?)", "a dynamic number"},
        {"TensorVariable", R"(\bTensorVariable(\(\))?)", "a tensor"},
        {"Variable(", R"(\b[A-Z]\w+Variable\((?:\w+: )?([^()]+)\))", "$1"},
        {"Variable", R"(\b[A-Z]\w+Variable\b(\(\))?)", "an object"},
        {"VariableTracker", R"( without VariableTracker model)", ""},
        {"VariableTracker", R"(\bVariableTracker\b)", "value"},
        {"___stack", R"(\b___stack\d+)", "(a value from before a break)"},
        {"zuf", R"(\bzuf\d+\b)", "(a number read from a tensor)"},
        {"flat_args[", R"(\bflat_args\[)", "inputs["},  // strict export knows the inputs only by their positions
        {"HOP: ", R"(\bHOP: )", ""},
    };
    auto words = plainName(std::string(text));
    for (const auto& each : rewrites) each.applyTo(words);
    return words;
}

std::string exceptionOf(const ProblemRow& row) {
    const std::string_view message = row.message.text;
    std::string words;
    if (row.cause == Cause::raised_at_run) {
        words = formatted("{}: {}", row.exception, message.substr(0, message.find("\n\n")));
    } else if (contains(message, "raised exception ")) {
        words = fromRepr(between(message, "raised exception ", "\n"));
    } else if (contains(message, "): got ")) {
        words = fromRepr(between(message, "): got ", "\n"));
    } else if (row.context.starts_with("TypeError <")) {
        words = formatted("TypeError: {}", between(row.context, ">: ", "\n"));
    } else if (message.starts_with("backend=") || message.starts_with("Failed running")) {
        words = between(message, ":\n", "\n");
    } else {
        const bool is_break = row.exception == "Unsupported" || row.exception.empty();
        words = joinedSentences(
            {is_break ? sentence(row.title)
                      : formatted("{}: {}", row.exception,
                                  plainName(row.title.substr(0, row.title.find(" For more information")))),
             std::string(firstLine(row.explanation))});
    }
    return sentence(inUsersWords(cut(between(words, "", ", but expected one of"), longest_message, "…")));
}

std::string exportErrorOf(const ProblemRow& problem) {
    const auto words = cut(between(firstLine(problem.message.text), "", " For more information"), longest_message, "…");
    return sentence(inUsersWords(problem.exception.empty() ? words : formatted("{}: {}", problem.exception, words)));
}

std::string reasonOf(const ProblemRow& problem) {
    const auto reason = firstLine(problem.explanation);
    const bool says_more = !reason.empty() && reason != "Dynamo does not support this.";
    const auto words =
        sentence(inUsersWords(!says_more                     ? problem.title
                              : problem.title.ends_with(':') ? std::string(reason)
                                                             : formatted("{} {}", sentence(problem.title), reason)));
    return words.empty() ? "it gave no reason" : words.substr(0, words.size() - 1);
}

RefusedInput refusedInputIn(std::string_view message) {
    static const std::regex older(
        R"(Expected input at \*(?:kwargs\['(\w+)'\]|(\S+?))\.shape\[(\d+)\] to be ([^,]+),.*)");
    static const std::regex size(R"([\w\[\]'.]+?\.size\(\d+\))");
    const auto line =
        cut(firstLine(message.substr(std::min(message.find(": ") + 2, message.size()))), longest_message, "…");
    RefusedInput refused{
        plainName(std::regex_replace(line.starts_with("Guard failed: ") ? std::string(between(line, ": ", "\n")) : line,
                                     older, "$1$2.size($3) is $4"))};
    if (std::smatch found; std::regex_search(refused.condition, found, size)) refused.size = found.str();
    refused.refuses_one = refused.condition.ends_with(" != 1");
    return refused;
}

std::vector<Hint> hintsOf(const ProblemRow& problem) {
    static const std::regex setting(R"(_dynamo\.config\.(\w+) ?= ?(True|False))");
    std::vector<Hint> hints;
    for (const auto each : split(problem.hints, hint_separator)) {
        Hint hint{sentence(inUsersWords(cut(each, longest_message, "…"))), {}, {}};
        if (std::smatch found; std::regex_search(hint.text, found, setting)) {
            hint.setting = found[1];
            hint.value = found[2];
        } else if (!contains(each, "config.") &&
                   containsAny(lowered(each), {"an issue", "report", "fundamental", "may be possible", "in eager",
                                               "earlier graph break", "dynamo bug", "avoid calling"})) {
            continue;
        }
        hints.push_back(std::move(hint));
    }
    return hints;
}

std::string firstViolationIn(std::string_view message) {
    return sentence(inUsersWords(cut(between(message, "\n  - ", "\n"), longest_message, "…")));
}

std::string suggestedFixesIn(std::string_view message) {
    std::string fixes;
    for (const auto line : split(between(message, "Suggested fixes:\n", "\n\n"), '\n'))
        fixes += formatted("{}{}", fixes.empty() ? "" : "; ", trimmed(line));
    return sentence(cut(fixes, longest_message / 2, "…"));
}

}  // namespace unspool
