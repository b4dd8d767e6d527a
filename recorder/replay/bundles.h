// Reads a compile's entries of one kind.
#pragma once

#include <vector>
#include "recorder/format/wire.h"
#include "recorder/replay/recording.h"

namespace unspool {

template <class Entry>
std::vector<Entry> bundled(const Database& database, CompileId compile, BundleKind kind) {
    constexpr std::size_t most_bundle_bytes = 128 << 20;
    constexpr std::size_t most_bundle_entries = 1'000'000;
    std::vector<Entry> entries;
    std::size_t size = 0;
    const auto unbundle = [&](const BundleRow& part) {
        size += part.entries.text.size();
        for (std::string_view bytes = part.entries.text; !bytes.empty();) {
            if (size > most_bundle_bytes || entries.size() > most_bundle_entries)
                throw Damaged("a list is past the limit");
            entries.push_back(takeEntry<Entry>(bytes));
        }
        return true;
    };
    database.each<BundleRow>("SELECT * FROM bundle WHERE compile = ? AND kind = ? ORDER BY part", unbundle, compile,
                             kind);
    return entries;
}

}  // namespace unspool
