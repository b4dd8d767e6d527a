#include "recorder/writer/seal.h"

#include <unistd.h>

#include "recorder/format/log.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/inserter.h"
#include "recorder/writer/ring.h"

namespace unspool {

void setMeta(Database& database, std::string_view key, std::string_view value) {
    database.run("REPLACE INTO meta VALUES (?, ?)", key, value);
}

void seal(Database& database) {
    database.execute(
        "REPLACE INTO meta SELECT 'state', CASE"
        " WHEN EXISTS (SELECT 1 FROM compile WHERE state IN ('running', 'interrupted'))"
        " OR EXISTS (SELECT 1 FROM meta WHERE key = 'fault') THEN 'cut_off' ELSE 'complete' END");
}

void recover(const std::filesystem::path& recording) {
    std::error_code missing;
    const auto path = std::filesystem::canonical(recording, missing);
    if (missing || access(path.c_str(), W_OK) != 0 || access(path.parent_path().c_str(), W_OK) != 0) return;
    const auto ring = Ring::adopt(Ring::pathFor(path));
    if (!ring || ring->token() == 0) return;

    auto database = openChecked(path, Database::Access::write);
    const auto meta = [&](std::string_view key) {
        return database.first<std::string>("SELECT value FROM meta WHERE key = ?", key).value_or("");
    };
    if (meta("token") != std::to_string(ring->token())) return;
    if (meta("state") == "recording") {
        logDebug("recovering " + path.string());
        try {
            Inserter(database).store(*ring, std::strtoull(meta("position").c_str(), nullptr, 10), ring->head());
        } catch (const Error& error) {
            setMeta(database, "fault", std::string("its last steps could not be recovered: ") + error.what());
        }
        seal(database);
    }
    std::filesystem::remove(Ring::pathFor(path), missing);
}

}  // namespace unspool
