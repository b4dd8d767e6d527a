"""One use of `unspool fix`, from the first run to the files that it writes."""

from __future__ import annotations

import contextlib
import math
import os
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from unspool import _native
from unspool._fix import notes
from unspool._fix.candidates.site import Site, sites_of
from unspool._fix.progress import Progress
from unspool._fix.proof.prover import OutOfTime, Prover, Verdict, failure_of, offline_hint
from unspool._fix.report import Json, Results, document_of, notes_for_findings
from unspool._fix.running import hosts
from unspool._fix.running.runner import Runner
from unspool._fix.search import Search
from unspool._fix.text import applying
from unspool._fix.text.edits import Change, Files, Reach, Version
from unspool._fix.text.patches import patch_between, read_patch
from unspool._native import Error
from unspool._verify.owners import is_users_file

#: Without --time-limit, the search may take these seconds, or as long as so many runs.
_SEARCH_SECONDS, _SEARCH_RUNS = 600, 12
#: A first guess at the trials for one finding, and at those for the rest.
_TRIALS_A_FINDING, _OTHER_RUNS = 5, 3


@dataclass
class Options:
    #: As it is started.
    command: list[str]
    #: As the user typed it.
    program: list[str]
    output: str = "run.unspool"
    apply: bool = False
    unsafe: bool = False
    patch: str = ""
    calls: int = 0
    time_limit: float = 0
    allow_network: bool = False
    yes: bool = False


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def _is_users(change: Change) -> bool:
    return all(is_users_file(each.path) for each in change.edits)


def _ask_to_run_openly(options: Options, reason: str, progress: Progress) -> None:
    risk = (
        f"this system cannot give the program a private copy of your files ({reason}). It would be run many times, "
        "and each run would really write its files and use the network"
    )
    if options.yes:
        return progress.tell(risk.replace("would", "will"))
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise Error(f"{risk}. To allow that, give --yes")
    print(f"unspool: {risk}. Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Error("nothing was run")


class _Session:
    def __init__(self, options: Options, runner: Runner, original: Version, progress: Progress) -> None:
        self._options, self._progress = options, progress
        limit = options.time_limit or math.inf
        progress.update(f"running {shlex.join(options.program)}")
        try:
            self._prover = Prover(runner, original, options.calls, time.monotonic() + limit)
        except OutOfTime:
            raise Error(f"the first run had not settled after {_duration(limit)}: raise --time-limit") from None
        first = self._prover.first
        self.results = Results(original, first, sites_of(original, first))
        is_bypassed = not first.failed and self.results.found
        if not first.all(notes.Call) and not first.all(notes.Export) and not is_bypassed:
            raise Error(failure_of(first) or "the program called nothing that it had compiled, and exported nothing")
        if first.failed and not options.allow_network and offline_hint(first):
            raise Error(failure_of(first))
        self._end = min(self._prover.deadline, math.inf if options.time_limit else self._default_end())

    def _default_end(self) -> float:
        return time.monotonic() + max(_SEARCH_SECONDS, _SEARCH_RUNS * self._prover.first.seconds)

    def _begin_trials(self, count: int) -> None:
        seconds, left = self._prover.first.seconds, self._end - time.monotonic()
        guess = min(left, seconds * (_OTHER_RUNS + count))
        self._progress.tell(
            f"one run took {_duration(seconds)}. Trials may take {_duration(guess)}, and end after {_duration(left)} "
            "(--time-limit). Ctrl-C keeps the best so far."
        )
        self._progress.update("running the original uncompiled")
        self._prover.deadline = self._end
        try:
            self._prover.prepare()
        except OutOfTime:
            raise Error("the time ran out before the original had been run uncompiled: raise --time-limit") from None
        self.results.is_pinned = self._prover.is_pinned

    def judge_patch(self, patched: Version) -> None:
        self._begin_trials(1)
        self._progress.update(f"trying {self._options.patch}")
        try:
            verdict = self._prover.judge(patched, self._prover.original, fresh=True, by_value=self._options.unsafe)
        except OutOfTime:
            raise Error("the time ran out before the patch had been tried: raise --time-limit") from None
        self.results.patch = verdict
        self.results.left = sites_of(patched, verdict.run)
        self.results.trials = self._prover.trials

    def _search(self, start: Version, allows: Callable[[Change], bool], share: float) -> Search:
        """It may take that share of the time that is left, less what it takes to confirm the result."""
        search = Search(self._prover, start, allows, lambda text: self._progress.update(f"trying {text}"))
        self._searches.append(search)
        now = time.monotonic()
        seconds = (self._end - now - min(2 * self._prover.first.seconds, (self._end - now) / 3)) * share
        for step, part in ((search.improve, 0.8), (search.prune, 1)):
            self._prover.deadline = now + seconds * part
            try:
                step()
            except OutOfTime:
                self.results.ran_out_of_time = True
        self._prover.deadline = math.inf  # what follows is few runs, and without them nothing would be proved
        return search

    def _left_by(self, version: Version) -> list[Site]:
        return sites_of(version, self._prover.run(version))

    def _confirmed(self, version: Version) -> Verdict | None:
        """As the user would run it. Where that goes wrong, the last changes are given up."""
        for each in reversed(version.history()[1:]):
            self._progress.update("confirming the result in a new process")
            verdict = self._prover.judge(each, self._prover.original, fresh=True)
            if not verdict.objection:
                return verdict
            self.results.unconfirmed.append((each.changes[-1], verdict.objection))
            if self._prover.is_quick and time.monotonic() < self._end:
                raise _OtherBackend
        return None

    def _find(self) -> None:
        original, results = self._prover.original, self.results
        safe = full = self._search(original, lambda each: _is_users(each) and not each.changes, 0.5).best
        if self._left_by(safe) or any(each.reach > Reach.REMOVES for each in safe.changes):
            other = self._search(original, _is_users, 0.8).best
            if other.changes and not self._prover.judge(other, safe).objection:
                full = other
        if full is not safe and full.is_safe:
            safe = full
        results.best = self._confirmed(full)
        results.safe = results.best if safe is full else self._confirmed(safe)
        results.best = results.best or results.safe
        full = results.best.version if results.best else original
        results.left = self._left_by(full)
        if any(not is_users_file(each.path) for each in results.left):
            wider = self._search(full, lambda each: not _is_users(each), 1).best
            verdict = self._prover.judge(wider, full, fresh=True) if wider is not full else None
            results.upstream = verdict if verdict and not verdict.objection else None

    def find_fixes(self) -> None:
        results = self.results
        self._searches: list[Search] = []
        if not results.found:
            if results.first.failed:
                raise Error(failure_of(results.first) + ", and no finding explains that")
            return
        self._begin_trials(_TRIALS_A_FINDING * len(results.found))
        try:
            try:
                self._find()
            except _OtherBackend:
                self._prover.use_own_backend()
                self._searches.clear()
                self._find()
        except KeyboardInterrupt:
            self._keep_best_so_far()
        results.attempts = [each for search in self._searches for each in search.attempts]
        results.trials = self._prover.trials

    def _keep_best_so_far(self) -> None:
        """From the runs that have been made, without another."""
        results, prover = self.results, self._prover
        results.was_interrupted, prover.deadline = True, 0
        verdicts = []
        for search in self._searches[:2] if results.best is None else ():
            with contextlib.suppress(OutOfTime):
                verdicts.append(prover.judge(search.best, prover.original))
        if proved := [each for each in verdicts if not each.objection]:
            results.best = min(proved, key=lambda each: each.tally.rank)
            results.lacks_own_backend = prover.is_quick
            results.left = self._left_by(results.best.version)


class _OtherBackend(Exception):
    """What helped without Inductor does not with it."""


def _write_files(options: Options, results: Results, begun: float, is_applied: bool) -> None:
    original = results.original
    if results.upstream is not None:
        before = results.best.version if results.best else original
        results.upstream_file = applying.write_new("unspool-upstream", patch_between(before, results.upstream.version))
    chosen = results.patch or (results.best if options.unsafe else results.safe)
    if results.was_interrupted and results.best is not None:
        results.patch_file = applying.write_new("unspool-fix", patch_between(original, results.best.version))
    elif options.apply and chosen is not None and not chosen.objection and not is_applied:
        if not all(map(_is_users, chosen.version.changes)):
            raise Error(f"{options.patch} changes an installed library, and those are never edited")
        try:
            results.undo_file = applying.apply(chosen.version, begun)
            results.applied = chosen
        except Error as error:
            results.refusal = str(error)


def fix(options: Options, progress: Progress) -> Json:
    """Gives what `--json` prints."""
    hosts.refuse_several(options.command)
    _native.require_writable(options.output)
    files = Files()
    patched, is_applied = read_patch(options.patch, files) if options.patch else (None, False)
    original = patched.history()[0] if patched else Version(files)
    with contextlib.closing(Runner(options.command, options.allow_network)) as runner, contextlib.ExitStack() as stack:
        stack.callback(progress.clear)
        if reason := runner.why_no_sandbox():
            _ask_to_run_openly(options, reason, progress)
            runner.is_sandboxed = False
        begun = time.time()
        session = _Session(options, runner, original, progress)
        if patched:
            session.judge_patch(patched)
        else:
            session.find_fixes()
        results = session.results
        _write_files(options, results, begun, is_applied)
        if results.first.recordings:
            _native.keep_recording(results.first.recordings[0][0].path, options.output, notes_for_findings(results))
            results.recording = os.fspath(options.output)
        results.seconds = time.time() - begun
        return document_of(results)
