#include "recorder/storage/format_1.h"

#include "recorder/format/statements.h"
#include "recorder/format/tracer_words.h"
#include "recorder/storage/packing.h"

namespace unspool::format_1 {

void defineFunctions(Database& database) {
    database.defineFunction("format_1_outline", 1, [](const auto& arguments) {
        std::string bytes;
        for (const auto& each : outlineByIndentation(unpack(arguments[0]))) appendEntry(bytes, each);
        return pack(bytes);
    });
    database.defineFunction("format_1_message_part", 2,
                            [](const auto& arguments) { return messagePart(unpack(arguments[0]), arguments[1]); });
}

const std::vector<TableShape>& ringTables() {
    static const std::vector<TableShape> tables{
        {"meta", 2},    {"text", 3},  {"file", 3},   {"source", 2},    {"code", 8},  {"instruction", 9}, {"compile", 7},
        {"attempt", 7}, {"frame", 7}, {"run", 9},    {"step", 5},      {"link", 3},  {"tracker", 5},     {"value", 6},
        {"slot", 5},    {"share", 4}, {"unwind", 3}, {"verdict", 14},  {"rule", 7},  {"problem", 24},    {"symbol", 6},
        {"graph", 7},   {"node", 11}, {"member", 5}, {"attribute", 2}, {"bundle", 4}};
    return tables;
}

}  // namespace unspool::format_1
