"""Reads `dynamic_shapes`: what the user declared of each axis of each input."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

#: The position of an input among all the flattened ones, and an axis of it. An integer input has the axis -1.
Place = tuple[int, int]


class Declared(NamedTuple):
    """A bound is None if the user left it to the trace."""

    name: str = ""
    low: int | None = None
    high: float | None = None
    #: It is a function of another Dim, such as `2 * half`.
    is_derived: bool = False


def _declared(dim: Any) -> Declared | None:
    if isinstance(dim, str):
        return Declared(dim, 0, math.inf)
    if dim is None or isinstance(dim, int):
        return None
    low, high = (getattr(dim, each, None) for each in ("min", "max"))
    high = None if high is None else math.inf if high >= sys.maxsize - 1 else int(high)
    name = getattr(dim, "__name__", "")
    if not name:  # Dim.AUTO and its like
        return None if "STATIC" in str(getattr(dim, "type", dim)) else Declared("", low, high)
    return Declared(name, None if low is None else int(low), high, hasattr(dim, "root"))


def _specs_of_leaves(value: Any, spec: Any) -> Iterator[Any]:
    parts, shape = pytree.tree_flatten(value, is_leaf=lambda each: each is not value)
    if shape.is_leaf():
        yield spec
        return
    if isinstance(spec, Mapping):
        specs = [spec.get(key) for key in value] if isinstance(value, Mapping) else list(spec.values())
    else:
        specs = list(spec) if isinstance(spec, Sequence) else []
    for part, inner in zip(parts, specs if len(specs) == len(parts) else [None] * len(parts), strict=True):
        yield from _specs_of_leaves(part, inner)


def named_arguments(
    module: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], dynamic_shapes: Any = None
) -> list[tuple[str, Any, Any]]:
    """Each argument's name, value and part of `dynamic_shapes`, in the order in which export flattens them."""
    signature = inspect.signature(module.forward)
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return [(f"args[{at}]", each, None) for at, each in enumerate(args)] + [
            (*each, None) for each in kwargs.items()
        ]
    if hasattr(dynamic_shapes, "dynamic_shapes"):  # a ShapesCollection or AdditionalInputs
        dynamic_shapes = dynamic_shapes.dynamic_shapes(module, tuple(args), dict(kwargs))
    if isinstance(dynamic_shapes, (tuple, list)):
        dynamic_shapes = dict(zip(bound, dynamic_shapes, strict=False))
    specs = dict(dynamic_shapes) if isinstance(dynamic_shapes, Mapping) else {}
    positional: list[tuple[str, Any, Any]] = []
    for name, value in bound.items():
        kind, spec = signature.parameters[name].kind, specs.get(name)
        if kind is inspect.Parameter.VAR_POSITIONAL:
            inner = spec if isinstance(spec, (tuple, list)) and len(spec) == len(value) else [None] * len(value)
            positional += [(f"{name}[{at}]", each, inner[at]) for at, each in enumerate(value)]
        elif kind is inspect.Parameter.VAR_KEYWORD:
            specs.update(spec if isinstance(spec, Mapping) else {})
        elif len(positional) < len(args):
            positional.append((name, value, spec))
    return positional + [(name, value, specs.get(name)) for name, value in kwargs.items()]


def declared_axes(arguments: list[tuple[str, Any, Any]]) -> dict[Place, Declared]:
    found: dict[Place, Declared] = {}
    leaves = pytree.tree_leaves([value for _, value, _ in arguments])
    specs = [each for _, value, spec in arguments for each in _specs_of_leaves(value, spec)]
    for index, (leaf, spec) in enumerate(zip(leaves, specs, strict=True)):
        dims: dict[int, Any] = {}
        if isinstance(leaf, torch.Tensor) and leaf.dim() and isinstance(spec, (Mapping, tuple, list)):
            pairs = spec.items() if isinstance(spec, Mapping) else enumerate(spec)
            dims = {axis % leaf.dim(): dim for axis, dim in pairs}
        elif type(leaf) is int:
            dims = {-1: spec}
        found.update({(index, axis): each for axis, dim in dims.items() if (each := _declared(dim)) is not None})
    return found


def leaf_names(name: str, value: Any) -> list[str]:
    try:
        return [name + pytree.keystr(path) for path, _ in pytree.tree_flatten_with_path(value)[0]]
    except ValueError:  # a class that was registered without keys
        return [f"{name}[{at}]" for at in range(len(pytree.tree_leaves(value)))]
