#include "recorder/diagnosis/rules/declarations.h"

#include <algorithm>
#include <map>

#include "recorder/diagnosis/facts/export_call.h"
#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

/// What to declare in place of the size's Dim.
std::string dimFor(const Violation& found, const std::vector<Violation>& all, const Facts& facts) {
    const bool is_plain = found.size->origin.name == found.dim;
    if (found.kind == Violation::Kind::fixed) return "None";
    if (found.kind == Violation::Kind::equal) {
        const auto root = std::ranges::find(all, found.other, &Violation::size);
        return root == all.end() || root->kind == Violation::Kind::equal ? found.other->declared
                                                                         : dimFor(*root, all, facts);
    }
    if (found.kind == Violation::Kind::narrowed && is_plain) return found.allowed.asDim(found.dim);
    if (found.kind != Violation::Kind::multiple || !is_plain) return looseDim(facts);
    const auto low = found.allowed.low.value_or(0);
    const SizeRange root(low / found.stride,
                         found.allowed.high ? std::optional(*found.allowed.high / found.stride) : std::nullopt);
    return formatted("{} * {}{}", found.stride, root.asDim(found.dim + "_steps"),
                     low % found.stride == 0 ? "" : formatted(" + {}", low % found.stride));
}

/// The whole argument, if every dynamic size is one of a tensor that is passed directly. Otherwise empty.
std::string dynamicShapesFor(const Sizes& sizes, const std::vector<Violation>& violations, const SizeEvent* refusal,
                             const Facts& facts) {
    if (refusal == nullptr) return {};
    const auto inputs = split(refusal->source, ',');
    std::map<std::string, std::string, std::less<>> by_input;
    for (const auto& size : sizes.all) {
        if (size.origin.what == SizeChange::read || contains(size.source, ".stride(")) continue;
        if (size.origin.name == size.example) continue;  // PyTorch 2.5 makes a Dim of each static size
        const auto input = size.source.substr(0, size.source.rfind(".size("));
        const auto is_own = [&](const Violation& each) {
            return each.size == &size || (!size.origin.name.empty() && each.dim == size.origin.name);
        };
        const auto found = std::ranges::find_if(violations, is_own);
        const auto dim = found == violations.end() ? size.declared : dimFor(*found, violations, facts);
        if (input == size.source || std::ranges::count(inputs, input) == 0 ||
            (found == violations.end() && contains(dim, ", ") && !dim.starts_with("Dim(")))
            return {};
        auto& entries = by_input[input];
        if (dim != "None")
            entries += formatted("{}{}: {}", entries.empty() ? "" : ", ",
                                 between(size.source.substr(input.size()), "(", ")"), dim);
    }
    std::string all;
    for (const auto input : inputs) {
        const auto found = by_input.find(input);
        all += formatted("{}'{}': {}", all.empty() ? "" : ", ", input,
                         found == by_input.end() || found->second.empty() ? "None" : "{" + found->second + "}");
    }
    return "{" + all + "}";
}

/// A size is often fixed by meeting another input's, which was not declared.
std::string staticOperandOf(const Recording& recording, const Violation& found) {
    const auto step = found.guards.front()->step;
    if (found.kind != Violation::Kind::fixed || !given(step)) return {};
    const auto* refusal = refusalOf(recording, found.size->compile);
    if (refusal == nullptr) return {};
    const auto inputs = split(refusal->source, ',');
    const auto operands = operandsAt(recording, step);
    for (const auto& frame : framesAt(recording, step)) {
        for (const auto& each : variablesAt(recording, owner(frame.frame.id), SlotKind::local, step)) {
            const auto& value = each.value;
            if (value.kind != ValueKind::tensor || !given(value.node) ||
                std::ranges::count(operands, value.id, &Value::id) == 0 || std::ranges::count(inputs, each.name) == 0 ||
                found.size->source.starts_with(each.name + ".") ||
                recording.get<NodeRow>(value.node).op != NodeOp::placeholder)
                continue;
            const auto shape = split(between(value.text, "[", "]"), ',');
            if (const auto same = std::ranges::find(shape, found.size->example, trimmed); same != shape.end())
                return formatted("{}.size({})", each.name, same - shape.begin());
        }
    }
    return {};
}

/// Changes only the Dims and the entries that are at fault. False unless each of them is written out.
bool editInPlace(const FindingTeller& teller, const std::vector<Violation>& all, Suggestion& suggestion) {
    const auto& recording = teller.recording;
    const ExportCall call(recording, teller.lead.compile, teller.call);
    const auto dim_of = [&](const Violation& each) {
        const auto dim = usersDim(recording, teller.usersFile(), each.dim);
        const bool is_own =
            each.kind == Violation::Kind::narrowed && each.size->origin.name == each.dim && dim->lastName() == "Dim";
        return is_own ? dim : Code();
    };
    auto edited = suggestion;
    for (const auto& each : all) {
        auto text = dimFor(each, all, recording.facts());
        std::vector<Code> places{dim_of(each)};
        if (!places.front().isKnown()) {
            places.clear();
            for (const auto& size : sizesOf(recording, teller.lead.compile).all) {
                if (&size == each.size || (!size.origin.name.empty() && size.origin.name == each.dim))
                    places.push_back(call.entryOf(size.source));
            }
        }
        if (each.kind == Violation::Kind::equal && call.entryOf(each.other->source)->is(Syntax::name)) {
            const auto root = std::ranges::find(all, each.other, &Violation::size);
            if (root == all.end() || dim_of(*root).isKnown()) text = call.entryOf(each.other->source).text();
        }
        for (const auto& place : places) {
            if (!place.isKnown()) return false;
            edited = replacing(std::move(edited), place, withDimsSpelled(place, text));
        }
    }
    suggestion = std::move(edited);
    return true;
}

/// For a size that is fixed only by meeting another input's. It has no title if there is no such input.
Suggestion declaringPartner(FindingTeller& teller, const Violation& found) {
    const auto& recording = teller.recording;
    const auto partner = staticOperandOf(recording, found);
    if (partner.empty()) return {};
    teller.told.notes.push_back(formatted("The line also works on {}, which is not declared dynamic.", partner));
    auto suggestion = unsafe(SuggestionKind::option, "dynamic_shapes",
                             formatted("If the two go together, declare {} with the same Dim.", partner),
                             "The exported program then refuses inputs in which they differ.");
    auto sizes = sizesOf(recording, teller.lead.compile);
    sizes.all.push_back(*found.size);
    sizes.all.back().source = partner;
    const auto whole = dynamicShapesFor(sizes, {}, refusalOf(recording, teller.lead.compile), recording.facts());
    if (whole.empty() || !teller.call.option("dynamic_shapes").isKnown()) return suggestion;
    return withOption(teller, std::move(suggestion), "dynamic_shapes", withDimsSpelled(teller.call.call, whole));
}

}  // namespace

std::string looseDim(const Facts& facts) {
    return facts.torch.starts_with("2.4.") ? "None" : facts.torch.starts_with("2.5.") ? "Dim.AUTO" : "Dim.DYNAMIC";
}

std::string withDimsSpelled(const Code& near, std::string text) {
    const auto* binder = near.tree().onlyBinderOf("Dim");
    if (binder != nullptr && binder->is(Syntax::binding) && binder->inside(Syntax::function) == nullptr) return text;
    for (auto at = text.rfind("Dim"); at != std::string::npos;
         at = at == 0 ? std::string::npos : text.rfind("Dim", at - 1)) {
        if (at == 0 || text[at - 1] == ' ') text.insert(at, "torch.export.");
    }
    return text;
}

void suggestDeclaration(FindingTeller& teller, const std::vector<Violation>& all, bool has_rewrite) {
    const auto& recording = teller.recording;
    const bool gives_up = std::ranges::count(all, Violation::Kind::fixed, &Violation::kind) > 0;
    const auto partner = declaringPartner(teller, all.front());
    teller.suggest(partner);
    if (gives_up && (has_rewrite || !partner.title.empty())) {
        const auto fixed = std::ranges::find(all, Violation::Kind::fixed, &Violation::kind);
        return teller.suggest(fixingTheSize(teller, fixed->size->source));
    }
    std::vector<std::string> changes;
    for (const auto& each : all)
        changes.push_back(formatted("{} as {}", each.size->source, dimFor(each, all, recording.facts())));
    const auto whole = dynamicShapesFor(sizesOf(recording, teller.lead.compile), all,
                                        refusalOf(recording, teller.lead.compile), recording.facts());
    const auto* lead = gives_up ? "If one size is enough, export" : "Export";
    auto suggestion = unsafe(
        SuggestionKind::option, "dynamic_shapes",
        whole.empty() ? formatted("{} with dynamic_shapes that declare {}.", lead, listed(changes, all.size()))
                      : formatted("{} with dynamic_shapes={}.", lead, whole),
        all.front().kind == Violation::Kind::unproven ? "The exported program then checks that guard as it runs."
                                                      : "The exported program then refuses the sizes that fail.");
    suggestion.stopgap = gives_up;
    if (!editInPlace(teller, all, suggestion) && !whole.empty() && teller.call.option("dynamic_shapes").isKnown())
        suggestion =
            withOption(teller, std::move(suggestion), "dynamic_shapes", withDimsSpelled(teller.call.call, whole));
    teller.suggest(std::move(suggestion));
}

Suggestion fixingTheSize(const FindingTeller& teller, std::string_view source) {
    const auto entry = ExportCall(teller.recording, teller.lead.compile, teller.call).entryOf(source);
    return replacing(asStopgap(unsafe(SuggestionKind::option, "static_size",
                                      "If one size is enough, declare it as None in dynamic_shapes.",
                                      "The exported program then refuses every other.")),
                     entry, "None");
}

Suggestion enlargingExamples(const FindingTeller& teller) {
    auto suggestion =
        unsafe(SuggestionKind::option, "larger_example", "Export with an example in which that size is at least 2.",
               "Code that treats a size of 1 apart is then traced as for a larger one.");
    const ExportCall call(teller.recording, teller.lead.compile, teller.call);
    std::map<std::size_t, std::vector<std::string>> dimensions;
    for (const auto& each : sizesOf(teller.recording, teller.lead.compile).all) {
        if (each.origin.what != SizeChange::constant) continue;
        const InputSize size(each.source);
        if (size.input.empty()) continue;
        const auto position = call.positionOf(size);
        if (!position || !size.keys.empty() || each.example != "1") return suggestion;
        addOnce(dimensions[*position], size.dimension);
    }
    const auto doubled = [&](std::string text, std::size_t position) {
        for (const auto& each : dimensions[position]) text = formatted("torch.cat([{}] * 2, {})", text, each);
        return text;
    };
    if (dimensions.empty()) return suggestion;
    const auto last = dimensions.rbegin()->first;
    const auto held =
        call.examples->is(Syntax::call) && call.examples.resolved() == "tuple" ? call.examples.part(1) : call.examples;
    if (isStored(*held) && teller.call.call.resolved() != "torch.onnx.export") {
        std::string items;
        for (std::size_t index = 0; index <= last; ++index)
            items += doubled(formatted("{}[{}]", held.text(), index), index) + ", ";
        return replacing(suggestion, call.examples, formatted("({}*{}[{}:])", items, held.text(), last + 1));
    }
    auto edited = suggestion;
    for (const auto& [position, ignored] : dimensions) {
        auto example = itemOf(call.examples, std::to_string(position));
        if (!example.isKnown())
            example = itemOf(call.call.to(call.call->argument("kwargs", 2)), "'" + call.inputs[position] + "'");
        if (!example.isKnown()) return suggestion;
        edited = replacing(std::move(edited), example, doubled(example.text(), position));
    }
    return edited;
}

}  // namespace unspool
