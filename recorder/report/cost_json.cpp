// What `unspool cost --json` prints.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "recorder/diagnosis/cost_lines.h"
#include "recorder/diagnosis/facts/cuda_graphs.h"
#include "recorder/diagnosis/names.h"
#include "recorder/replay/times.h"
#include "recorder/report/cost.h"

namespace unspool {
namespace {

using Json = nlohmann::ordered_json;

Json placeOf(const SourceLine& at) {
    return at.path.empty() ? Json() : Json{{"file", at.path}, {"line", at.line}};
}

Json placesOf(const std::vector<SourceLine>& lines) {
    auto json = Json::array();
    for (const auto& each : lines) json.push_back(placeOf(each));
    return json;
}

Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json phasesOf(const std::map<Activity, double>& activities) {
    auto json = Json::object();
    for (const auto& [activity, seconds] : activities) json[std::string(word(activity))] = seconds;
    return json;
}

Json compileJson(const Recording& recording, const CompileCost& cost) {
    const auto& sizes = recording.derived<GraphSizes>().operations;
    const auto cache = cost.cache();
    Json json{
        {"function", nameOfCompiled(recording, cost.row.id)},
        {"label", cost.row.label},
        {"differs", textOrNull(whatDiffers(recording, cost.row.id))},
        {"seconds", cost.seconds},
        {"late_seconds", cost.late_seconds},
        {"finished", cost.row.state != CompileState::running && std::ranges::none_of(cost.phases, &Phase::unfinished)},
        {"phases", phasesOf(cost.activities)},
        {"operations", sizes.contains(cost.row.id) ? sizes.at(cost.row.id) : 0},
        {"cache", cache ? Json(word(*cache)) : Json()}};
    for (const auto* list : {"graphs", "caches", "kernels", "cuda_graph_skips", "cuda_graph_recordings"})
        json[list] = Json::array();
    for (const auto each : cost.graphs) json["graphs"].push_back(recording.get<GraphRow>(each).number);
    for (const auto& each : cost.caches) {
        json["caches"].push_back({{"cache", word(each.kind)},
                                  {"state", word(each.state)},
                                  {"backward", each.backward},
                                  {"key", each.key},
                                  {"summary", describeCache(each)}});
    }
    for (const auto& each : kernelsOf(recording, cost))
        json["kernels"].push_back(
            {{"name", each.name}, {"kind", word(each.kind)}, {"lines", placesOf(linesOf(recording, each))}});
    for (const auto& each : cudaGraphSkipsOf(recording, cost.row.id))
        json["cuda_graph_skips"].push_back(
            {{"reason", each.remark.words}, {"whole", each.remark.whole}, {"at", placeOf(each.at)}});
    for (const auto& each : capturesOf(recording, cost.row.id))
        json["cuda_graph_recordings"].push_back(
            {{"backward", each.backward}, {"sizes", textOrNull(each.sizes)}, {"reason", textOrNull(each.reason)}});
    return json;
}

Json callTimeJson(const CallTime& time) {
    return {{"calls", time.calls},
            {"seconds", time.whole.value},
            {"range", {time.whole.low, time.whole.high}},
            {"backward_seconds", time.backward},
            {"clock", time.by_device ? "device" : "host"}};
}

void addSpeedup(Json& json, const std::optional<Speedup>& speedup) {
    json["speedup"] = speedup ? Json(speedup->ratio.value) : Json();
    json["speedup_range"] = speedup ? Json{speedup->ratio.low, speedup->ratio.high} : Json();
    json["eager"] = speedup ? callTimeJson(speedup->eager) : Json();
    json["same_shapes"] = speedup ? Json(speedup->alike) : Json();
}

Json profileJson(const Recording& recording, const CallProfile& profile) {
    const auto seconds = [](std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; };
    const auto& calls = profile.calls;
    Json json{
        {"function", nameOfCompiled(recording, profile.entry)},
        {"calls", calls.calls},
        {"compiling_calls", calls.compiling_calls},
        {"timed_calls", profile.timed_calls},
        {"eager_calls", profile.eager_calls},
        {"graph_runs", calls.graph_runs},
        {"seconds",
         {{"guards", seconds(calls.guards)}, {"graphs", seconds(calls.graphs)}, {"python", seconds(calls.python)}}},
        {"compiled", profile.time ? callTimeJson(*profile.time) : Json()}};
    addSpeedup(json, profile.speedup);
    const auto break_even = profile.breakEvenCalls();
    json["break_even_calls"] = break_even ? Json(*break_even) : Json();
    json["set_aside"] = Json::object();
    for (const auto& [why, each] : profile.set_aside)
        json["set_aside"][std::string(word(why))] = {{"calls", each.calls}, {"seconds", each.seconds}};
    json["compiles"] = Json::array();
    for (const auto& each : profile.graphs) {
        Json graph{{"label", compileOf(recording, each.compile).label},
                   {"differs", textOrNull(whatDiffers(recording, each.compile))},
                   {"compiled", callTimeJson(each.time)}};
        addSpeedup(graph, each.speedup);
        json["compiles"].push_back(std::move(graph));
    }
    return json;
}

Json callsJson(const Recording& recording) {
    if (recording.meta("profiled").empty()) return {};
    auto json = Json::array();
    for (const auto& each : profileOf(recording)) json.push_back(profileJson(recording, each));
    return json;
}

Json kernelTimesJson(const Recording& recording) {
    auto json = Json::array();
    for (const auto& each : recording.derived<SlowKernels>().all) {
        json.push_back({{"name", each.name},
                        {"kind", word(each.kind)},
                        {"function", nameOfCompiled(recording, each.compile)},
                        {"label", compileOf(recording, each.compile).label},
                        {"backward", each.backward},
                        {"calls", each.calls},
                        {"seconds", each.seconds},
                        {"share", each.share},
                        {"clock", each.by_device ? "device" : "host"},
                        {"lines", placesOf(each.lines)}});
    }
    return json;
}

}  // namespace

std::string costJson(const Recording& recording) {
    std::map<Activity, double> activities;
    auto compiles = Json::array();
    for (const auto& each : compileCosts(recording)) {
        for (const auto& [activity, seconds] : each.activities) activities[activity] += seconds;
        compiles.push_back(compileJson(recording, each));
    }
    auto lines = Json::array();
    for (const auto& each : recording.derived<GraphSizes>().lines)
        lines.push_back({{"file", each.at.path},
                         {"line", each.at.line},
                         {"step", given(recording.shown(each.step)) ? Json(raw(each.step)) : Json()},
                         {"operations", each.operations}});
    const Json json{{"seconds", secondsCompiling(recording)}, {"phases", phasesOf(activities)},
                    {"compiles", std::move(compiles)},        {"lines", std::move(lines)},
                    {"profile", callsJson(recording)},        {"kernel_times", kernelTimesJson(recording)},
                    {"missing", recording.facts().gaps}};
    return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace unspool
