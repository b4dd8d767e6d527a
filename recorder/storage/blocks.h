// Values, their first items and links are too many for a row each. They are stored as encoded entries, a page of ids to
// a block. A page may have several blocks, and the last entry with an id counts.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "recorder/storage/database.h"

namespace unspool {

inline bool isStoredInBlocks(std::string_view table) {
    return table == "value" || table == "link" || table == "first_items";
}

inline constexpr std::int64_t ids_a_page = 128;

template <class Row>
class BlockReader {
public:
    std::optional<Row> find(const Database& database, decltype(Row::id) id) {
        constexpr std::size_t most_pages = 512;
        const auto page = raw(id) / ids_a_page;
        const auto at = static_cast<std::size_t>(raw(id) % ids_a_page);
        if (raw(id) <= 0) return std::nullopt;
        if (pages_.size() > most_pages) pages_.clear();
        auto& rows = pages_[page];
        if (rows.empty() || rows[at].id != id) rows = read(database, page);  // a live recording may have grown
        return rows[at].id == id ? std::optional(rows[at]) : std::nullopt;
    }

    /// In the order of their ids, until `visit` returns false.
    template <class Visit>
    static void each(const Database& database, const Visit& visit) {
        const auto visit_page = [&](std::int64_t page) {
            return std::ranges::all_of(read(database, page),
                                       [&](const Row& row) { return !given(row.id) || visit(row); });
        };
        database.each<std::int64_t>("SELECT DISTINCT page FROM block WHERE kind = ? ORDER BY page", visit_page,
                                    Row::table);
    }

private:
    static std::vector<Row> read(const Database& database, std::int64_t page) {
        std::vector<Row> rows(ids_a_page);
        const auto add = [&](const Packed& block) {
            for (std::string_view bytes = block.text; !bytes.empty();) {
                auto row = database.filtered(takeEntry<Row>(bytes));
                rows[static_cast<std::size_t>(raw(row.id) % ids_a_page)] = std::move(row);
            }
            return true;
        };
        database.each<Packed>("SELECT rows FROM block WHERE kind = ? AND page = ? ORDER BY id", add, Row::table, page);
        return rows;
    }

    std::unordered_map<std::int64_t, std::vector<Row>> pages_;
};

}  // namespace unspool
