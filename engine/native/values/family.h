// Sorts objects by what their C base class can do. What Python code adds to a class is traced, and needs no entry.
#pragma once

#include "engine/native/cpython/api.h"

namespace unspool::native {

enum class Family : std::uint8_t {
    atom,    // immutable, and compared by value: numbers, strings, dtypes
    scalar,  // of a Python subclass of one, such as an IntEnum
    tuple,
    slice,
    list,
    dict,
    set,
    deque,
    object,  // holds nothing but attributes
    exception,
    holder,  // a builtin made of other objects: a view, a partial, a property
    proxy,   // a mappingproxy
    super,
    iterator,
    generator,
    function,
    method,
    builtin,  // a C function or descriptor
    cell,
    type,
    module,
    tensor,
    array,
    foreign,  // has state that the tracer cannot see
};

Family familyOf(PyTypeObject* type);

inline Family familyOf(Handle object) {
    return familyOf(typeOf(object));
}

bool isPythonClass(PyTypeObject* type);
/// The nearest base that is written in C.
PyTypeObject* builtinBase(PyTypeObject* type);

inline bool isContainer(Family family) {
    return family >= Family::list && family <= Family::deque;
}

inline bool isGraphValue(Family family) {
    return family == Family::tensor || family == Family::array;
}

/// Of Tensor or Parameter itself.
bool isPlainTensor(Handle value);
/// Whether a TorchFunctionMode sees every question put to a tensor.
bool isFunctionModeOn();

/// An atom, or an immutable container of them.
bool isConstant(Handle object, int depth = 0);
/// Whether no program could tell two constants apart: 1 is not 1.0, 0.0 is not -0.0, and NaN is NaN.
bool sameConstant(Handle left, Handle right);

}  // namespace unspool::native
