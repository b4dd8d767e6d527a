"""Compares one compiled call with its Python function. In the program's own process it only forks, and waits.

A standby is forked before the call, and keeps the state of that moment. Every eager run is a child of the standby.
Another child is forked after the call, to read what the call has left and send that to the standby.
"""

from __future__ import annotations

import contextlib
import functools
import time
from dataclasses import dataclass, field

import torch
from torch import Tensor
from unspool._verify.calls import meddling
from unspool._verify.calls.departure import locate_departure
from unspool._verify.calls.reach import fingerprint
from unspool._verify.calls.runs import Before, Call, Run
from unspool._verify.comparison import Comparison, Difference, Hindered, Location, left_out
from unspool._verify.isolation import Channel, Child, isolated
from unspool._verify.judging.arithmetic import Arithmetic, Repeat
from unspool._verify.judging.judge import Judge, Ruling, first_differences, unseen_in
from unspool._verify.judging.objects import is_array
from unspool._verify.judging.outcome import Outcome
from unspool._verify.limits import deadline_after

#: An eager run may take this long, and so many times as long as the compiled call took. More is taken for a hang.
_LEAST_SECONDS = 30
_SLOWER = 200
_MOST_ASKING_LINES = 3


@dataclass
class Situation:
    """What the graph level has found of the call."""

    #: A graph is wrong. Then only a name for the fault is wanted, and whether it reaches the caller.
    has_fault: bool
    #: Every graph's live run has been accounted for, so it is not why the call differs.
    is_all_compared: bool
    drew: bool
    drew_its_own: bool
    #: Whether the live backward can run in a sealed child. Inductor's may have yet to be compiled, which writes files.
    has_backward: bool
    seconds: float


@dataclass
class Verdict:
    faults: list[Difference] = field(default_factory=list)
    notes: list[Comparison] = field(default_factory=list)
    #: Its stage is empty if Dynamo's graphs are right.
    location: Location = field(default_factory=Location)
    #: The code of the graph that has the location's nodes.
    code: str = ""


class _Standby:
    def __init__(self, call: Call, channel: Channel) -> None:
        self._call = call
        with torch._C.DisableTorchFunctionSubclass():
            reach = call.reach()
            self._leaves = reach.leaves
            marks = {
                name: (
                    fingerprint(each.value),
                    isinstance(each.value, Tensor) or is_array(each.value),
                    each.is_optional,
                )
                for name, each in reach.leaves.items()
            }
        self._before = Before(reach.names, marks)
        channel.send(self._before)
        self._situation: Situation
        self._live: Run
        self._situation, self._live = channel.receive()
        self._gradients = not self._situation.has_fault

    def _deadline(self) -> float:
        return time.monotonic() + _LEAST_SECONDS + _SLOWER * self._situation.seconds

    def _with_before(self, eager: Outcome, *others: Outcome) -> Outcome:
        before = Outcome()
        for role, name in {key for each in (eager, *others) for key in each.seen}:
            if role in ("write", "state") and name in self._leaves:
                before.add(role, name, self._leaves[name].value, None, self._leaves[name].is_optional)
        eager.before = before.seen
        return eager

    def _eager(self, arithmetic: Arithmetic | None = None, claims_compiling: bool = False) -> tuple[Run, list[str]]:
        def run() -> tuple[Run, list[str]]:
            if isinstance(arithmetic, Repeat):
                meddling.delay_clocks()
            if claims_compiling:
                meddling.claim_compiling()
            made = self._call.run_eager(self._before, arithmetic, self._gradients)
            return made, [f"asks {line} 0 {path}" for path, line in meddling.asking]

        return isolated(run, self._deadline())

    @functools.cached_property
    def _traced(self) -> Run:
        return isolated(lambda: self._call.run_traced(self._before, self._gradients), self._deadline())

    def _compiled(self) -> Outcome:
        if self._situation.drew_its_own:
            return self._traced.outcome
        live = self._live.outcome
        if self._gradients and (self._live.lacks_gradients or live.backward_failure):
            traced = self._traced.outcome
            live.seen.update((key, each) for key, each in traced.seen.items() if key[0] == "gradient")
            live.backward_failure = traced.backward_failure
            del traced, self._traced
        return live

    def _first_look(self, compiled: Outcome) -> Ruling | None:
        """It is taken where eager runs, so that nothing large has to be sent if all agrees."""
        eager = self._with_before(self._call.run_eager(self._before, None, self._gradients).outcome, compiled)
        return None if first_differences(eager, compiled) else Ruling(left_out=unseen_in(eager, compiled))

    def verdict(self) -> Verdict:
        situation, compiled = self._situation, self._compiled()
        if (ruling := isolated(lambda: self._first_look(compiled), self._deadline())) is not None:
            return Verdict(notes=ruling.notes())
        eager = self._eager()[0]
        judge = Judge(self._with_before(eager.outcome, compiled), lambda each: self._eager(each)[0].outcome)
        ruling = judge.rule(compiled)
        if not ruling.faults or situation.has_fault:
            return Verdict(ruling.faults, ruling.notes())
        traced = self._traced
        self._with_before(eager.outcome, compiled, traced.outcome)
        faults = judge.rule(traced.outcome).faults
        if not faults:
            return self._without_dynamo(ruling)
        if eager.drew_from_numpy and traced.drew_from_torch:  # Dynamo turns NumPy's draws into PyTorch's
            return Verdict(notes=[left_out("its Python", Hindered("other_draws"))])
        if (branch := self._branch(traced.outcome, faults)) is not None:
            return branch
        verdict = Verdict(faults, location=Location("dynamo"))
        with contextlib.suppress(Hindered):
            verdict.location, verdict.code = isolated(
                lambda: locate_departure(self._call, self._before, faults[0], self._deadline()), self._deadline()
            )
        return verdict

    def _without_dynamo(self, ruling: Ruling) -> Verdict:
        """The live call differs from eager, and Dynamo's graphs do not."""
        situation = self._situation
        is_gradient = all(each.role == "gradient" for each in ruling.faults)
        if (is_gradient or not situation.is_all_compared) and not situation.drew:
            return Verdict(ruling.faults)
        why = Hindered("other_draws") if situation.drew and is_gradient else Hindered("unrepeatable", "it")
        return Verdict(notes=[left_out(ruling.faults[0].subject, why)])

    def _branch(self, traced: Outcome, faults: list[Difference]) -> Verdict | None:
        """If eager does as the compiled call does, once it is told that it is being compiled."""
        try:
            claimed, lines = self._eager(claims_compiling=True)
            judge = Judge(self._with_before(claimed.outcome, traced), lambda each: self._eager(each, True)[0].outcome)
            if not lines or judge.rule(traced).faults:
                return None
        except Hindered:
            return None
        own = [each for each in lines if "-packages/" not in each] or lines
        location = Location("program", eager_lines="\n".join(own[:_MOST_ASKING_LINES]))
        if any(each.role in ("result", "gradient") for each in faults):
            return Verdict(faults, location=location)
        return Verdict(
            notes=[Comparison("branch", difference=Difference(subject=faults[0].subject), location=location)]
        )


class CallCheck:
    """It is made before the call. Making it and `verdict` raise `Hindered` if the call cannot be compared."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._standby = Child(lambda channel: _Standby(call, channel).verdict())
        try:
            self._before: Before = self._standby.answer(deadline_after())
        except BaseException:
            self.close()
            raise

    def verdict(self, result: object, situation: Situation) -> Verdict:
        channel, deadline = self._standby.channel, deadline_after()

        def send() -> None:
            gradients = situation.has_backward and not situation.has_fault
            is_wanted = not situation.drew_its_own
            run = self._call.observe(self._before, result, None, gradients) if is_wanted else Run(Outcome())
            channel.send((situation, run))

        isolated(send, deadline, kept=[channel.writing])
        verdict: Verdict = self._standby.answer(deadline)
        return verdict

    def close(self) -> None:
        self._standby.close()
