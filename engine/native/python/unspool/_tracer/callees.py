"""Says what a call of each function comes to. engine/native/trace/decisions.h explains each `Handling`."""

from __future__ import annotations

import functools
import itertools
import operator
import sys
import types
from typing import Any

import torch
from unspool._native import Cause, tracer
from unspool._native.tracer import Classification, Handling
from unspool._tracer import higher_order, kernels, marks, models, stand_ins
from unspool._tracer.named import NAMED, modelled, plainly, stood_in

_INLINED = plainly(Handling.inlined, Cause.traced)
_UNKNOWN = plainly(Handling.unknown)


_STATE = frozenset(
    """_set_grad_enabled set_autocast_enabled set_autocast_dtype set_autocast_cache_enabled set_autocast_cpu_enabled
    set_autocast_cpu_dtype set_autocast_gpu_dtype autocast_increment_nesting autocast_decrement_nesting
    clear_autocast_cache _set_sdp_use_flash _set_sdp_use_math _set_sdp_use_mem_efficient _set_sdp_use_cudnn
    _set_sdp_use_overrideable _set_sdp_priority_order _set_cudnn_enabled""".split()
)
_BATCHING = {
    "_vmap_increment_nesting": "state",
    "_vmap_decrement_nesting": "state",
    "_add_batch_dim": "kernel",
    "_remove_batch_dim": "kernel",
}
_GETTERS = ("_get_", "get_", "is_", "_is_", "_has_", "_are_", "_cuda_is", "_cuda_get")
_HANDLES = {"_InferenceMode": "handle", "DisableTorchFunction": "override", "DisableTorchFunctionSubclass": "override"}
_OPERATOR_MODULES = frozenset(f"torch._C._{name}" for name in ("nn", "linalg", "fft", "special", "sparse", "nested"))

#: Each public function of these is one node, as under Dynamo. So are the methods of Tensor, but for these.
_NODE_MODULES = frozenset(("torch.nn.functional", "torch.functional", "torch._tensor", "torch.nn.init"))
_INLINED_METHODS = frozenset(
    ("__iter__", "__len__", "__hash__", "__format__", "__contains__", "__torch_function__", "__dir__")
)
_UNSET_ARRAYS = frozenset(("empty", "empty_like", "ndarray"))
_NUMPY_OUTSIDE = ("load", "save", "print", "set", "from", "genfrom", "memmap", "tofile", "dump", "errstate", "get")


def _is_listed(table: str, callee: Any) -> bool:
    ids = getattr(getattr(sys.modules.get("torch._dynamo.trace_rules"), table, None), "function_ids", None)
    return ids is not None and id(callee) in ids


def _is_in(callee: Any, functions: Any) -> bool:
    return any(each is callee or getattr(each, "__func__", None) is callee for each in functions)


def _marked(callee: Any) -> Classification | None:
    """What the user has said about it, to us or to Dynamo."""
    if id(callee) in stand_ins.USERS:
        return stood_in(stand_ins.USERS[id(callee)][1], Cause.polyfill)
    if type(callee) is types.FunctionType and vars(callee).get("_dynamo_marked_constant"):
        return modelled(marks.constant_result, Cause.constant_result)
    if _is_listed("_nonstrict_trace_callable_ids", callee):
        return modelled(marks.nonstrict, Cause.nonstrict_trace)
    if _is_listed("_allowed_callable_ids", callee) and not _module_of(callee).startswith(("torch.", "einops")):
        return modelled(marks.in_graph, Cause.allow_in_graph)
    return None


def _logging(callee: Any) -> Classification | None:
    if "torch._dynamo.config" not in sys.modules:
        return None
    reordered, ignored = marks.logging_functions()
    if reordered and _is_in(callee, reordered):
        return modelled(marks.reordered, Cause.reordered)
    return modelled(marks.dropped, Cause.reordered) if ignored and _is_in(callee, ignored) else None


def _substitute(callee: Any) -> Classification | None:
    """What was given to `torch.compiler.substitute_in_graph`. PyTorch's own stand-ins assume Dynamo."""
    variable = getattr(sys.modules.get("torch._dynamo.variables.functions"), "PolyfilledFunctionVariable", None)
    handlers = variable._get_polyfill_handlers() if variable else {}
    handler = handlers.get(callee) if isinstance(callee, _HASHABLE) else None
    stand_in = getattr(handler, "__torch_dynamo_polyfill__", None)
    return None if stand_in is None or _module_of(stand_in).startswith("torch.") else stood_in(stand_in, Cause.polyfill)


_HASHABLE = (types.FunctionType, types.BuiltinFunctionType, types.MethodDescriptorType)


def _module_of(callee: Any) -> str:
    module = getattr(callee, "__module__", None) if isinstance(callee, (*_HASHABLE, type)) else None
    return module if isinstance(module, str) else ""


def _operation(name: str) -> Classification:
    return Classification(Handling.operation, sys.intern(name), Cause.torch_operation)


def _numpy(name: str, module: str) -> Classification:
    if "random" in module or name.startswith(_NUMPY_OUTSIDE):
        return _UNKNOWN
    if name in ("finfo", "iinfo", "issubdtype", "isscalar", "result_type"):
        return plainly(Handling.probe)
    return _operation(f"{'unset' if name in _UNSET_ARRAYS else 'numpy'}:{name}")


def _python_function(function: types.FunctionType) -> Classification:
    module, name = _module_of(function), function.__qualname__
    if function.__code__.co_qualname == "Optimizer.profile_hook_step.<locals>.wrapper" or name == "Optimizer.zero_grad":
        return modelled(models.optimiser_method, Cause.traced)
    # A wrapper of the user's carries the name of what it wraps, and must still run.
    home = str(function.__globals__.get("__name__")).partition(".")[0]
    if home != module.partition(".")[0] and home not in ("typing_extensions", "contextlib"):
        return _INLINED
    if (module, name) in NAMED and not (name.startswith("Logger.") and tracer.is_forecast()):
        return NAMED[module, name]
    last = function.__name__
    if home == "numpy":
        return (
            _numpy(last, module)
            if "." not in name and last[0] != "_" and _numpy(last, module) is not _UNKNOWN
            else _INLINED
        )
    if home == "torch" and name.startswith(("Tensor.", "TensorBase.")):
        return (
            _INLINED
            if last in _INLINED_METHODS
            else modelled(models.deep_copy_tensor)
            if last == "__deepcopy__"
            else _operation(last)
        )
    if module in _NODE_MODULES or module == "torch._jit_internal" and last in vars(torch.nn.functional):
        return (
            _operation(last)
            if last[0] != "_" and "." not in name.replace("boolean_dispatch.<locals>.", "")
            else _INLINED
        )
    return _INLINED


def _method(owner: type, name: str) -> Classification:
    if issubclass(owner, torch._C.TensorBase):
        return modelled(models.inherited_fact) if name in ("storage_offset", "is_conj", "is_neg") else _operation(name)
    if owner.__module__ == "numpy":
        return _numpy(name, "") if owner.__name__ in ("ndarray", "ufunc") else _UNKNOWN
    if owner.__name__ in _HANDLES:
        return modelled(models.handle_method)
    if (owner, name) == (type, "__subclasses__") and tracer.is_forecast():
        return plainly(Handling.probe)
    return NAMED.get((owner.__module__, f"{owner.__name__}.{name}"), _UNKNOWN)


def _c_function(function: types.BuiltinFunctionType) -> Classification:
    name, owner = function.__name__, function.__self__
    module = "torch" if _module_of(function) == "torch._C" else _module_of(function)
    if isinstance(owner, type) and issubclass(owner, torch.autograd.Function) and name == "apply":
        return modelled(higher_order.autograd_function, Cause.torch_operation)
    if owner is itertools.chain:
        return stood_in(stand_ins.from_iterable)
    if (module, name) in NAMED:
        return NAMED[module, name]
    if module.partition(".")[0] == "numpy":
        return _numpy(name, module)
    if name == "_make_subclass":
        return modelled(models.make_subclass, Cause.torch_operation)
    if function.__qualname__.startswith(("_VariableFunctionsClass.", "TensorBase.")) or module in _OPERATOR_MODULES:
        return _operation(name)
    if module == "torch" and name in ("__enter__", "__exit__"):
        return modelled(models.handle_method)
    if module == "torch._C._functorch" and name in _BATCHING:
        return _operation(f"{_BATCHING[name]}:{name}")
    if module == "torch" and name in _STATE:
        return _operation(f"state:{name}")
    return plainly(Handling.probe) if module == "torch" and name.startswith(_GETTERS) else _UNKNOWN


def _class(made: type) -> Classification:
    if type(made).__name__ == "tensortype":
        return _operation("Tensor")
    if made is torch.autograd.Variable:
        return modelled(models.variable)
    if made.__module__ == "torch._C" and made.__name__ in _HANDLES:
        return _operation(f"{_HANDLES[made.__name__]}:{made.__name__}")
    return _UNKNOWN


def _instance(callee: Any) -> Classification:
    kind = type(callee)
    if kind in (operator.itemgetter, operator.attrgetter, operator.methodcaller):
        return modelled(models.getter)
    if kind is functools._lru_cache_wrapper:
        # Dynamo ignores the cache, and traces the function.
        looks_through = tracer.is_forecast() and not _module_of(callee.__wrapped__).startswith("torch.")
        return modelled(models.uncached) if looks_through else plainly(Handling.cached)
    if kind.__name__ == "ufunc" and tracer.is_forecast() and callee.__name__ not in vars(sys.modules["numpy"]):
        return _UNKNOWN  # such as SciPy's: Dynamo has its own copy of NumPy's alone
    if kind.__module__ == "numpy" or kind.__name__ == "_ArrayFunctionDispatcher":
        return _numpy(callee.__name__, str(getattr(callee, "__module__", "")))
    if issubclass(kind, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        packet: Any = getattr(callee, "overloadpacket", callee)
        namespace, _, name = packet._qualified_op_name.partition("::")
        return _operation(name if namespace == "aten" else f"custom:{name}")
    if kind.__name__ == "CustomOpDef":
        return modelled(models.custom_operator, Cause.traced)
    if kind.__name__ == "ConstexprFunction":
        return modelled(kernels.host_function)
    if isinstance(callee, torch.jit.ScriptFunction) and "_torchdynamo_inline" in vars(callee):
        return stood_in(vars(callee)["_torchdynamo_inline"])
    slot = type.__getattribute__(kind, "__mro__")
    is_c = isinstance(
        next(vars(base)["__call__"] for base in slot if "__call__" in vars(base)), types.WrapperDescriptorType
    )
    return _UNKNOWN if is_c else _INLINED


def classify(callee: Any) -> Classification:
    kind = type(callee)
    if issubclass(kind, torch.nn.Module) and type(type.__getattribute__(kind, "__call__")) is types.FunctionType:
        return _marked(callee) or _INLINED  # most callees are modules
    if marked := _marked(callee) or _logging(callee) or _substitute(callee):
        return marked
    if id(callee) in stand_ins.OURS:
        return stood_in(stand_ins.OURS[id(callee)][1])
    if kind is types.FunctionType:
        return _python_function(callee)
    if kind is types.MethodDescriptorType or kind is types.WrapperDescriptorType:
        return _method(callee.__objclass__, callee.__name__)
    if issubclass(kind, types.BuiltinFunctionType):
        return _c_function(callee)
    return _class(callee) if issubclass(kind, type) else _instance(callee)
