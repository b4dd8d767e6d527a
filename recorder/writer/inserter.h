// Moves encoded rows from the ring into the database.
#pragma once

#include <optional>
#include <vector>

#include "recorder/storage/database.h"
#include "recorder/writer/ring.h"

namespace unspool {

class Inserter {
public:
    explicit Inserter(Database& database);

    /// Stores the rows between two positions, and the new position, in one transaction: all of them or none.
    void store(const Ring& ring, std::uint64_t from, std::uint64_t to);

private:
    /// Rows wait here until there are enough for one long INSERT, which costs SQLite less a row than many short ones.
    struct Table {
        std::vector<Field> waiting;
        std::optional<Statement> one, many;
    };

    void insert(std::size_t tag, std::optional<Statement>& statement, std::size_t rows, const Field* fields);

    Database& database_;
    std::vector<Table> tables_;
};

}  // namespace unspool
