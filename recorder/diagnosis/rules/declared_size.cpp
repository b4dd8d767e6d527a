// A size was declared dynamic, and the program fixes it, narrows it, or ties it to another.

#include <algorithm>
#include <map>
#include <span>

#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/facts/uses.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"
#include "recorder/replay/provenance.h"
#include "recorder/replay/size_expression.h"
#include "recorder/replay/violations.h"

namespace unspool {

namespace {

using Kind = Violation::Kind;

constexpr std::size_t longest_guard = 160;
constexpr std::size_t most_violations = 3;

std::string guardText(const Sizes& sizes, const SizeEvent& guard) {
    return cut(sizes.python(guard.expression), longest_guard, "…");
}

std::string demandOf(const Sizes& sizes, const Violation& found) {
    const auto& name = found.size->name;
    const auto guard = guardText(sizes, *found.guards.front());

    const auto remainder = found.allowed.low.value_or(0) % found.stride;
    switch (found.kind) {
        case Kind::fixed: return formatted("fixes the size {} to {}", name, found.size->example);
        case Kind::equal: return formatted("needs {} to equal {}", name, found.other->name);
        case Kind::unproven: return formatted("adds a guard that PyTorch cannot prove for every {}: {}", name, guard);
        case Kind::narrowed: {
            const SizeRange declared(found.size->origin.expression);
            auto range = found.allowed;
            if (range.high == declared.high) range.high.reset();
            if (range.low <= std::max<std::int64_t>(declared.low.value_or(0), 2)) range.low.reset();
            return formatted("needs {} to be {} ({})", name, range.words(), guard);
        }
        case Kind::multiple:
            if (found.stride == 2)
                return formatted("needs {} to be {} ({})", name, remainder == 0 ? "even" : "odd", guard);
            return formatted("needs {} to be {}a multiple of {} ({})", name,
                             remainder == 0 ? "" : formatted("{} more than ", remainder), found.stride, guard);
        case Kind::relation: break;
    }
    return formatted("needs {}", guard);
}

std::string failuresOf(const Violation& found) {
    const auto& size = *found.size;
    const auto declared = formatted("{} is declared as {}", size.source, size.declared);
    if (found.kind == Kind::unproven) return declared + ". No size that was tried fails the guard.";
    if (found.kind == Kind::fixed) return declared + ", and every size but the example's fails.";
    if (found.other != nullptr)
        return formatted("{}, and {} as {}, so the two may differ in any way.", declared, found.other->source,
                         found.other->declared);
    if (found.kind != Kind::narrowed) {
        std::string first;
        for (const auto each : found.failing) first += formatted("{}{}", first.empty() ? "" : ", ", each);
        return formatted("{}. The first sizes that fail are {}.", declared, first);
    }
    const SizeRange range(size.origin.expression);
    std::vector<std::string> parts;
    const auto low = found.allowed.low.value_or(0);
    if (found.failing.front() < low)
        parts.push_back(found.failing.front() == low - 1 ? std::to_string(low - 1)
                                                         : formatted("{} to {}", found.failing.front(), low - 1));
    if (const auto high = found.allowed.high; high && high != range.high)
        parts.push_back(formatted("those above {}", *high));
    return formatted("{}. Of those sizes, {} {}.", declared, listed(parts),
                     parts.size() == 1 && found.failing.size() == 1 ? "fails" : "fail");
}

std::string looseDim(const Facts& facts) {
    return facts.torch.starts_with("2.4.") ? "None" : facts.torch.starts_with("2.5.") ? "Dim.AUTO" : "Dim.DYNAMIC";
}

/// What to declare in place of the size's Dim.
std::string dimFor(const Violation& found, const std::vector<Violation>& all, const Facts& facts) {
    const bool is_plain = found.size->origin.name == found.dim;
    if (found.kind == Kind::fixed) return "None";
    if (found.kind == Kind::equal) {
        const auto root = std::ranges::find(all, found.other, &Violation::size);
        return root == all.end() || root->kind == Kind::equal ? found.other->declared : dimFor(*root, all, facts);
    }
    if (found.kind == Kind::narrowed && is_plain) return found.allowed.asDim(found.dim);
    if (found.kind != Kind::multiple || !is_plain) return looseDim(facts);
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

/// What on the line needs the size in Python, and how to do without. It has no title if that is not known.
Suggestion keepingSizeDynamic(const FindingTeller& teller) {
    if (teller.isInLibrary() || teller.origin == nullptr || !given(teller.origin->step)) return {};
    const auto& code = teller.code;
    const auto statement = code.statement();
    if (code->is(Syntax::operation, "*") &&
        (code->part(0)->is(Syntax::collection) || code.part(1)->is(Syntax::collection)))
        return manual(
            "To keep it dynamic, do not repeat a list that many times: repeat the tensor, with expand or repeat.");
    if (const auto name = code->is(Syntax::call) ? code.resolved() : ""; isOneOf(name, {"int", "float", "len"})) {
        const auto argument = code.part(1);
        const bool is_size =
            argument->is(Syntax::subscript) ? argument->part(0)->lastName() == "shape" : argument->lastName() == "size";
        const auto text =
            name == "len" && Tensors(teller.recording, teller.origin->step).has(argument) && isStored(*argument)
                ? argument.text() + ".shape[0]"
            : name == "int" && is_size ? argument.text()
                                       : "";
        const auto title = formatted("To keep it dynamic, use the size as it is: {}() makes it a constant.", name);
        return replacing(text.empty() ? manual(title) : safe(SuggestionKind::rewrite, "plain_size", title), code, text);
    }
    if (forkAround(code).isKnown())
        return manual("To serve every size, take the same path for all of them, or choose with torch.cond.");
    const bool loops = code.resolved() == "range" || code->is(Syntax::comprehension) ||
                       code->inside(Syntax::clause) != nullptr || statement->is(Syntax::for_);
    if (loops)
        return manual(
            "To serve every size, replace the loop with tensor operations: Python must know how many rounds it has.");
    if (isOneOf(code->lastName(), {"unbind", "split", "chunk", "tolist"}))
        return manual(
            formatted("To keep it dynamic, work on the whole tensor: {}() makes a list, whose length is fixed.",
                      code->lastName()));
    return {};
}

/// A graph from make_fx has no lines, and by default holds its example's sizes as constants.
Suggestion tracingSymbolically(FindingTeller& teller) {
    const auto is_static = [](const Code& each) {
        return each->lastName() == "make_fx" && each->argument("tracing_mode") == nullptr;
    };
    const auto calls = usersCalls(teller.recording, teller.usersFile(), is_static, 1);
    if (calls.empty()) return {};
    teller.citeEach(calls, "traces with fixed sizes");
    return replacing(manual("To keep it dynamic, give make_fx tracing_mode=\"symbolic\"."), calls.front(), {});
}

void citeDeclaration(FindingTeller& teller, const Violation& found) {
    const auto declares = [&](const Code& call) {
        if (found.size->origin.name.empty()) return call->lastName() == "mark_dynamic";
        const auto is_name = [&](const SyntaxNode* each) {
            return each->is(Syntax::constant, '"' + found.dim + '"') ||
                   each->is(Syntax::constant, "'" + found.dim + "'");
        };
        return isOneOf(call->lastName(), {"Dim", "dims"}) && std::ranges::any_of(call->parts, is_name);
    };
    const auto calls = usersCalls(teller.recording, teller.usersFile(), declares, 1);
    teller.citeAll({calls.empty() ? teller.call.option("dynamic_shapes").line() : calls.front().line()},
                   "declares " + found.size->name);
}

/// PyTorch makes no symbol for a size whose example is 0 or 1, whatever was declared.
bool tellSmallExample(FindingTeller& teller, const Sizes& sizes) {
    const auto size = std::ranges::find_if(sizes.all, [](const Size& each) {
        return each.origin.what == SizeChange::constant && each.origin.declared != Declared::automatic;
    });
    if (size == sizes.all.end()) return false;
    teller.told.headline = formatted(
        "Export failed: {} is declared as {}, but it is {} in the example, and PyTorch takes a size of 0 or 1 for a "
        "constant.",
        size->source, size->declared, size->example);
    const auto call = std::ranges::find_if(
        teller.path, [](const Site& each) { return each.owner == Owner::user && !given(each.step); });
    if (call != teller.path.end()) teller.cite(call->at, "passes the example");
    teller.suggest(manual("Export with an example in which that size is at least 2."));
    return true;
}

/// A size is often fixed by meeting another input's, which was not declared.
std::string staticOperandOf(const Recording& recording, const Violation& found) {
    const auto step = found.guards.front()->step;
    if (found.kind != Kind::fixed || !given(step)) return {};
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

void suggestDeclaration(FindingTeller& teller, const std::vector<Violation>& all, bool has_rewrite) {
    const auto& recording = teller.recording;
    const bool gives_up = std::ranges::count(all, Kind::fixed, &Violation::kind) > 0;
    if (const auto partner = staticOperandOf(recording, all.front()); !partner.empty()) {
        teller.told.notes.push_back(formatted("The line also works on {}, which is not declared dynamic.", partner));
        teller.suggest(manual(formatted("If the two go together, declare {} with the same Dim.", partner)));
        has_rewrite = true;
    }
    if (gives_up && has_rewrite) return teller.suggest(fixingTheSize());
    std::vector<std::string> changes;
    for (const auto& each : all)
        changes.push_back(formatted("{} as {}", each.size->source, dimFor(each, all, recording.facts())));
    auto whole = dynamicShapesFor(sizesOf(recording, teller.lead.compile), all,
                                  refusalOf(recording, teller.lead.compile), recording.facts());
    const auto* lead = gives_up ? "If one size is enough, export" : "Export";
    auto suggestion =
        unsafe(SuggestionKind::option, "dynamic_shapes",
               whole.empty() ? formatted("{} with dynamic_shapes that declare {}.", lead, listed(changes, all.size()))
                             : formatted("{} with dynamic_shapes={}.", lead, whole),
               all.front().kind == Kind::unproven ? "The exported program then checks that guard as it runs."
                                                  : "The exported program then refuses the sizes that fail.");
    suggestion.stopgap = gives_up;
    const auto declared = teller.call.option("dynamic_shapes");
    if (whole.empty() || !declared.isKnown()) return teller.suggest(std::move(suggestion));
    for (auto at = whole.find(" Dim"); at != std::string::npos; at = whole.find(" Dim", at + 1))
        whole.insert(at + 1, "torch.export.");
    teller.suggest(withOption(teller, std::move(suggestion), "dynamic_shapes", whole));
}

/// False if the recording does not have the guard.
bool tellViolations(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto& sizes = sizesOf(recording, teller.lead.compile);
    const auto* refusal = refusalOf(recording, teller.lead.compile);
    const auto all = violationsOf(recording, teller.lead.compile, teller.lead.message.text);
    const bool exported = isInExport(teller.path);
    if (all.empty()) return exported && tellSmallExample(teller, sizes);
    if (!exported && !teller.lead.guard.empty()) return false;

    auto& told = teller.told;
    const auto& first = all.front();
    const bool in_model = given(first.guards.front()->step);
    told.headline = formatted("{} failed: {} {}.", exported ? "Export" : "Compiling",
                              in_model ? teller.subject() : "the model", demandOf(sizes, first));
    teller.citeOrigin(in_model ? remarkWithLayer(teller.path, "adds the guard") : "makes the call");
    for (const auto& each : std::span(all).first(std::min(all.size(), most_violations))) {
        if (&each != &first) {
            teller.citeAll({modelsLineAt(recording, each.guards.front()->step)}, "adds a guard on " + each.size->name);
            told.notes.push_back(formatted("The model also {}.", demandOf(sizes, each)));
        }
        if (each.kind != Kind::unproven && each.guards.size() > 1 &&
            each.guards.back()->step != each.guards.front()->step)
            teller.citeOriginOf(each.guards.back()->step, "needs " + guardText(sizes, *each.guards.back()));
        if (&each == &first || each.kind != Kind::equal) told.notes.push_back(failuresOf(each));
        citeDeclaration(teller, each);
    }
    const auto rewrite = first.kind == Kind::unproven || first.kind == Kind::equal ? Suggestion()
                         : in_model                                                ? keepingSizeDynamic(teller)
                                                                                   : tracingSymbolically(teller);
    teller.suggest(rewrite);
    if (!exported) {
        teller.suggest(manual(first.kind == Kind::narrowed
                                  ? formatted("Give mark_dynamic the range {}.", first.allowed.words())
                                  : "Give mark_dynamic no min or max."));
        return true;
    }
    if (const auto fixes = suggestedFixesIn(refusal == nullptr ? teller.lead.message.text : refusal->expression);
        !fixes.empty())
        told.notes.push_back("PyTorch suggests: " + fixes);
    if (teller.lead.exception == "AssertionError")
        told.notes.push_back("PyTorch itself crashed while it looked for a fix, so its message says something else: " +
                             sentence(teller.lead.title));
    suggestDeclaration(teller, all, !rewrite.title.empty());
    return true;
}

/// A constraint that fails though no size was fixed.
void tellNarrowedRange(FindingTeller& teller) {
    // The exception that reaches the program has the inputs' own names, and PyTorch's suggestions.
    const auto& died_of = teller.recording.facts().died_of;
    const auto& words = says(died_of, Sign::narrowed_range) ? died_of : teller.lead.message.text;
    teller.told.headline =
        formatted("Compiling {} failed, because its graph holds for only some of the declared sizes. {}",
                  teller.entry(), firstViolationIn(words));
    teller.citeOrigin(given(teller.origin == nullptr ? StepId{} : teller.origin->step) ? "ends the trace"
                                                                                       : "makes the call");
    teller.told.notes.emplace_back("The line that added that guard was not recorded.");
    const auto fixes = suggestedFixesIn(words);
    teller.suggest(manual(fixes.empty() ? "Declare only sizes that satisfy the guard."
                                        : "Declare the sizes as PyTorch suggests: " + fixes));
}

}  // namespace

void tellDeclaredSize(FindingTeller& teller) {
    const auto& recording = teller.recording;
    if (tellViolations(teller)) return;
    if (compileOf(recording, teller.lead.compile).engine != EngineKind::dynamo) return tellExportFailure(teller);
    if (teller.lead.guard.empty() && says(teller.lead, Sign::narrowed_range)) return tellNarrowedRange(teller);
    describeFailure(teller);
    const auto marks = usersCalls(recording, teller.usersFile(), {"mark_dynamic"});
    teller.citeEach(marks, "declares a size dynamic");
    teller.suggest(keepingSizeDynamic(teller));
    if (marks.empty()) return teller.suggest(manual(std::string(adviceFor(Cause::constraint, recording.facts()))));
    teller.suggest(manual("If another input's size must equal it, also mark_dynamic that size."));
    const auto loosely = safe(SuggestionKind::rewrite, "maybe_mark_dynamic",
                              "Use torch._dynamo.maybe_mark_dynamic, which lets the size be fixed.");
    const bool has_range = marks.size() > 1 || marks.front()->parts.size() > 3;
    teller.suggest(
        asStopgap(replacing(loosely, marks.back().part(0), has_range ? "" : "torch._dynamo.maybe_mark_dynamic")));
}

void tellAutomaticSize(FindingTeller& teller) {
    const auto& lead = teller.lead;
    const auto& all = sizesOf(teller.recording, lead.compile).all;
    const auto size = std::ranges::find(all, lead.title, [](const Size& each) { return each.origin.source; });
    const auto name = size == all.end() ? plainName(lead.title) : size->source;
    teller.told.headline = formatted(
        "{} was declared Dim.AUTO, and was fixed to {} without a word. The exported program accepts no other size.",
        name, lead.now);
    if (lead.guard.empty()) {
        teller.citeOrigin("passes the example");
        teller.told.notes.emplace_back("PyTorch takes an example size of 0 or 1 for a constant.");
        teller.suggest(manual("Export with an example in which that size is at least 2."));
        return;
    }
    teller.citeOrigin(remarkWithLayer(teller.path, "fixes it"));
    const auto rewrite = keepingSizeDynamic(teller);
    teller.suggestEdit(rewrite.title.empty() ? manual("Use the size as it is, and make no constant of it.") : rewrite);
    teller.suggest(fixingTheSize());
}

}  // namespace unspool
