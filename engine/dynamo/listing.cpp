#include "engine/dynamo/listing.h"

#include <set>

#include "engine/capture/bundle.h"
#include "engine/capture/literal.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

std::string_view lasting(const std::string& opname) {
    static auto& opnames = *new std::set<std::string>;
    return *opnames.insert(opname).first;
}

/// The argument as `dis` would show it: a name, a constant, an operator or where a jump goes.
std::string argumentOf(Handle instruction, std::string_view opname) {
    if (const auto target = peek(instruction, "target"_py); present(target)) {
        return "to " + std::to_string(smallInteger(peek(target, "offset"_py)));
    }
    const auto number = peek(instruction, "arg"_py);
    const auto value = peek(instruction, "argval"_py);
    if (opname == "BINARY_OP") {
        const auto operators = peek(imported("opcode"_py), "_nb_ops"_py);
        const auto index = static_cast<std::size_t>(smallInteger(number));
        if (index < items(operators).size()) return text(items(items(operators)[index])[1]);
    }
    if (contains(opname, "_CONST") || opname == "KW_NAMES") return capture::describe(value);
    if (value && PyUnicode_Check(value.ptr())) return text(value);
    if (!present(number)) return {};
    return capture::describe(
        value && (capture::isLiteral(value) || PyTuple_Check(value.ptr())) && !value.is_none() ? value : number);
}

}  // namespace

int lineOf(Handle instruction) {
    const int line = smallInteger(peek(instruction, "starts_line"_py));
    const auto positions = peek(instruction, "positions"_py);
    return line > 0 || items(positions).empty() ? line : smallInteger(items(positions)[0]);
}

void storeInstructions(capture::RowWriter& writer, capture::Code& code, Handle instructions) {
    if (!code.instructions.empty()) return;
    std::vector<InstructionRow> rows;
    std::vector<capture::Code::Instruction> brief;
    int line = code.row.line;
    for (PyObject* each : items(instructions)) {
        if (const int own_line = lineOf(each)) line = own_line;
        const auto opname = text(peek(each, "opname"_py));
        InstructionRow row{
            {},  code.row.id, smallInteger(peek(each, "offset"_py)), writer.name(opname), argumentOf(each, opname),
            line};
        const auto positions = peek(each, "positions"_py);
        if (const auto span = items(positions); span.size() == 4 && smallInteger(span[0]) == line) {
            row.more_lines = std::max(smallInteger(span[1]) - line, 0);
            row.column = smallInteger(span[2]);
            row.end_column = smallInteger(span[3]);
        }
        rows.push_back(std::move(row));
        brief.push_back({line, lasting(opname)});
    }
    // No Python code runs from here on, so no other thread can take an id in between.
    for (auto& row : rows) {
        row.id = writer.next<InstructionId>();
        writer.append(row);
    }
    if (!rows.empty()) code.first_instruction = rows.front().id;
    code.instructions = std::move(brief);
}

void storeGeneratedBytecode(capture::RowWriter& writer, CompileId compile, Handle instructions) {
    std::vector<BytecodeEntry> entries;
    for (PyObject* each : items(instructions)) {
        const auto opname = text(peek(each, "opname"_py));
        entries.push_back({smallInteger(peek(each, "offset"_py)), opname, argumentOf(each, opname), lineOf(each)});
    }
    storeBundle(writer, compile, BundleKind::bytecode, entries);
}

}  // namespace unspool::dynamo
