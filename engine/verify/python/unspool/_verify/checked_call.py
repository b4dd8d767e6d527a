"""One compiled call: it is made once, for the program, and checked at the graph level and at the call level."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from unspool._verify import routing
from unspool._verify.ambient import aside
from unspool._verify.calls.check import CallCheck, Situation, Verdict
from unspool._verify.calls.runs import Call
from unspool._verify.comparison import Comparison, Hindered, hindrance_of, keeping_own_trouble, left_out
from unspool._verify.faults import Faults
from unspool._verify.graphs.check import GraphCheck, GraphFault
from unspool._verify.graphs.graph import Graph
from unspool._verify.ledger import Entry, Ledger
from unspool._verify.recording import Recording
from unspool._verify.sampling import Sampler

T = TypeVar("T")
_PYTHON = "Dynamo's tracing of it"


class Books(Protocol):
    """What the calls of a process share."""

    recording: Recording
    ledger: Ledger
    faults: Faults
    #: The checks that listen for a backward, oldest first.
    listening: dict[GraphCheck, None]


class CheckedCall:
    """Outside the sample, only a graph that has never been checked is."""

    def __init__(self, books: Books, entry: Entry, sampler: Sampler, is_sampled: bool) -> None:
        self.entry = entry
        self._books = books
        self._sampler = sampler
        self._is_sampled = is_sampled
        self._is_over = False
        self._checks: list[GraphCheck] = []
        self._notes: list[Comparison] = []
        self._faults: list[GraphFault] = []

    @property
    def is_checked(self) -> bool:
        return bool(self._checks)

    def run(self, call: Call, count: Callable[[], None]) -> Any:
        """`count` is called if it has run a graph."""
        check = self._attempt(lambda: self._begin(call)) if self._is_sampled else None
        began, verdict = time.monotonic(), None
        try:
            with routing.routed(self._run_graph):
                result = call.compiled(*call.args, **call.kwargs)
            if check is not None and self._checks:
                verdict = self._attempt(lambda: self._ask(check, result, time.monotonic() - began))
        except BaseException:
            self._is_over = not self._faults  # a call that raises counts only if it is wrong
            raise
        finally:
            if check is not None:
                check.close()
            if self.entry.graphs and not self._is_over:
                count()
                if self._checks:
                    with keeping_own_trouble():
                        self._end(verdict)
        return result

    def _attempt(self, work: Callable[[], T]) -> T | None:
        try:
            return work()
        except (Exception, Hindered) as error:
            why = hindrance_of(error)
        if why.hindrance == "time" or why.detail.startswith("it waits"):
            self._sampler.obstacle = why
        self._notes.append(left_out(_PYTHON, why))
        return None

    def _begin(self, call: Call) -> CallCheck:
        if self._sampler.obstacle is not None:
            raise hindrance_of(self._sampler.obstacle)
        return CallCheck(call)

    def _run_graph(self, graph: Graph, args: tuple[Any, ...]) -> Any:
        is_new = graph not in self.entry.graphs
        self.entry.graphs[graph] = None
        if not self._is_sampled and graph.checks:
            return graph.live(*args)
        graph.checks += is_new
        self._checks.append(GraphCheck(graph, self))
        return self._checks[-1].run(args)

    def _ask(self, check: CallCheck, result: object, seconds: float) -> Verdict:
        situation = Situation(
            has_fault=bool(self._faults),
            is_all_compared=all(each.is_compared or each.is_raced for each in self._checks),
            drew=any(each.drew for each in self._checks),
            drew_its_own=any(each.drew_its_own for each in self._checks),
            has_backward=all(each.backend.stage != "inductor" for each in self.entry.graphs),
            seconds=seconds,
        )
        return aside(lambda: check.verdict(result, situation))

    def _end(self, verdict: Verdict | None) -> None:
        entry, books = self.entry, self._books
        entry.caller = books.recording.store_caller()
        entry.is_compared = verdict is not None or any(each.is_compared or each.drew_its_own for each in self._checks)
        if not self._is_sampled:
            self._notes.append(left_out(_PYTHON, Hindered("outside_sample")))
        if verdict is not None:
            self._weigh(verdict)
        self._is_over = True
        for fault in self._faults[:1]:
            is_named = verdict is not None and verdict.faults and fault.differences[0].role != "gradient"
            books.faults.add(entry, fault, verdict.faults if verdict and is_named else fault.differences)
        for note in self._notes:
            books.ledger.add_note(entry, note)
        self._faults, self._notes, self._checks = [], [], []
        books.ledger.count(entry)

    def _weigh(self, verdict: Verdict) -> None:
        self._notes += verdict.notes
        if not verdict.faults and not any(each.judgement == "partly_compared" for each in verdict.notes):
            # What shares memory between two graphs matters only if the caller can tell.
            for each in self._faults:
                each.differences = [one for one in each.differences if one.mismatch != "aliasing"]
            self._faults = [each for each in self._faults if each.differences]
        if not verdict.faults or self._faults:
            return
        location = verdict.location
        # A backend's gradient is wrong for the call level's weighting. The graph level can narrow that down.
        for check in () if location.stage else self._checks:
            check.stop_listening()
        if self._faults:
            return
        graphs = list(self.entry.graphs)
        graph = next((each for each in graphs if each.module.code == verdict.code), graphs[0])
        location.graph = graph.graph_id if graph.module.code == verdict.code else 0
        location.stage = location.stage or ("" if graph.backend.stage == "inductor" else graph.backend.stage)
        fault = Comparison("wrong", difference=verdict.faults[0], others=len(verdict.faults) - 1, location=location)
        self.entry.is_wrong = True
        if self._books.ledger.add(
            self.entry,
            fault,
            location.eager_lines if location.stage == "program" else frozenset(each.identity for each in graphs),
            graph,
        ):
            self._books.recording.store_fault(fault)

    # What a check of a graph tells.

    def note(self, comparison: Comparison) -> None:
        if not self._is_over:
            self._notes.append(comparison)
        elif self.entry.counted_as:
            self._books.ledger.add_note(self.entry, comparison)

    def fault(self, fault: GraphFault) -> None:
        if not self._is_over:
            self._faults.append(fault)
        elif self.entry.counted_as and not self.entry.is_wrong:
            self._books.faults.add(self.entry, fault, fault.differences)

    def wait_for(self, check: GraphCheck, is_owed: bool = True) -> None:
        """Until a backward that is owed has come, the call is partly compared."""
        self._books.listening[check] = None
        self._owe(check, is_owed)

    def stop_waiting(self, check: GraphCheck) -> None:
        self._books.listening.pop(check, None)
        self._owe(check, False)

    def _owe(self, check: GraphCheck, is_owed: bool) -> None:
        (self.entry.waiting.add if is_owed else self.entry.waiting.discard)(check)
        if self.entry.counted_as:
            self._books.ledger.count(self.entry)
