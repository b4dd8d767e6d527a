"""Stores each wrong graph at once, and locates it as soon as that can do no harm."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from typing import NamedTuple

from unspool._verify.ambient import aside
from unspool._verify.comparison import Comparison, Difference, Hindered, Location, hindrance_of, left_out
from unspool._verify.graphs.check import GraphFault
from unspool._verify.graphs.locate import Locator, first_guess
from unspool._verify.isolation import isolated
from unspool._verify.ledger import Entry, Ledger
from unspool._verify.limits import deadline_after, has_other_ranks
from unspool._verify.recording import Recording


def _say(text: str) -> None:
    with contextlib.suppress(Exception):
        print(f"unspool: {text}", file=sys.__stderr__, flush=True)


class _Case(NamedTuple):
    fault: GraphFault
    comparison: Comparison
    #: The calls that showed it.
    entries: list[Entry]


class Faults:
    def __init__(self, ledger: Ledger, recording: Recording, time_limit: float, keep_data: bool) -> None:
        self._ledger = ledger
        self._recording = recording
        self._keep_data = keep_data
        self._time_limit = time_limit
        self._put_off: dict[object, _Case] = {}
        #: Graphs that differ only in what they draw.
        self._drawing: set[object] = set()

    def add(self, entry: Entry, fault: GraphFault, differences: list[Difference]) -> None:
        """`differences` are the fault's, or the same in the caller's terms."""
        key = fault.graph.identity
        comparison = Comparison("wrong", "own_draws" if fault.is_second else "none", difference=differences[0])
        comparison.others, comparison.location = len(differences) - 1, first_guess(fault)
        case = _Case(fault, comparison, [entry])
        is_known = self._ledger.known(key) is not None
        if key in self._drawing:
            return self._excuse(case)
        # Other draws may be all that there is to it, so it is not called wrong before it has been located.
        if is_known or not fault.drew:
            self._convict(case)
        if is_known:
            return
        entry.waiting.add(key)
        if key in self._put_off:
            return self._put_off[key].entries.append(entry)
        _say(f"{entry.function} differs from eager")
        if has_other_ranks() or not self._locate_now(case):
            _say("that will be located when the program ends")
            self._put_off[key] = case

    def _locate_now(self, case: _Case) -> bool:
        """Compiling pieces runs the backend and traces the graph again, and either may be the program's own code."""
        graph = case.fault.graph
        if not (graph.backend.is_programs or graph.reading.foreign_backward):
            self._locate_here(case, self._time_limit)
            return True
        if graph.backend.stage == "inductor":
            return False
        try:
            location = aside(lambda: isolated(self._locator(case, self._time_limit).locate, math.inf))
        except Hindered:
            return False
        # The backend may need what a sealed process lacks.
        if location is None or (location.narrowing in ("none", "only_live") and not location.nodes):
            return False
        self._settle(case, location)
        return True

    def _locator(self, case: _Case, seconds: float) -> Locator:
        _say(f"Locating the difference in {case.entries[0].function}, for up to {seconds:.0f} s")
        return Locator(case.fault, seconds, self._keep_data, _say)

    def _locate_here(self, case: _Case, seconds: float) -> None:
        try:
            location = aside(self._locator(case, seconds).locate)
        except (Exception, Hindered) as error:
            why = hindrance_of(error)
            case.comparison.detail = f"Locating stopped, with {why.detail or why.hindrance}"
            location = None if case.fault.drew else case.comparison.location
        self._settle(case, location)

    def locate_the_rest(self, only_communicating: bool = False) -> None:
        """While there are other ranks, it ends well before one that waits for this one would time out."""
        deadline = deadline_after(share=1 / 2)
        for key, case in list(self._put_off.items()):
            if case.fault.replay.tape is not None or not only_communicating:
                del self._put_off[key]
                self._locate_here(case, max(0, min(self._time_limit, deadline - time.monotonic())))

    def _settle(self, case: _Case, location: Location | None) -> None:
        for each in case.entries:
            each.waiting.discard(case.fault.graph.identity)
        if location is None and case.fault.drew:
            self._drawing.add(case.fault.graph.identity)
            return self._excuse(case)
        comparison = case.comparison
        comparison.location = location or comparison.location
        if comparison.location.change == "overwritten":
            comparison.detail = case.fault.overwritten[0]
        self._convict(case)
        self._recording.store_fault(comparison)

    def _convict(self, case: _Case) -> None:
        for each in case.entries:
            each.is_wrong = True
            self._ledger.add(each, case.comparison, case.fault.graph.identity, case.fault.graph)
            self._ledger.count(each)

    def _excuse(self, case: _Case) -> None:
        for each in case.entries:
            self._ledger.add_note(each, left_out("its random numbers", Hindered("other_draws")))
            self._ledger.count(each)
