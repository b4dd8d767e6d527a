#include "engine/native/bytecode/front_end.h"

#include <unordered_map>

namespace unspool::native {
namespace {

constexpr int minor = PY_MINOR_VERSION;
constexpr Null beside_callable = minor < 13 ? Null::below : Null::above;

using OperandDecoder = void (*)(Instruction&, PyCodeObject*);

template <int Shift>
void named(Instruction& made, PyCodeObject* code) {
    made.object = PyTuple_GET_ITEM(code->co_names, made.argument >> Shift);
    if (Shift > 0 && (made.argument & 1) != 0) made.null = beside_callable;
}

template <int Value>
void fixed(Instruction& made, PyCodeObject*) {
    made.argument = Value;
}

template <Leaving How>
void leaving(Instruction& made, PyCodeObject* code) {
    if (How == Leaving::constant) made.object = PyTuple_GET_ITEM(code->co_consts, made.argument);
    made.argument = static_cast<int>(How);
}

void constant(Instruction& made, PyCodeObject* code) {
    made.object = PyTuple_GET_ITEM(code->co_consts, made.argument);
}

void flagged(Instruction& made, PyCodeObject*) {
    made.flag = true;
}

void backward(Instruction& made, PyCodeObject*) {
    made.argument = -made.argument;
}

void twoLocals(Instruction& made, PyCodeObject*) {
    made.second = made.argument & 15;
    made.argument >>= 4;
}

void method(Instruction& made, PyCodeObject* code) {
    named<0>(made, code);
    made.null = beside_callable;
}

void superAttribute(Instruction& made, PyCodeObject* code) {
    named<2>(made, code);
    made.flag = (made.argument & 2) != 0;  // super() was given its two arguments
}

void specialMethod(Instruction& made, PyCodeObject*) {
    if (made.argument > 1) made.op = Op::unsupported;
    made.object = made.argument == 0 ? "__enter__"_py : "__exit__"_py;
    made.null = Null::above;
}

void smallInteger(Instruction& made, PyCodeObject*) {
    made.object = number(made.argument);  // CPython keeps these for ever
}

void commonConstant(Instruction& made, PyCodeObject*) {
    made.object = items(fromModule<"opcode", "_common_constants">())[static_cast<std::size_t>(made.argument)];
}

void assertionError(Instruction& made, PyCodeObject*) {
    made.object = PyExc_AssertionError;
}

void binary(Instruction& made, PyCodeObject*) {
    if (made.argument == operators::first_comparison) made.op = Op::loadItem;
}

void compare(Instruction& made, PyCodeObject*) {
    made.flag = minor >= 13 && (made.argument & 16) != 0;
    made.argument = operators::first_comparison + (made.argument >> (minor == 11 ? 0 : minor == 12 ? 4 : 5));
}

void formatValue(Instruction& made, PyCodeObject*) {
    made.flag = (made.argument & 4) != 0;
    made.argument &= 3;
}

void formatWithSpec(Instruction& made, PyCodeObject*) {
    made.flag = true;
    made.argument = 0;
}

// An exhausted loop passes over the instructions at its end that only CPython's inlined generators need.
void loop(Instruction& made, PyCodeObject*) {
    made.second = std::min(minor - 11, 2);
}

void send(Instruction& made, PyCodeObject*) {
    made.flag = minor == 11;  // no END_SEND follows
}

void unpackedCall(Instruction& made, PyCodeObject*) {
    made.flag = minor >= 14 || (made.argument & 1) != 0;
}

void unaryIntrinsic(Instruction& made, PyCodeObject*) {
    constexpr int stop_iteration = 3, positive = 5, list_to_tuple = 6, first_of_typing = 7;
    made.op = made.argument == stop_iteration    ? Op::convertStopIteration
              : made.argument == positive        ? Op::unary
              : made.argument == list_to_tuple   ? Op::listToTuple
              : made.argument >= first_of_typing ? Op::intrinsic
                                                 : Op::unsupported;
    made.argument = made.op == Op::unary ? operators::positive : 1;
}

void nameFromMapping(Instruction& made, PyCodeObject* code) {
    named<0>(made, code);
    made.flag = true;
}

struct Meaning {
    Op op = Op::unsupported;
    OperandDecoder operands = nullptr;
};

/// An opcode that is absent is handed to CPython with the rest of its frame, at a break.
const std::unordered_map<std::string_view, Meaning>& meanings() {
    static const std::unordered_map<std::string_view, Meaning> all{
        {"NOP", {Op::nothing}},
        {"RESUME", {Op::nothing}},
        {"PRECALL", {Op::nothing}},
        {"NOT_TAKEN", {Op::nothing}},
        {"EXTENDED_ARG", {Op::nothing}},
        {"POP_TOP", {Op::pop}},
        {"POP_ITER", {Op::pop}},
        {"PUSH_NULL", {Op::pushNull}},
        {"COPY", {Op::copy}},
        {"SWAP", {Op::swap}},
        {"LOAD_CONST", {Op::constant, constant}},
        {"LOAD_SMALL_INT", {Op::constant, smallInteger}},
        {"LOAD_COMMON_CONSTANT", {Op::constant, commonConstant}},
        {"LOAD_ASSERTION_ERROR", {Op::constant, assertionError}},

        {"LOAD_FAST", {Op::loadLocal}},
        {"LOAD_FAST_CHECK", {Op::loadLocal}},
        {"LOAD_FAST_BORROW", {Op::loadLocal}},
        {"LOAD_CLOSURE", {Op::loadLocal}},
        {"LOAD_FAST_AND_CLEAR", {Op::takeLocal}},
        {"LOAD_FAST_LOAD_FAST", {Op::loadTwoLocals, twoLocals}},
        {"LOAD_FAST_BORROW_LOAD_FAST_BORROW", {Op::loadTwoLocals, twoLocals}},
        {"STORE_FAST", {Op::storeLocal}},
        {"STORE_FAST_STORE_FAST", {Op::storeTwoLocals, twoLocals}},
        {"STORE_FAST_LOAD_FAST", {Op::storeAndLoadLocal, twoLocals}},
        {"DELETE_FAST", {Op::deleteLocal}},
        {"MAKE_CELL", {Op::makeCell}},
        {"COPY_FREE_VARS", {Op::copyFreeCells}},
        {"LOAD_DEREF", {Op::loadCell}},
        {"STORE_DEREF", {Op::storeCell}},
        {"DELETE_DEREF", {Op::deleteCell}},
        {"LOAD_CLASSDEREF", {Op::loadNameOrCell}},
        {"LOAD_FROM_DICT_OR_DEREF", {Op::loadNameOrCell, flagged}},
        {"LOAD_GLOBAL", {Op::loadGlobal, named<1>}},
        {"STORE_GLOBAL", {Op::storeGlobal, named<0>}},
        {"DELETE_GLOBAL", {Op::deleteGlobal, named<0>}},
        {"LOAD_NAME", {Op::loadName, named<0>}},
        {"LOAD_FROM_DICT_OR_GLOBALS", {Op::loadName, nameFromMapping}},
        {"STORE_NAME", {Op::storeName, named<0>}},
        {"DELETE_NAME", {Op::deleteName, named<0>}},
        {"LOAD_LOCALS", {Op::loadNames}},
        {"LOAD_BUILD_CLASS", {Op::loadBuildClass}},
        {"SETUP_ANNOTATIONS", {Op::setUpAnnotations}},
        {"IMPORT_NAME", {Op::importName, named<0>}},
        {"IMPORT_FROM", {Op::importFrom, named<0>}},

        {"LOAD_ATTR", {Op::loadAttribute, minor == 11 ? named<0> : named<1>}},
        {"LOAD_METHOD", {Op::loadAttribute, method}},
        {"STORE_ATTR", {Op::storeAttribute, named<0>}},
        {"DELETE_ATTR", {Op::deleteAttribute, named<0>}},
        {"LOAD_SUPER_ATTR", {Op::loadSuperAttribute, superAttribute}},
        {"LOAD_SPECIAL", {Op::loadSpecial, specialMethod}},
        {"BINARY_SUBSCR", {Op::loadItem}},
        {"STORE_SUBSCR", {Op::storeItem}},
        {"DELETE_SUBSCR", {Op::deleteItem}},
        {"BINARY_SLICE", {Op::loadSlice}},
        {"STORE_SLICE", {Op::storeSlice}},
        {"UNARY_NEGATIVE", {Op::unary, fixed<operators::negative>}},
        {"UNARY_POSITIVE", {Op::unary, fixed<operators::positive>}},
        {"UNARY_INVERT", {Op::unary, fixed<operators::invert>}},
        {"UNARY_NOT", {Op::negate}},
        {"TO_BOOL", {Op::toBool}},
        {"BINARY_OP", {Op::binary, binary}},
        {"COMPARE_OP", {Op::compare, compare}},
        {"IS_OP", {Op::identical}},
        {"CONTAINS_OP", {Op::contains}},
        {"CALL_INTRINSIC_1", {Op::unsupported, unaryIntrinsic}},
        {"CALL_INTRINSIC_2", {Op::intrinsic, fixed<2>}},

        {"BUILD_TUPLE", {Op::buildTuple}},
        {"BUILD_LIST", {Op::buildList}},
        {"BUILD_SET", {Op::buildSet}},
        {"BUILD_MAP", {Op::buildDict}},
        {"BUILD_CONST_KEY_MAP", {Op::buildKeyedDict}},
        {"BUILD_SLICE", {Op::buildSlice}},
        {"BUILD_STRING", {Op::buildString}},
        {"LIST_APPEND", {Op::appendToList}},
        {"LIST_EXTEND", {Op::extendList}},
        {"SET_ADD", {Op::addToSet}},
        {"SET_UPDATE", {Op::updateSet}},
        {"MAP_ADD", {Op::addToDict}},
        {"DICT_UPDATE", {Op::updateDict}},
        {"DICT_MERGE", {Op::mergeKeywords}},
        {"LIST_TO_TUPLE", {Op::listToTuple}},
        {"UNPACK_SEQUENCE", {Op::unpack}},
        {"UNPACK_EX", {Op::unpackStarred}},
        {"CONVERT_VALUE", {Op::convert}},
        {"FORMAT_VALUE", {Op::format, formatValue}},
        {"FORMAT_SIMPLE", {Op::format, fixed<0>}},
        {"FORMAT_WITH_SPEC", {Op::format, formatWithSpec}},
        {"MAKE_FUNCTION", {Op::makeFunction, minor < 13 ? nullptr : fixed<0>}},
        {"SET_FUNCTION_ATTRIBUTE", {Op::setFunctionPart}},

        {"JUMP_FORWARD", {Op::jump}},
        {"JUMP_BACKWARD", {Op::jump, backward}},
        {"JUMP_BACKWARD_NO_INTERRUPT", {Op::jump, backward}},
        {"POP_JUMP_IF_TRUE", {Op::jumpIfTrue}},
        {"POP_JUMP_IF_FALSE", {Op::jumpIfFalse}},
        {"POP_JUMP_IF_NONE", {Op::jumpIfNone}},
        {"POP_JUMP_IF_NOT_NONE", {Op::jumpIfNotNone}},
        {"POP_JUMP_FORWARD_IF_TRUE", {Op::jumpIfTrue}},
        {"POP_JUMP_FORWARD_IF_FALSE", {Op::jumpIfFalse}},
        {"POP_JUMP_FORWARD_IF_NONE", {Op::jumpIfNone}},
        {"POP_JUMP_FORWARD_IF_NOT_NONE", {Op::jumpIfNotNone}},
        {"POP_JUMP_BACKWARD_IF_TRUE", {Op::jumpIfTrue, backward}},
        {"POP_JUMP_BACKWARD_IF_FALSE", {Op::jumpIfFalse, backward}},
        {"POP_JUMP_BACKWARD_IF_NONE", {Op::jumpIfNone, backward}},
        {"POP_JUMP_BACKWARD_IF_NOT_NONE", {Op::jumpIfNotNone, backward}},
        {"JUMP_IF_TRUE_OR_POP", {Op::jumpIfTrueOrPop}},
        {"JUMP_IF_FALSE_OR_POP", {Op::jumpIfFalseOrPop}},
        {"GET_ITER", {Op::iterate}},
        {"GET_YIELD_FROM_ITER", {Op::iterateToYieldFrom}},
        {"FOR_ITER", {Op::next, loop}},
        {"SEND", {Op::send, send}},
        {"END_SEND", {Op::endSend}},
        {"CLEANUP_THROW", {Op::cleanUpThrow}},
        {"KW_NAMES", {Op::keywordNames, constant}},
        {"CALL", {Op::call}},
        {"CALL_KW", {Op::callWithNames}},
        {"CALL_FUNCTION_EX", {Op::callUnpacked, unpackedCall}},
        {"RETURN_VALUE", {Op::leave, leaving<Leaving::value>}},
        {"RETURN_CONST", {Op::leave, leaving<Leaving::constant>}},
        {"YIELD_VALUE", {Op::leave, leaving<Leaving::yield>}},
        {"RETURN_GENERATOR", {Op::leave, leaving<Leaving::generator>}},

        {"RAISE_VARARGS", {Op::raise}},
        {"RERAISE", {Op::reraise}},
        {"PUSH_EXC_INFO", {Op::beginHandler}},
        {"POP_EXCEPT", {Op::endHandler}},
        {"CHECK_EXC_MATCH", {Op::matchException}},
        {"CHECK_EG_MATCH", {Op::matchGroup}},
        {"PREP_RERAISE_STAR", {Op::intrinsic, fixed<2>}},
        {"BEFORE_WITH", {Op::enterWith}},
        {"WITH_EXCEPT_START", {Op::exitWithException, minor < 14 ? fixed<4> : fixed<5>}},

        {"GET_LEN", {Op::length}},
        {"MATCH_MAPPING", {Op::matchFlag, fixed<Py_TPFLAGS_MAPPING>}},
        {"MATCH_SEQUENCE", {Op::matchFlag, fixed<Py_TPFLAGS_SEQUENCE>}},
        {"MATCH_KEYS", {Op::matchKeys}},
        {"MATCH_CLASS", {Op::matchClass}},
    };
    return all;
}

}  // namespace

void translate(Instruction& instruction, PyCodeObject* code) {
    static const auto by_opcode = [] {
        std::array<Meaning, 256> table{};
        for (std::size_t opcode = 0; opcode < table.size(); ++opcode) {
            const auto found = meanings().find(opnameOf({.opcode = static_cast<std::uint8_t>(opcode)}));
            if (found != meanings().end()) table[opcode] = found->second;
        }
        return table;
    }();
    const auto& meaning = by_opcode[instruction.opcode];
    instruction.op = meaning.op;
    instruction.argument = instruction.raw_argument;
    if (meaning.operands != nullptr) meaning.operands(instruction, code);
}

}  // namespace unspool::native
