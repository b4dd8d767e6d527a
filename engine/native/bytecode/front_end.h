// What each opcode of CPython 3.11 to 3.14 means in the interpreter's instruction set.
#pragma once

#include "engine/native/bytecode/program.h"

namespace unspool::native {

/// Fills in an instruction from its opcode and raw argument. A jump gets its distance in code units as `argument`,
/// and as `second` how many instructions to pass over there.
void translate(Instruction& instruction, PyCodeObject* code);

}  // namespace unspool::native
