// A baseline's file, and the changes as JSON. schemas/baseline.schema.json and changes.schema.json describe them.
#include <fstream>
#include <nlohmann/json.hpp>

#include "recorder/format/formatted.h"
#include "recorder/report/baseline.h"

namespace unspool {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* version_key = "unspool_baseline";

std::string dump(const Json& json, bool ascii) {
    return json.dump(2, ' ', ascii, Json::error_handler_t::replace) + "\n";
}

// What is zero or empty is left out, so that the file is short.
Json toJson(const KnownFinding& known) {
    Json json{{"file", known.file},
              {"function", known.function},
              {"kind", word(known.kind)},
              {"topic", known.topic},
              {"code", known.code}};
    if (known.recompiles > 0) json["recompiles"] = known.recompiles;
    if (known.reached_limit) json["reached_limit"] = true;
    if (!known.uncompiled.empty()) json["uncompiled"] = known.uncompiled;
    if (!known.tests.empty()) json["tests"] = known.tests;
    return json;
}

Json toJson(const KnownFunction& known) {
    auto json = Json::object();
    if (!known.file.empty()) json["file"] = known.file;
    json["function"] = known.function;
    if (!known.tests.empty()) json["tests"] = known.tests;
    return json;
}

Json toJson(const BrokenFunction& known) {
    Json json{{"file", known.file}, {"function", known.function}, {"breaks", known.breaks}};
    if (!known.tests.empty()) json["tests"] = known.tests;
    return json;
}

Json toJson(const BaselineChanges::MoreBreaks& more) {
    auto json = toJson(more.now.known);
    json["lines"] = Json::array();
    for (const auto& each : more.now.places) json["lines"].push_back(each.at.line);
    json["count"] = more.count;
    json["was"] = more.was;
    return json;
}

Json toJson(const RunFinding& seen) {
    auto json = toJson(seen.known);
    json["id"] = seen.finding.id;
    json["line"] = seen.finding.at.line;
    json["summary"] = seen.told.headline;
    return json;
}

Json toJson(const BaselineChanges::Changed& changed) {
    auto json = toJson(changed.now);
    if (!changed.how.empty()) json["change"] = changed.how;
    return json;
}

template <class Item>
Json listOf(const std::vector<Item>& items) {
    auto json = Json::array();
    for (const auto& each : items) json.push_back(toJson(each));
    return json;
}

Json toJson(const BaselineChanges& changes) {
    return {{"passed", !changes.fails()},
            {"new", listOf(changes.added)},
            {"worse", listOf(changes.worse)},
            {"more_breaks", listOf(changes.more_breaks)},
            {"no_longer_compiled", listOf(changes.lost)},
            {"mended", listOf(changes.mended)},
            {"better", listOf(changes.better)},
            {"between_tests", listOf(changes.between_tests)},
            {"unchanged", changes.unchanged},
            {"notes", changes.notes}};
}

std::string contentsOf(const std::filesystem::path& path) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) throw Error(path.string() + " is a folder, not a baseline");
    std::ifstream file(path, std::ios::binary);
    if (!file) {
        throw Error(formatted("cannot read the baseline {}: {}{}", path.string(),
                              std::generic_category().message(errno),
                              errno == ENOENT ? ". `unspool summary --write-baseline` makes one" : ""));
    }
    return {std::istreambuf_iterator<char>(file), {}};
}

Baseline baselineIn(const Json& json) {
    Baseline baseline{json.value("engine", ""), json.value("torch", "")};
    for (const auto& each : json.at("findings").get_ref<const Json::array_t&>()) {
        baseline.findings.push_back(
            {each.value("file", ""), each.at("function"), each.at("topic"), each.value("code", ""),
             fromWord<ProblemKind>(each.at("kind").get<std::string>()).value_or(ProblemKind::unknown),
             each.value("recompiles", 0), each.value("reached_limit", false), each.value("uncompiled", Tests{}),
             each.value("tests", Tests{})});
    }
    for (const auto& each : json.at("compiled").get_ref<const Json::array_t&>())
        baseline.compiled.push_back({each.value("file", ""), each.at("function"), each.value("tests", Tests{})});
    baseline.format = json.at(version_key);
    if (!baseline.isStrict()) return baseline;
    for (const auto& each : json.at("broken").get_ref<const Json::array_t&>())
        baseline.broken.push_back(
            {each.value("file", ""), each.at("function"), each.at("breaks"), each.value("tests", Tests{})});
    return baseline;
}

/// One that a merge has left in conflict counts. A script or a note that only mentions the key does not.
bool looksLikeBaseline(const std::filesystem::path& path) {
    const auto text = contentsOf(path);
    const auto start = text.find_first_not_of("\xef\xbb\xbf \t\r\n");
    return start != std::string::npos && (text[start] == '{' || text.compare(start, 7, "<<<<<<<") == 0) &&
           text.find(formatted("\"{}\":", version_key)) != std::string::npos;
}

}  // namespace

Baseline readBaseline(const std::filesystem::path& path) {
    const auto text = contentsOf(path);
    if (text.find(version_key) == std::string::npos) throw Error(path.string() + " is not a baseline");
    try {
        const auto json = Json::parse(text);
        if (json.at(version_key).get<int>() > Baseline::latest_format)
            throw Error(path.string() + " was written by a newer unspool");
        return baselineIn(json);
    } catch (const Json::exception& error) {
        const std::string_view why = error.what();
        throw Error(formatted("the baseline {} is damaged: {}", path.string(), why.substr(why.find(' ') + 1)));
    }
}

void writeBaseline(const Baseline& baseline, const std::filesystem::path& path, Replace replace) {
    std::error_code ignored;
    if (replace == Replace::own && std::filesystem::is_regular_file(path, ignored) &&
        !std::filesystem::is_empty(path, ignored) && !looksLikeBaseline(path))
        throw Error(
            formatted("cannot write {}: it exists and is not a baseline, so it was left as it is", path.string()));
    const Json json{{version_key, Baseline::latest_format},
                    {"engine", baseline.engine},
                    {"torch", baseline.torch},
                    {"findings", listOf(baseline.findings)},
                    {"compiled", listOf(baseline.compiled)},
                    {"broken", listOf(baseline.broken)}};
    writeWhole(path, dump(json, false), Replace::any);
}

std::string changesJson(const BaselineChanges& changes) {
    return dump(toJson(changes), true);
}

std::string summaryWithChanges(const std::string& summary, const BaselineChanges& changes) {
    auto json = Json::parse(summary);
    json["baseline"] = toJson(changes);
    return dump(json, true);
}

}  // namespace unspool
