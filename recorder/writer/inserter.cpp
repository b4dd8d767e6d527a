#include "recorder/writer/inserter.h"

#include "recorder/format/formatted.h"
#include "recorder/storage/blocks.h"
#include "recorder/storage/format_1.h"
#include "recorder/writer/seal.h"

namespace unspool {
namespace {

constexpr std::size_t batch_rows = 32;
constexpr std::size_t read_ahead = 1024;
constexpr std::size_t usual_page_bytes = 4096;

std::string insertSql(const TableShape& shape, std::size_t rows, bool numbered) {
    const auto row = formatted("({})", fmt::join(std::vector<char>(shape.columns - (numbered ? 1 : 0), '?'), ","));
    const auto head =
        numbered ? "INSERT INTO step (run, instruction, top, rest)" : formatted("REPLACE INTO {}", shape.name);
    return formatted("{} VALUES {}", head, fmt::join(std::vector(rows, row), ","));
}

}  // namespace

Inserter::Inserter(Database& database, int version) : database_(database) {
    for (const auto& shape : version == 1 ? format_1::ringTables() : tableShapes()) {
        auto& table = tables_.emplace_back(Table{shape});
        if (shape.name == "step") table.storage = Storage::numbered;
        if (shape.name == "source" || shape.name == "bundle") table.storage = Storage::at_once;
        if (version > 1 && isStoredInBlocks(shape.name)) table.storage = Storage::blocks;
    }
}

void Inserter::insert(Table& table, std::optional<Statement>& statement, std::span<const Field> fields) {
    const auto columns = table.shape.columns;
    const bool numbered = table.storage == Storage::numbered;
    if (!statement) statement = database_.prepare(insertSql(table.shape, fields.size() / columns, numbered));
    statement->reset();
    int position = 0;
    for (std::size_t row = 0; row < fields.size(); row += columns) {
        for (std::size_t column = numbered ? 1 : 0; column < columns; ++column)
            statement->bind(++position, fields[row + column]);
    }
    statement->next();
    if (numbered && database_.lastInsertedId() != fields[fields.size() - columns].integer)
        throw Damaged("its steps are out of order");
}

void Inserter::addToPage(Table& table, std::string_view& bytes) {
    const char* start = bytes.data();
    auto& page = table.pages[takeField(bytes).integer / ids_a_page];
    if (page.empty()) page.reserve(usual_page_bytes);
    for (std::size_t column = 1; column < table.shape.columns; ++column) takeField(bytes);
    page.append(start, bytes.data());
}

void Inserter::storePages(Table& table, std::size_t kept) {
    while (table.pages.size() > kept) {
        auto page = table.pages.extract(table.pages.begin());
        database_.run("INSERT INTO block (kind, page, rows) VALUES (?, ?, ?)", table.shape.name, page.key(),
                      Packed{std::move(page.mapped())});
    }
}

void Inserter::add(const Ring& ring, std::uint64_t from, std::uint64_t to) {
    if (from > to || to - from > ring.capacity()) throw Damaged("its ring does not continue it");
    for (std::string_view bytes(ring.at(from), to - from); !bytes.empty();) {
        __builtin_prefetch(bytes.data() + std::min(bytes.size(), read_ahead));  // another core wrote them
        const auto tag = static_cast<unsigned char>(bytes.front());
        if (tag >= tables_.size()) throw Damaged("its ring holds an unknown row");
        bytes.remove_prefix(1);
        auto& table = tables_[tag];
        if (table.storage == Storage::blocks) {
            addToPage(table, bytes);
            continue;
        }
        for (std::size_t column = 0; column < table.shape.columns; ++column)
            takeField(bytes, table.waiting.emplace_back());
        if (table.storage == Storage::at_once) {
            insert(table, table.one, table.waiting);
            table.waiting.clear();
        } else if (table.waiting.size() == batch_rows * table.shape.columns) {
            insert(table, table.many, table.waiting);
            table.waiting.clear();
        }
    }
    for (auto& table : tables_) storePages(table, 1);
}

void Inserter::flush(std::uint64_t position) {
    for (auto& table : tables_) {
        for (std::size_t start = 0; start < table.waiting.size(); start += table.shape.columns)
            insert(table, table.one, std::span(table.waiting).subspan(start, table.shape.columns));
        table.waiting.clear();
        storePages(table, 0);
    }
    setMeta(database_, "position", std::to_string(position));
}

}  // namespace unspool
