"""Runs the original and its export on one set of inputs, and rules on the two. All of it is for a sealed process."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from unspool._verify import routing
from unspool._verify.ambient import Draws
from unspool._verify.comparison import Difference, Hindered, is_out_of_memory
from unspool._verify.exports.declared import leaf_names
from unspool._verify.exports.forms import Form
from unspool._verify.exports.inputs import copies_of
from unspool._verify.judging.arithmetic import Arithmetic
from unspool._verify.judging.judge import Judge, Ruling, first_differences
from unspool._verify.judging.outcome import Outcome

#: Takes flattened inputs, and gives flattened results.
Runner = Callable[[Sequence[Any]], list[Any]]
#: The flattened results of a run, and its inputs as it left them, if it can write to them.
Ran = tuple[list[Any], list[Any] | None]


class Case:
    """Making one runs the original. If that raises, so does this, as `Hindered`."""

    def __init__(self, form: Form, leaves: Sequence[Any], calls: int = 1) -> None:
        self.form, self.original, self.leaves, self.calls = form, form.original, leaves, calls
        self.names: list[str] = []
        self._expected: list[Any] = []
        self._drew = False
        self._eager = self._run_original(None)
        self._judge = Judge(self._eager, self._run_original)

    def call_original(self, leaves: Sequence[Any]) -> Any:
        with routing.eagerly():
            return self.original.call(self.original.module, leaves)

    def _run_original(self, arithmetic: Arithmetic | None, seed: int | None = None) -> Outcome:
        self.original.rewind()
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        draws = Draws()
        try:
            for _ in range(self.calls):
                inputs = copies_of(self.leaves)
                with arithmetic or contextlib.nullcontext():
                    result = self.call_original(inputs)
        except Exception as error:
            raise Hindered("memory" if is_out_of_memory(error) else "eager_raised", type(error).__name__) from None
        results = pytree.tree_leaves(result)
        if not self.names:
            self.names, self._drew = leaf_names("result", result), draws.happened()
            self._expected = [each.detach().clone() if isinstance(each, Tensor) else each for each in results]
        return self._outcome((results, inputs), arithmetic)

    def _outcome(self, ran: Ran, arithmetic: Arithmetic | None = None) -> Outcome:
        outcome = Outcome()
        results, inputs = ran
        for at, each in enumerate(results):
            outcome.add("result", self.names[at] if at < len(self.names) else f"result[{at}]", each, arithmetic)
        for name, each in zip(self.original.input_names, inputs or (), strict=False):
            if isinstance(each, Tensor):
                outcome.add("write", name, each, arithmetic)
        for seen in outcome.seen.values():  # it may be a buffer, which the next run puts back
            seen.tensor = None if seen.tensor is None else seen.tensor.clone()
        return outcome.computed_by(arithmetic)

    @property
    def has_nan(self) -> bool:
        results = (each.tensor for key, each in self._eager.seen.items() if key[0] == "result")
        return any(bool(each.isnan().any()) for each in results if each is not None)

    def run(self, runner: Runner, writes: bool = False) -> Ran:
        self.original.rewind()
        for _ in range(self.calls):
            inputs = copies_of(self.leaves)
            results = runner(inputs)
        return results, inputs if writes else None

    def rule(self, ran: Ran, draws_alike: bool) -> Ruling:
        """`draws_alike` says that the run takes the same random numbers as the original."""
        results, inputs = ran
        if len(results) != len(self._expected):
            ours, theirs = (f"{len(each)} value{'' if len(each) == 1 else 's'}" for each in (self._expected, results))
            return Ruling([Difference("result", "value", "result", ours, theirs)])
        results = [self.form.conformed(*each) for each in zip(results, self._expected, strict=True)]
        outcome = self._outcome((results, inputs))
        if inputs is None:
            outcome.seen.update({key: each for key, each in self._eager.seen.items() if key[0] == "write"})
        drawn = []
        if self._drew and not draws_alike:
            differences = first_differences(self._eager, outcome)
            others = first_differences(self._eager, self._run_original(None, seed=1)) if differences else {}
            drawn = [key for key in differences if key in others and differences[key].mismatch == others[key].mismatch]
            outcome.seen.update({key: self._eager.seen[key] for key in drawn})
        ruling = self._judge.rule(outcome)
        ruling.left_out.update({name: Hindered("own_draws", "it") for _, name in drawn})
        return ruling
