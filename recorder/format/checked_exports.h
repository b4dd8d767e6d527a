// What `verify` tried on an exported model, and what a comparison of one has besides its `Comparison`.
#pragma once

#include "recorder/format/row.h"
#include "recorder/format/words.h"

namespace unspool {

/// An ExportedProgram: as export made it, after run_decompositions, or read back from a file. Then an ONNX model, and
/// an AOTInductor package.
UNSPOOL_WORDS(ExportForm, unknown, program, decomposed, loaded, onnx, package)

/// How the inputs differ from the example: in `sizes`, or only in `values`. A `second_call` gives it the example twice.
/// An `own_call` is one that the program made, and is stored only if it is wrong.
UNSPOOL_WORDS(Variation, unknown, example, sizes, values, second_call, own_call)

/// `export_refuses` is of sizes that the user did not ask for. `left_out` has a comparison that says why.
UNSPOOL_WORDS(TrialOutcome, unknown, agreed, wrong, original_refuses, export_refuses, too_large, left_out)

/// One run of an exported model beside its original.
struct ExportTrial {
    int model = 0;  // from 1, in the recording
    std::string function;
    ExportForm form{};
    CallerId caller{};  // that made the model, or the program's own call
    std::string sizes;  // each dynamic one on a line: its value, a space and its name
    Variation variation{};
    TrialOutcome outcome{};
    int comparison = 0;  // of its fault
    UNSPOOL_ROW("exports", model, function, form, caller, sizes, variation, outcome, comparison)
};

/// `refuses`: its own checks turn down sizes that were declared. `not_loaded`: the runtime turns down the model.
UNSPOOL_WORDS(Symptom, unknown, none, differs, refuses, raises, crashes, not_loaded)

/// `branch`: the original goes another way than for the example. `export_branch`: than when it is being exported.
/// `guard`: the trace assumed something of the sizes, elsewhere than in a branch.
/// `operation`: it is the first to differ, or the one that fails. `layout`: an input has other strides than the
/// example. `state`: a call of the original leaves something behind. `same_tensor`: the example has one tensor in two
/// places.
UNSPOOL_WORDS(ExportCause, unknown, none, branch, export_branch, guard, operation, layout, state, same_tensor)

struct ExportComparison {
    int comparison = 0;
    ExportForm form{};
    CallerId made{};  // the call that made the model
    Symptom symptom{};
    ExportCause cause{};
    std::string detail;   // the condition that does not hold, or the operator, the inputs or the attribute
    std::string message;  // the runtime's words, or the strides
    CallerId place{};     // the line at fault, under the model's calls that lead there
    UNSPOOL_ROW("export_comparisons", comparison, form, made, symptom, cause, detail, message, place)
};

}  // namespace unspool
