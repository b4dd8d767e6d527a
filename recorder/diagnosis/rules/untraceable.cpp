// The program calls or uses something that the tracer cannot follow.

#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

constexpr const char* call_outside = "Make the call outside the compiled function, and pass its result in.";

/// Without a rule of our own, PyTorch's words are the best that there are.
std::string readGeneral(FindingTeller& teller, const Obstacle& obstacle) {
    const auto& recording = teller.recording;

    const auto has_generator = [](const Code& each) {
        return each->is(Syntax::call) &&
               (each.resolved() == "torch.Generator" ||
                (each->argument("generator") != nullptr && !each->argument("generator")->is(Syntax::constant)));
    };
    teller.suggestEdit(manual(anyIn(obstacle.code.statement(), has_generator)
                                  ? "Draw the numbers outside the compiled function, and pass them in: a "
                                    "torch.Generator cannot be part of a graph."
                                  : "Move it out of the compiled function."));
    if (!teller.fails()) teller.suggestEdit(asStopgap(manual("Put it in a function under torch.compiler.disable.")));
    // The failure to split the function is a symptom, and PyTorch reports only that.
    if (obstacle.says(Sign::failed_resume)) {
        const auto first = callBehindSplit(recording, obstacle.row);
        return first ? formatted("calls {}, which cannot be traced, at a place where tracing cannot resume",
                                 withoutLocals(recording.code(first->code).qualname))
                     : "breaks the graph at a place where tracing cannot resume";
    }
    for (const auto& each : hintsOf(obstacle.row)) {
        if (each.setting.empty()) teller.told.notes.push_back("PyTorch's hint: " + each.text);
    }
    return formatted("{} that cannot be traced: {}",
                     obstacle.callee.empty() ? "has a line" : "makes a call of " + obstacle.callee,
                     reasonOf(obstacle.row));
}

}  // namespace

std::string readUntraceable(FindingTeller& teller, const Obstacle& obstacle, Topic topic) {
    const auto called = obstacle.callee.empty() ? "a function" : obstacle.callee;
    switch (topic) {
        case Topic::time:
            teller.suggestEdit(manual("Take the time outside, around the call of the compiled function."));
            return formatted("calls {}, and a clock cannot be part of a graph", called);
        case Topic::random:
            teller.suggestEdit(manual("Draw it outside the compiled function, and pass it in as a tensor."));
            teller.suggestEdit(unsafe(SuggestionKind::rewrite, "torch_random",
                                      "Draw it with torch.rand or torch.randint.",
                                      "The numbers then come from PyTorch's generator, so a seeded run gets others."));
            return formatted("draws a random number with {}, which cannot be traced", called);
        case Topic::seed:
            teller.suggestEdit(unsafe(SuggestionKind::rewrite, "seed_outside",
                                      "Seed it outside, before the compiled call.",
                                      "Whatever the function draws before this line then comes after the seed."));
            return formatted("seeds a generator with {}, which cannot be part of a graph", called);
        case Topic::numpy:
            teller.suggestEdit(manual("Use torch's own function for it."));
            teller.suggestEdit(manual(call_outside));
            return formatted(
                "uses a part of NumPy that PyTorch cannot trace ({})",
                obstacle.callee.empty() ? obstacle.code.brief(nameIn(obstacle.row, Named::ufunc)) : obstacle.callee);
        case Topic::extension:
            teller.suggestEdit(manual(call_outside));
            teller.suggestEdit(manual("If it computes on tensors, wrap it with torch.library.custom_op."));
            return formatted("calls {}, which has no Python code to trace", called);
        case Topic::skipped_function:
            teller.suggestEdit(manual(call_outside));
            return formatted("calls {}, which is on PyTorch's list of code not to trace", called);
        case Topic::rnn:
            teller.suggest(
                bySetting(teller, "allow_rnn", true, "which traces it, though not every backend then takes it"));
            teller.suggestEdit(manual("Compile the layers before and after it separately."));
            return "calls an nn.RNN, nn.GRU or nn.LSTM, which PyTorch leaves out of graphs";
        case Topic::sparse:
            teller.suggestEdit(unsafe(SuggestionKind::rewrite, "dense", "Make it dense outside the compiled function.",
                                      "It then takes the memory of all its zeros."));
            if (!teller.fails())
                teller.suggestEdit(asStopgap(manual("Put it in a function under torch.compiler.disable.")));
            return "uses a sparse tensor, which cannot be traced";
        case Topic::context_manager:
            teller.suggestEdit(unsafe(SuggestionKind::rewrite, "enter_outside",
                                      "Enter it outside, around the call of the compiled function.",
                                      "It then holds for the whole function."));
            return formatted("enters a context manager that cannot be traced ({})",
                             nameIn(obstacle.row, Named::context_manager));
        case Topic::missing_fake:
            teller.suggest(
                manual("Give the operator one with torch.library.register_fake: a function that returns empty tensors "
                       "of the right shapes."));
            return "calls an operator that has no fake kernel, so its result's shape is unknown";
        default: return readGeneral(teller, obstacle);
    }
}

std::optional<Topic> matchRefusedCall(const Recording& /*recording*/, const Obstacle& obstacle) {
    const auto& callee = obstacle.callee;
    if (!obstacle.blamesCallee()) return std::nullopt;
    if (callee.ends_with("seed")) return Topic::seed;
    if (startsWithAny(callee, {"time.", "datetime."})) return Topic::time;
    if (startsWithAny(callee, {"Random.", "RandomState.", "random.", "Generator."})) return Topic::random;
    return std::nullopt;
}

std::optional<Topic> matchByName(const Recording& /*recording*/, const Obstacle& obstacle) {
    const auto topic = obstacle.isRaise() ? std::nullopt : topicNamedBy(obstacle.row);
    const bool fits_error = topic == Topic::missing_fake || topic == Topic::forbidden || topic == Topic::extension;
    const bool is_error = obstacle.cause == Cause::tensor_error || obstacle.cause == Cause::tracer_fault;
    return fits_error || !is_error ? topic : std::nullopt;
}

std::optional<Topic> matchUntraceable(const Recording& /*recording*/, const Obstacle& obstacle) {
    if (obstacle.cause == Cause::c_function) return Topic::extension;
    if (obstacle.cause == Cause::rule || obstacle.says(Sign::skipped)) return Topic::skipped_function;
    return std::nullopt;
}

}  // namespace unspool
