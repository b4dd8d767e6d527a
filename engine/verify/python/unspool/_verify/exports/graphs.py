"""Reads an exported program's graph, and runs it node by node without its checks of sizes."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from unspool._verify.exports.report import Frame
from unspool._verify.judging.arithmetic import name_of

_FRAME = re.compile(r'File "(.+)", line (\d+), in (\S+)')
CHECKS = ("_assert_scalar", "_assert_tensor_metadata", "sym_constrain_range", "sym_constrain_range_for_size")


def input_nodes(program: ExportedProgram) -> list[fx.Node]:
    """One for each of the caller's flattened arguments."""
    nodes = (each for each in program.graph.nodes if each.op == "placeholder")
    specs = program.graph_signature.input_specs
    return [node for node, spec in zip(nodes, specs, strict=True) if spec.kind == InputKind.USER_INPUT]


def results_among(program: ExportedProgram, outputs: Sequence[Any]) -> list[Any]:
    specs = program.graph_signature.output_specs
    return [each for each, spec in zip(outputs, specs, strict=True) if spec.kind == OutputKind.USER_OUTPUT]


def result_nodes(program: ExportedProgram) -> list[Any]:
    """A constant stands for itself."""
    output = next(iter(reversed(program.graph.nodes)))
    return results_among(program, output.args[0])


def frames_in(stack: str | None) -> list[Frame]:
    return [Frame(path, int(line), function) for path, line, function in _FRAME.findall(stack or "")]


def operator_of(node: fx.Node) -> str:
    """An item of a tuple goes by the operator that made the tuple."""
    if getattr(node.target, "__name__", "") == "getitem" and node.all_input_nodes:
        return operator_of(node.all_input_nodes[0])
    return name_of(node.target) if hasattr(node.target, "__name__") else str(node.target)


def source_of(node: fx.Node, program: ExportedProgram) -> fx.Node | None:
    """The node of the program that a node of a later graph was made from."""
    if node.graph is program.graph:
        return node
    stack = node.meta.get("stack_trace")
    alike = {each.name: each for each in program.graph.nodes if stack and each.meta.get("stack_trace") == stack}

    def names(sources: Any) -> Iterator[str]:
        for each in sources or ():
            yield from names(getattr(each, "from_node", ()))
            yield each[0] if isinstance(each, tuple) else each.name

    named = (alike[name] for name in names(node.meta.get("from_node")) if name in alike)
    return next(named, next(iter(alike.values())) if len(alike) == 1 else None)


def graph_inputs(program: ExportedProgram, leaves: Sequence[Any]) -> list[Any]:
    """With copies of the buffers, which the graph may write to."""
    held: dict[Any, Any] = {**program.state_dict, **program.constants}
    given = iter(leaves)
    inputs = []
    for spec in program.graph_signature.input_specs:
        value = next(given) if spec.kind == InputKind.USER_INPUT else held.get(spec.target, torch.empty(0))
        is_state = spec.kind in (InputKind.BUFFER, InputKind.CONSTANT_TENSOR)
        inputs.append(value.clone() if is_state else value)
    return inputs


class Unguarded(fx.Interpreter):
    """What a runtime does that knows nothing of the trace's assumptions."""

    def __init__(self, program: ExportedProgram, see: Callable[[fx.Node, Any], None] | None = None) -> None:
        super().__init__(program.graph_module)
        self.extra_traceback = False
        self._program = program
        self._see = see
        #: The node that is running, or that raised.
        self.node: fx.Node | None = None

    def run_node(self, n: fx.Node) -> Any:
        self.node = n
        if n.op == "call_function" and operator_of(n) in CHECKS:
            return None
        value = super().run_node(n)
        if self._see is not None:
            self._see(n, value)
        return value

    def results(self, leaves: Sequence[Any]) -> list[Any]:
        outputs = self.run(*graph_inputs(self._program, leaves), enable_io_processing=False)
        return results_among(self._program, outputs)


def values_of(program: ExportedProgram, leaves: Sequence[Any]) -> dict[fx.Node, Tensor]:
    """Each tensor that an operation gives, as it was then, up to any operation that raises."""
    values = {}

    def keep(node: fx.Node, value: Any) -> None:
        if node.op == "call_function" and isinstance(value, Tensor) and "empty" not in operator_of(node):
            values[node] = value.detach().clone()

    with contextlib.suppress(Exception):
        Unguarded(program, keep).results(leaves)
    return values
