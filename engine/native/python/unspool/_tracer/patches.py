"""Notices patches to what a graph's nodes call. A backend looks inside a node only once, and then fixes what it saw."""

from __future__ import annotations

import sys
import types
from typing import Any

import torch

_HOMES = frozenset(("torch", "typing_extensions", *sys.stdlib_module_names))
#: This module forwards its functions, so it has an entry only for one that is patched.
_FORWARDED = vars(torch._VF)


def _home_of(function: types.FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _is_patch(value: Any) -> bool:
    return isinstance(value, types.FunctionType) and _home_of(value) not in _HOMES


class Callees:
    """What the nodes of one graph reach by name."""

    def __init__(self, graph: torch.fx.GraphModule) -> None:
        targets = {node.target for node in graph.graph.nodes if node.op.startswith("call_")}
        callables = [getattr(torch.Tensor, each, None) if isinstance(each, str) else each for each in targets]
        functions = [each for each in callables if isinstance(each, types.FunctionType) and _home_of(each) == "torch"]
        names = {name for function in functions for name in function.__code__.co_names}
        operators = [each.__name__.strip("_") for each in targets if getattr(each, "__module__", "") == "_operator"]
        self._methods = names | {f"__{side}{name}__" for name in operators for side in ("", "r")}
        self._entries = [
            (space, name, space.get(name))
            for function in functions
            for space in (function.__globals__, vars(torch), vars(torch._C._nn), _FORWARDED)
            for name in function.__code__.co_names
            if callable(space.get(name)) or (space is _FORWARDED and "_VF" in function.__code__.co_names)
        ]

    def are_patched(self) -> bool:
        """Whether one is the program's own, and so may read what no guard covers."""
        methods = [vars(owner).get(name) for owner in (torch.Tensor, torch.nn.Parameter) for name in self._methods]
        return any(map(_is_patch, (*methods, *(value for _, _, value in self._entries))))

    def are_unchanged(self) -> bool:
        """The methods need no test, since the guard on their class has one."""
        return all(space.get(name) is value for space, name, value in self._entries)
