// The export succeeded, and the program that it made then refused an input.
#include <algorithm>

#include "recorder/diagnosis/facts/export_call.h"
#include "recorder/diagnosis/rules/declarations.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

Suggestion declaringDynamic(const FindingTeller& teller, const ExportCall& call, const std::string& source) {
    const auto dim = looseDim(teller.recording.facts());
    if (dim == "None") return manual(formatted("Declare {} with a Dim, in the export's dynamic_shapes.", source));
    auto suggestion = unsafe(SuggestionKind::option, "dynamic_shapes",
                             formatted("Declare {} as {}, in the export's dynamic_shapes.", source, dim),
                             "The export then fails if the model needs that size to be fixed.");
    const InputSize size(source);
    const auto position = call.positionOf(size);
    if (const auto entry = call.entryOf(source); entry.isKnown())
        return replacing(suggestion, entry, withDimsSpelled(entry, dim));
    const auto examples = valueBehind(call.examples);
    if (!position || !size.keys.empty() || !itemOf(examples, std::to_string(*position)).isKnown() ||
        call.call->argument("dynamic_shapes") != nullptr || call.call->argument("kwargs", 2) != nullptr)
        return suggestion;
    std::string entries;
    for (std::size_t index = 0; index < examples->parts.size(); ++index)
        entries +=
            (index == 0 ? "" : ", ") + (index == *position ? formatted("{{{}: {}}}", size.dimension, dim) : "None");
    return withKeyword(suggestion, call.call, "dynamic_shapes", withDimsSpelled(call.call, "[" + entries + "]"));
}

}  // namespace

void tellRefusedInput(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto refused = refusedInputIn(teller.lead.message.text);
    teller.told.headline =
        formatted("An exported program refuses an input, because it holds only while {}.", refused.condition);
    teller.citeOrigin("passes the input");
    const auto compile = onlyExport(recording);
    const auto place = exportCallOn(recording, callerPath(recording, compileOf(recording, compile).caller));
    const ExportCall call(recording, compile, place);
    const InputSize named(refused.size);
    const auto position = call.positionOf(named);
    if (!position) {
        return teller.suggest(
            manual(refused.size.empty()
                       ? "Pass the value that the example had: a Python value is a constant of the exported program."
                       : "Export with dynamic_shapes that allow this input."));
    }
    teller.citeAll({place.at}, "exports it");
    const auto source = call.inputs[*position] + refused.size.substr(named.input.size());
    const auto& all = sizesOf(recording, compile).all;
    const auto size = std::ranges::find(all, source, &Size::source);
    if (size == all.end() || size->origin.name == size->example) {
        teller.told.notes.push_back(formatted("{} was not declared dynamic, so it is fixed to the example's.", source));
        teller.suggest(declaringDynamic(teller, call, source));
        return teller.suggest(
            manual("If the model's weights need that size, the input is wrong: pass one that has it."));
    }
    teller.told.notes.push_back(formatted("{} is declared as {}.", source, size->declared));
    const auto guard = std::ranges::find_if(size->events, [&](const SizeMoment& each) {
        return each.what == SizeChange::guard && given(each.step) && each.expression.ends_with(" != 1");
    });
    if (!refused.refuses_one || guard == size->events.end()) {
        return teller.suggest(
            manual("Export with a range that holds this input. `unspool sizes` lists each line that narrowed it."));
    }
    teller.citeOriginOf(guard->step, "takes it to be more than 1");
    const std::string statement = "torch.fx.experimental._config.backed_size_oblivious = True";
    teller.suggest(runningFirst(
        teller,
        unsafe(SuggestionKind::setting, "backed_size_oblivious", formatted("Set {} before the export.", statement),
               "A dynamic size of 1 then takes the path of larger ones, and is not broadcast."),
        statement, "torch.fx.experimental._config"));
}

}  // namespace unspool
