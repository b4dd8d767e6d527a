// What it takes to read format 1. Nothing else uses this: later formats store what is worked out here.
#pragma once

#include "recorder/storage/database.h"

namespace unspool::format_1 {

/// Defines the SQL functions of schemas/migration-1-to-2.sql.
void defineFunctions(Database& database);

/// The tables of a ring that a crash left, by tag.
const std::vector<TableShape>& ringTables();

}  // namespace unspool::format_1
