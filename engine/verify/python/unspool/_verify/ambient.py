"""The state that an operation uses without being given it, and how to compute beside the program without a trace."""

from __future__ import annotations

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch._dynamo.eval_frame import skip_code
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import _disable_current_modes
from unspool._native import verify

P = ParamSpec("P")
T = TypeVar("T")

set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame  # PyTorch 2.4 does not let this be imported
_AUTOCAST_DEVICES = ("cpu", "cuda", "xpu")


class Draws:
    """Where PyTorch's random generators stand."""

    def __init__(self, own: Iterable[torch.Generator] = ()) -> None:
        generators = [torch.default_generator, *own]
        for device in (torch.cuda, getattr(torch, "xpu", None)):
            generators += getattr(device, "default_generators", ())
        self._states = [(each, each.get_state()) for each in generators]

    def happened(self) -> bool:
        return any(not torch.equal(each.get_state(), state) for each, state in self._states)

    def rewind(self) -> None:
        for each, state in self._states:
            if not torch.equal(each.get_state(), state):
                each.set_state(state)


class Ambient:
    """The generators and the modes, as they are when it is made."""

    def __init__(self, own_generators: Iterable[torch.Generator] = ()) -> None:
        self._own = list(own_generators)
        self.draws = Draws(self._own)
        self.grad_enabled = torch.is_grad_enabled()
        self._inference = torch.is_inference_mode_enabled()
        self._dtype = torch.get_default_dtype()
        self._autocast = [
            (each, torch.is_autocast_enabled(each), torch.get_autocast_dtype(each)) for each in _AUTOCAST_DEVICES
        ]

    def restore(self) -> None:
        self.draws.rewind()
        torch._C._set_grad_enabled(self.grad_enabled)
        if torch.get_default_dtype() != self._dtype:
            torch.set_default_dtype(self._dtype)
        for device, is_enabled, dtype in self._autocast:
            torch.set_autocast_enabled(device, is_enabled)
            torch.set_autocast_dtype(device, dtype)

    @contextlib.contextmanager
    def again(self) -> Iterator[None]:
        """Goes back to it for a while."""
        now, caches_casts = Ambient(self._own), torch.is_autocast_cache_enabled()
        changes_mode = self._inference != now._inference
        try:
            with torch.inference_mode(self._inference) if changes_mode else contextlib.nullcontext():
                self.restore()
                torch.set_autocast_cache_enabled(False)
                yield
        finally:
            torch.set_autocast_cache_enabled(caches_casts)
            now.restore()


def has_saved_tensor_hooks() -> bool:
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def own_saved_tensors() -> contextlib.AbstractContextManager[object]:
    """A checkpoint around the call counts what is saved, and must not hear of another run."""
    hooks = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, Tensor.detach)
    return hooks if has_saved_tensor_hooks() else contextlib.nullcontext()


class _ThisThread:
    """Stands in for the pattern of a warning filter."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def match(self, _: str) -> bool:
        return threading.get_ident() == self._thread


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """`catch_warnings` would make Python forget which warnings the program has shown already."""
    filters: Any = warnings.filters
    ignoring = ("ignore", _ThisThread(), Warning, None, 0)
    filters.insert(0, ignoring)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(ignoring)


@contextlib.contextmanager
def _without_function_modes() -> Iterator[None]:
    """The default device stays: an older Dynamo leaves it out of its graphs."""
    modes = [torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())]
    kept = [each for each in reversed(modes) if isinstance(each, DeviceContext)]
    for each in kept:
        torch._C._push_on_torch_function_stack(each)
    try:
        yield
    finally:
        for _ in kept:
            torch._C._pop_torch_function_stack()
        for each in reversed(modes):
            torch._C._push_on_torch_function_stack(each)


def aside(work: Callable[[], T]) -> T:
    """Does it unseen by the recording, and by the program's modes, hooks on saved tensors and warning filters."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_without_function_modes())
        if torch._C._len_torch_dispatch_stack():
            stack.enter_context(_disable_current_modes())
        stack.enter_context(torch._C.DisableTorchFunctionSubclass())
        stack.enter_context(own_saved_tensors())
        stack.enter_context(_without_warnings())
        return verify.unwatched(work)


def untraced(function: Callable[P, T]) -> Callable[P, T]:
    """For what PyTorch may call while Dynamo is watching."""

    @functools.wraps(function)
    def call_untraced(*args: P.args, **kwargs: P.kwargs) -> T:
        callback = set_eval_frame(None)
        try:
            return function(*args, **kwargs)
        finally:
            set_eval_frame(callback)

    skip_code(cast(FunctionType, call_untraced).__code__)
    return call_untraced
