"""Stores each wrong graph at once, and locates it as soon as that can do no harm."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable
from typing import NamedTuple

from unspool._verify.ambient import aside
from unspool._verify.comparison import Comparison, Difference, Hindered, Location, hindrance_of, left_out
from unspool._verify.graphs.check import GraphFault
from unspool._verify.graphs.graph import Graph
from unspool._verify.graphs.locate import Locator, first_guess
from unspool._verify.isolation import isolated
from unspool._verify.ledger import Entry, Ledger
from unspool._verify.limits import has_other_ranks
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
        self._locator: Callable[[GraphFault], Locator] = lambda fault: Locator(fault, time_limit, keep_data, _say)
        self._time_limit = time_limit
        self._put_off: dict[Graph, _Case] = {}
        #: Graphs that differ only in what they draw.
        self._drawing: set[Graph] = set()

    def add(self, entry: Entry, fault: GraphFault, differences: list[Difference]) -> None:
        """`differences` are the fault's, or the same in the caller's terms."""
        graph = fault.graph
        comparison = Comparison("wrong", "own_draws" if fault.is_second else "none", difference=differences[0])
        comparison.others, comparison.location = len(differences) - 1, first_guess(fault)
        case = _Case(fault, comparison, [entry])
        is_known = self._ledger.known(graph) is not None
        if graph in self._drawing:
            return self._excuse(case)
        # Other draws may be all that there is to it, so it is not called wrong before it has been located.
        if is_known or not fault.drew:
            self._convict(case)
        if is_known:
            return
        entry.waiting += 1
        if graph in self._put_off:
            return self._put_off[graph].entries.append(entry)
        _say(f"{entry.function} differs from eager")
        if has_other_ranks() or not self._locate_now(case):
            _say("that will be located when the program ends")
            self._put_off[graph] = case

    def _locate_now(self, case: _Case) -> bool:
        """Compiling pieces runs the backend and traces the graph again, and either may be the program's own code."""
        graph = case.fault.graph
        if not (graph.backend.is_programs or graph.reading.foreign_backward):
            self._locate_here(case)
            return True
        if graph.backend.stage == "inductor":
            return False
        _say(f"Locating that, for up to {self._time_limit:g} s")
        try:
            location = aside(lambda: isolated(self._locator(case.fault).locate, math.inf))
        except Hindered:
            return False
        # The backend may need what a sealed process lacks.
        if location is None or location.narrowing == "only_live":
            return False
        self._settle(case, location)
        return True

    def _locate_here(self, case: _Case) -> None:
        _say(f"Locating that, for up to {self._time_limit:g} s")
        try:
            location = aside(self._locator(case.fault).locate)
        except (Exception, Hindered) as error:
            why = hindrance_of(error)
            case.comparison.detail = f"Locating stopped, with {why.detail or why.hindrance}"
            location = None if case.fault.drew else case.comparison.location
        self._settle(case, location)

    def locate_the_rest(self) -> None:
        while self._put_off:
            self._locate_here(self._put_off.pop(next(iter(self._put_off))))

    def _settle(self, case: _Case, location: Location | None) -> None:
        for each in case.entries:
            each.waiting -= 1
        if location is None and case.fault.drew:
            self._drawing.add(case.fault.graph)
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
            self._ledger.add(each, case.comparison, case.fault.graph, case.fault.graph)
            self._ledger.count(each)

    def _excuse(self, case: _Case) -> None:
        for each in case.entries:
            self._ledger.add_note(each, left_out("its random numbers", Hindered("other_draws")))
            self._ledger.count(each)
