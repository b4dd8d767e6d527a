#include "recorder/report/json.h"

#include <nlohmann/json.hpp>

#include "recorder/diagnosis/names.h"
#include "recorder/format/text.h"
#include "recorder/replay/checked_exports.h"
#include "recorder/replay/comparisons.h"
#include "recorder/replay/cost_keys.h"
#include "recorder/report/cost_change.h"
#include "recorder/report/phrases.h"
#include "recorder/report/sizes.h"

namespace unspool {
namespace {

using Json = nlohmann::ordered_json;

constexpr int most_expanded_values = 200;

/// All in ASCII, so that no text from a recording can act on a terminal.
std::string dump(const Json& json) {
    return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

void forgetSteps(Json& json) {
    if (json.contains("step")) json["step"] = nullptr;
    for (auto& each : json) {
        if (each.is_structured()) forgetSteps(each);
    }
}

/// A log's places are no steps that the user could go to.
std::string dump(Json json, const Facts& facts) {
    if (facts.fromLog()) forgetSteps(json);
    return dump(json);
}

template <Id T>
Json orNull(T id) {
    return given(id) ? Json(raw(id)) : Json();
}

Json orNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json toJson(const SourceLine& at) {
    return at.path.empty() ? Json() : Json{{"file", at.path}, {"line", at.line}};
}

void addExplanation(Json& json, const Explanation& told) {
    json["summary"] = told.headline;
    json["evidence"] = Json::array();
    for (const auto& each : told.evidence) {
        json["evidence"].push_back({{"file", each.at.path},
                                    {"line", each.at.line},
                                    {"code", each.code},
                                    {"remark", each.remark},
                                    {"step", orNull(each.step)}});
    }
    json["notes"] = told.notes;
    json["advice"] = orNull(told.advice);
}

Json toJson(const Problem& problem, const Explanation& told) {
    const auto& row = problem.first;
    Json json{{"kind", word(row.kind)},
              {"cause", word(row.cause)},
              {"function", problem.function.name},
              {"file", orNull(problem.at.path)},
              {"line", problem.at.path.empty() ? Json() : Json(problem.at.line)},
              {"step", orNull(row.step)},
              {"count", row.count},
              {"message", row.message.text.empty() ? told.headline : row.message.text},
              {"explanation", orNull(row.explanation)},
              {"context", orNull(row.context)},
              {"hints", split(row.hints, hint_separator)}};
    addExplanation(json, told);
    if (row.trigger != Cause::unknown) json["trigger"] = word(row.trigger);
    if (!row.block.empty()) json["block"] = {{"keyword", row.block}, {"line", row.block_line}};
    if (row.kind == ProblemKind::error) {
        json["exception"] = row.exception;
        json["traceback"] = row.traceback.text;
    }
    if (given(row.earlier) || row.kind == ProblemKind::recompile) {
        json["guard"] = {{"subject", row.guard}, {"was", orNull(row.was)}, {"now", orNull(row.now)}};
        json["reached_limit"] = problem.reached_limit || row.cause == Cause::recompile_limit;
    }
    return json;
}

Json toJson(const SourceSpan& at) {
    if (at.path.empty()) return {};
    return {{"file", at.path},
            {"line", at.span.line},
            {"column", at.span.column},
            {"end_line", at.span.end_line},
            {"end_column", at.span.end_column}};
}

Json toJson(const Suggestion& suggestion) {
    auto edits = Json::array();
    for (const auto& each : suggestion.edits) edits.push_back({{"at", toJson(each.at)}, {"text", each.text}});
    return {
        {"title", suggestion.title},
        {"kind", word(suggestion.kind)},
        {"name", orNull(suggestion.name)},
        {"safety", suggestion.kind == SuggestionKind::manual ? Json() : Json(suggestion.isSafe() ? "safe" : "unsafe")},
        {"changes", orNull(suggestion.changes)},
        {"stopgap", suggestion.stopgap},
        {"at", toJson(suggestion.at)},
        {"edits", std::move(edits)}};
}

Json toJson(const Finding& finding, const Explanation& told) {
    Json json{{"id", finding.id},
              {"kind", word(finding.kind)},
              {"cause", word(finding.cause)},
              {"topic", word(finding.topic)},
              {"function", finding.function},
              {"file", orNull(finding.at.path)},
              {"line", finding.at.path.empty() ? Json() : Json(finding.at.line)},
              {"step", orNull(finding.step)},
              {"expected", finding.expected},
              {"stage", orNull(finding.stage)}};
    addExplanation(json, told);
    json["suggestions"] = Json::array();
    for (const auto& each : told.suggestions) json["suggestions"].push_back(toJson(each));
    json["parent"] = orNull(finding.parent);
    json["link"] = orNull(told.link);
    json["cost"] = {{"graphs", finding.cost.graphs},
                    {"recompiles", finding.cost.recompiles},
                    {"seconds", finding.cost.seconds},
                    {"uncompiled", finding.cost.uncompiled}};
    return json;
}

Json summaryOf(const Facts& facts) {
    return {{"engine", facts.engine},
            {"torch", facts.torch},
            {"python", facts.python},
            {"complete", facts.complete},
            {"steps", facts.steps},
            {"graphs", facts.graphs},
            {"compiles", facts.compiles},
            {"live", facts.live},
            {"ending", orNull(facts.ending)},
            {"fault", orNull(facts.fault)},
            {"missing", facts.gaps},
            {"problems", Json::array()},
            {"hazards", Json::array()},
            {"folded", Json::array()},
            {"forecast", facts.forecast},
            {"died_of", orNull(facts.died_of)},
            {"findings", Json::array()},
            {"log", facts.fromLog() ? Json{{"lines_not_understood", facts.strange_lines},
                                           {"files_not_matched", facts.changed_files}}
                                    : Json()}};
}

Json& listFor(Json& summary, const Problem& problem) {
    return summary[problem.first.folded                        ? "folded"
                   : problem.first.kind == ProblemKind::hazard ? "hazards"
                                                               : "problems"];
}

Json toJson(const Recording& recording, const Match& match, const Verdict& verdict) {
    const auto& row = verdict.row;
    const auto* rule = verdict.rule();
    Json json{{"function", match.name},
              {"qualname", match.qualname},
              {"defined", toJson(match.defined)},
              {"outcome", word(row.outcome)},
              {"cause", word(row.cause)},
              {"rule", rule == nullptr ? Json() : Json{{"list", rule->list}, {"entry", orNull(rule->entry)}}},
              {"at", toJson(verdict.at)},
              {"step", orNull(row.step)},
              {"persists", row.persists}};
    const bool seen = row.outcome != Outcome::not_seen;
    json["count"] = seen ? row.count : 0;
    json["place"] = seen ? Json(word(row.place)) : Json();
    json["caller"] = orNull(verdict.caller.name);
    json["resumed_at"] = verdict.resumed_at == 0 ? Json() : Json(verdict.resumed_at);
    json["depends_on_caller"] = verdict.dependsOnCaller();
    json["trail"] = Json::array();
    for (const auto& each : verdict.trail) {
        json["trail"].push_back({{"list", each.list},
                                 {"result", word(each.result)},
                                 {"entry", orNull(each.entry)},
                                 {"effect", word(each.effect)}});
    }
    if (verdict.problem && !verdict.problem->first.block.empty()) {
        json["block"] = {{"keyword", verdict.problem->first.block}, {"line", verdict.problem->first.block_line}};
    }
    if (row.cause == Cause::no_such_function) {
        addExplanation(json, {"The recording has no function of that name."});
    } else {
        addExplanation(json, seen ? explain(recording, verdict) : explainUnseen(recording, match));
    }
    return json;
}

class StateWriter {
public:
    StateWriter(const Recording& recording, StepId at) : recording_(recording), at_(at) {}

    Json value(const Value& shown, int depth = 0) {
        if (!given(shown.id)) return shown.text.empty() ? Json() : Json{{"text", shown.text}};
        Json json{{"id", raw(shown.id)},           {"text", shown.text},       {"kind", word(shown.kind)},
                  {"type", orNull(shown.type)},    {"tracker", shown.tracker}, {"source", orNull(shown.source)},
                  {"origin", orNull(shown.origin)}};
        if (shown.function != FunctionKind::none) json["function_kind"] = word(shown.function);
        if (given(shown.node)) json["node"] = recording_.get<NodeRow>(shown.node).name;
        if (shown.kind == ValueKind::sequence || shown.kind == ValueKind::mapping || shown.kind == ValueKind::set)
            json["length"] = shown.length;
        if (shown.has_children && depth < 2 && ++values_ < most_expanded_values) {
            json["children"] = variables(childrenAt(recording_, shown, at_), depth + 1);
        }
        return json;
    }

    Json variables(const std::vector<Variable>& all, int depth = 0) {
        auto json = Json::object();
        for (const auto& each : all) json[each.name] = value(each.value, depth);
        return json;
    }

    /// A cell reads as its contents, under the cell's own id.
    Json cell(const Cell& shown) {
        const bool empty = !given(shown.contents.value.id);
        auto json = empty ? Json{{"text", "empty"}} : value(shown.contents.value);
        json["value_id"] = orNull(shown.contents.value.id);
        json["id"] = raw(shown.id);
        json["empty"] = empty;
        json["existed_before"] = shown.origin == "unknown" ? Json() : Json(shown.origin == "existing");
        json["owner"] = orNull(shown.owner);
        json["shared_by"] = shown.sharers;
        return json;
    }

    Json frame(const StatedFrame& stated) {
        const auto& [position, state] = stated;
        Json json{{"function", position.code.name},
                  {"file", position.line.path},
                  {"line", position.line.line},
                  {"opname", position.opname},
                  {"argument", position.instruction.argument},
                  {"original", position.function},
                  {"id", raw(position.frame.id)},
                  {"step", raw(position.step.id)},
                  {"stack", Json::array()},
                  {"locals", variables(state.locals)},
                  {"cells", Json::object()},
                  {"arguments", Json::array()}};
        for (const auto& each : state.stack) json["stack"].push_back(value(each));
        for (const auto& each : state.cells) json["cells"][each.contents.name] = cell(each);
        for (const auto& each : state.arguments) {
            json["arguments"].push_back({{"name", each.variable.name},
                                         {"passed", orNull(each.passed)},
                                         {"value", value(each.variable.value, 2)}});
        }
        if (given(position.frame.callee)) json["callee"] = value(valueAt(recording_, position.frame.callee, at_), 2);
        if (!given(position.run.parent)) json["globals"] = variables(state.globals);
        if (state.unwind)
            json["raises"] = {{"exception", value(valueAt(recording_, state.unwind->exception, at_))},
                              {"caught", state.unwind->caught}};
        return json;
    }

private:
    const Recording& recording_;
    StepId at_;
    int values_ = 0;
};

}  // namespace

std::string summaryJson(const Recording& recording) {
    auto json = summaryOf(recording.facts());
    if (const auto counts = comparedCalls(recording)) {
        json["verified"] = {{"calls", counts->calls},
                            {"agreed", counts->agreed},
                            {"explained", counts->explained},
                            {"partly_compared", counts->partly_compared},
                            {"wrong", counts->wrong},
                            {"not_compared", counts->not_compared},
                            {"unchecked_graphs", counts->unchecked_graphs},
                            {"exports", counts->exports}};
        json["exports"] = Json::array();
        for (const auto& model : checkedExportsOf(recording)) {
            Json trials = Json::array();
            for (const auto& each : model.trials) {
                Json sizes = Json::object();
                for (const auto& [name, value] : sizesIn(each)) sizes[name] = value;
                trials.push_back({{"inputs", word(each.variation)}, {"sizes", sizes}, {"outcome", word(each.outcome)}});
            }
            json["exports"].push_back({{"function", model.function}, {"form", word(model.form)}, {"trials", trials}});
        }
    }
    for (const auto& each : findingsOf(recording)) json["findings"].push_back(toJson(each, explain(recording, each)));
    for (const auto& each : problemsOf(recording)) {
        auto problem = toJson(each, explain(recording, each));
        const auto* finding = findingWith(recording, each.first.id);
        problem["finding"] = finding == nullptr ? Json() : Json(finding->id);
        listFor(json, each).push_back(std::move(problem));
    }
    return dump(std::move(json), recording.facts());
}

std::string summaryJson(const Job& job) {
    auto members = Json::array();
    auto differing = Json::array();
    for (const auto& each : job.members) {
        const auto& facts = each.facts;

        members.push_back({{"name", each.name},
                           {"path", facts.stands_for.empty() ? each.path.string() : facts.log},
                           {"host", facts.host},
                           {"rank", facts.rank.empty() ? Json() : Json(std::strtoll(facts.rank.c_str(), nullptr, 10))},
                           {"complete", facts.complete},
                           {"steps", facts.steps},
                           {"graphs", facts.graphs},
                           {"differs", each.differs}});
        if (each.differs) differing.push_back(each.name);
    }
    auto json = summaryOf(job.total());
    for (const auto& each : job.findings) {
        auto finding = toJson(each.finding, each.explanation);
        for (const auto member : each.members) finding["processes"].push_back(job.members[member].name);
        json["findings"].push_back(std::move(finding));
    }
    for (const auto& each : job.problems) {
        auto problem = toJson(each.problem, each.explanation);
        for (const auto member : each.members) problem["processes"].push_back(job.members[member].name);
        listFor(json, each.problem).push_back(std::move(problem));
    }
    json["processes"] = std::move(members);
    json["differing"] = std::move(differing);
    json["unreadable"] = job.unreadable;
    return dump(std::move(json), job.total());
}

std::string whyJson(const Recording& recording, const WhyAnswer& answer) {
    Json json{{"name", answer.question},
              {"engine", recording.facts().engine},
              {"verdicts", Json::array()},
              {"near", answer.near}};
    const auto add_unseen = [&](const Match& match, Cause cause) {
        Verdict unseen;
        if (recording.facts().fromLog() && cause == Cause::never_offered) cause = Cause::unknown;
        unseen.row.cause = cause;
        unseen.at = match.defined;
        json["verdicts"].push_back(toJson(recording, match, unseen));
    };
    if (answer.matches.empty()) add_unseen({answer.question, answer.question}, Cause::no_such_function);
    for (const auto& match : answer.matches) {
        if (match.verdicts.empty()) add_unseen(match, Cause::never_offered);
        for (const auto& verdict : match.verdicts) json["verdicts"].push_back(toJson(recording, match, verdict));
    }
    return dump(std::move(json), recording.facts());
}

std::string sizesJson(const Recording& recording, std::string_view name) {
    auto symbols = Json::array();
    for (const auto* size : sizesNamed(recording, name)) {
        auto events = Json::array();
        for (const auto& each : size->events) {
            events.push_back({{"what", word(each.what)},
                              {"expression", each.expression},
                              {"file", orNull(each.at.path)},
                              {"line", each.at.path.empty() ? Json() : Json(each.at.line)},
                              {"step", orNull(each.step)}});
        }
        symbols.push_back({{"name", size->name},
                           {"source", orNull(size->source)},
                           {"declared", orNull(size->declared)},
                           {"symbol", orNull(size->symbol)},
                           {"example", orNull(size->example)},
                           {"function", nameOfCompiled(recording, size->compile)},
                           {"compile", raw(size->compile)},
                           {"events", std::move(events)}});
    }
    return dump({{"symbols", std::move(symbols)}}, recording.facts());
}

std::string showJson(const Recording& recording, StepId step) {
    StateWriter writer(recording, step);
    Json json{{"step", raw(step)},
              {"engine", recording.facts().engine},
              {"frames", Json::array()},
              {"suspended", Json::array()},
              {"problems", Json::array()}};
    for (const auto& each : statesOf(recording, framesAt(recording, step), step))
        json["frames"].push_back(writer.frame(each));
    for (const auto& each : statesOf(recording, suspendedAt(recording, step), step))
        json["suspended"].push_back(writer.frame(each));
    for (const auto& each : problemsAt(recording, step))
        json["problems"].push_back(toJson(each, explain(recording, each)));
    return dump(json);
}

std::string diffJson(const Recording& before, const Recording& after, const Diff& diff) {
    const auto side = [](const Recording& recording) {
        const auto& facts = recording.facts();
        return Json{{"engine", facts.engine}, {"torch", facts.torch},   {"python", facts.python},
                    {"steps", facts.steps},   {"graphs", facts.graphs}, {"rules", orNull(facts.rules)}};
    };
    const auto place = [](const Recording& recording, StepId step) {
        if (!given(step)) return Json();
        const auto at = positionAt(recording, step);
        return Json{{"step", raw(step)},    {"function", at.function}, {"file", at.line.path},
                    {"line", at.line.line}, {"opname", at.opname},     {"argument", at.instruction.argument}};
    };
    Json json{{"same", diff.empty()},  {"a", side(before)},    {"b", side(after)},
              {"gone", Json::array()}, {"new", Json::array()}, {"verdicts", Json::array()},
              {"parting", nullptr},    {"lined_up", nullptr},  {"disagreement", nullptr}};
    for (const auto& [key, recording, other] :
         {std::tuple("findings_gone", &before, &after), std::tuple("findings_new", &after, &before)}) {
        json[key] = Json::array();
        for (const auto* each : diff.alignment ? std::vector<const Finding*>() : findingsOnlyIn(*recording, *other))
            json[key].push_back(toJson(*each, explain(*recording, *each)));
    }
    for (const auto& each : diff.gone) json["gone"].push_back(toJson(each, explain(before, each)));
    for (const auto& each : diff.come) json["new"].push_back(toJson(each, explain(after, each)));
    for (const auto& each : diff.verdicts)
        json["verdicts"].push_back({{"function", each.function}, {"a", each.before}, {"b", each.after}});
    if (diff.parting)
        json["parting"] = {{"a", place(before, diff.parting->before)}, {"b", place(after, diff.parting->after)}};
    json["outcome"] = nullptr;
    if (const auto change = costChangeOf(before, after)) {
        auto& outcome =
            json["outcome"] = {{"b_is", word(change->standing)},
                               {"compile_seconds", {{"a", change->compiling_before}, {"b", change->compiling_after}}},
                               {"calls", Json::array()}};
        for (const auto& each : change->counts) outcome[each.name] = {{"a", each.before}, {"b", each.after}};
        for (const auto& each : change->calls)
            outcome["calls"].push_back({{"function", each.function},
                                        {"a", each.before},
                                        {"b", each.after},
                                        {"speedup", each.speedup.value},
                                        {"speedup_range", {each.speedup.low, each.speedup.high}}});
    }
    json["cache_keys"] = Json::array();
    for (const auto& each : keyChanges(before, after)) {
        auto parts = Json::array();
        for (const auto& part : each.parts)
            parts.push_back({{"name", part.name}, {"a", orNull(part.before)}, {"b", orNull(part.after)}});
        json["cache_keys"].push_back({{"function", each.function},
                                      {"cache", word(each.cache)},
                                      {"backward", each.backward},
                                      {"parts", std::move(parts)}});
    }
    if (!diff.alignment) return dump(std::move(json), (before.facts().fromLog() ? before : after).facts());
    json["lined_up"] = {{"count", diff.alignment->lined_up}, {"of", diff.alignment->traces}};
    if (const auto& found = diff.alignment->disagreement) {
        json["disagreement"] = {{"kind", word(found->kind)},
                                {"file", found->at.path},
                                {"line", found->at.line},
                                {"expression", found->expression},
                                {"a", orNull(found->before.value)},
                                {"b", orNull(found->after.value)},
                                {"summary", describeDisagreement(before, after, *found)}};
    }
    return dump(json);
}

}  // namespace unspool
