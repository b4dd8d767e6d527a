#include "engine/native/calls/attributes.h"

#include "engine/native/calls/call.h"
#include "engine/native/calls/tensors.h"
#include "engine/native/trace/obstacles.h"
#include "engine/native/trace/reach.h"
#include "engine/native/values/contents.h"

namespace unspool::native {
namespace {

struct Super {
    PyObject head;
    PyTypeObject* after;
    PyObject* object;
    PyTypeObject* object_type;
};

/// One that C code answers from the object's own memory.
bool isStoredInC(Handle descriptor) {
    return typeOf(descriptor) == &PyGetSetDescr_Type || typeOf(descriptor) == &PyMemberDescr_Type;
}

bool isData(Handle descriptor) {
    return descriptor && typeOf(descriptor)->tp_descr_set != nullptr && typeOf(descriptor)->tp_descr_get != nullptr;
}

bool isPlainProperty(Handle descriptor, Handle method) {
    return PyObject_TypeCheck(descriptor.ptr(), &PyProperty_Type) && !isFunction(special(descriptor, method));
}

Handle nameOf(Handle descriptor) {
    return PyDescr_NAME(descriptor.ptr());
}

/// Whether its class finds attributes in a way of its own, written in C.
bool hasOwnLookup(Handle object, Family family) {
    const auto getter = builtinBase(typeOf(object))->tp_getattro;
    return family == Family::foreign && getter != nullptr && getter != PyObject_GenericGetAttr;
}

void checkStored(Trace& trace, Handle descriptor, Handle object) {
    if (PyFrame_Check(object.ptr()) || PyGen_Check(object.ptr())) {
        const auto name = view(nameOf(descriptor));
        if (name == "f_back" || name == "f_locals" || name == "f_globals" || name == "f_builtins")
            trace.graphBreak(obstacles::unsupported("Reading a frame's " + std::string(name)));
    } else if (PyExceptionInstance_Check(object.ptr()) && view(nameOf(descriptor)) == "__context__") {
        readHandledException(trace);
    }
}

Object guardedPlace(Trace& trace, Handle object, Handle place) {
    if (trace.outside.find(object) == nullptr) return {};
    const Untraced scope;
    auto value = readPlace(object, place);
    trace.outside.readPlace(object, place, value);
    return value;
}

/// The value if it is known without running the lookup, which then need not run.
Object prepareDescriptor(Trace& trace, Handle descriptor, Handle object) {
    if (isFunction(descriptor)) return {};
    if (isStoredInC(descriptor)) {
        if (!object || !PyObject_TypeCheck(object.ptr(), PyDescr_TYPE(descriptor.ptr()))) return {};
        const auto name = nameOf(descriptor);
        if (view(name) == "__dict__" && !PyType_Check(object.ptr())) return hold(trace.outside.dictOf(object));
        if (view(name) == "__class__") return {};
        if (isGraphValue(familyOf(object)) && !isPythonClass(PyDescr_TYPE(descriptor.ptr())))
            return tensorProperty(trace, object, name, descriptor);
        checkStored(trace, descriptor, object);
        return guardedPlace(trace, object, PyCell_Check(object.ptr()) ? Handle() : descriptor);
    }
    if (familyOf(descriptor) != Family::holder) return {};
    trace.outside.open(descriptor);
    if (!object || !isPlainProperty(descriptor, "__get__"_py)) return {};
    const auto getter = member(descriptor, "fget"_py);
    if (getter.is_none()) return {};
    if (isFunction(getter)) {
        const bool inlined =
            trace.outside.find(getter) == nullptr || calleeOf(trace, getter).handling == Handling::inlined;
        return inlined ? Object() : callWith(trace, getter, object);
    }
    return familyOf(object) == Family::foreign || familyOf(object) == Family::atom
               ? guardedPlace(trace, object, descriptor)
               : callWith(trace, getter, object);
}

Object prepareSuper(Trace& trace, Handle object, Handle name) {
    const auto* super = reinterpret_cast<Super*>(object.ptr());
    if (trace.outside.find(object) != nullptr) trace.outside.open(object);
    if (super->object_type == nullptr || view(name) == "__class__") return {};
    const auto order = items(super->object_type->tp_mro);
    const auto after = static_cast<std::size_t>(std::ranges::find(order, asObject(super->after)) - order.begin()) + 1;
    const auto found = trace.outside.classAttribute(super->object_type, name, after);
    const bool of_class = super->object == asObject(super->object_type);
    return found ? prepareDescriptor(trace, found, of_class ? nullptr : super->object) : Object();
}

/// A `__getattr__` that only loads and keeps things is run first, so that the guards see what it leaves behind.
Object prepareFallback(Trace& trace, Handle object, Handle name, Handle dict) {
    auto hook = special(object, "__getattr__"_py);
    if (!hook && dict && PyModule_Check(object.ptr())) {
        trace.outside.readKey(dict, "__getattr__"_py);
        if (python::entry(dict, "__getattr__"_py) && !python::entry(dict, name))
            return guardedPlace(trace, object, name);
    }
    if (!hook || !dict || python::entry(dict, name) || !isFunction(hook) ||
        calleeOf(trace, hook).handling != Handling::probe)
        return {};
    return guardedPlace(trace, object, name);
}

/// A parameter, buffer or submodule. Models do little else, so `Module.__getattr__` is not traced when it would find
/// one.
Object findInModule(Trace& trace, Handle object, Handle name) {
    const auto hook = special(object, "__getattr__"_py);
    const auto* code = isFunction(hook) ? reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(hook.ptr())) : nullptr;
    if (code == nullptr ||
        PyFunction_GET_GLOBALS(hook.ptr()) != fromModule<"torch.nn.modules.module", "__dict__">().ptr() ||
        view(code->co_qualname) != "Module.__getattr__")
        return {};
    const auto dict = instanceDict(object);
    if (python::entry(dict, name)) return {};
    for (const Handle part : {"_parameters"_py, "_buffers"_py, "_modules"_py}) {
        trace.outside.readKey(dict, part);
        const auto table = python::entry(dict, part);
        if (!table || !PyDict_Check(table.ptr()) || isPythonClass(typeOf(table))) return {};
        trace.outside.readKey(table, name);
        if (const auto found = python::entry(table, name)) return hold(found);
    }
    return {};
}

Object prepareLookup(Trace& trace, Handle object, Handle name, bool with_fallback) {
    const auto family = familyOf(object);
    if (family == Family::super) return prepareSuper(trace, object, name);
    if (family == Family::atom && trace.graphs.isSymbol(object) && view(name) != "__class__")
        trace.graphBreak(obstacles::dataRead(object));
    const auto found = trace.outside.classAttribute(typeOf(object), name);
    if (isData(found)) return prepareDescriptor(trace, found, object);
    if (family == Family::type) {
        const auto inherited = trace.outside.classAttribute(asType(object), name);
        if (inherited) return prepareDescriptor(trace, inherited, {});
    } else if (family == Family::method && !found) {
        return getAttribute(trace, PyMethod_GET_FUNCTION(object.ptr()), name);
    } else if (hasOwnLookup(object, family) && !found) {
        return guardedPlace(trace, object, name);
    } else {
        const auto dict = trace.outside.dictOf(object);
        if (!found && with_fallback) {
            if (auto value = prepareFallback(trace, object, name, dict)) return value;
        }
        if (dict) trace.outside.readKey(dict, name);
        if (python::entry(dict, name)) return {};
        if (!found && with_fallback) return findInModule(trace, object, name);
    }
    return found ? prepareDescriptor(trace, found, object) : Object();
}

void noteWrite(Trace& trace, Handle object, Handle name, Handle value) {
    if (!trace.recorder) return;
    const Untraced scope;
    const bool is_cell = PyCell_Check(object.ptr());
    trace.recorder->values().written(object, is_cell ? SlotKind::contents : SlotKind::attribute,
                                     is_cell ? Handle() : name, value);
}

/// True if the write has been done.
bool prepareWrite(Trace& trace, Handle descriptor, Handle object, Handle value) {
    if (isStoredInC(descriptor)) {
        const auto name = view(nameOf(descriptor));
        if (isGraphValue(familyOf(object)) && !isPythonClass(PyDescr_TYPE(descriptor.ptr())))
            return setTensorProperty(trace, object, nameOf(descriptor), descriptor, value);
        if ((name == "__class__" || name == "__dict__" || name == "__code__") && trace.outside.find(object) != nullptr)
            trace.graphBreak(obstacles::unsupported("Assigning to an outside object's " + std::string(name)));
        if (isFunction(object)) trace.outside.enter(object);
        const Handle place = PyCell_Check(object.ptr()) ? Handle() : descriptor;
        if (!value) guardedPlace(trace, object, place);
        trace.outside.writePlace(object, place);
    } else if (isPlainProperty(descriptor, value ? "__set__"_py : "__delete__"_py)) {
        trace.outside.open(descriptor);
        const auto setter = member(descriptor, value ? "fset"_py : "fdel"_py);
        if (setter.is_none() || isFunction(setter)) return false;
        if (value) {
            callWith(trace, setter, object, value);
        } else {
            callWith(trace, setter, object);
        }
        return true;
    }
    return false;
}

bool prepareStore(Trace& trace, Handle object, Handle name, Handle value) {
    const auto family = familyOf(object);
    const auto found = trace.outside.classAttribute(typeOf(object), name);
    if (family == Family::type && !isData(found)) {
        trace.outside.writeClass(object, name);
        return false;
    }
    if (found && typeOf(found)->tp_descr_set != nullptr) return prepareWrite(trace, found, object, value);
    if (hasOwnLookup(object, family)) {
        trace.outside.writePlace(object, name);
    } else if (const auto dict = trace.outside.dictOf(object)) {
        trace.outside.writeKey(dict, name, !value);
        if (trace.recorder) trace.recorder->changing(dict);
    }
    return false;
}

/// A class can name any callable as its hook, as in `__setattr__ = dict.__setitem__`.
bool isBorrowed(Handle hook, Handle name) {
    return hook && !isFunction(hook) && !(typeOf(hook) == &PyWrapperDescr_Type && view(nameOf(hook)) == view(name));
}

}  // namespace

Object getBuiltinAttribute(Trace& trace, Handle object, Handle name, Handle slot) {
    const bool falls_back = !slot && special(object, "__getattr__"_py);
    try {
        if (auto known = PyUnicode_Check(name.ptr()) ? prepareLookup(trace, object, name, !slot) : Object())
            return known;
    } catch (const Raised&) {
        if (!falls_back) throw;
        forgive(PyExc_AttributeError);
        return callWith(trace, boundSpecial(trace, object, "__getattr__"_py), name);
    }
    return slot ? invokeWith(slot, object, name) : member(object, name);
}

Object getAttribute(Trace& trace, Handle object, Handle name) {
    if (!isPythonClass(typeOf(object))) return getBuiltinAttribute(trace, object, name, {});
    const auto lookup = special(object, "__getattribute__"_py);
    const auto fallback = special(object, "__getattr__"_py);
    if (!isBorrowed(lookup, "__getattribute__"_py) && !isBorrowed(fallback, "__getattr__"_py))
        return isFunction(lookup) ? member(object, name) : getBuiltinAttribute(trace, object, name, {});
    try {
        return callWith(trace, boundSpecial(trace, object, "__getattribute__"_py), name);
    } catch (const Raised&) {
        if (!fallback) throw;
        forgive(PyExc_AttributeError);
    }
    return callWith(trace, boundSpecial(trace, object, "__getattr__"_py), name);
}

Object findAttribute(Trace& trace, Handle object, Handle name) {
    try {
        return getAttribute(trace, object, name);
    } catch (const Raised&) {
        forgive(PyExc_AttributeError);
        return {};
    }
}

void setBuiltinAttribute(Trace& trace, Handle object, Handle name, Handle value, Handle slot) {
    if (!PyUnicode_Check(name.ptr()) || !prepareStore(trace, object, name, value)) {
        if (slot) {
            if (value) {
                invokeWith(slot, object, name, value);
            } else {
                invokeWith(slot, object, name);
            }
        } else {
            checked(PyObject_SetAttr(object.ptr(), name.ptr(), value.ptr()));
        }
    }
    if (const auto found = special(object, name); !isData(found) || isStoredInC(found))
        noteWrite(trace, object, name, value);
}

void setAttribute(Trace& trace, Handle object, Handle name, Handle value) {
    const Handle hook_name = value ? "__setattr__"_py : "__delattr__"_py;
    const auto hook = special(object, hook_name);
    if (isFunction(hook)) {
        checked(PyObject_SetAttr(object.ptr(), name.ptr(), value.ptr()));
        return;
    }
    if (!isBorrowed(hook, hook_name)) return setBuiltinAttribute(trace, object, name, value, {});
    const auto bound = boundSpecial(trace, object, hook_name);
    if (value) {
        callWith(trace, bound, name, value);
    } else {
        callWith(trace, bound, name);
    }
}

Object getThrough(Trace& trace, Handle descriptor, Handle object, Handle owner) {
    if (auto known = prepareDescriptor(trace, descriptor, object)) return known;
    const auto get = builtinBase(typeOf(descriptor))->tp_descr_get;
    return checked(get(descriptor.ptr(), object.ptr(), owner.ptr()));
}

void setThrough(Trace& trace, Handle descriptor, Handle object, Handle value) {
    if (prepareWrite(trace, descriptor, object, value)) return;
    checked(builtinBase(typeOf(descriptor))->tp_descr_set(descriptor.ptr(), object.ptr(), value.ptr()));
}

Object boundSpecial(Trace& trace, Handle object, Handle name) {
    auto found = hold(trace.outside.classAttribute(typeOf(object), name));
    if (!found || typeOf(found)->tp_descr_get == nullptr) return found;
    if (auto known = prepareDescriptor(trace, found, object)) return known;
    return checked(typeOf(found)->tp_descr_get(found.ptr(), object.ptr(), asObject(typeOf(object))));
}

}  // namespace unspool::native
