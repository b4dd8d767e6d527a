// An export needs a value that depends on a tensor's data.

#include <algorithm>

#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"
#include "recorder/replay/size_expression.h"
#include "recorder/replay/sizes.h"

namespace unspool {

namespace {

/// The class of the module that the instruction calls without going into it. Empty if it calls none.
std::string moduleCalledAt(const Recording& recording, StepId step) {
    if (!given(step) || !positionAt(recording, step).opname.starts_with("CALL")) return {};
    const auto operands = operandsAt(recording, step);
    const auto found =
        std::ranges::find_if(operands, [](const Value& each) { return contains(each.tracker, "Module"); });
    return found == operands.end() ? "" : found->type;
}

}  // namespace

void tellDataGuard(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto& lead = teller.lead;
    const auto& sizes = sizesOf(recording, lead.compile);
    const auto asked = std::find_if(sizes.events.rbegin(), sizes.events.rend(), [&](const SizeEvent& each) {
        return each.what == SizeChange::undecided && each.step == lead.step;
    });
    const SizeExpression question(!lead.guard.empty() || asked == sizes.events.rend() ? lead.guard : asked->expression);
    const auto names = [&](const std::string& symbol) { return sizes.python(symbol); };
    std::vector<const Size*> read;
    for (const auto& each : question.symbols()) {
        if (const auto* size = sizes.find(each); size != nullptr && size->origin.what == SizeChange::read)
            read.push_back(size);
    }

    const auto fork = forkAround(teller.code);
    const auto opname = given(lead.step) ? positionAt(recording, lead.step).opname : "";
    const bool tests = containsAny(opname, {"_IF_", "TO_BOOL", "UNARY_NOT"});
    const bool of_tensor = std::ranges::all_of(read, [&](const Size* each) { return each->origin.step == lead.step; });
    const bool needs_integer =
        says(lead, Sign::needs_integer) || (!lead.now.empty() && lead.now != "True" && lead.now != "False");
    const bool only_raises = isCheck(fork);
    const auto deed =
        of_tensor && only_raises ? "asserts on a tensor's value"
        : of_tensor && tests     ? "branches on a tensor's value"
        : of_tensor              ? "needs a tensor's value in Python"
        : needs_integer
            ? formatted("needs {} as a Python integer, and that depends on a tensor's data", question.python(names))
            : formatted("needs to know whether {}, and that depends on a tensor's data", question.python(names));
    auto& told = teller.told;
    told.headline = formatted("{} {}, which export does not have.", teller.subject(), deed);
    if (lead.kind == ProblemKind::hazard)
        told.notes.emplace_back(
            "draft_export followed the example, so the program holds only for data that gives the same answer.");
    teller.citeOrigin(remarkWithLayer(teller.path, "needs the value"));
    for (const auto* each : read) {
        if (each->origin.step != lead.step) teller.citeOriginOf(each->origin.step, "makes " + each->name);
    }
    if (of_tensor && given(lead.step)) {
        auto branch = lead;
        branch.subject = recording.step(lead.step).top;
        branch.message.text.clear();
        for (const auto& each : provenanceOf(recording, branch)) {
            if (given(each.made) && recording.lineOf(each.made) != recording.lineOf(lead.step))
                teller.citeOriginOf(each.made, "makes the value");
        }
    }

    const auto check = [&](const SizeExpression& holds) { return formatted("torch._check({})", holds.python(names)); };
    const auto step = teller.origin == nullptr ? StepId{} : teller.origin->step;
    if (const auto* line = torchsLineIn(teller.path);
        of_tensor && (line != nullptr ? tests : !moduleCalledAt(recording, step).empty())) {
        told.notes.push_back(formatted("It is PyTorch's own {} that needs it, so the line has no value to rewrite.",
                                       line == nullptr ? moduleCalledAt(recording, step) : line->function));
        teller.suggest(
            manual("Export the model without that call: put nn.Identity() in place of a module that only watches, or "
                   "write its work with tensor operations."));
    } else if (teller.isInLibrary()) {
        teller.suggest(manual("Export a module that calls the parts of the model which do not reach the line."));
        suggestOtherChoices(teller);
    } else if (of_tensor && (tests || only_raises)) {
        suggestForBranch(teller, fork, step);
    } else if (only_raises) {
        const bool asserts = fork->is(Syntax::assert_);
        const auto test = asserts ? testOf(fork) : Code();
        const auto title =
            asserts ? "Write torch._check(condition) in place of the assert."
                    : formatted("Write {} in place of the branch, which only raises.", check(question.negated()));
        teller.suggest(replacing(
            unsafe(SuggestionKind::rewrite, "check", title, "A failed check is then a RuntimeError."), fork,
            test->is(Syntax::comparison) && test->parts.size() == 2 ? "torch._check(" + test.text() + ")" : ""));
    } else if (of_tensor || needs_integer) {
        teller.suggest(
            manual("Keep the value in a tensor, as with a mask from torch.arange or with index_select, or pass it in "
                   "as a plain int."));
    } else {
        const auto likely = lead.now == "True" || (lead.now.empty() && tests) ? question : question.negated();
        teller.suggest(unsafe(SuggestionKind::rewrite, "check",
                              formatted("If the answer is always the same, say so before this line, with {}{}.",
                                        check(likely), lead.now.empty() ? " or " + check(likely.negated()) : ""),
                              "Data that gives the other answer then raises."));
        if (tests) suggestForBranch(teller, fork, step);
    }
}

std::optional<Topic> matchDataGuard(const Recording& recording, const ProblemRow& problem) {
    const bool is_export = compileOf(recording, problem.compile).engine == EngineKind::export_;
    return is_export && problem.cause == Cause::data_dependent ? std::optional(Topic::data_guard) : std::nullopt;
}

}  // namespace unspool
