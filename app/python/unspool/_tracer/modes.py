"""PyTorch's thread-local modes, which every trace is guarded on and a graph may change."""

from __future__ import annotations

from typing import Any

import torch

_C: Any = torch._C
_DEVICES = ("cpu", "cuda")


def modes() -> tuple[Any, ...]:
    nesting = _C.autocast_increment_nesting()
    _C.autocast_decrement_nesting()
    return (
        _C.is_grad_enabled(),
        _C.is_inference_mode_enabled(),
        _C.get_default_dtype(),
        nesting,
        _C.is_autocast_cache_enabled(),
        _C.is_autocast_enabled("cpu"),
        _C.get_autocast_dtype("cpu"),
        _C.is_autocast_enabled("cuda"),
        _C.get_autocast_dtype("cuda"),
        _C._is_any_autocast_enabled(),
        _C._functorch.get_dynamic_layer_stack_depth(),
        _C._is_torch_function_enabled(),
        _C._len_torch_dispatch_stack(),
        *map(_C._get_function_stack_at, range(_C._len_torch_function_stack())),
    )


def handlers(state: tuple[Any, ...]) -> tuple[Any, ...]:
    """The part of `modes()` that no graph changes."""
    return state[10:]


def kernels() -> dict[str, bool]:
    """Which kernels may be chosen, by the name of the function that sets each."""
    names = {f"_set_sdp_use_{name}": f"_get_{name}_sdp_enabled" for name in ("flash", "math", "mem_efficient", "cudnn")}
    return {
        setter: getattr(_C, getter)()
        for setter, getter in (names | {"_set_cudnn_enabled": "_get_cudnn_enabled"}).items()
    }


def generator_state() -> list[int]:
    with _C.DisableTorchFunction(), _C._DisableTorchDispatch():
        return torch.default_generator.get_state().tolist()


def restore(before: tuple[Any, ...]) -> None:
    """Undoes what a graph that failed halfway had changed."""
    grad, _, _, nesting, cache, *autocast = before[:9]
    _C._set_grad_enabled(grad)
    _C.set_autocast_cache_enabled(cache)
    for device, enabled, dtype in zip(_DEVICES, autocast[::2], autocast[1::2], strict=True):
        _C.set_autocast_enabled(device, enabled)
        _C.set_autocast_dtype(device, dtype)
    _C._functorch.pop_dynamic_layer_stack_and_undo_to_depth(before[10])
    while modes()[3] > nesting:
        _C.autocast_decrement_nesting()
