"""Tries an export on its example, and then on the other inputs that matter, within a limit of memory and time."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._subclasses import FakeTensor
from unspool._verify.comparison import Difference, Hindered, keeping_own_trouble, left_out
from unspool._verify.exports.bench import Bench
from unspool._verify.exports.forms import Form, PackageForm
from unspool._verify.exports.inputs import MANNERS, resized, with_other_values
from unspool._verify.exports.kernels import wrong_node
from unspool._verify.exports.locate import blame
from unspool._verify.exports.report import Fault, Report, Trial
from unspool._verify.exports.sizes import BytesCounter, Sizes
from unspool._verify.isolation import uses_accelerator
from unspool._verify.judging.tensors import tensors_in
from unspool._verify.limits import deadline_after, has_room

_MOST_SIZES = 64
#: The tensors of one run may add up to the larger of these bytes and this multiple of the example's.
_MOST_BYTES, _MOST_GROWTH = 256 << 20, 8
#: The original's, the export's, and those of a run in float64.
_RUNS_IN_MEMORY = 4
#: The identity of a package's wrong result that nothing else explains.
_OF_KERNELS = Fault("differs", Difference(), "inductor").identity


def require_real(form: Form) -> None:
    if uses_accelerator():
        raise Hindered("not_isolated", "a forked process cannot use a GPU")
    tensors = tensors_in([form.original.example, dict(form.programs[0][1].state_dict)])
    if any(each.is_meta or isinstance(each, FakeTensor) for each in tensors):
        raise Hindered("unseen_value", "tensors that have no data")


def _plan(form: Form) -> Iterator[Trial]:
    space = form.original.space
    yield Trial(space.example, "example")
    yield Trial(space.example, "second_call")
    if with_other_values(form.original.example) is not None:
        yield Trial(space.example, "values")
    if not (wanted := space.worth_trying()):
        return
    counter = BytesCounter(form.programs[-1][1], space)
    most = max(_MOST_BYTES, _MOST_GROWTH * counter.at(space.example))

    def fits(sizes: Sizes) -> bool:
        return (size := counter.at(sizes)) <= most and has_room(_RUNS_IN_MEMORY * size, torch.device("cpu"))

    def halved(sizes: Sizes) -> Sizes:
        return {name: max(size // 2, min(size, space.example[name])) for name, size in sizes.items()}

    chosen: list[Sizes] = []
    for sizes in wanted:
        smaller = sizes if fits(sizes) else space.shrunk(sizes)
        if not fits(smaller) or len(chosen) >= _MOST_SIZES:
            yield Trial(sizes, "sizes", "too_large")
            smaller = sizes
            while not fits(smaller) and halved(smaller) != smaller:
                smaller = halved(smaller)
        if smaller not in (*chosen, space.example) and len(chosen) < _MOST_SIZES and fits(smaller):
            chosen.append(smaller)
    yield from (Trial(each, "sizes") for each in sorted(chosen, key=counter.at))


class _Benches:
    """One serves many trials. What an earlier trial left in it could mislead, so a fault must show in a fresh one."""

    def __init__(self, form: Form, deadline: float) -> None:
        self._form, self._deadline = form, deadline
        self._bench: Bench | None = None

    def make(self, trial: Trial) -> Trial:
        try:
            if time.monotonic() > self._deadline:
                raise Hindered("time")
            self._bench = self._bench or Bench(self._form)
        except Hindered as why:
            return dataclasses.replace(trial, notes=[left_out("", why)])
        was_fresh = self._bench.is_fresh
        made = self._bench.make(trial, self._deadline)
        if made.outcome in ("wrong", "left_out"):
            self.close()
        return self.make(trial) if made.outcome == "wrong" and not was_fresh else made

    def close(self) -> None:
        if self._bench is not None:
            self._bench.close()
        self._bench = None


def locate_kernels(form: Form, report: Report, deadline: float, own_inputs: Sequence[Any] | None = None) -> None:
    """Compiling takes long, so a package's wrong results are all put down to the first's operation."""
    trials = [each for each in report.trials if each.fault is not None and each.variation != "second_call"]
    faults = [(each, each.fault) for each in trials if each.fault and each.fault.identity == _OF_KERNELS]
    if not faults or not isinstance(form, PackageForm):
        return
    (trial, fault), example = faults[0], form.original.example
    leaves = with_other_values(example) if trial.variation == "values" else own_inputs
    leaves = leaves or resized(example, form.original.space.axes_at(trial.sizes), MANNERS[trial.manner])
    with keeping_own_trouble():
        node = wrong_node(form.programs[-1][1], fault.result, leaves, form.options, deadline)
        for _, each in faults:
            blame(each, form, node)


def sweep(form: Form, time_limit: float) -> Report:
    try:
        require_real(form)
    except Hindered as why:
        return Report([Trial(form.original.space.example, "example", notes=[left_out("", why)])])
    trials: list[Trial] = []
    deadline = min(time.monotonic() + time_limit, deadline_after())
    with contextlib.closing(_Benches(form, deadline)) as benches:
        for trial in _plan(form):
            trials.append(trial if trial.outcome == "too_large" else benches.make(trial))
            if trials[0].outcome != "agreed":  # the rest would say the same
                break
    if form.original.is_stand_in:
        trials[0].notes.append(left_out("the export itself", Hindered("unseen_value", "a module of another process")))
    locate_kernels(form, Report(trials), deadline)
    return Report(trials)
