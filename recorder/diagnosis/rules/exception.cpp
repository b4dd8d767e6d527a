// The program raised, while it was traced or as its graph ran.

#include <algorithm>

#include "recorder/diagnosis/facts/backend_signs.h"
#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/facts/uses.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

/// The one that left the compiled call, if any did.
const ProblemRow& lastWord(const Finding& finding) {
    const auto raised = std::ranges::find(finding.showing, Cause::raised_at_run, &ProblemRow::cause);
    return raised == finding.showing.end() ? finding.lead() : *raised;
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
    const auto made = usersAssignments(teller.recording, teller.usersFile(), lastNameIn(name));
    teller.citeEach(made, "assigns " + lastNameIn(name));
    const auto suggestion =
        manual(formatted("Make {} a Python number, with int() or float(), before the compiled call.", name));
    teller.suggest(replacing(suggestion, made.empty() ? Code() : made.back(), {}));
}

}  // namespace

void tellException(FindingTeller& teller) {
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
    const bool by_none = given(step) && says(words, Sign::none) && citeNone(recording, teller, step);
    if (given(step) && !by_none && teller.finding.topic == Topic::operands) citeTensors(recording, teller, step);
    teller.citeCall("your call");
    if (!fails) {
        told.notes.emplace_back(
            recording.facts().fromLog()
                ? "The log does not say whether the exception then left the call."
                : "No exception left the compiled call, so it is caught, or raised only for the tracer's stand-ins.");
        if (!teller.isInLibrary())
            return teller.suggest(manual("Move the line into a function under torch.compiler.disable."));
        return teller.suggest(compilingWholeParts(teller, teller.path, *teller.origin));
    }
    const auto* sign = signIn(teller.lead.exception, teller.lead.message.text);
    teller.suggest(manual(teller.finding.topic == Topic::autograd_rule && sign != nullptr ? std::string(sign->advice)
                          : by_none ? "Pass a value in place of the None."
                          : says(words, Sign::cond)
                              ? "Make both branches return as many tensors, with the same ranks, dtypes and devices."
                          : teller.finding.topic == Topic::operands
                              ? "Give the operation operands whose shapes, dtypes and devices fit."
                          : teller.isInLibrary() ? "Change what your call passes, or how the model is set up."
                          : teller.finding.cause == Cause::binding ? "Fix the call's arguments."
                                                                   : "Fix what the message names."));
    teller.suggest(manual(try_uncompiled));
}

std::optional<Topic> matchException(const Recording& recording, const Obstacle& obstacle) {
    if (obstacle.isRaise()) return Topic::exception;
    if (obstacle.cause != Cause::tensor_error) return std::nullopt;
    const auto* origin = obstacle.origin;
    if (origin == nullptr || !given(origin->step) || !obstacle.says(Sign::type_error)) return Topic::operands;
    const auto is_numpy = [&](const Value& each) { return !numpySourceOf(recording, each).empty(); };
    return std::ranges::any_of(operandsAt(recording, origin->step), is_numpy) ? Topic::numpy_operand : Topic::operands;
}

}  // namespace unspool
