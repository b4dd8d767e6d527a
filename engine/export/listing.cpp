#include "engine/export/listing.h"

#include <frameobject.h>
#include <algorithm>

#include "engine/capture/literal.h"
#include "engine/python/frame.h"
#include "engine/python/frame_layout.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::exporting {

using namespace python;

namespace {

constexpr bool frames_keep_depth = PY_MINOR_VERSION != 12 && PY_MINOR_VERSION != 13;

int numberIn(Handle instruction, Handle field) {
    return smallInteger(attribute(instruction, field));
}

/// The depth of the stack before each of `dis`'s instructions, as the compiler worked it out.
std::vector<int> depthsOf(Handle bytecode, std::span<PyObject* const> all) {
    std::vector<int> offsets;
    for (PyObject* each : all) offsets.push_back(numberIn(each, "offset"_py));
    std::vector<std::pair<int, int>> waiting{{0, 0}};
    const auto handlers = attribute(bytecode, "exception_entries"_py);
    for (PyObject* each : items(handlers))
        waiting.emplace_back(numberIn(each, "target"_py), numberIn(each, "depth"_py) + 1 + numberIn(each, "lasti"_py));

    std::vector<int> depths(all.size(), -1);
    while (!waiting.empty()) {
        auto [offset, depth] = waiting.back();
        waiting.pop_back();
        for (auto at = static_cast<std::size_t>(std::ranges::lower_bound(offsets, offset) - offsets.begin());
             at < all.size() && depths[at] < 0 && depth >= 0; ++at) {
            depths[at] = depth;
            const auto opname = text(attribute(all[at], "opname"_py));
            const auto effect = [&](int jumps) {
                return PyCompile_OpcodeStackEffectWithJump(numberIn(all[at], "opcode"_py), numberIn(all[at], "arg"_py),
                                                           jumps);
            };
            if (contains(opname, "JUMP") || opname == "FOR_ITER" || opname == "SEND")
                waiting.emplace_back(numberIn(all[at], "argval"_py), depth + effect(1));
            if (opname.starts_with("JUMP") || opname == "RETURN_VALUE" || opname == "RETURN_CONST" ||
                contains(opname, "RAISE") || effect(0) == PY_INVALID_STACK_EFFECT)
                break;
            depth += opname == "RETURN_GENERATOR" ? 1 : effect(0);
        }
    }
    return depths;
}

}  // namespace

Listing::Listing(capture::RowWriter& writer, const capture::Code& function, Handle code) {
    const auto bytecode = call(peek(imported("dis"_py), "Bytecode"_py), code);
    const auto listed = bytecode ? attempt(PySequence_List(bytecode.ptr())) : Object();
    const auto all = items(listed);
    const auto depths = frames_keep_depth ? std::vector<int>(all.size()) : depthsOf(bytecode, all);

    std::vector<InstructionRow> rows;
    int line = function.row.line;
    for (std::size_t index = 0; index < all.size(); ++index) {
        const Handle each = all[index];
        auto opname = text(attribute(each, "opname"_py));
        const int offset = numberIn(each, "offset"_py);
        const auto positions = attribute(each, "positions"_py);
        const auto span = items(positions);
        if (const int own_line = span.empty() ? numberIn(each, "starts_line"_py) : smallInteger(span[0]))
            line = own_line;
        units.resize(static_cast<std::size_t>(offset) / 2);
        units.push_back({static_cast<int>(rows.size()), opname == "EXTENDED_ARG"});
        if (units.back().is_prefix) continue;

        const auto value = attribute(each, "argval"_py);
        const bool is_constant = contains(opname, "_CONST") && opname != "BUILD_CONST_KEY_MAP";
        const bool is_name = !is_constant && value && PyUnicode_Check(value.ptr());
        auto argument = is_constant ? capture::describe(value) : text(is_name ? value : attribute(each, "argrepr"_py));
        if (const auto number = attribute(each, "arg"_py); argument.empty() && present(number))
            argument = capture::describe(number);
        auto& row = rows.emplace_back(InstructionRow{{},
                                                     function.row.id,
                                                     offset,
                                                     writer.name(opname),
                                                     cut(argument, limits::value_text, limits::cut_mark),
                                                     line});
        if (span.size() == 4 && smallInteger(span[0]) == line) {
            row.more_lines = std::max(smallInteger(span[1]) - line, 0);
            row.column = smallInteger(span[2]);
            row.end_column = smallInteger(span[3]);
        }
        instructions.push_back({std::move(opname), is_name ? value : Object(), line, std::max(depths[index], 0)});
    }
    // No Python code runs from here on, so no other thread can take an id in between.
    for (auto& row : rows) {
        row.id = writer.next<InstructionId>();
        writer.append(row);
    }
    if (!rows.empty()) first = rows.front().id;
}

void readStack([[maybe_unused]] Handle frame, [[maybe_unused]] const Listing::Instruction& next,
               std::vector<PyObject*>& stack) {
    stack.clear();
#if defined(UNSPOOL_KNOWS_FRAME_LAYOUT)
    using namespace frame_layout;
    auto& raw = *reinterpret_cast<FrameObject*>(frame.ptr())->frame;
    const int bottom = reinterpret_cast<PyCodeObject*>(peekSlot(raw.code))->co_nlocalsplus;
    const int top = frames_keep_depth ? stackTop(raw) : bottom + next.depth;
    for (int at = bottom; at < top; ++at) {
        const auto slot = raw.slots()[at];
        stack.push_back((slot & unboxed) == unboxed ? nullptr : peekSlot(slot));
    }
#elif PY_MINOR_VERSION == 10
    const auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    stack.assign(raw->f_valuestack, raw->f_valuestack + std::max(raw->f_stackdepth, 0));
#endif
}

PyObject* keepReferenceCount([[maybe_unused]] Handle frame, [[maybe_unused]] std::size_t position, PyObject* callable) {
#if PY_MINOR_VERSION < 12
    if (callable == nullptr || !Py_IS_TYPE(callable, &PyMethodDescr_Type) ||
        std::string_view(PyDescr_TYPE(callable)->tp_name) != "numpy.ndarray" ||
        text(PyDescr_NAME(callable)) != "resize")
        return callable;
    static PyMethodDef forwarder{"resize", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(PyObject_Vectorcall)),
                                 METH_FASTCALL | METH_KEYWORDS, nullptr};
    auto function = attempt(PyCFunction_New(&forwarder, callable));
    if (!function) return callable;
#if PY_MINOR_VERSION == 11
    auto& raw = *reinterpret_cast<frame_layout::FrameObject*>(frame.ptr())->frame;
    const auto bottom = reinterpret_cast<PyCodeObject*>(frame_layout::peekSlot(raw.code))->co_nlocalsplus;
    auto** stack = reinterpret_cast<PyObject**>(raw.slots() + bottom);
#else
    auto** stack = reinterpret_cast<PyFrameObject*>(frame.ptr())->f_valuestack;
#endif
    Py_DECREF(callable);
    return stack[position] = function.release().ptr();
#else
    return callable;
#endif
}

}  // namespace unspool::exporting
