// What the explanations of all recompiles share: what changed, where, and who can change that.

#include <algorithm>

#include "recorder/diagnosis/causes/recompile_series.h"
#include "recorder/diagnosis/change_words.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/graphs.h"
#include "recorder/replay/plain_name.h"

namespace unspool {
namespace {

CallPath callOf(const Recording& recording, const ProblemRow& row) {
    return callerPath(recording, given(row.caller) ? row.caller : compileOf(recording, row.compile).caller);
}

std::string headlineOf(const FindingTeller& teller, const Change& change) {
    const auto& finding = teller.finding;
    const auto& module = compileOf(teller.recording, teller.lead.compile).module;
    const auto name = module.empty() ? finding.function : formatted("{} ({})", finding.function, module);
    const auto what = describeChange(teller.recording, change);
    if (teller.lead.kind == ProblemKind::error && !finding.reached_limit) {
        const auto* rule =
            teller.lead.exception == "RecompileError" ? "error_on_recompile" : "the stance fail_on_recompile";
        if (teller.lead.guard.empty())
            return formatted("{} had not been compiled yet, and {} forbids that.", name, rule);
        return formatted("{} needed a new graph, which {} forbids: {}.", name, rule, what);
    }
    if (sharesWrapper(teller.recording, teller.lead) && finding.cost.recompiles > 0) {
        if (teller.recording.facts().fromLog())
            return formatted(
                "The functions under one decorator count as one function, {}, which was recompiled {}: {}.", name,
                times(finding.cost.recompiles), what);
        return formatted(
            "{} and other functions under one decorator count as one function, which was recompiled {}: {}.", name,
            times(finding.cost.recompiles), what);
    }
    if (finding.cost.recompiles == 0) return formatted("{} needed a new graph: {}.", name, what);
    const auto share = teller.share();
    return formatted("{} was recompiled {}: {}.{}", name, times(finding.cost.recompiles), what,
                     share.empty() ? "" : " That took " + share + ".");
}

/// The `with` that sets a mode around a call.
void citeModeBlock(FindingTeller& teller, const CallPath& call) {
    for (const auto& site : call) {
        if (site.owner != Owner::user) continue;
        for (const auto& each : teller.recording.outline(site.at.file).around(site.at.line)) {
            if (each.keyword == "with" && containsAny(each.name, {"grad", "inference_mode", "autocast"}))
                return teller.citeAll({teller.recording.line(site.at.file, each.line)}, "sets the mode");
        }
    }
}

void citeCalls(FindingTeller& teller) {
    const auto call = callOf(teller.recording, teller.lead);
    const auto earlier = callerPath(teller.recording, compileOf(teller.recording, teller.lead.earlier).caller);
    // Where one helper makes both calls, it is the lines above it that differ.
    const auto is_own = [](const Site& each) { return each.owner == Owner::user; };
    std::vector<SourceLine> now;
    std::vector<SourceLine> before;
    for (const auto& each : call) {
        if (is_own(each)) now.push_back(each.at);
    }
    for (const auto& each : earlier) {
        if (is_own(each)) before.push_back(each.at);
    }
    const auto [parted, earlier_parted] = std::ranges::mismatch(now, before);
    if (parted != now.begin()) teller.cite(now.front(), "makes both calls");
    if (parted != now.end()) teller.cite(*parted, "the call that needed a new graph");
    if (earlier_parted != before.end()) teller.cite(*earlier_parted, "the call whose graph was nearest");
    if (teller.finding.topic != Topic::mode && teller.finding.topic != Topic::training) return;
    citeModeBlock(teller, call);
    citeModeBlock(teller, earlier);
}

/// The lines that may change the value between calls, where no trace saw it written.
void citeWriters(FindingTeller& teller, const Change& change) {
    const auto& recording = teller.recording;
    const auto file = teller.usersFile();
    const auto calling = [&](const std::function<bool(std::string_view)>& test) {
        return usersCalls(recording, file, [&](const Code& each) { return test(each->lastName()); });
    };
    const auto name = lastNameIn(change.source);
    switch (teller.finding.topic) {
        case Topic::optimizer_setting:
            teller.citeEach(calling([](std::string_view each) {
                                return each.ends_with("LR") ||
                                       containsAny(each, {"_schedule", "Scheduler", "Annealing", "Plateau"});
                            }),
                            "makes a scheduler");
            return teller.citeEach(usersAssignments(recording, file, name), "assigns " + name);
        case Topic::hooks:
            return teller.citeEach(calling([](std::string_view each) { return each.ends_with("_hook"); }),
                                   "registers a hook");
        case Topic::training: return teller.citeEach(usersCalls(recording, file, {"eval"}), "sets it");
        case Topic::compiled_again: return teller.citeAll({teller.call.at}, "compiles it");
        case Topic::mode: return;
        default: break;
    }
    const bool is_plain_argument = change.holder == Holder::argument && !contains(change.source, ".");
    const bool made_afresh = teller.finding.topic == Topic::new_object;
    if ((is_plain_argument && !made_afresh) || name.empty() || teller.finding.expected) return;
    teller.citeEach(usersAssignments(recording, file, name), "assigns " + name);
    const auto changes_it = [&](const Code& each) {
        return isOneOf(each->lastName(), {"append", "extend", "add", "pop"}) &&
               each.part(0).part(0)->lastName() == name;
    };
    teller.citeEach(usersCalls(recording, file, changes_it), "changes " + name);
}

void noteSeries(FindingTeller& teller, const std::vector<Change>& first) {
    const auto& recording = teller.recording;
    const auto& lead = first.front();
    std::vector<std::string> values;
    std::vector<std::string> others;
    for (const auto& each : teller.finding.showing) {
        const auto change = changesOf(each).front();
        if (each.id == teller.lead.id) continue;
        if (change.source != lead.source || change.dimension != lead.dimension) {
            addOnce(others, subjectOf(recording, change));
        } else if (change.now != lead.now) {
            addOnce(values, change.now);
        }
    }
    std::erase(others, subjectOf(recording, lead));
    if (values.size() > 1) teller.told.notes.push_back(formatted("In later calls it was {}.", listed(values, 4)));
    if (!others.empty()) teller.told.notes.push_back(formatted("The same goes for {}.", listed(others)));
    std::vector<std::string> besides;
    std::vector<Aspect> aspects{lead.aspect};
    for (const auto& each : first) {
        if (std::ranges::count(aspects, each.aspect) > 0 || each.aspect == Aspect::stride) continue;
        aspects.push_back(each.aspect);
        besides.push_back(describeChange(recording, each));
    }
    if (!besides.empty()) teller.told.notes.push_back(formatted("In the same call, {}.", listed(besides, 2)));
    const auto& module = compileOf(recording, teller.lead.compile).module;
    const auto& earlier = compileOf(recording, teller.lead.earlier).module;
    if (module != earlier && !module.empty() && !earlier.empty())
        teller.told.notes.push_back(
            formatted("{} and {} run the same code, and so share its graphs and its limit.", earlier, module));
}

/// The user's or a library's line that PyTorch gave as "model.py:12".
void citePlace(FindingTeller& teller, const Change& change) {
    const auto colon = change.place.rfind(':');
    if (colon == std::string::npos) return;
    const auto name = "/" + change.place.substr(0, colon);
    for (const auto& file : teller.recording.database().all<FileRow>(
             "SELECT * FROM file WHERE substr(path, -length(?1)) = ?1 LIMIT 2", name)) {
        const auto line = teller.recording.line(file.id, std::atoi(change.place.c_str() + colon + 1));
        const auto owner = ownerOf(teller.recording, line);
        if (owner == Owner::user || owner == Owner::library) return teller.cite(line, "adds the condition");
    }
}

/// The step of the first operation that takes a tensor, in the graph that was being built at `step`.
StepId firstUseOf(const Recording& recording, const std::string& source, StepId step) {
    const auto graph = graphAt(recording, step);
    if (!given(graph)) return {};
    const auto name = plainName(source);
    const auto last_name = lastNameIn(source);
    NodeId input{};
    for (const auto& node : tracedGraph(recording, graph).nodes) {
        if (node.op == NodeOp::placeholder && contains(node.source, last_name) && plainName(node.source) == name)
            input = node.id;
        if (given(input) && std::ranges::count(nodesIn(node.arguments), input) > 0) return node.step;
    }
    return {};
}

void citeReader(FindingTeller& teller, const Change& change) {
    const auto frames = tracedPath(teller.recording, given(change.guarded) ? change.guarded : teller.lead.step);
    const auto* reader = originIn(frames);
    if (reader == nullptr || change.aspect == Aspect::mode || change.aspect == Aspect::backend ||
        std::ranges::count(teller.told.evidence, reader->at, &Evidence::at) > 0)
        return;
    // A library's decorator may be the first to touch a tensor, on a line that does not even name it.
    const auto use =
        reader->owner == Owner::user ? StepId{} : firstUseOf(teller.recording, change.source, reader->step);
    teller.citeOriginOf(given(use) ? use : reader->step, given(use) ? "first uses it" : "reads it");
}

/// Advice on a value is no use where a library makes it, or passes it. Only settings and options stay.
void weighLibrarysPart(FindingTeller& teller, const Recompile& recompile) {
    const auto& recording = teller.recording;
    const auto& change = recompile.change;
    const auto writing = wholePath(recording, change.written);
    const auto* writer = originIn(writing);
    const bool by_library = writer != nullptr && writer->owner == Owner::library;
    const auto caller = change.holder == Holder::argument && teller.finding.parent.empty()
                            ? libraryThatCalls(recording, teller.lead)
                            : "";
    if (!by_library && caller.empty()) return;
    std::erase_if(teller.told.suggestions, [](const Suggestion& each) {
        return each.kind != SuggestionKind::setting && each.kind != SuggestionKind::option &&
               !isOneOf(each.name, {"pad", "set_up_first"});
    });
    teller.told.notes.push_back(
        by_library
            ? formatted("It is {} that changes {}, and not your code.", packageOf(writer->at.path), recompile.name)
            : formatted("It is {} that makes the call, and so chooses its arguments.", caller));
    if (teller.finding.expected) return;
    if (by_library) teller.suggest(compilingWholeParts(teller, writing, *writer));
    if (!teller.told.suggestions.empty()) return;
    teller.suggest(manual(
        by_library ? "Compile only a part that does not change it, or give it its final form at the start if the "
                     "library has a way."
                   : formatted("Give {} inputs that are alike on every call, or accept a graph for each.", caller)));
}

/// A limit is worth raising only where the values come to an end.
void suggestHigherLimit(FindingTeller& teller, const ProblemRow& limit) {
    constexpr int limit_growth = 8;  // no trace shows how many values were still to come
    const auto name = nameOfLimit(teller.recording, limit);
    if (name.empty()) return;
    const bool is_setting = name.starts_with("torch.");
    const auto suggestion =
        asStopgap(safe(is_setting ? SuggestionKind::setting : SuggestionKind::option, "recompile_limit",
                       formatted("If the values are few, raising {} is enough.", name)));
    const auto higher = std::to_string(std::int64_t{valueOfLimit(teller.recording, limit)} * limit_growth);
    teller.suggest(is_setting ? runningFirst(teller, suggestion, name + " = " + higher)
                              : withOption(teller, suggestion, "recompile_limit", higher));
}

}  // namespace

void tellRecompile(FindingTeller& teller, RecompileRule* rule) {
    const auto& recording = teller.recording;
    const auto& finding = teller.finding;
    auto changes = changesOf(teller.lead);
    // Python makes the dict of keywords afresh for each call, whatever the last call did to it.
    if (containsName(recording.code(teller.lead.code).parameters, "**" + changes.front().source))
        changes.front().written = {};
    const auto& change = changes.front();
    auto& told = teller.told;
    told.headline = headlineOf(teller, change);

    StepId fixed{};
    for (const auto& each : finding.showing) {
        if (const auto fixing = given(fixed) ? std::nullopt : fixingOf(recording, each.compile, change))
            fixed = fixing->fixed;
    }
    if (given(change.written)) teller.citeOriginOf(change.written, "changes it");
    if (given(fixed)) teller.citeOriginOf(fixed, "needs it as a constant");
    if (finding.topic == Topic::size_condition || finding.topic == Topic::guard) citePlace(teller, change);
    if (told.evidence.empty() || (given(change.written) && !given(fixed))) {
        citeReader(teller, change);
    }
    citeCalls(teller);
    if (!given(change.written)) citeWriters(teller, change);
    if (told.evidence.empty()) teller.cite(finding.at, "is compiled again", finding.step);

    noteSeries(teller, changes);
    const Recompile recompile{change, nameOfValue(recording, change.source, change.guarded), fixed};
    if (auto reason = rule(teller, recompile); !reason.empty()) told.notes.push_back(std::move(reason));
    weighLibrarysPart(teller, recompile);
    if (teller.lead.guard.empty() && teller.fails()) told.suggestions.clear();
    const auto limit = std::ranges::find(finding.showing, Cause::recompile_limit, &ProblemRow::cause);
    if (limit != finding.showing.end()) {
        told.notes.push_back(describeLimit(recording, *limit));
        if (!given(change.written) && finding.topic != Topic::optimizer_setting) suggestHigherLimit(teller, *limit);
    } else if (teller.fails()) {
        told.suggestions.insert(told.suggestions.begin(),
                                manual("Warm up with a call like this one before recompiles are forbidden."));
    }
}

}  // namespace unspool
