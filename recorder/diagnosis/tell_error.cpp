// The explanation of a finding that raised: in the program, in the tracer or in the backend.

#include <algorithm>

#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/finding_teller.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/operands.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

constexpr std::size_t longest_words = 600;

/// Strict export knows the model's inputs only by their positions.
std::string withInputsNamed(std::string_view words) {
    constexpr std::string_view internal = "flat_args[";
    auto text = plainName(std::string(words));
    for (auto at = text.find(internal); at != std::string::npos; at = text.find(internal))
        text.replace(at, internal.size(), "inputs[");
    return text;
}

/// "TypeError: bad" for `TypeError("bad")`.
std::string fromRepr(std::string_view repr) {
    const auto open = repr.find('(');
    if (open == std::string_view::npos || repr.size() < open + 4) return std::string(repr);
    auto words = repr.substr(open + 1, repr.rfind(')') - open - 1);
    if (words.size() > 1 && contains("'\"", words.substr(0, 1))) words = words.substr(1, words.size() - 2);
    return formatted("{}: {}", repr.substr(0, open), words.substr(0, words.find("\\n")));
}

/// The exception that the program would see, out of the tracer's words around it.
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
    return sentence(cut(words.substr(0, words.find(", but expected one of")), longest_words, "…"));
}

/// The one that left the compiled call, if any did.
const ProblemRow& lastWord(const Finding& finding) {
    const auto raised = std::ranges::find(finding.showing, Cause::raised_at_run, &ProblemRow::cause);
    return raised == finding.showing.end() ? finding.lead() : *raised;
}

void citeCall(FindingTeller& teller) {
    const auto is_own_call = [&](const Site& each) {
        // While a graph runs, the function that it came from stands at its first line.
        const auto code = teller.recording.sourceAt(each.at);
        return each.owner == Owner::user && !given(each.step) && &each != teller.origin && !code.starts_with('@') &&
               !code.starts_with("def ");
    };
    const auto call = std::ranges::find_if(teller.path, is_own_call);
    if (call != teller.path.end()) teller.citeAll({call->at}, "your call");
}

void tellNumpyOperand(FindingTeller& teller) {
    std::string name;
    for (const auto& each : operandsAt(teller.recording, teller.origin->step)) {
        if (auto source = numpySourceOf(teller.recording, each); !source.empty()) name = std::move(source);
    }
    teller.told.notes.push_back(
        formatted("An operand comes from {}, which is a NumPy value. The tracer treats that as an array, where the "
                  "call needs a plain number.",
                  name));
    teller.citeAll(usersLinesAssigning(teller.recording, teller.usersFile(), lastNameIn(name)),
                   "assigns " + lastNameIn(name));
    teller.told.advice = formatted("Make {} a Python number, with int() or float(), before the compiled call.", name);
}

void tellRaise(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto& last = lastWord(teller.finding);
    const auto words = exceptionOf(last);
    const bool fails = teller.finding.kind == ProblemKind::error;
    auto& told = teller.told;
    told.headline =
        formatted("{} {} {}", last.context == "backward" ? "The backward of compiled code" : teller.subject(),
                  fails ? "raises" : "raises, when it is traced,", words);
    if (!fails) {
        const auto& lost = teller.finding.cost.uncompiled;
        told.headline +=
            lost.empty() ? " The graph breaks there." : formatted(" That leaves {} uncompiled.", listed(lost));
    }
    teller.citeOrigin(last.context == "backward" ? "runs the backward" : "raises it");
    const auto step = teller.origin == nullptr ? StepId{} : teller.origin->step;
    if (teller.finding.topic == Topic::numpy_operand) return tellNumpyOperand(teller);
    const bool by_none = given(step) && contains(words, "None") && citeNone(recording, teller, step);
    if (given(step) && !by_none && teller.finding.topic == Topic::operands) citeTensors(recording, teller, step);
    citeCall(teller);
    if (!fails) {
        told.advice =
            "No exception left the compiled call, so it is caught, or raised only for the tracer's stand-ins. Move the "
            "line into a function under torch.compiler.disable.";
        return;
    }
    const auto* mend = by_none ? "Pass a value in place of the None."
                       : contains(words, "torch.cond")
                           ? "Make both branches return as many tensors, with the same ranks, dtypes and devices."
                       : teller.finding.topic == Topic::operands
                           ? "Give the operation operands whose shapes, dtypes and devices fit."
                       : teller.isInLibrary() ? "Change what your call passes, or how the model is set up."
                       : teller.finding.cause == Cause::binding ? "Fix the call's arguments."
                                                                : "Fix what the message names.";
    told.advice = joinedSentences({mend, try_uncompiled});
}

void tellDoubleBackward(FindingTeller& teller) {
    teller.told.headline =
        "The program takes a gradient of a gradient through compiled code, and PyTorch cannot run a compiled backward "
        "twice over: " +
        exceptionOf(teller.lead);
    teller.citeOrigin("runs the second backward");
    const auto keeps = [](std::string_view code) { return contains(code, "create_graph=True"); };
    teller.citeAll(usersLinesWhere(teller.recording, teller.usersFile(), keeps),
                   "asks for a gradient that can be differentiated");
    teller.told.advice =
        "Call the uncompiled function where its gradient is taken with create_graph=True, or compile it with "
        "backend=\"eager\".";
}

void tellDonatedBuffer(FindingTeller& teller) {
    teller.told.headline =
        "A compiled backward was run with retain_graph or create_graph, but it was built to reuse its saved tensors' "
        "memory: " +
        exceptionOf(teller.lead);
    teller.citeOrigin("runs the backward");
    teller.told.advice = "Set torch._functorch.config.donated_buffer = False before the first compiled call.";
}

void tellWrapperPrefix(FindingTeller& teller) {
    teller.told.headline = formatted(
        "The program died of a name that begins with _orig_mod., which torch.compile's wrapper puts before each name "
        "in a module's state_dict: {}",
        sentence(cut(teller.lead.message.text, longest_words / 2, "…")));
    teller.citeOrigin("raises it");
    const auto saves = [](std::string_view code) { return contains(code, ".state_dict()"); };
    const auto wraps = [](std::string_view code) { return contains(code, "torch.compile("); };
    teller.citeAll(usersLinesWhere(teller.recording, teller.usersFile(), saves), "takes a state_dict");
    teller.citeAll(usersLinesWhere(teller.recording, teller.usersFile(), wraps, 1), "makes a wrapper");
    teller.told.advice =
        "Compile the module in place with model.compile(), which keeps its names, or save and load through "
        "model._orig_mod.";
}

/// A constraint that fails though no size was fixed.
void tellNarrowedRange(FindingTeller& teller) {
    // The exception that reaches the program has the inputs' own names, and PyTorch's suggestions.
    const auto& died_of = teller.recording.facts().died_of;
    const auto& words = contains(died_of, "Not all values") ? died_of : teller.lead.message.text;
    teller.told.headline =
        formatted("Compiling {} failed, because its graph holds for only some of the declared sizes. {}",
                  teller.entry(), sentence(withInputsNamed(between(words, "  - ", "\n"))));
    teller.citeOrigin(given(teller.origin == nullptr ? StepId{} : teller.origin->step) ? "ends the trace"
                                                                                       : "makes the call");
    teller.told.notes.emplace_back("The line that added that guard was not recorded.");
    const auto fixes = between(words, "Suggested fixes:\n", "\n\n");
    teller.told.advice =
        fixes.empty() ? "Declare only sizes that satisfy the guard." : "PyTorch suggests: " + sentence(fixes);
}

void tellByCause(FindingTeller& teller) {
    const auto& facts = teller.recording.facts();
    const auto cause = teller.finding.cause;
    teller.told.headline = formatted("Compiling {} failed, {}: {}", teller.entry(), because(teller.recording, cause),
                                     exceptionOf(teller.lead));
    if (teller.finding.kind != ProblemKind::error) {
        teller.told.notes.push_back(formatted("{}, and {} runs uncompiled.",
                                              teller.settings.isOn("suppress_errors")
                                                  ? "The setting suppress_errors hid it"
                                                  : "PyTorch went on without a word",
                                              teller.entry()));
    }
    teller.citeOrigin(cause == Cause::backend_error ? "ends the graph that the backend was given" : "stops the tracer");
    if (given(teller.lead.step) && cause != Cause::backend_error) {
        const auto problem = problemOf(teller.recording, teller.lead);
        ExplanationBuilder detail(teller.recording);
        detail.citeStop(problem, {});
        for (const auto& each : detail.told.evidence) {
            const auto remark = std::string_view(each.remark).substr(each.remark.starts_with("; ") ? 2 : 0);
            if (!remark.empty() && ownerOf(teller.recording, each.at) != Owner::torch)
                teller.cite(each.at, withInputsNamed(remark), each.step);
        }
        std::ranges::move(detail.told.notes, back_inserter(teller.told.notes));
    }
    teller.told.advice = adviceFor(cause, facts);
    if (cause == Cause::constraint) {
        const auto marks = usersLinesWhere(teller.recording, teller.usersFile(),
                                           [](std::string_view code) { return containsName(code, "mark_dynamic"); });
        teller.citeAll(marks, "declares a size dynamic");
        if (!marks.empty())
            teller.told.advice =
                "Use torch._dynamo.maybe_mark_dynamic, which lets the size be fixed, or also mark_dynamic each size "
                "that must equal it.";
    }
    citeCall(teller);
}

}  // namespace

void tellError(FindingTeller& teller) {
    switch (teller.finding.topic) {
        case Topic::double_backward: return tellDoubleBackward(teller);
        case Topic::donated_buffer: return tellDonatedBuffer(teller);

        case Topic::wrapper_prefix: return tellWrapperPrefix(teller);
        case Topic::narrowed_size:
        case Topic::size_relation:
        case Topic::constraint:
            if (teller.lead.guard.empty() && contains(teller.lead.message.text, "Not all values"))
                return tellNarrowedRange(teller);
            return tellByCause(teller);
        case Topic::backend:
        case Topic::tracer_fault: return tellByCause(teller);
        default: return tellRaise(teller);
    }
}

}  // namespace unspool
