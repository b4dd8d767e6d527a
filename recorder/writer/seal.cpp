#include "recorder/writer/seal.h"

#include <unistd.h>

#include "recorder/format/log.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/destination.h"
#include "recorder/writer/inserter.h"
#include "recorder/writer/live_file.h"
#include "recorder/writer/ring.h"

namespace unspool {

namespace {

namespace fs = std::filesystem;

/// False if the ring is another recording's.
bool finishFrom(const Ring& ring, const fs::path& path) {
    // Reopening applies the journal beside the file, which would ruin another recording that has been put there.
    if (const auto token = metaAt(path, "token"); !token.empty() && token != std::to_string(ring.token())) return false;
    {
        auto file = LiveFile::reopen(path);
        if (metaOf(file.database(), "token") != std::to_string(ring.token())) return false;
        if (metaOf(file.database(), "state") != "recording") return true;
    }
    logDebug("recovering " + path.string());
    try {
        amend(path, [&](Database& database) {
            const auto head = ring.head();
            Inserter inserter(database, versionOf(database));
            inserter.add(ring, std::strtoull(metaOf(database, "position").c_str(), nullptr, 10), head);
            inserter.flush(head);
            seal(database);
        });
    } catch (const Error& error) {
        amend(path, [&](Database& database) {
            setMeta(database, "fault",
                    std::string("its last steps could not be recovered from its ring: ") + error.what());
            seal(database);
        });
    }
    return true;
}

/// The copy has no name by the time that this returns.
Database openCopy(const Ring& ring, const fs::path& path) {
    const TemporaryFolder folder;
    const auto copy = folder.path() / "copy";
    const std::array<fs::path, 2> journals{LiveFile::journalOf(path), path.string() + "-journal"};
    std::error_code problem;
    if (!fs::is_regular_file(path) || !fs::copy_file(path, copy, problem))
        throw Error("cannot be copied, to recover the steps in its ring: " + problem.message());
    fs::permissions(copy, fs::perms::owner_read | fs::perms::owner_write);
    for (const auto& journal : journals) {
        if (fs::is_regular_file(journal) && fs::copy_file(journal, LiveFile::journalOf(copy), problem))
            fs::permissions(LiveFile::journalOf(copy), fs::perms::owner_read | fs::perms::owner_write);
    }
    finishFrom(ring, copy);
    return openChecked(copy, Database::Access::read);
}

}  // namespace

std::string metaOf(const Database& database, std::string_view key) {
    return database.first<std::string>("SELECT value FROM meta WHERE key = ?", key).value_or("");
}

void setMeta(Database& database, std::string_view key, std::string_view value) {
    database.run("REPLACE INTO meta VALUES (?, ?)", key, value);
}

void seal(Database& database) {
    database.execute(
        "REPLACE INTO meta SELECT 'state', CASE"
        " WHEN EXISTS (SELECT 1 FROM compile WHERE state IN ('running', 'interrupted'))"
        " OR EXISTS (SELECT 1 FROM meta WHERE key = 'fault') THEN 'cut_off' ELSE 'complete' END");
}

void recover(const fs::path& recording) {
    std::error_code missing;
    const auto path = fs::canonical(recording, missing);
    if (missing || access(path.c_str(), W_OK) != 0 || access(path.parent_path().c_str(), W_OK) != 0) return;
    if (Ring::stateOf(Ring::pathFor(path)) != Ring::State::abandoned) return;
    const auto ring = Ring::adopt(Ring::pathFor(path));
    if (ring && finishFrom(*ring, path)) fs::remove(Ring::pathFor(path), missing);
}

void recoverIfMidCommit(const fs::path& recording) {
    if (std::error_code ignored; fs::exists(LiveFile::journalOf(recording), ignored)) recover(recording);
}

OpenedFile openRecovered(const fs::path& recording) {
    recover(recording);
    std::error_code missing;
    const auto path = fs::canonical(recording, missing);
    const auto state = missing ? Ring::State::absent : Ring::stateOf(Ring::pathFor(path));
    const bool left = state == Ring::State::abandoned || state == Ring::State::silent;
    const auto ring = left ? Ring::adopt(Ring::pathFor(path)) : nullptr;
    OpenedFile opened{ring ? openCopy(*ring, path) : openChecked(recording, Database::Access::read),
                      state == Ring::State::in_use};
    migrate(opened.database);
    return opened;
}

}  // namespace unspool
