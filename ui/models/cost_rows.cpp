#include "ui/models/cost_rows.h"

#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/report/cost.h"
#include "ui/models/strings.h"

namespace unspool::ui {
namespace {

Row timedRow(const QString& what, double seconds, double total) {
    Row row{{what,
             seconds < 1 ? QString("%1 ms").arg(seconds * 1000, 0, 'f', 0) : QString("%1 s").arg(seconds, 0, 'f', 1)}};
    row.share = seconds / total;
    return row;
}

void sortByShare(Rows& rows) {
    std::ranges::stable_sort(rows, std::greater(), &Row::share);
}

Rows activityRows(const std::map<Activity, double>& activities, double total) {
    constexpr double shortest = 0.0005;
    Rows rows;
    for (const auto& [activity, seconds] : activities) {
        if (seconds >= shortest) rows.push_back(timedRow(shown(describeActivity(activity)), seconds, total));
    }
    return rows;
}

Row compileRow(Cursor& cursor, const CompileCost& cost, double total) {
    const auto& recording = cursor.recording();
    auto row = timedRow(shown(titleOfCompile(recording, cost.row.id)), cost.seconds, total);
    if (const auto cache = cost.cache()) row.detail = "cache " + shown(word(*cache));
    const auto step = cost.row.first_step;
    if (given(step) && step <= recording.lastStep()) row.choose = [&cursor, step] { cursor.goTo(step); };
    row.children = [&recording, &cost, total] {
        auto rows = activityRows(cost.activities, total);
        const auto remark = [&](const std::string& text) {
            if (!text.empty()) rows.push_back({.cells = {shown(text)}, .emphasis = Emphasis::quiet});
        };
        for (const auto& each : cost.caches) remark(describeCache(each));
        remark(describeKernels(kernelsOf(recording, cost)));
        for (const auto& each : remarksOf(recording, cost.row.id)) remark("Without CUDA graphs: " + each.words);
        return rows;
    };
    return row;
}

Rows functionRows(Cursor& cursor, double total) {
    std::map<std::string, std::vector<const CompileCost*>> functions;
    for (const auto& each : compileCosts(cursor.recording()))
        functions[nameOfCompiled(cursor.recording(), each.row.id)].push_back(&each);
    Rows rows;
    for (const auto& [name, compiles] : functions) {
        if (compiles.size() == 1) {
            rows.push_back(compileRow(cursor, *compiles.front(), total));
            continue;
        }
        double seconds = 0;
        for (const auto* each : compiles) seconds += each->seconds;
        auto& row =
            rows.emplace_back(timedRow(shown(name + ", " + counted(std::ssize(compiles), "compile")), seconds, total));
        row.choose = compileRow(cursor, *compiles.front(), total).choose;
        row.children = [&cursor, all = compiles, total] {
            Rows some;
            for (const auto* each : all) some.push_back(compileRow(cursor, *each, total));
            return some;
        };
    }
    sortByShare(rows);
    return rows;
}

Rows profileRows(const Recording& recording) {
    constexpr double nanosecond = 1e-9;
    Rows rows;
    for (const auto& profile : profileOf(recording)) {
        const auto& calls = profile.calls;
        const auto part = [&](std::int64_t time) { return static_cast<double>(time) * nanosecond; };
        const double total = std::max(part(calls.guards + calls.graphs + calls.python), nanosecond);
        auto& row = rows.emplace_back(
            timedRow(shown(nameOfCompiled(recording, profile.entry) + ", " + counted(calls.calls, "call") +
                           (profile.speedup ? ", " + describeSpeedup(*profile.speedup) : "")),
                     total, total));
        row.open = true;
        row.children =
            [parts = Rows{timedRow("guards", part(calls.guards), total), timedRow("graphs", part(calls.graphs), total),
                          timedRow("Python between the graphs", part(calls.python), total)}] { return parts; };
    }
    return rows;
}

}  // namespace

Rows costRows(Cursor& cursor) {
    double total = 0;
    std::map<Activity, double> activities;
    for (const auto& each : compileCosts(cursor.recording())) {
        total += each.seconds;
        for (const auto& [activity, seconds] : each.activities) activities[activity] += seconds;
    }
    if (total <= 0) return {};
    auto phases = activityRows(activities, total);
    sortByShare(phases);
    Rows rows{headingRow(shown(secondsText(total)) + " of compiling, by phase", true, std::move(phases)),
              headingRow("By function", true, functionRows(cursor, total))};
    if (auto calls = profileRows(cursor.recording()); !calls.empty())
        rows.push_back(headingRow("Later calls", true, std::move(calls)));
    return rows;
}

}  // namespace unspool::ui
