#include "recorder/writer/inserter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "recorder/writer/seal.h"

namespace unspool {
namespace {

constexpr std::size_t batch_rows = 32;

std::string insertSql(const TableShape& shape, std::size_t rows) {
    const auto row = fmt::format("({})", fmt::join(std::vector<char>(shape.columns, '?'), ","));
    return fmt::format("REPLACE INTO {} VALUES {}", shape.name, fmt::join(std::vector(rows, row), ","));
}

}  // namespace

Inserter::Inserter(Database& database) : database_(database), tables_(tableShapes().size()) {}

void Inserter::insert(std::size_t tag, std::optional<Statement>& statement, std::size_t rows, const Field* fields) {
    const auto& shape = tableShapes()[tag];
    if (!statement) statement = database_.prepare(insertSql(shape, rows));
    statement->reset();
    for (std::size_t index = 0; index < rows * shape.columns; ++index) {
        statement->bind(static_cast<int>(index + 1), fields[index]);
    }
    statement->next();
}

void Inserter::store(const Ring& ring, std::uint64_t from, std::uint64_t to) {
    if (from > to || to - from > ring.capacity()) throw Damaged("its ring does not continue it");
    const auto& shapes = tableShapes();
    std::string_view bytes(ring.at(from), to - from);
    database_.execute("BEGIN IMMEDIATE");
    try {
        while (!bytes.empty()) {
            const auto tag = static_cast<unsigned char>(bytes.front());
            if (tag >= shapes.size()) throw Damaged("its ring holds an unknown row");
            bytes.remove_prefix(1);
            auto& table = tables_[tag];
            for (std::size_t column = 0; column < shapes[tag].columns; ++column) {
                table.waiting.push_back(takeField(bytes));
            }
            if (table.waiting.size() == batch_rows * shapes[tag].columns) {
                insert(tag, table.many, batch_rows, table.waiting.data());
                table.waiting.clear();
            }
        }
        for (std::size_t tag = 0; tag < shapes.size(); ++tag) {
            auto& table = tables_[tag];
            for (std::size_t start = 0; start < table.waiting.size(); start += shapes[tag].columns) {
                insert(tag, table.one, 1, &table.waiting[start]);
            }
            table.waiting.clear();
        }
        setMeta(database_, "position", std::to_string(to));
        database_.execute("COMMIT");
    } catch (const Error&) {
        for (auto& table : tables_) table.waiting.clear();
        database_.rollBack();
        throw;
    }
}

}  // namespace unspool
