"""Runs a trace's operations on fake tensors. The program's own tensors stay as they are, each with a fake twin."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

import torch

from unspool._tracer.sizes import fake_mode, mask_of, quietly


class DryRun:
    def __init__(self) -> None:
        self.mode = fake_mode()
        self._twins: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._guesses: collections.Counter[int] = collections.Counter()

    def _fake(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if getattr(value, "fake_mode", None) is self.mode:
                return value
            if id(value) not in self._twins:
                self._twins[id(value)] = value, self.mode.from_tensor(value)
            return self._twins[id(value)][1]
        if type(value) in (tuple, list):
            return type(value)(map(self._fake, value))
        return {key: self._fake(each) for key, each in value.items()} if type(value) is dict else value

    def run(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with quietly():
            return function(*self._fake(args), **self._fake(kwargs))

    def unknown_sizes(self, value: Any) -> int:
        return mask_of(value)

    def guess(self, line: int) -> bool:
        self._guesses[line] += 1
        return self._guesses[line] % 2 == 1
