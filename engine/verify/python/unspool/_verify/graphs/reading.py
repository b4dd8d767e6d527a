"""What running one of Dynamo's graphs involves, read from its nodes before any backend has it."""

from __future__ import annotations

import re
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, fx
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_leaves
from unspool._verify.graphs.tape import is_opaque
from unspool._verify.judging.tensors import is_subclass, tensors_in
from unspool._verify.owners import is_users_file

_PURE_MODULES = ("torch", "_operator", "operator", "math", "builtins")
#: They only run the graphs that they are given.
_PURE_HIGHER_ORDER = frozenset(
    """associative_scan autograd_function_apply cond flex_attention hints_wrapper invoke_subgraph map map_impl out_dtype
    scan strict_mode tag_activation_checkpoint while_loop wrap wrap_activation_checkpoint wrap_with_autocast
    wrap_with_set_grad_enabled""".split()
)
#: A tape does not hear of what these call.
_HIDING = ("associative_scan", "cond", "invoke_subgraph", "map", "map_impl", "scan", "while_loop")
#: Of PyTorch's own functions, those through which a graph calls back into the program.
_CALLING_BACK = re.compile(r"hook|trampoline|trace_wrapped|call_backward|external_object|user_object")


def operator_of(node: fx.Node) -> str:
    """Without its namespace and overload."""
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def hint_of(number: Any) -> Any:
    """`int` would add a guard."""
    return number.node.hint if isinstance(number, torch.SymInt) else number


def users_line_of(node: fx.Node) -> tuple[str, int] | None:
    lines = re.findall(r'File "(.+)", line (\d+)', node.meta.get("stack_trace") or "")
    return next(((path, int(line)) for path, line in reversed(lines) if is_users_file(path)), None)


def _nodes_in(module: fx.GraphModule) -> Iterator[fx.Node]:
    for each in module.modules():
        if isinstance(each, fx.GraphModule):
            yield from each.graph.nodes


def _examples_of(node: fx.Node) -> Iterator[Tensor]:
    return tensors_in(node.meta.get("example_value"))


def _overloads_of(target: Any) -> list[Any]:
    if isinstance(target, OpOverloadPacket):
        return [getattr(target, each) for each in target.overloads()]  # type: ignore[no-untyped-call]
    return [target] if isinstance(target, OpOverload) else []


def _is_pure_function(target: Any) -> bool:
    if isinstance(target, HigherOrderOperator):
        return target.__name__ in _PURE_HIGHER_ORDER
    if isinstance(target, types.FunctionType) and is_users_file(target.__code__.co_filename):
        return False
    owner = getattr(target, "__objclass__", None) or getattr(target, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        target = owner
    module = getattr(target, "__module__", None) or getattr(owner, "__module__", None) or type(target).__module__
    return str(module).partition(".")[0] in _PURE_MODULES


def _is_pure_module(module: torch.nn.Module) -> bool:
    hooks = (each for name, each in vars(module).items() if name.endswith("hooks") and "state_dict" not in name)
    return isinstance(module, fx.GraphModule) or (type(module).__module__.startswith("torch.") and not any(hooks))


def _input_name(node: fx.Node) -> str:
    """As the program would write it."""
    name = getattr(getattr(node.meta.get("grapharg"), "source", None), "name", "")
    name = name() if callable(name) else name
    name = re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", name)
    name = re.sub(r"^L\['fn'\]", "self", re.sub(r"^___\w+\((.*)\)$", r"\1", name))
    name = re.sub(r"^[LG]\['(\w+)'\]", r"\1", name)
    is_plain_path = re.fullmatch(r"[A-Za-z]\w*(\.\w+|\[\d+\]|\['[A-Za-z_]{1,32}'\])*", name)
    return name if is_plain_path else f"the graph's input {node.name}"


class Reading:
    def __init__(self, module: fx.GraphModule) -> None:
        nodes = list(_nodes_in(module))
        self.input_names = [_input_name(each) for each in module.graph.nodes if each.op == "placeholder"]
        #: Whether it calls operators that a `Tape` must stand in for.
        self.needs_tape = False
        #: Something in it that would run the program's own Python, or a kernel that no tape hears of.
        self.foreign = next((type(each).__name__ for each in module.modules() if not _is_pure_module(each)), "")
        #: The same, but only for its backward.
        self.foreign_backward = ""
        #: Whether it can see memory that lies outside its inputs' elements.
        self.reads_storage = any(re.search("as_strided|storage|^set_|resize", operator_of(each)) for each in nodes)
        for node in nodes:
            self._read(node)
        if self.needs_tape:
            self.foreign = self.foreign or next((each for each in map(operator_of, nodes) if each in _HIDING), "")
        self.foreign_backward = self.foreign or self.foreign_backward
        sizes = [self._bytes_of(each) for each in nodes if each.op.startswith("call_")]
        trains = any(each.requires_grad for node in nodes if node.op != "placeholder" for each in _examples_of(node))
        outputs = tree_leaves(next(iter(reversed(module.graph.nodes))).args)
        #: For each output, whether eager gives it a history.
        self.differentiable = [
            isinstance(each, fx.Node) and any(one.requires_grad for one in _examples_of(each)) for each in outputs
        ]
        #: About how many bytes an eager run needs, at the sizes that were traced.
        self.working_size = sum(sizes) if trains else 2 * max(sizes, default=0)

    @staticmethod
    def _bytes_of(node: fx.Node) -> int:
        made = (each for each in _examples_of(node) if isinstance(each, FakeTensor) and each._base is None)
        return sum((hint_of(each.numel()) or 0) * each.element_size() for each in made)

    def _read(self, node: fx.Node) -> None:
        for kind in (type(each) for each in _examples_of(node) if is_subclass(each) and type(each) is not FakeTensor):
            self.needs_tape = True
            if not kind.__module__.startswith("torch."):
                self.foreign = f"{kind.__name__}.__torch_dispatch__"
        if node.op not in ("call_function", "call_method"):
            return
        if overloads := _overloads_of(node.target):
            for each in filter(is_opaque, overloads):
                self.needs_tape = True
                if "c10d" not in each.namespace and each.namespace != "_dtensor":
                    self.foreign_backward = each.name()
                    if each.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
                        self.foreign = each.name()
        elif _CALLING_BACK.search(operator_of(node)) or not (
            node.op == "call_method" or _is_pure_function(node.target)
        ):
            self.foreign = operator_of(node)
        elif str(getattr(node.target, "__module__", "")).startswith("torch.distributed"):
            self.needs_tape = True
