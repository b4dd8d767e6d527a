// A function's instructions as CPython compiled them, and the stack of a frame that is about to run one.
#pragma once

#include <string>
#include <vector>

#include "engine/capture/codes.h"

namespace unspool::exporting {

struct Listing {
    struct Instruction {
        std::string opname;
        python::Object name;  // that it loads or stores, if any
        int line = 0;
        int depth = 0;  // of the stack before it, on the Pythons whose frames do not keep that
    };
    struct Unit {
        int instruction = -1;
        bool is_prefix = false;  // an EXTENDED_ARG, which is part of the instruction that follows
    };

    /// Stores the instructions.
    Listing(capture::RowWriter& writer, const capture::Code& function, python::Handle code);

    InstructionId first{};
    std::vector<Instruction> instructions;
    std::vector<Unit> units;  // by offset, halved
};

/// Bottom first. An item may be null.
void readStack(python::Handle frame, const Listing::Instruction& next, std::vector<PyObject*>& stack);

/// Up to Python 3.11, a traced call of a C method holds one more reference to its object than a plain call does, and
/// NumPy refuses to resize an array that has one. So this puts a function in the place of the method that is at a
/// position on the stack, if it is that one. Gives what is there afterwards.
PyObject* keepReferenceCount(python::Handle frame, std::size_t position, PyObject* callable);

}  // namespace unspool::exporting
