// What the explanations of all breaks share: what the break cost, and the remedies that fit any.

#include <algorithm>

#include "recorder/diagnosis/change_words.h"
#include "recorder/diagnosis/facts/operands.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/replay/forecast.h"

namespace unspool {
namespace {

std::string outcomeOf(const FindingTeller& teller) {
    const auto& cost = teller.finding.cost;
    if (teller.finding.kind == ProblemKind::error) {
        // The same line may first have been a mere break, under another function.
        const auto error = std::ranges::find(teller.finding.showing, ProblemKind::error, &ProblemRow::kind);
        const bool is_later =
            error != teller.finding.showing.end() && error->compile != teller.lead.compile && given(error->compile);
        const bool whole = compileOf(teller.recording, is_later ? error->compile : teller.lead.compile).fullgraph;
        return formatted("{} {} fails.", whole ? "The graph must be whole, so compiling" : "Compiling",
                         is_later ? nameOfCompiled(teller.recording, error->compile) : teller.entry());
    }
    std::vector<std::string> effects;
    if (!cost.uncompiled.empty()) effects.push_back(formatted("leaves {} uncompiled", listed(cost.uncompiled)));
    if (cost.graphs > 1) effects.push_back(formatted("makes {} graphs where one would do", cost.graphs));
    if (cost.recompiles > 0) effects.push_back("causes " + counted(cost.recompiles, "recompile"));
    if (effects.empty()) return formatted("The graph breaks there, in a call of {}.", teller.entry());
    const auto share = teller.share();
    return formatted("The graph breaks there. In a call of {}, that {}{}.", teller.entry(), listed(effects),
                     share.empty() ? "" : ": " + share);
}

void citeSubject(FindingTeller& teller) {
    for (const auto& each : provenanceOf(teller.recording, teller.lead)) {
        const auto frames = tracedPath(teller.recording, each.made);
        const auto* made = originIn(frames);
        if (made != nullptr && made->at != teller.finding.at) teller.cite(made->at, "makes the value", made->step);
    }
}

/// Where a function of PyTorch's tests a tensor's value, the caller's line has nothing to rewrite. Gives the words
/// that go before the rule's.
std::string blameTorchsLine(FindingTeller& teller) {
    const auto* line = torchsLineIn(teller.path);
    const auto topic = teller.finding.topic;
    // For these, the rule has spoken of the call already.
    if (line == nullptr || teller.finding.cause != Cause::data_dependent || topic == Topic::scalar ||
        topic == Topic::logged_scalar || topic == Topic::data_sized)
        return {};
    teller.cite(line->at, "needs the value, in PyTorch", line->step);
    std::erase_if(teller.told.suggestions, [](const Suggestion& each) { return each.kind != SuggestionKind::setting; });
    teller.suggestEdit(manual("Make that call outside the compiled function, and pass its result in."));
    teller.suggestEdit(manual(
        "To keep it inside a whole graph, wrap the call in a torch.library.custom_op with a register_fake kernel."));
    return formatted("calls {}, in which PyTorch's own code ",
                     callIn(teller.code, {}).part(0).brief((teller.origin - 1)->function));
}

/// A model may keep its own settings in tensors, which the tracer must take for data.
void noteBuffers(FindingTeller& teller) {
    const auto& lead = teller.lead;
    if (teller.finding.cause != Cause::data_dependent || !given(lead.subject) || !given(lead.step)) return;
    const auto buffers = buffersBehind(teller.recording, valueAt(teller.recording, lead.subject, lead.step), lead.step);
    if (buffers.empty()) return;
    std::vector<std::string> names;
    for (const auto& each : buffers) addOnce(names, lastNameIn(each));
    teller.told.notes.push_back(formatted("The value comes from the buffer{} {}, and from no input's data.",
                                          names.size() > 1 ? "s" : "", listed(names)));
    auto& all = teller.told.suggestions;
    teller.suggest(manual(
        formatted("If {}, {}.", names.size() > 1 ? "they never change" : "it never changes",
                  teller.isInLibrary()
                      ? "give that class, by a subclass or a patch, methods that compute with plain Python numbers"
                      : "keep a plain Python number beside the buffer, and test that")));
    std::rotate(all.begin(), all.end() - 1, all.end());
}

/// True if the break costs a frame because of the statement around it.
bool citeBlocks(FindingTeller& teller) {
    const auto& recording = teller.recording;
    bool any = false;
    for (const auto& each : teller.finding.showing) {
        const auto block = recording.line(each.block_file, each.block_line);
        if (each.kind != ProblemKind::skip || each.block.empty() ||
            !compileOf(recording, each.compile).function.empty())
            continue;
        if (std::ranges::count(teller.told.evidence, block, &Evidence::at) == 0)
            teller.cite(block, each.cause == Cause::break_in_loop ? "tracing cannot resume inside this loop"
                                                                  : "tracing cannot resume inside this block");
        any |= recording.isUsers(block.file);
    }
    if (!recording.facts().forecast && !recording.facts().byNative()) return any;
    if (compileOf(recording, teller.lead.compile).fullgraph) {
        teller.told.notes.emplace_back("The graph must be whole here, so under Dynamo this would be an error.");
        return false;
    }
    for (const auto& each : framesLostTo(recording, teller.lead)) {
        const auto* what = each.keyword == "for" || each.keyword == "while" ? "loop" : "block";
        teller.cite(each.block, formatted("Dynamo cannot resume inside this {}", what));
        teller.told.notes.push_back(
            formatted("The break is inside the {} {} at line {}, so it would cost Dynamo the whole frame of {}.",
                      each.keyword, what, each.block.line, each.function));
        any = true;
    }
    return any;
}

void noteRecompiles(FindingTeller& teller) {
    const auto& showing = teller.finding.showing;
    const auto limit = std::ranges::find(showing, Cause::recompile_limit, &ProblemRow::cause);
    const auto first =
        limit != showing.end() ? limit : std::ranges::find(showing, Cause::guard_failed, &ProblemRow::cause);
    if (first == showing.end()) return;
    teller.told.notes.push_back(formatted("The pieces are compiled one by one, so {} was compiled again when {}.",
                                          nameOfCompiled(teller.recording, first->compile),
                                          describeChange(teller.recording, changesOf(*first).front())));
    if (limit != showing.end()) teller.told.notes.push_back(describeLimit(teller.recording, *limit));
}

/// The other lines and topics that the finding holds.
void tellOtherBreaks(FindingTeller& teller) {
    auto& told = teller.told;
    std::vector<Topic> topics{teller.finding.topic};
    for (const auto& each : teller.finding.showing) {
        if (!isBlocker(each) || each.id == teller.lead.id) continue;
        const Obstacle other(teller.recording, each);
        const auto* site = teller.finding.side_call.path.empty() ? other.origin : usersIn(other.path);
        if (site != nullptr && std::ranges::count(told.evidence, site->at, &Evidence::at) == 0)
            teller.cite(site->at, "breaks it too", site->step);
        const auto topic = topicOfBlocker(teller.recording, other);
        auto* rule = breakRuleFor(topic);
        if (rule == nullptr || topic == Topic::unsupported || std::ranges::count(topics, topic) > 0 ||
            !teller.finding.side_call.path.empty())
            continue;
        topics.push_back(topic);
        auto first = std::exchange(told.suggestions, {});
        told.notes.push_back(formatted("The same line also {}.", rule(teller, other, topic)));
        for (auto& more : std::exchange(told.suggestions, std::move(first))) {
            more.adds_to_others = true;
            if (more.kind == SuggestionKind::setting) teller.suggest(std::move(more));
        }
    }
}

/// A rule that knows a setting has weighed it. Any other that PyTorch names is passed on.
void passOnSettings(FindingTeller& teller) {
    for (const auto& each : hintsOf(teller.lead)) {
        const bool was_weighed =
            teller.finding.cause == Cause::data_dependent
                ? isOneOf(each.setting, {"capture_scalar_outputs", "capture_dynamic_output_shape_ops"})
                : each.setting == "skip_fwd_side_effects_in_bwd_under_checkpoint" &&
                      teller.finding.topic != Topic::unsupported;
        if (each.setting.empty() || was_weighed || teller.settings.value(each.setting) == each.value ||
            std::ranges::count(teller.told.suggestions, each.setting, &Suggestion::name) > 0)
            continue;
        teller.told.notes.push_back("PyTorch's hint: " + each.text);
        const auto statement = formatted("torch._dynamo.config.{} = {}", each.setting, each.value);
        teller.suggest(runningFirst(teller,
                                    unsafe(SuggestionKind::setting, each.setting, formatted("Set {}.", statement),
                                           "What else that changes is not known to unspool."),
                                    statement));
    }
}

/// Whether a library branches on data under the same call too. No setting mends that, so the graph will not be whole.
bool libraryBranchesToo(const FindingTeller& teller) {
    return std::ranges::any_of(findingsOf(teller.recording), [&](const Finding& each) {
        return each.entry == teller.finding.entry && (each.topic == Topic::branch || each.topic == Topic::while_loop) &&
               ownerOf(teller.recording, each.at) == Owner::library;
    });
}

/// Where the line cannot be changed, or the breaks are many, what is compiled can be.
void suggestBoundaries(FindingTeller& teller) {
    const auto& side_call = teller.finding.side_call;
    if (const auto* call =
            side_call.path.empty() ? nullptr : sideCallOn(teller.recording, teller.path, teller.finding.entry)) {
        teller.told.suggestions.clear();
        teller.suggest(
            disablingFunctionOf(codeAt(teller.recording, call[-1]), "which leaves one break: nothing uses its result"));
        return teller.suggest(replacing(manual("Make that call outside the compiled function."),
                                        codeAt(teller.recording, *call).statement(), {}));
    }
    if (!teller.isInLibrary()) return;
    const bool has_setting =
        std::ranges::count(teller.told.suggestions, SuggestionKind::setting, &Suggestion::kind) > 0;
    auto parts = compilingWholeParts(teller, teller.path, *teller.origin);
    if (has_setting && !parts.stopgap && !parts.title.empty() && libraryBranchesToo(teller)) {
        teller.suggest(std::move(parts));
        auto& all = teller.told.suggestions;
        std::rotate(all.begin(), all.end() - 1, all.end());
    } else if (!has_setting || !parts.stopgap) {
        teller.suggest(has_setting ? asStopgap(std::move(parts)) : std::move(parts));
    }
    if (!has_setting && teller.finding.topic != Topic::disabled)
        teller.suggest(disablingModuleOf(teller, teller.path, *teller.origin));
    if (teller.finding.topic != Topic::logging) suggestOtherChoices(teller);
    if (teller.told.suggestions.empty() && !teller.fails())
        teller.suggest(manual("Compile only the code around that call, or accept the break."));
}

}  // namespace

void tellBreak(FindingTeller& teller, BreakRule* rule) {
    const auto& recording = teller.recording;
    auto& told = teller.told;
    teller.citeOrigin(teller.fails() ? "stops the tracer" : "breaks the graph");
    citeSubject(teller);
    const auto deed = rule(teller, Obstacle(recording, teller.lead), teller.finding.topic);
    told.headline = formatted("{} {}{}. {}", teller.subject(), blameTorchsLine(teller), deed, outcomeOf(teller));
    noteBuffers(teller);
    if (!teller.finding.side_call.path.empty()) {
        const auto called = statementOn(recording, teller.finding.side_call).part(0).part(0).brief("one function");
        told.headline =
            formatted("The graph breaks again and again under a call of {}. First, {}", called, told.headline);
    }
    tellOtherBreaks(teller);
    const bool in_block = citeBlocks(teller);
    const auto root = std::find_if(teller.path.rbegin(), teller.path.rend(),
                                   [](const Site& each) { return given(each.step) && each.isModels(); });
    if (root != teller.path.rend() && root->owner == Owner::user && recording.knowsLineOf(root->step))
        teller.citeAll({root->at}, "the call that leads there");
    noteRecompiles(teller);
    if (teller.finding.expected) {
        told.suggestions.clear();
        return told.notes.push_back("That is meant, and there is nothing to mend.");
    }
    passOnSettings(teller);
    if (in_block)
        teller.suggest(
            asStopgap(manual("If the break must stay, move it out of the loop or block, or compile the body as a "
                             "function of its own.")));
    suggestBoundaries(teller);
    teller.suggest(withoutFullgraph(teller));
    if (teller.fails() && !compileOf(recording, teller.lead.compile).fullgraph) {
        const auto strict = usersCalls(recording, teller.usersFile(), {"error_on_graph_break"}, 1);
        teller.citeEach(strict, "makes a break an error");
        for (const auto& each : strict)
            teller.suggest(asStopgap(
                replacing(manual("Allow this break, under torch._dynamo.error_on_graph_break(False)."), each, {})));
    }
    if (!says(teller.lead, Sign::failed_resume)) told.link = teller.lead.link;
}

}  // namespace unspool
