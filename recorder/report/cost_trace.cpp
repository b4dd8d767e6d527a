// What `unspool cost --trace` writes: Chrome's trace events, in microseconds since the recording began.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "recorder/diagnosis/names.h"
#include "recorder/format/formatted.h"
#include "recorder/report/cost.h"

namespace unspool {
namespace {

/// Slices on one track must nest. Each that would not goes to a further track of the same name.
class TraceTracks {
public:
    using Event = nlohmann::ordered_json;

    /// Gives the track, on which slices inside this one can be put. Slices must come in the order begun.
    int add(const std::string& title, const std::string& name, double began, double length, Event details) {
        auto& tracks = tracks_[title];
        auto free = std::ranges::find_if(tracks, [&](const Track& each) { return each.busy_until <= began; });
        if (free == tracks.end()) {
            free = tracks.insert(tracks.end(), {++count_, 0});
            events.push_back(
                {{"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", count_}, {"args", {{"name", title}}}});
        }
        free->busy_until = began + length;
        put(free->number, name, began, length, std::move(details));
        return free->number;
    }

    void put(int track, const std::string& name, double began, double length, Event details) {
        events.push_back({{"ph", "X"},
                          {"name", name},
                          {"pid", 1},
                          {"tid", track},
                          {"ts", began},
                          {"dur", length},
                          {"args", std::move(details)}});
    }

    Event events = Event::array();

private:
    struct Track {
        int number;
        double busy_until;
    };
    std::map<std::string, std::vector<Track>> tracks_;
    int count_ = 0;
};

void traceCompile(TraceTracks& tracks, const Recording& recording, const CompileCost& cost) {
    const auto& row = cost.row;
    const auto name = formatted("{} ({})", nameOfCompiled(recording, row.id), row.label);
    const int own = tracks.add("Compiling", name, static_cast<double>(row.began),
                               std::round((cost.seconds - cost.late_seconds) * 1e6),
                               {{"state", word(row.state)}, {"differs", whatDiffers(recording, row.id)}});
    int track = own;
    for (const auto& each : cost.phases) {
        const auto began = static_cast<double>(each.began);
        const auto length = static_cast<double>(each.ended - each.began);
        TraceTracks::Event details{{"activity", describeActivity(each.activity)}, {"compile", name}};
        if (each.depth == 0 && each.late) {
            track = tracks.add("Compiling after the trace", each.name, began, length, std::move(details));
        } else {
            tracks.put(each.late ? track : own, each.name, began, length, std::move(details));
        }
    }
}

void traceCalls(TraceTracks& tracks, const Recording& recording) {
    std::vector<std::pair<TimingEntry, CompileId>> calls;
    std::map<CompileId, std::string> names;
    for (const auto& compile : compileCosts(recording)) {
        for (const auto& each : timingsOf(recording, compile.row.id)) calls.emplace_back(each, compile.row.id);
        names[compile.row.id] = nameOfCompiled(recording, compile.row.id);
    }
    std::ranges::stable_sort(calls, {}, [](const auto& each) { return each.first.began; });
    for (const auto& [call, compile] : calls) {
        TraceTracks::Event details{{"call", call.call}};
        if (!call.eager) details["compile"] = compileOf(recording, compile).label;
        if (call.aside != SetAside::none) details["set_aside"] = word(call.aside);
        if (call.device > 0) details["device_microseconds"] = static_cast<double>(call.device) / 1e3;
        tracks.add(formatted("Calls of thread {}", call.thread),
                   names[compile] + (call.backward ? ", backward" : "") + (call.eager ? ", uncompiled" : ""),
                   static_cast<double>(call.began), static_cast<double>(call.host) / 1e3, std::move(details));
    }
}

}  // namespace

std::string costTrace(const Recording& recording) {
    TraceTracks tracks;
    for (const auto& each : compileCosts(recording)) {
        if (each.row.began > 0) traceCompile(tracks, recording, each);
    }
    traceCalls(tracks, recording);
    if (tracks.events.empty()) throw Error(recording.name().string() + " holds no times to trace");
    const auto& rank = recording.facts().rank;
    tracks.events.push_back(
        {{"ph", "M"},
         {"name", "process_name"},
         {"pid", 1},
         {"args", {{"name", rank.empty() ? recording.name().filename().string() : "rank " + rank}}}});
    const TraceTracks::Event trace{{"traceEvents", std::move(tracks.events)}, {"displayTimeUnit", "ms"}};
    return trace.dump(-1, ' ', true, TraceTracks::Event::error_handler_t::replace) + "\n";
}

}  // namespace unspool
