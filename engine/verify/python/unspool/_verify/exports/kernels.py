"""Finds the operation that Inductor gets wrong, by compiling ever less of the exported graph.

A sealed process cannot compile, so this runs in the program's. It runs only PyTorch's own operators, on copies.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.export import ExportedProgram
from unspool._verify.ambient import Ambient
from unspool._verify.exports import graphs
from unspool._verify.exports.inputs import copies_of
from unspool._verify.exports.locate import is_near

_OWN_MODULES = ("torch._ops.aten", "torch._ops.prims", "_operator", "torch", "math")


def _needed_by(node: fx.Node) -> set[fx.Node]:
    needed = {node}
    for each in reversed(node.graph.nodes):
        if each in needed:
            needed.update(each.all_input_nodes)
    return needed


def _is_wrong(program: ExportedProgram, node: fx.Node, leaves: Sequence[Any], options: Mapping[str, Any]) -> bool:
    """Whether the graph is, up to that node."""
    inputs = dict(zip(program.graph.nodes, graphs.graph_inputs(program, leaves), strict=False))
    piece, copied, given = fx.Graph(), dict[fx.Node, Any](), []
    for each in program.graph.nodes:
        if each.op == "placeholder" and not isinstance(inputs[each], Tensor):
            copied[each] = inputs[each]
        elif each.op == "placeholder":
            copied[each] = piece.placeholder(each.name)
            given.append(inputs[each].detach())
        elif graphs.operator_of(each) not in graphs.CHECKS:
            copied[each] = piece.node_copy(each, copied.__getitem__)
            copied[each].meta = {}
        if each is node:
            break
    piece.output((copied[node],))
    module = fx.GraphModule(program.graph_module, piece)
    with Ambient().again(), torch.no_grad():
        (expected,) = module(*copies_of(given))
        compiled: Any = torch._inductor.compile(module, copies_of(given), dict(options))
        return not is_near(expected, compiled(*copies_of(given))[0])


def wrong_node(
    program: ExportedProgram, result: int, leaves: Sequence[Any], options: Mapping[str, Any], deadline: float
) -> fx.Node | None:
    """One that is wrong, though all that it is made of is right. None if that was not found in time."""
    calls = (each for each in program.graph.nodes if each.op == "call_function")
    if any(each.target.__module__ not in _OWN_MODULES for each in calls):
        return None
    options = {name: each for name, each in options.items() if not name.startswith("aot_inductor")}
    wrong: fx.Node = graphs.result_nodes(program)[result]
    if not _is_wrong(program, wrong, leaves, options):
        return None
    suspects = _needed_by(wrong) - {wrong}
    while left := [
        each
        for each in program.graph.nodes
        if each in suspects and each.op == "call_function" and isinstance(each.meta.get("val"), Tensor)
    ]:
        if time.monotonic() > deadline:
            return None
        middle = left[len(left) // 2]
        if _is_wrong(program, middle, leaves, options):
            wrong, suspects = middle, suspects & _needed_by(middle) - {middle}
        else:
            suspects -= _needed_by(middle)
    return wrong
