#include "recorder/storage/schema.h"

#include <fmt/format.h>
#include <unistd.h>

#include <map>

namespace unspool {
namespace {

namespace fs = std::filesystem;

constexpr const char* format_sql =
#include "format-1.sql.inc"
    ;

struct SchemaEntry {
    std::string name, type, sql;
    auto fields() { return std::tie(name, type, sql); }
};

std::vector<SchemaEntry> definitions(const Database& database) {
    return database.all<SchemaEntry>("SELECT name, type, sql FROM sqlite_master LIMIT 1000");
}

struct Format {
    std::int64_t application = 0;
    std::map<std::string, std::string> statements;
};

const Format& format() {
    static const Format known = [] {
        Database model;
        createSchema(model);
        Format found{*model.first<std::int64_t>("PRAGMA application_id"), {}};
        for (auto& each : definitions(model)) found.statements[each.name] = std::move(each.sql);
        return found;
    }();
    return known;
}

/// Asks SQLite rather than reading the header: closing a descriptor of our own would drop a writer's locks.
bool hasOurMark(const Database& database) {
    return database.first<std::int64_t>("PRAGMA application_id") == format().application;
}

/// Users may add views of their own, and ANALYZE. Neither can change what a reader sees.
void checkDefinitions(const Database& database) {
    auto missing = format().statements;
    for (const auto& found : definitions(database)) {
        const auto expected = missing.find(found.name);
        if (expected == missing.end() && (found.type == "view" || found.name.starts_with("sqlite_stat"))) continue;
        if (expected == missing.end() || expected->second != found.sql) {
            throw Damaged(fmt::format("its {} '{}' is not the format's", found.type, found.name));
        }
        missing.erase(expected);
    }
    if (!missing.empty()) throw Damaged(fmt::format("it lacks '{}'", missing.begin()->first));
}

}  // namespace

void createSchema(Database& database) {
    database.execute("BEGIN");
    database.execute(format_sql);
    database.execute("COMMIT");
}

bool looksLikeRecording(const fs::path& path) {
    try {
        return fs::is_regular_file(path) && hasOurMark(Database(path, Database::Access::write));
    } catch (const Error&) {
        return false;
    }
}

Database openChecked(const fs::path& path, Database::Access access) {
    std::error_code problem;
    const auto status = fs::status(path, problem);
    if (problem) throw Error(problem.message());
    if (!fs::is_regular_file(status)) throw Error(fs::is_directory(status) ? "is a folder" : "is not a plain file");
    if (fs::file_size(path) == 0) throw Error("is empty, so it is not a recording");

    Database database(path, access);
    try {
        if (!hasOurMark(database)) throw Error("is not an unspool recording");
    } catch (const Damaged& damage) {
        throw Error(std::string_view(damage.what()).ends_with("not a database")
                        ? "is not an unspool recording"
                        : "is truncated or damaged, or is not an unspool recording");
    }
    const int version = *database.first<int>("PRAGMA user_version");
    if (version > format_version) {
        throw Error(fmt::format("has format version {}, newer than this unspool reads ({}): upgrade unspool", version,
                                format_version));
    }
    if (version != format_version) throw Damaged("it has no format version");

    database.execute("BEGIN");  // holds the file still while a recorder is adding to it
    const auto pages = *database.first<std::int64_t>("PRAGMA page_count");
    const auto page_size = *database.first<std::int64_t>("PRAGMA page_size");
    if (static_cast<std::int64_t>(fs::file_size(path)) < pages * page_size) throw Damaged("it is truncated");
    checkDefinitions(database);
    database.execute("COMMIT");
    return database;
}

}  // namespace unspool
