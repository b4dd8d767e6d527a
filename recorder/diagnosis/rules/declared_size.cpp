// A size was declared dynamic, and the program fixes it, narrows it, or ties it to another.

#include <algorithm>
#include <span>

#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/facts/export_call.h"
#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/facts/uses.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/declarations.h"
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
    const auto guard = guardText(sizes, found.tightest == nullptr ? *found.guards.front() : *found.tightest);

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

/// PyTorch unrolls a recurrent layer over its sequence, unless it is asked to make a loop of it.
Suggestion loopingInGraph(const FindingTeller& teller) {
    const auto layer = std::ranges::find_if(teller.path, [](const Site& each) {
        return each.owner == Owner::torch && isOneOf(each.function, {"GRU.forward", "LSTM.forward"});
    });
    if (layer == teller.path.end() || !isInExport(teller.path) || !torchIsAtLeast(teller.recording, 2, 14)) return {};
    const auto manager = formatted("torch.export._patches.register_{}_while_loop_decomposition()",
                                   lowered(between(layer->function, "", ".")));
    return runningUnder(
        unsafe(SuggestionKind::setting, "rnn_while_loop",
               formatted("To keep it dynamic, export under `with {}:`.", manager),
               "The layer then becomes a torch.while_loop, and the exported program cannot be trained."),
        teller.call.is_users ? teller.call.call : Code(), manager, "torch.export._patches");
}

/// A body of torch.cond is traced by itself first. Only that trace has the line of a guard that the body adds.
Suggestion freeingBody(FindingTeller& teller, const Violation& found) {
    const auto& recording = teller.recording;
    const auto& whole = compileOf(recording, teller.lead.compile);
    for (const auto inner : recording.database().all<CompileId>(
             "SELECT id FROM compile WHERE id > ? AND began <= ? LIMIT 100", whole.id, whole.ended)) {
        for (const auto& size : sizesOf(recording, inner).all) {
            const auto guard = std::ranges::find_if(size.events, [&](const SizeMoment& each) {
                return (each.what == SizeChange::guard || each.what == SizeChange::assertion) &&
                       ownerOf(recording, each.at) == Owner::user;
            });
            if (size.example != found.size->example || guard == size.events.end()) continue;
            teller.cite(guard->at, "adds a guard on a size of " + size.example, guard->step);
            teller.told.notes.emplace_back("What one side of a torch.cond needs of a size, PyTorch asks of both.");
            return replacing(
                manual(
                    "To serve every size, write that side so that it holds for them all, with no check of the size."),
                codeAt(recording, guard->step), {});
        }
    }
    return {};
}

/// What on the line needs the size in Python, and how to do without. It has no title if that is not known.
Suggestion keepingSizeDynamic(const FindingTeller& teller) {
    if (auto looping = loopingInGraph(teller); !looping.title.empty()) return looping;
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
    return withKeyword(
        unsafe(SuggestionKind::option, "tracing_mode", "To keep it dynamic, give make_fx tracing_mode=\"symbolic\".",
               "It then traces with tensors that have no data."),
        calls.front(), "tracing_mode", "\"symbolic\"");
}

void citeDeclaration(FindingTeller& teller, const Violation& found) {
    const auto marks = usersCalls(teller.recording, teller.usersFile(), {"mark_dynamic"}, 1);
    const auto call = !found.size->origin.name.empty() ? usersDim(teller.recording, teller.usersFile(), found.dim)
                      : marks.empty()                  ? Code()
                                                       : marks.front();
    teller.citeAll({(call.isKnown() ? call : teller.call.option("dynamic_shapes")).line()},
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
    teller.suggest(enlargingExamples(teller));
    return true;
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
    auto rewrite = first.kind == Kind::unproven || first.kind == Kind::equal ? Suggestion()
                   : in_model                                                ? keepingSizeDynamic(teller)
                                                                             : tracingSymbolically(teller);
    if (!in_model && rewrite.title.empty()) rewrite = freeingBody(teller, first);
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
        teller.suggest(enlargingExamples(teller));
        return;
    }
    teller.citeOrigin(remarkWithLayer(teller.path, "fixes it"));
    const auto rewrite = keepingSizeDynamic(teller);
    teller.suggestEdit(rewrite.title.empty() ? manual("Use the size as it is, and make no constant of it.") : rewrite);
    teller.suggest(fixingTheSize(teller, name));
}

std::optional<Topic> matchDeclaredSize(const Recording& recording, const ProblemRow& problem) {
    if (problem.cause == Cause::silently_fixed) return Topic::automatic_size;
    if (problem.cause != Cause::constraint) return std::nullopt;
    const auto all = violationsOf(recording, problem.compile, problem.message.text);
    if (all.empty() || all.front().kind == Kind::fixed) return Topic::constraint;
    return all.front().kind == Kind::narrowed ? Topic::narrowed_size : Topic::size_relation;
}

std::optional<Topic> matchConstraint(const Recording& /*recording*/, const Obstacle& obstacle) {
    return obstacle.cause == Cause::constraint ? std::optional(Topic::constraint) : std::nullopt;
}

}  // namespace unspool
