"""Runs a function of some inputs again and again, each time on copies of them as they were."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves
from unspool._verify.ambient import Ambient
from unspool._verify.comparison import hindrance_of, is_out_of_memory
from unspool._verify.graphs.snapshot import Snapshot, overwrite, rebuilt
from unspool._verify.graphs.tape import Playback, Tape
from unspool._verify.judging.arithmetic import Arithmetic
from unspool._verify.judging.judge import Judge
from unspool._verify.judging.outcome import Outcome, cotangent_for
from unspool._verify.judging.tensors import settled
from unspool._verify.limits import require_room, require_time

Function = Callable[..., Any]
#: How many times the memory of an eager run one in float64 needs.
_WIDE_ROOM = 4


@dataclass
class Backward:
    """How to take gradients. As it is made, they are those of all inputs, for a fixed random weighting."""

    #: By the name of a root: all that flowed into it, and then each part of that which came from inside the graph.
    flows: dict[str, list[Tensor]] | None = None
    #: The names of inputs, and of roots whose own gradient the program reads.
    wanted: set[str] | None = None
    #: What the program wrote to the inputs after the forward, by their number among the snapshot's `parts`.
    overwritten: dict[int, Tensor] = field(default_factory=dict)


def distinct(names: Sequence[str]) -> list[str]:
    counts: dict[str, int] = {}
    for_each = []
    for name in names:
        counts[name] = counts.get(name, 0) + 1
        for_each.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return for_each


def edge_of(value: object) -> tuple[Any, int] | None:
    """Where its gradient goes, unless it is a leaf."""
    return (value.grad_fn, value.output_nr) if isinstance(value, Tensor) and value.grad_fn is not None else None


class Replay:
    def __init__(
        self, snapshot: Snapshot, inputs: Sequence[str], outputs: Sequence[str], ambient: Ambient, tape: Tape | None
    ) -> None:
        self.snapshot = snapshot
        self.input_names = distinct(inputs)
        self.output_names = distinct(outputs)
        self.ambient = ambient
        self.tape = tape
        #: How many bytes an eager run needs.
        self.room = 0

    def results_of(self, result: object) -> dict[str, Any]:
        values = tree_leaves(result)
        names = [*self.output_names, *(f"output {at + 1}" for at in range(len(self.output_names), len(values)))]
        return dict(zip(names, values, strict=False))

    def roots_of(self, inputs: Sequence[Any], edges: Sequence[object], result: object) -> dict[str, Tensor]:
        """What a loss could be computed from: the results, and the inputs that have been given a new history."""
        roots = self.results_of(result)
        for name, value, edge in zip(self.input_names, inputs, edges, strict=True):
            if edge_of(value) != edge:
                roots[f"{name}, as written"] = value
        return {name: each for name, each in roots.items() if isinstance(each, Tensor) and each.requires_grad}

    def observe(self, inputs: Sequence[Any], result: object, outcome: Outcome, arithmetic: Arithmetic | None) -> None:
        results = self.results_of(result)
        for name, value in results.items():
            outcome.add("result", name, value, arithmetic)
        for at, (name, value) in enumerate(zip(self.input_names, inputs, strict=True)):
            if self.snapshot.differs(at, value):
                outcome.add("write", name, value, arithmetic)
        outcome.add_sharing(
            ((name, each) for name, each in zip(self.input_names, inputs, strict=True) if isinstance(each, Tensor)),
            ((("result", name), settled(each)) for name, each in results.items() if isinstance(each, Tensor)),
        )

    @functools.cached_property
    def _before(self) -> Outcome:
        before = Outcome()
        for name, value in zip(self.input_names, self.snapshot.values, strict=True):
            if isinstance(value, Tensor):
                before.add("write", name, value, None)
        return before

    def run(
        self, function: Function, backward: Backward | None = None, arithmetic: Arithmetic | None = None
    ) -> Outcome:
        """With `backward`, the outcome has the gradients in place of the results."""
        return self.run_made(lambda _: function, backward, arithmetic)

    def run_made(
        self, make: Callable[[list[Any]], Function], backward: Backward | None, arithmetic: Arithmetic | None = None
    ) -> Outcome:
        """`make` gives the function, once it has seen the inputs."""
        outcome = Outcome(before=self._before.seen)
        inputs, leaves = self.snapshot.fresh()
        edges = [edge_of(each) for each in inputs]
        with self.ambient.again():
            function = make(inputs)
        playback = None if self.tape is None else Playback(self.tape, outcome, arithmetic)
        with self.ambient.again():
            with arithmetic or contextlib.nullcontext(), playback or contextlib.nullcontext():
                result = function(*inputs)
            if backward is None:
                self.observe(inputs, result, outcome, arithmetic)
                return outcome.computed_by(arithmetic)
            parts = self.snapshot.parts(inputs)
            for number, values in backward.overwritten.items():
                overwrite(parts[number][1], values)
            targets = {self.input_names[at]: each for at, each in leaves.items()}
            roots = self.roots_of(inputs, edges, result)
            del result
            try:
                with torch._C._DisableAutocast():
                    gradients = _differentiate(roots, targets, backward, [arithmetic, playback])
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                gradients, outcome.backward_failure = {}, hindrance_of(error).detail
        for name, each in gradients.items():
            outcome.add("gradient", name, each, arithmetic)
        return outcome.computed_by(arithmetic)

    def judge(self, eager: Function, backward: Backward | None, deadline: float = math.inf) -> Judge:
        def run(arithmetic: Arithmetic | None) -> Outcome:
            require_time(deadline)
            if arithmetic is not None:
                require_room(_WIDE_ROOM * self.room, self.snapshot.device)
            try:
                return self.run(eager, backward, arithmetic)
            except Exception as error:
                raise hindrance_of(error, "eager_raised") from None

        return Judge(run(None), run)


def _differentiate(
    roots: dict[str, Tensor], targets: dict[str, Tensor], backward: Backward, modes: list[Any]
) -> dict[str, Tensor]:
    if backward.wanted is not None:
        targets = {name: each for name, each in {**roots, **targets}.items() if name in backward.wanted}
    if backward.flows is None:
        flows = {name: [_random_like(name, each)] for name, each in roots.items()}
    else:
        flows = {name: each for name, each in backward.flows.items() if name in roots}
    if not (flows and targets):
        return {}
    with contextlib.ExitStack() as stack:
        for each in filter(None, modes):
            stack.enter_context(each)
        cotangents = [functools.reduce(torch.sub, each) for each in flows.values()]

        def take(retains: bool) -> Any:
            outputs = [roots[name] for name in flows]
            return torch.autograd.grad(outputs, list(targets.values()), cotangents, retains, allow_unused=True)

        try:
            # A backward that is first compiled without this would later refuse the program's own retain_graph.
            gradients = take(backward.flows is None)
        except RuntimeError as error:
            if "donated" not in str(error):
                raise
            gradients = take(False)
    return {name: each for name, each in zip(targets, gradients, strict=True) if each is not None}


def _random_like(name: str, root: Tensor) -> Tensor:
    made: Tensor = rebuilt(
        root, lambda part: cotangent_for(name, part) if part.is_floating_point() or part.is_complex() else part
    )
    return made
