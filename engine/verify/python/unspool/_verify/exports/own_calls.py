"""Checks a sample of the calls that the program itself makes of an exported model. Only the program makes them."""

from __future__ import annotations

import contextlib
import copy
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from unspool._verify import routing
from unspool._verify.ambient import aside
from unspool._verify.checked_call import Books
from unspool._verify.comparison import Hindered, hindrance_of, left_out
from unspool._verify.exports.bench import Bench
from unspool._verify.exports.forms import Form
from unspool._verify.exports.report import Report, Trial
from unspool._verify.exports.storing import Subject, store
from unspool._verify.exports.sweep import locate_kernels, require_real
from unspool._verify.judging.tensors import is_plain
from unspool._verify.limits import deadline_after
from unspool._verify.sampling import Sampler

#: Is given the call's flattened results, or None if it raised.
Ending = Callable[[list[Any] | None], None]


class OwnCalls:
    """Of one exported model. It holds nothing by which the program holds that, so it does not keep it alive."""

    def __init__(self, form: Form, subject: Subject) -> None:
        self.form, self.subject = form, subject
        self._sampler = Sampler()
        #: The original's, when the model took its copy of them.
        self.weights = None if form.shares_weights else form.original.state.marks()

    def afresh(self) -> OwnCalls:
        """For the same model, loaded again."""
        made = copy.copy(self)
        made._sampler = Sampler()
        return made

    def require_same_weights(self) -> None:
        if self.weights is not None and self.weights != self.form.original.state.marks():
            raise Hindered("model_changed")

    def _is_real(self, leaves: Sequence[Any]) -> bool:
        """Not a call that is being traced, or one inside a compiled call, which is checked as that."""
        pairs = zip(leaves, self.form.original.example, strict=True)
        is_tracing = (
            routing.current.route is not None or torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack()
        )
        tensors = [each for each, example in pairs if isinstance(example, Tensor)]
        return not is_tracing and all(isinstance(each, Tensor) and is_plain(each) for each in tensors)

    def begin(
        self,
        books: Books,
        form: Form,
        leaves: list[Any],
        time_limit: float,
        is_intact: Callable[[], bool] = lambda: True,
    ) -> Ending | None:
        """`form` is the one that is being called."""
        if not self._is_real(leaves):
            return None
        layouts = tuple(each.stride() for each in leaves if isinstance(each, Tensor) and not each.is_contiguous())
        if not self._sampler.takes(None, tuple(leaves), {}, layouts):
            books.ledger.counts["calls"] += 1
            return None
        number, trial = self._sampler.calls, Trial(form.original.space.sizes_of(leaves), "own_call")

        def fork() -> Bench:
            require_real(form)
            self.require_same_weights()
            if not is_intact():
                raise Hindered("model_changed")
            return Bench(form, leaves, is_later_call=number > 1)

        bench = None
        try:
            bench = aside(fork)
        except (Exception, Hindered) as error:
            trial.notes = [left_out("", hindrance_of(error))]

        def judge(results: list[Any]) -> Report:
            if bench is None:
                return Report([trial])
            deadline = min(time.monotonic() + time_limit, deadline_after())
            report = Report([bench.make(trial, deadline, (results, leaves if form.writes else None))])
            locate_kernels(form, report, deadline, leaves)
            return report

        def end(results: list[Any] | None) -> None:
            with contextlib.ExitStack() as stack:
                if bench is not None:
                    stack.callback(bench.close)
                if results is not None:
                    books.ledger.counts["calls"] += 1
                    store(books, self.subject, aside(lambda: judge(results)), number)

        return end
