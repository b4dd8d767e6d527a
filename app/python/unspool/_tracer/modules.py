"""Wraps a finished graph in a GraphModule."""

from __future__ import annotations

import builtins
import keyword
from typing import Any

import torch

#: Names that generated code needs for itself, so no node may have them.
RESERVED_NAMES = frozenset(
    (*keyword.kwlist, *dir(builtins), "self", "torch", "device", "inf", "nan", "operator", "math", "numpy", "graph")
)


def module_of(graph: torch.fx.Graph, attributes: dict[str, Any]) -> torch.fx.GraphModule:
    return torch.fx.GraphModule(attributes, graph)
