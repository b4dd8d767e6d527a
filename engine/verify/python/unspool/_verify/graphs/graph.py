"""Keeps a copy of each graph that Dynamo makes, so that its bytecode can run the graph in other ways."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_leaves
from unspool._verify.comparison import Hindered
from unspool._verify.graphs.backends import Backend
from unspool._verify.graphs.reading import Reading, hint_of
from unspool._verify.judging.tensors import Layout, descendant_of, is_plain, storage_key, tensors_in

Function = Callable[..., Any]
Replace = Callable[[Tensor], Tensor]
_MOST_SECOND_COMPILES = 2
_DYNAMIC = "unspool_dynamic"
_TRACED = "unspool_traced"


def dynamic_dimensions(node: fx.Node) -> tuple[int, ...]:
    """Those that Dynamo made symbolic. A symbolic integer has the one dimension 0."""
    found: tuple[int, ...] = node.meta.get(_DYNAMIC, ())
    return found


def _symbolic_in(example: object) -> tuple[int, ...]:
    sizes = example.shape if isinstance(example, Tensor) and not example.is_nested else (example,)
    return tuple(at for at, size in enumerate(sizes) if isinstance(size, torch.SymInt) and not size.node.expr.is_number)


class _Place(NamedTuple):
    layout: Layout
    #: Equal for inputs that shared memory.
    storage: object


def _traced_from(node: fx.Node) -> _Place | int | None:
    example = node.meta.get("example_value")
    if isinstance(example, torch.SymInt):
        return hint if type(hint := hint_of(example)) is int else None
    if not isinstance(example, FakeTensor) or example.layout != torch.strided or example.is_nested:
        return None
    shape, strides = (tuple(map(hint_of, each)) for each in (example.shape, example.stride()))
    layout = Layout(example.dtype, shape, strides, hint_of(example.storage_offset()))
    if any(type(each) is not int for each in (*shape, *strides, layout.offset)):
        return None
    return _Place(layout, storage_key(example) if node.op == "placeholder" else node.name)


def inputs_as_traced(module: fx.GraphModule, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Like `args`, but with no data, and with the sizes and the sharing of the call that was compiled."""
    traced = [each.meta.get(_TRACED) for each in module.graph.nodes if each.op == "placeholder"]
    ends: dict[object, int] = {}
    for each in traced:
        if isinstance(each, _Place):
            ends[each.storage] = max(ends.get(each.storage, 0), each.layout.span()[1])
    storages: dict[object, torch.UntypedStorage] = {}

    def remade(value: Any, place: _Place | int | None) -> Any:
        if type(value) is int and isinstance(place, int):
            return place
        if not (isinstance(value, Tensor) and is_plain(value) and isinstance(place, _Place)):
            return value
        if place.storage not in storages:
            whole = torch.zeros(ends[place.storage], dtype=torch.uint8, device=value.device)
            storages[place.storage] = whole.untyped_storage()
        made = place.layout.over(storages[place.storage]).requires_grad_(value.requires_grad)
        return made if value.is_leaf else descendant_of(made)

    return tuple(remade(value, place) for value, place in zip(args, traced, strict=True))


def _attribute(root: object, path: str) -> Any:
    for name in path.split("."):
        root = getattr(root, name)
    return root


def _with_tensors(attribute: Any, replace: Replace | None) -> Any:
    if isinstance(attribute, fx.GraphModule):
        return copy_of(attribute, replace)
    if replace is None or not isinstance(attribute, (Tensor, torch.nn.Module)):
        return attribute
    if isinstance(attribute, Tensor):
        return replace(attribute)
    made = copy.copy(attribute)
    for table in ("_parameters", "_buffers", "_modules"):
        vars(made)[table] = {name: _with_tensors(each, replace) for name, each in vars(attribute)[table].items()}
    return made


def module_of(graph: fx.Graph, attributes_from: fx.GraphModule, replace: Replace | None = None) -> fx.GraphModule:
    paths = (str(each.target) for each in graph.nodes if each.op in ("get_attr", "call_module"))
    return fx.GraphModule({each: _with_tensors(_attribute(attributes_from, each), replace) for each in paths}, graph)


def copy_of(module: fx.GraphModule, replace: Replace | None = None) -> fx.GraphModule:
    """For a backend to change. It has none of the fake tensors, which belong to a compile that is over."""
    graph = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    for node in module.graph.nodes:
        made = copies[node] = graph.node_copy(node, copies.__getitem__)
        made.name, made.type = node.name, None
        made.meta = {name: node.meta[name] for name in ("stack_trace", "recompute", "ac_graph_id") if name in node.meta}
        made.meta[_DYNAMIC] = dynamic_dimensions(node) or _symbolic_in(node.meta.get("example_value"))
        made.meta[_TRACED] = node.meta[_TRACED] if _TRACED in node.meta else _traced_from(node)
    return module_of(graph, module, replace)


def dynamic_inputs(module: fx.GraphModule) -> list[tuple[int, ...]]:
    return [dynamic_dimensions(each) for each in module.graph.nodes if each.op == "placeholder"]


def outputs_of(module: fx.GraphModule) -> list[Any]:
    return list(tree_leaves(next(iter(reversed(module.graph.nodes))).args))


class Graph:
    """Its inputs are what Dynamo's bytecode passes, and then the tensors that it holds as attributes."""

    def __init__(self, module: fx.GraphModule, backend: Backend, compile_id: int, graph_id: int) -> None:
        self.reading = Reading(module)
        self.module = copy_of(module)
        self.backend = backend
        self.compile_id = compile_id
        self.graph_id = graph_id
        self.live: Function = self.module.forward
        self.checks = 0
        #: Equal for the same operations from the same lines, which have the same fault.
        self.identity = backend.name, self.module.code, *(each.meta.get("stack_trace") for each in module.graph.nodes)
        self._second_compiles: dict[object, Function] = {}

    def held(self) -> dict[str, Tensor]:
        """PyTorch 2.4 keeps parameters here, and later ones only constants."""
        return dict([*self.module.named_parameters(), *self.module.named_buffers()])

    def split(self, inputs: Sequence[Any]) -> tuple[fx.GraphModule, Sequence[Any]]:
        """A module that holds the last of the inputs in place of the program's tensors, and the rest of them."""
        count = len(self.reading.input_names)
        if len(inputs) == count:
            return self.module, inputs
        copies = dict(zip(map(id, self.held().values()), inputs[count:], strict=True))
        return copy_of(self.module, lambda each: copies[id(each)]), inputs[:count]

    def eager(self, *inputs: Any) -> Any:
        module, args = self.split(inputs)
        return module.forward(*args)

    def second_compile(self, inputs: Sequence[Any]) -> Function:
        """It draws as eager does, and uses no CUDA graphs. It has no guards, so it serves only inputs like these."""
        module, args = self.split(inputs)
        key = (
            tuple((Layout.of(each)[:3], each.requires_grad) for each in tensors_in(args)),
            tuple(each for each in args if isinstance(each, (int, float))),
            None if module is self.module else module,
        )
        if key not in self._second_compiles:
            if len(self._second_compiles) == _MOST_SECOND_COMPILES:
                raise Hindered("time")
            self._second_compiles[key] = self.backend.compile(copy_of(module), args, dynamic_inputs(module))
        return lambda *given: self._second_compiles[key](*given[: len(args)])
