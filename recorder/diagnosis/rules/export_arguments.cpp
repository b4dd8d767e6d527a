// An export refuses its own arguments, before it has run the model.
#include <algorithm>

#include "recorder/diagnosis/facts/export_call.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/declarations.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

Suggestion passingTuple(const ExportCall& call) {
    const auto suggestion =
        safe(SuggestionKind::option, "args", "Pass the examples as a tuple, also if there is only one: (x,).");
    const bool is_list = valueBehind(call.examples)->is(Syntax::collection, "[");
    const auto text = call.examples.text();
    return replacing(suggestion, call.examples, is_list ? "tuple(" + text + ")" : "(" + text + ",)");
}

Suggestion wrappingInModule(const FindingTeller& teller, const ExportCall& call) {
    auto suggestion =
        unsafe(SuggestionKind::option, "wrap_in_module", "Export an nn.Module whose forward calls the function.",
               "Weights that this module does not hold become constants of the exported program.");
    // dynamic_shapes follows forward's parameters, which are not known here.
    if (!isStored(*call.model) || teller.call.option("dynamic_shapes").isKnown() ||
        call.call.tree().onlyBinderOf("Exported") != nullptr)
        return suggestion;
    const auto definition = formatted(
        "class Exported(torch.nn.Module):\n    def forward(_, *args, **kwargs):\n        return {}(*args, **kwargs)\n",
        call.model.text());
    suggestion = runningBefore(std::move(suggestion), call.call, definition);
    return suggestion.edits.empty() ? suggestion : replacing(std::move(suggestion), call.model, "Exported()");
}

/// One Dim stands for one number, so sizes that share it must be equal in the example too.
bool suggestOwnDim(FindingTeller& teller, const ExportCall& call) {
    const auto& all = sizesOf(teller.recording, teller.lead.compile).all;
    for (const auto& size : all) {
        const auto& first =
            *std::ranges::find(all, size.origin.name, [](const Size& each) { return each.origin.name; });
        if (size.origin.name.empty() || first.example == size.example) continue;
        teller.citeAll({usersDim(teller.recording, teller.usersFile(), size.origin.name).line()},
                       "declares " + size.name);
        teller.told.notes.push_back(
            formatted("{} and {} are both declared as {}, and sizes that share a Dim must be equal.", first.source,
                      size.source, size.name));
        const InputSize place(size.source);
        const auto entry = call.entryOf(size.source);
        const auto dim =
            SizeRange(size.origin.expression).asDim(formatted("{}_{}", lastNameIn(place.input), place.dimension));
        teller.suggest(replacing(
            unsafe(SuggestionKind::option, "dynamic_shapes", formatted("Give {} a Dim of its own.", size.source),
                   "The exported program then lets the two differ."),
            entry, withDimsSpelled(entry, dim)));
        teller.suggest(manual("If they do go together, pass an example in which they are equal."));
        return true;
    }
    return false;
}

}  // namespace

void suggestForArguments(FindingTeller& teller) {
    const ExportCall call(teller.recording, teller.lead.compile, teller.call);
    const Signs signs(teller.lead);
    if (signs.has(Sign::needs_tuple)) return teller.suggest(passingTuple(call));
    if (signs.has(Sign::needs_module)) return teller.suggest(wrappingInModule(teller, call));
    if (signs.has(Sign::other_arguments)) {
        if (!call.inputs.empty())
            teller.told.notes.push_back(formatted("The model's forward takes {}.", listed(call.inputs, 8)));
        return teller.suggest(
            manual("Give the export, as args and kwargs, just what you would pass in a call of the model."));
    }
    if (signs.has(Sign::other_structure)) {
        teller.suggest(
            manual("Nest dynamic_shapes as the inputs are nested: a tuple for a tuple, a list for a list and a dict "
                   "for a dict, "
                   "with {dimension: Dim} or None where an input has a tensor."));
        return teller.suggest(manual("Fill a torch.export.ShapesCollection, tensor by tensor, and pass that."));
    }
    if (!suggestOwnDim(teller, call)) teller.suggest(manual("Change the arguments of the export as the message says."));
}

}  // namespace unspool
