"""Cuts some operations out of a graph, with the real values that reach them as their inputs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves
from unspool._verify.ambient import Draws
from unspool._verify.graphs.graph import dynamic_dimensions, dynamic_inputs, inputs_as_traced, module_of
from unspool._verify.graphs.reading import operator_of
from unspool._verify.graphs.replay import Replay
from unspool._verify.graphs.snapshot import copy_of_value
from unspool._verify.judging.tensors import Layout, descendant_of, is_plain, storage_key, tensors_in

Visit = Callable[[fx.Node, dict[fx.Node, Any], Callable[[], Any]], Any]
_SCALARS = (int, float, torch.Size, torch.dtype, torch.device)
_LITERALS = (*_SCALARS, Tensor, complex, str, slice, type(None), torch.layout, torch.memory_format)


class Stepper(fx.Interpreter):
    """Calls `visit` for each node, with the values of its inputs and what runs it."""

    def __init__(self, module: fx.GraphModule, visit: Visit) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._visit = visit

    def run_node(self, n: fx.Node) -> Any:
        run = super().run_node
        return self._visit(n, self.env, lambda: run(n))


class Piece(NamedTuple):
    module: fx.GraphModule
    args: tuple[Any, ...]
    #: Whether a number that was read out of a tensor is among its constants.
    has_data: bool

    def dynamic(self) -> list[tuple[int, ...]]:
        return dynamic_inputs(self.module)

    def first_args(self) -> tuple[Any, ...]:
        return inputs_as_traced(self.module, self.args)

    def without_sharing(self) -> Piece | None:
        """With inputs that each have memory of their own. None if they have already."""
        storages = [storage_key(each) for each in tensors_in(self.args) if is_plain(each)]
        if len(set(storages)) == len(storages):
            return None
        return self._replace(args=tuple(each.clone() if isinstance(each, Tensor) else each for each in self.args))

    def change(self) -> str:
        """How its inputs differ from those that it was traced with: in "sizes", in "memory", or not at all."""

        def described(args: tuple[Any, ...]) -> tuple[object, object]:
            tensors = list(filter(is_plain, tensors_in(args)))
            storages = [storage_key(each) for each in tensors]
            sizes = [each.shape for each in tensors], [each for each in args if type(each) is int]
            return sizes, [(Layout.of(each), storages.index(storage_key(each))) for each in tensors]

        first, now = described(self.first_args()), described(self.args)
        return "sizes" if first[0] != now[0] else "memory" if first[1] != now[1] else ""


def _has_tensors(value: object) -> bool:
    return next(tensors_in(value), None) is not None


class Cutter:
    def __init__(self, module: fx.GraphModule, replay: Replay) -> None:
        self._module = module
        self._replay = replay
        #: What may be kept or left out. The other nodes come along where they are needed.
        self.operations: list[fx.Node] = []
        self.random: set[fx.Node] = set()
        self._parts: set[fx.Node] = set()  # items of a tuple that an operation gave
        self._scalars: set[fx.Node] = set()
        self._switches: set[fx.Node] = set()  # of grad mode, autocast and the like
        self._tensors: set[fx.Node] = set()
        self._data: set[fx.Node] = set()  # numbers that come from the elements of tensors
        self._step_through(self._classify)

    def _step_through(self, visit: Visit) -> None:
        self._replay.run(Stepper(self._module, visit).run)

    def _classify(self, node: fx.Node, values: dict[fx.Node, Any], run: Callable[[], Any]) -> Any:
        with _disable_current_modes():
            draws = Draws()
        value = run()
        inputs = [values[each] for each in node.all_input_nodes]
        if _has_tensors(value):
            self._tensors.add(node)
        elif operator_of(node) in ("item", "tolist") or self._data.intersection(node.all_input_nodes):
            self._data.add(node)
        if not node.op.startswith("call_"):
            return value
        if node.target is operator.getitem and isinstance(inputs[0], (tuple, list)) and _has_tensors(inputs[0]):
            self._parts.add(node)
        elif isinstance(value, _SCALARS):
            self._scalars.add(node)
        elif _has_tensors(value) or _has_tensors(inputs):
            self.operations.append(node)
        elif all(each in self._switches for each in node.all_input_nodes):
            self._switches.add(node)
        if draws.happened():
            self.random.add(node)
        return value

    def _with_what_they_need(self, operations: Collection[fx.Node]) -> set[fx.Node]:
        kept = {*operations, *self._switches}
        derived: set[fx.Node] = set()
        for node in self._module.graph.nodes:
            if node in self._parts and node.all_input_nodes[0] in kept:
                kept.add(node)
            elif node in self._scalars and all(
                each in kept or each in derived or (each.op == "placeholder" and each not in self._tensors)
                for each in node.all_input_nodes
            ):
                derived.add(node)
        for node in reversed(self._module.graph.nodes):
            if node in kept:
                kept.update(each for each in node.all_input_nodes if each in derived)
        return kept

    def cut(self, operations: Collection[fx.Node]) -> Piece:
        kept = self._with_what_they_need(operations)
        inputs = self._inputs_of(kept)
        graph = fx.Graph()
        copies: dict[fx.Node, Any] = {}
        args = []
        for node, value in inputs.items():
            is_object = node.op != "get_attr" and not all(isinstance(each, _LITERALS) for each in tree_leaves(value))
            if is_object or isinstance(value, Tensor) or (type(value) is int and dynamic_dimensions(node)):
                copies[node] = graph.placeholder(node.name)
                copies[node].meta = dict(node.meta)
                args.append(value)
        for node, value in inputs.items():
            if node not in copies:
                copies[node] = graph.node_copy(node) if node.op == "get_attr" else value
        results = []
        for node in self._module.graph.nodes:
            if node not in kept:
                continue
            copies[node] = graph.node_copy(node, copies.__getitem__)
            is_tuple = any(each in self._parts for each in node.users)
            if node in self._tensors and not is_tuple and any(each not in kept for each in node.users):
                results.append(copies[node])
        graph.output(tuple(results))
        return Piece(module_of(graph, self._module), tuple(args), not self._data.isdisjoint(inputs))

    def _inputs_of(self, kept: set[fx.Node]) -> dict[fx.Node, Any]:
        """Each as it is when it is first used. They share memory as they did, unless it was written to in between."""
        inputs: dict[fx.Node, Any] = {}
        #: By storage: one of the tensors in it, which keeps its key from being used again, and the copy.
        storages: dict[int, tuple[Tensor, Tensor]] = {}

        def copy(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return tuple(value) if isinstance(value, torch.Size) else value
            if not is_plain(value) or value.is_conj():
                made = copy_of_value(value)
            elif (first := storages.get(storage_key(value))) is None:
                made = Layout.of(value).over(value.untyped_storage().clone())  # type: ignore[no-untyped-call]
                storages[storage_key(value)] = value, made
            elif value._base is not None and value.dtype == first[1].dtype and not value.requires_grad:
                made = first[1].as_strided(value.shape, value.stride(), value.storage_offset())
                made = made.detach() if made.requires_grad else made
            else:
                made = Layout.of(value).over(first[1].untyped_storage())
            made.requires_grad_(value.requires_grad)
            return made if value.is_leaf else descendant_of(made)

        def visit(node: fx.Node, values: dict[fx.Node, Any], run: Callable[[], Any]) -> Any:
            if node in kept:
                with _disable_current_modes():
                    inputs.update(
                        {
                            each: copy(values[each])
                            for each in node.all_input_nodes
                            if each not in kept and each not in inputs
                        }
                    )
                return run()
            used = [each for each in tensors_in([values[each] for each in node.all_input_nodes]) if is_plain(each)]
            versions = [(each, each._version) for each in used if not each.is_inference()]
            value = run()
            for each, version in versions:
                if each._version != version:
                    storages.pop(storage_key(each), None)
            return value

        self._step_through(visit)
        return inputs
