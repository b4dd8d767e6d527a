"""Runs versions of the program, and judges each against the original."""

from __future__ import annotations

import dataclasses
import importlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unspool._fix import notes
from unspool._fix.orders import TO_THE_END, UNTIL_SETTLED, Manner, Setup
from unspool._fix.proof import gain
from unspool._fix.proof.gain import Tally, tally_of
from unspool._fix.running.run import Run
from unspool._fix.running.runner import Runner
from unspool._fix.text.edits import Version
from unspool._fix.text.patches import shown_path
from unspool._native import Error
from unspool._verify.owners import is_users_file

if TYPE_CHECKING:
    from unspool._fix.proof.sameness import Sameness

#: A trial may take this many times as long as the slowest run of the original, and these seconds more.
_PATIENCE, _SLACK = 4, 60


class OutOfTime(Exception):
    pass


@dataclass
class Verdict:
    version: Version
    run: Run
    tally: Tally
    #: The run that it was measured against, in the same setup.
    before: Tally
    #: Why it is not offered. Empty if it is better, with the same results.
    objection: str
    #: It changes results, so nothing may be built on it.
    is_wrong: bool = False
    sameness: Sameness | None = None


def _is_library(name: str, path: str) -> bool:
    return not is_users_file(path) and name.partition(".")[0] not in ("__main__", "unspool", "sitecustomize")


class Prover:
    def __init__(self, runner: Runner, original: Version, calls: int | None, deadline: float) -> None:
        self._runner, self.original = runner, original
        #: No trial begins after it.
        self.deadline = deadline
        self.trials = 0
        self._setup = Setup(calls or UNTIL_SETTLED)
        self._is_quick = False
        self._runs: dict[object, Run] = {}
        self._longest = math.inf
        # Comparing needs PyTorch, which is imported while the first run goes on.
        threading.Thread(target=importlib.import_module, args=["torch"]).start()
        self.first = self.run(original, fresh=True)

    @property
    def is_quick(self) -> bool:
        """Trials leave out Inductor."""
        return self._is_quick

    @property
    def is_pinned(self) -> bool:
        return bool(self._setup.pinned_to)

    def run(
        self, version: Version, setup: Setup | None = None, manner: Manner | None = None, fresh: bool = False
    ) -> Run:
        """A fresh run is made as the user would make it: in a new process, with the user's own backend."""
        setup, manner = setup or self._setup, manner or Manner(quick=self._is_quick and not fresh)
        fresh = fresh or not self._runner.is_warm
        key = tuple(sorted((path, each.text) for path, each in version.edited.items())), setup, manner, fresh
        if key not in self._runs:
            left = self.deadline - time.monotonic()
            if left <= 0:
                raise OutOfTime
            patience = _PATIENCE * self._longest + _SLACK
            run = self._runner.run(version, setup, manner, min(left, patience), fresh)
            if run.status is None and left < patience:
                raise OutOfTime
            for each in run.all(notes.Refused):
                raise Error(each.reason)
            self.trials += bool(version.changes)
            self._runs[key] = run
        return self._runs[key]

    def _eager(self, setup: Setup | None = None, **manner: object) -> Run:
        return self.run(self.original, setup, Manner(eager=True, **manner))  # type: ignore[arg-type]

    def _remember(self, run: Run, manner: Manner, fresh: bool) -> None:
        """A run that found out how long to run counts as one that was told."""
        texts = tuple(sorted((path, each.text) for path, each in self.original.edited.items()))
        self._runs[texts, self._setup, manner, fresh or not self._runner.is_warm] = run

    def prepare(self) -> None:
        """Finds the cheapest way to run that still behaves as the first run did."""
        first = self.first
        self._longest = first.seconds
        at_fault = any(each.stage in ("inductor", "backend") for _, each in first.findings)
        self._is_quick = any(each.used_inductor for each in first.all(notes.Work)) and not at_fault
        surroundings = first.surroundings
        if surroundings.is_first_python and os.path.basename(self._runner.command[0]).startswith("python"):
            libraries = {name: path for name, path in surroundings.modules.items() if _is_library(name, path)}
            self._runner.warm_up(libraries, surroundings.variables)
        if self._setup.calls == UNTIL_SETTLED:
            # A run that failed has not shown how long the program goes on.
            measure = self._eager() if first.failed else first
            self._setup = Setup(measure.stopped_at or TO_THE_END)
            self._remember(first, Manner(), fresh=True)
            if measure is not first:
                self._remember(measure, Manner(eager=True), fresh=False)
        eager, usual = self._eager(), self.run(self.original)
        self._longest = max(self._longest, eager.seconds)
        is_repeatable = eager.first_inputs == usual.first_inputs
        if (usual.failed, tally_of(usual).graphs) != (first.failed, tally_of(first).graphs) and is_repeatable:
            self._is_quick = False
            usual = self.run(self.original)
        if usual.failed != first.failed or (is_repeatable and usual.first_inputs != first.first_inputs):
            self._runner.go_cold()
        self._require_standard()

    def _require_standard(self) -> None:
        """Where two runs of the original differ, every run gets the inputs of one of them."""
        from unspool._fix.proof.sameness import variation

        eager, usual = self._eager(), self.run(self.original)
        if not eager.all(notes.Call) and not eager.all(notes.Export) and (self.first.anchors or eager.failed):
            raise Error(failure_of(eager, "uncompiled, ") or "uncompiled, the program makes no call to compare with")
        if eager.failed and not eager.all(notes.Export) and not self.first.failed:
            raise Error(failure_of(eager, "uncompiled, "))
        inputs = [[each.inputs for each in run.all(notes.Call)] for run in (eager, usual)]
        if inputs[0] == inputs[1] or eager.all(notes.Export) or not variation(eager, self._eager(take=2))[1]:
            return
        self._setup = dataclasses.replace(self._setup, pinned_to=self._runner.new_folder())
        if varied := variation(self._standard(self._setup), self._eager(take=2))[1]:
            raise Error(
                f"two runs of the original differ even on the same inputs, so nothing can be proved: {varied}. "
                "Seed what it draws from, or take it out of the compiled code"
            )

    def _standard(self, setup: Setup, examples_from: str = "") -> Run:
        return self._eager(setup, keeps_inputs=bool(setup.pinned_to), examples_from=examples_from)

    def _setup_for(self, *versions: Version) -> Setup:
        """One that watches every function that the original or one of these compiles."""
        known = self._standard(self._setup).anchors
        runs = [self.run(each) for each in versions]
        if any(each.all(notes.Export) for each in runs) or all(each.failed or each.anchors == known for each in runs):
            return self._setup
        anchors = known.union(*(each.anchors for each in runs))
        setup = dataclasses.replace(self._setup, anchors=anchors)
        if setup.pinned_to:
            setup = dataclasses.replace(setup, pinned_to=f"{setup.pinned_to}/{hash(anchors):x}")
            os.makedirs(setup.pinned_to, exist_ok=True)
            self._standard(setup)
        return setup

    def _compare(self, verdict: Verdict, fresh: bool, by_value: bool) -> None:
        from unspool._fix.proof.sameness import Originals, sameness

        setup = self._setup_for(verdict.version)
        run = self.run(verdict.version, setup, fresh=fresh)
        examples = run.folder if run.all(notes.Export) else ""
        originals = Originals(
            self._standard(setup, examples),
            lambda: self._eager(setup, take=2, examples_from=examples),
            lambda: self.run(self.original, setup, fresh=fresh),
            lambda jitter: self._eager(setup, jitter=jitter, examples_from=examples),
        )
        verdict.sameness = sameness(run, originals, by_value)
        verdict.is_wrong = bool(verdict.sameness.difference)
        verdict.objection = verdict.sameness.difference or verdict.objection

    def judge(self, version: Version, before: Version, fresh: bool = False, by_value: bool | None = None) -> Verdict:
        """Whether it is better than `before`, and still means what the original does."""
        # Runs that go to the end have done the same work, wherever their boundaries are.
        setup = self._setup if self._setup.calls == TO_THE_END else self._setup_for(version, before)
        run = self.run(version, setup, fresh=fresh)
        old, start = (tally_of(self.run(each, setup, fresh=fresh)) for each in (before, self.original))
        verdict = Verdict(version, run, tally_of(run), old, "")
        served = [path for path in version.edited if path.endswith(".py") and version.files.on_disk[path] is not None]
        unread = [path for path in served if notes.Loaded(path) not in run.all(notes.Loaded)]
        if run.status is None:
            verdict.objection, verdict.is_wrong = "it takes far longer than the original", True
        elif run.failed and not self._fails_as_uncompiled(run, setup):
            verdict.objection = gain.loss(verdict.tally, old) + _with_reason(run)
        elif unread:
            verdict.objection, verdict.is_wrong = f"the program does not import {shown_path(unread[0])}", True
        else:
            if run.failed:
                verdict.tally, old, start = (
                    _without_own_failure(each, verdict.tally) for each in (verdict.tally, old, start)
                )
            verdict.before = old
            verdict.objection = (
                gain.loss(verdict.tally, old, is_step=True)
                or gain.loss(verdict.tally, start)
                or gain.slowdown(verdict.tally, start, with_calls=fresh and not setup.anchors)
                or ("" if gain.has_gain(verdict.tally, old) else "nothing is gained")
            )
            if not verdict.objection or (fresh and run.anchors):
                self._compare(verdict, fresh, not version.is_safe if by_value is None else by_value)
        return verdict

    def _fails_as_uncompiled(self, run: Run, setup: Setup) -> bool:
        """The program has an error of its own, later on, which no fix is asked to mend."""
        eager = self._standard(setup)
        is_own = eager.failed and not eager.all(notes.Export) and eager.status == run.status
        return is_own and eager.last_words[-1:] == run.last_words[-1:]

    def use_own_backend(self) -> None:
        self._is_quick = False


def _without_own_failure(tally: Tally, new: Tally) -> Tally:
    """For a program that ends in an error even uncompiled. It fails by compiling only if it has more such errors."""
    return dataclasses.replace(tally, failed=tally.errors > new.errors)


def _with_reason(run: Run) -> str:
    errors = [each for _, each in run.findings if each.kind == "error" and each.file]
    if errors:
        return f", at {shown_path(errors[0].file or '')}:{errors[0].line}"
    return f" with {run.last_words[-1].strip()[:100]}" if run.last_words else ""


def failure_of(run: Run, lead: str = "", tell: Callable[[str], object] = sys.stderr.write) -> str:
    """Empty if it did not fail. The program's last words go to `tell`."""
    if not run.failed:
        return ""
    tell("".join(f"  | {each}\n" for each in run.last_words))
    return f"{lead}the program fails, with exit status {run.status}{offline_hint(run)}"


def offline_hint(run: Run) -> str:
    hosts = [each.host for each in run.all(notes.Offline)]
    if not hosts and not any(os.strerror(101) in each for each in run.last_words):
        return ""
    wanted = f"It tried to reach {hosts[-1]}" if hosts else "It tried to use the network"
    return f". {wanted}, and trials have no network unless you give --allow-network"
