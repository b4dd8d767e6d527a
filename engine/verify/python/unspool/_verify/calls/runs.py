"""The ways to run a call in a sealed child. Each uses the child up."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import inspect
import pickle
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from unspool._verify import isolation, routing
from unspool._verify.ambient import Draws, own_saved_tensors
from unspool._verify.calls.reach import Reach, fingerprint
from unspool._verify.comparison import Hindered, hindrance_of, is_out_of_memory
from unspool._verify.graphs.graph import Graph
from unspool._verify.judging.arithmetic import Arithmetic
from unspool._verify.judging.objects import Leaf, Remark
from unspool._verify.judging.outcome import Key, Outcome, cotangent_for
from unspool._verify.judging.tensors import is_subclass

Function = Callable[..., Any]


def module_of(function: object) -> torch.nn.Module | None:
    """The module, if this is how torch.compile calls one."""
    if isinstance(wrapped := getattr(function, "__dict__", {}).get("__wrapped__"), torch.nn.Module):
        return wrapped
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, torch.nn.Module) else None


@dataclass
class Before:
    """What the call could reach before it was made."""

    names: set[str]
    #: For each leaf: its fingerprint, whether it is a tensor or an array, and whether it is optional.
    marks: dict[str, tuple[object, bool, bool]]

    def key_of(self, name: str) -> Key:
        return ("write" if name in self.marks and self.marks[name][1] else "state"), name


@dataclass
class Run:
    outcome: Outcome
    #: Whether it has results that need gradients, and they were not taken.
    lacks_gradients: bool = False
    drew_from_numpy: bool = False
    drew_from_torch: bool = False


def _numpy_position() -> object:
    module = sys.modules.get("numpy.random")
    return None if module is None else pickle.dumps(module.get_state())


def _pass_for_the_programs_threads() -> None:
    """Dynamo's guards ask how many threads there are. Every parallel region still gets only this one."""
    if isolation.programs_threads > 1:
        library = ctypes.CDLL(torch._C.__file__)
        library.omp_set_max_active_levels(0)
        library.omp_set_num_threads(isolation.programs_threads)
        torch._C._set_mkldnn_enabled(False)  # it counts on getting the threads that it asks for


def run_graph_in_eager(graph: Graph, args: tuple[Any, ...]) -> Any:
    return graph.eager(*args)


class Call:
    def __init__(self, eager: Function, compiled: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.eager, self.compiled, self.args, self.kwargs = eager, compiled, args, kwargs
        self._first_node = torch._C._autograd._get_sequence_nr()

    def reach(self, names: set[str] | None = None) -> Reach:
        module = module_of(self.eager)
        try:
            parameters = list(inspect.signature(self.eager if module is None else module.forward).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        known = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
        args = {known[at] if at < len(known) else f"args[{at}]": each for at, each in enumerate(self.args)}
        return Reach(
            {"self": self.eager if module is None else module, **args, **self.kwargs, "the function": self.eager}, names
        )

    def run_eager(self, before: Before, arithmetic: Arithmetic | None, gradients: bool) -> Run:
        if arithmetic is None and torch.distributed.is_available() and torch.distributed.is_initialized():
            arithmetic = Arithmetic()  # it stops at a collective, which would otherwise wait
        with routing.eagerly():
            return self._run(self.eager, before, arithmetic, gradients)

    def run_traced(self, before: Before, gradients: bool, route: routing.Route = run_graph_in_eager) -> Run:
        """Dynamo's bytecode, with each graph in eager."""
        _pass_for_the_programs_threads()
        with routing.routed(route):
            return self._run(self.compiled, before, None, gradients)

    def _run(self, function: Function, before: Before, arithmetic: Arithmetic | None, gradients: bool) -> Run:
        numpy_position, draws = _numpy_position(), Draws()
        try:
            with own_saved_tensors(), arithmetic or contextlib.nullcontext():
                result = function(*self.args, **self.kwargs)
        except (Exception, SystemExit) as error:
            if isinstance(error, OSError) and error.errno in (errno.EPERM, errno.EBADF, errno.ENOTSOCK, None):
                raise Hindered("not_isolated", "it writes a file, reads a stream or starts a program") from None
            raise hindrance_of(error, "eager_raised") from None
        sys.setprofile(None)
        drew = _numpy_position() != numpy_position, draws.happened()
        run = self.observe(before, result, arithmetic, gradients)
        run.drew_from_numpy, run.drew_from_torch = drew
        return run

    def observe(self, before: Before, result: object, arithmetic: Arithmetic | None, gradients: bool) -> Run:
        with torch._C.DisableTorchFunctionSubclass():
            reach = self.reach(before.names)
            changed = {
                name: each
                for name, each in reach.leaves.items()
                if name not in before.marks or before.marks[name][0] != fingerprint(each.value)
            }
            gone = (name for name, mark in before.marks.items() if name not in reach.leaves and not mark[2])
            changed.update((name, Leaf(Remark("nothing"))) for name in gone if not reach.is_cut_short)
            leaves: dict[Key, Leaf] = {("result", name): each for name, each in reach.take_result(result).items()}
            leaves.update((before.key_of(name), each) for name, each in changed.items())
            outcome = Outcome(unseen=reach.unseen + ["all of the many objects that it can reach"] * reach.is_cut_short)
            for (role, name), each in leaves.items():
                outcome.add(role, name, each.value, arithmetic, each.is_optional)
            tensors = {
                key: each.value
                for key, each in leaves.items()
                if isinstance(each.value, Tensor) and not each.is_optional
            }
            earlier = {
                name: each.value
                for name, each in reach.leaves.items()
                if isinstance(each.value, Tensor) and before.key_of(name)[0] == "write"
            }
            outcome.add_sharing(earlier.items(), ((key, each) for key, each in tensors.items() if key[0] != "write"))
            roots = {key[1]: each for key, each in tensors.items() if self._is_new(each.grad_fn)}
            if roots and gradients:
                self._take_gradients(outcome, roots, earlier, arithmetic)
        return Run(outcome.computed_by(arithmetic), bool(roots) and not gradients)

    def _is_new(self, node: Any) -> bool:
        return node is not None and not hasattr(node, "variable") and node._sequence_nr() >= self._first_node

    def _edges_out_of(self, roots: Iterable[Tensor]) -> set[object]:
        """Where gradients leave the call: the ids of leaves, and the edges of tensors with an older history."""
        waiting: list[Any] = [each.grad_fn for each in roots]
        met, found = set(), set[object]()
        while waiting:
            if (node := waiting.pop()) in met:
                continue
            met.add(node)
            for after, place in node.next_functions:
                if self._is_new(after):
                    waiting.append(after)
                elif after is not None:
                    found.add(id(after.variable) if hasattr(after, "variable") else (after, place))
        return found

    def _take_gradients(
        self, outcome: Outcome, roots: dict[str, Tensor], earlier: dict[str, Tensor], arithmetic: Arithmetic | None
    ) -> None:
        edges = self._edges_out_of(roots.values())
        first_names = {id(each): name for name, each in reversed(earlier.items())}
        targets = {
            name: each
            for name, each in earlier.items()
            if first_names[id(each)] == name and (id(each) in edges or (each.grad_fn, each.output_nr) in edges)
        }
        if not targets:
            return
        if any(map(is_subclass, roots.values())):
            outcome.unseen.append("the gradients, which flow from a tensor subclass")
            return
        cotangents = [cotangent_for(name, each) for name, each in roots.items()]
        try:
            with torch._C._DisableAutocast(), arithmetic or contextlib.nullcontext():
                found = torch.autograd.grad(list(roots.values()), list(targets.values()), cotangents, allow_unused=True)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            # A call that runs its own backward has freed its graph, and its gradients are among its writes.
            outcome.backward_failure = "" if "a second time" in str(error) else hindrance_of(error).detail
            return
        for name, each in zip(targets, found, strict=True):
            if each is not None:
                outcome.add("gradient", name, each, arithmetic)
