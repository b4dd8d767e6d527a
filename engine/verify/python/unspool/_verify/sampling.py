"""Chooses the calls to check: the first few of each kind, and then fewer and fewer."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any

import torch
from unspool._verify.comparison import Hindered

FIRST_FEW = 3
_GROWTH = 1.5
_MOST_KINDS = 4096
_DEEPEST = 4
_MOST_ITEMS = 16


def _described(value: object, depth: int = 0) -> object:
    """It runs for every call, so it looks only at the first few tensors."""
    if issubclass(type(value), torch.Tensor):
        tensor: Any = value
        return tensor.dtype, tensor.requires_grad, tensor.is_nested or tensor.shape
    if depth == _DEEPEST or not issubclass(type(value), (list, tuple, dict)):
        return None
    base: Any = next(each for each in (list, tuple, dict) if issubclass(type(value), each))
    items = dict.values(value) if base is dict else base.__iter__(value)  # type: ignore[arg-type]
    return tuple(_described(each, depth + 1) for each in tuple(itertools.islice(items, _MOST_ITEMS)))


class _Thinning:
    def __init__(self, first: int) -> None:
        self._first = first
        self._count = 0
        self._next = 1.0

    def takes_next(self) -> bool:
        self._count += 1
        if self._count < self._next:
            return False
        self._next = self._count + 1 if self._count < self._first else self._count * _GROWTH
        return True


class Sampler:
    """For one compiled function. Which graph a call will run is not known before it, so its inputs stand for that."""

    def __init__(self) -> None:
        self.calls = 0
        #: Why the call level is not tried again: finding it out takes long.
        self.obstacle: Hindered | None = None
        self._all = _Thinning(FIRST_FEW)
        self._new_kinds = _Thinning(2 * FIRST_FEW)
        self._kinds: dict[int, int] = {}
        self._is_owed = False

    def takes(
        self, module: torch.nn.Module | None, args: tuple[Any, ...], kwargs: dict[str, Any], more: object = None
    ) -> bool:
        """`more` is anything else that makes a call one of a new kind."""
        self.calls += 1
        tensors = None
        with torch._C.DisableTorchFunction(), contextlib.suppress(RuntimeError):  # another thread may change a dict
            tensors = _described((args, kwargs))
        kind = hash((tensors, more, tuple(kwargs), torch.is_grad_enabled(), module is not None and module.training))
        is_new = kind not in self._kinds
        if is_new and len(self._kinds) >= _MOST_KINDS:
            self._kinds.clear()
        if is_new:
            self._kinds[kind] = FIRST_FEW if self._new_kinds.takes_next() else 0
        is_early = self._kinds[kind] > 0
        self._kinds[kind] -= is_early
        is_owed, self._is_owed = self._is_owed, False
        return self._all.takes_next() or is_early or is_owed

    def ask_for_next(self) -> None:
        """The last call ran a graph that has seldom been checked."""
        self._is_owed = True
