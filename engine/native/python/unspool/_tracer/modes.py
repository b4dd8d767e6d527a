"""PyTorch's thread-local modes, which every trace is guarded on and a graph may change."""

from __future__ import annotations

import locale
import sys
from typing import Any, NamedTuple

import torch

_C: Any = torch._C


class Modes(NamedTuple):
    grad: bool
    inference: bool
    default_dtype: torch.dtype
    autocast_nesting: int
    autocast_cache: bool
    cpu_autocast: bool
    cpu_dtype: torch.dtype
    cuda_autocast: bool
    cuda_dtype: torch.dtype
    any_autocast: bool
    # No graph changes the rest.
    transforms: int
    overrides: bool
    dispatch_modes: int
    function_modes: tuple[Any, ...]
    # What is computed from constants alone depends on these.
    locale: str
    most_digits: int
    flushes_denormals: bool

    def has_handlers_of(self, other: Modes) -> bool:
        names = "transforms", "overrides", "dispatch_modes", "function_modes"
        return all(getattr(self, name) == getattr(other, name) for name in names)


def _autocast_nesting() -> int:
    _C.autocast_increment_nesting()
    return int(_C.autocast_decrement_nesting())


def modes() -> tuple[Any, ...]:
    """The fields of `Modes`, as the plain tuple that a guard compares on every call."""
    return (
        _C.is_grad_enabled(),
        _C.is_inference_mode_enabled(),
        _C.get_default_dtype(),
        _autocast_nesting(),
        _C.is_autocast_cache_enabled(),
        _C.is_autocast_enabled("cpu"),
        _C.get_autocast_dtype("cpu"),
        _C.is_autocast_enabled("cuda"),
        _C.get_autocast_dtype("cuda"),
        _C._is_any_autocast_enabled(),
        _C._functorch.get_dynamic_layer_stack_depth(),
        _C._is_torch_function_enabled(),
        _C._len_torch_dispatch_stack(),
        tuple(map(_C._get_function_stack_at, range(_C._len_torch_function_stack()))),
        locale.setlocale(locale.LC_ALL),
        sys.get_int_max_str_digits(),
        sys.float_info.min / 2 == 0,
    )


def current() -> Modes:
    return Modes(*modes())


def kernels() -> dict[str, bool]:
    """Which kernels may be chosen, by the name of the function that sets each."""
    names = {f"_set_sdp_use_{name}": f"_get_{name}_sdp_enabled" for name in ("flash", "math", "mem_efficient", "cudnn")}
    return {
        setter: getattr(_C, getter)()
        for setter, getter in (names | {"_set_cudnn_enabled": "_get_cudnn_enabled"}).items()
    }


def generators() -> list[torch.Generator]:
    """The default ones, of the CPU and of each device in use."""
    devices: list[Any] = [torch.cuda, torch.xpu]
    return [torch.default_generator, *(each for kind in devices for each in kind.default_generators)]


def generator_state() -> list[list[int]]:
    with _C.DisableTorchFunction(), _C._DisableTorchDispatch():
        return [each.get_state().tolist() for each in generators()]


def restore(before: Modes) -> None:
    """Undoes what a graph that failed halfway had changed."""
    _C._set_grad_enabled(before.grad)
    _C.set_autocast_cache_enabled(before.autocast_cache)
    _C.set_autocast_enabled("cpu", before.cpu_autocast)
    _C.set_autocast_dtype("cpu", before.cpu_dtype)
    _C.set_autocast_enabled("cuda", before.cuda_autocast)
    _C.set_autocast_dtype("cuda", before.cuda_dtype)
    _C._functorch.pop_dynamic_layer_stack_and_undo_to_depth(before.transforms)
    while _autocast_nesting() > before.autocast_nesting:
        _C.autocast_decrement_nesting()
