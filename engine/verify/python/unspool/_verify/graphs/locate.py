"""Finds the stage where a graph's wrong result begins, and the fewest operations that show it."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable
from typing import Any

from torch import fx
from unspool._verify.comparison import Difference, Hindered, Location, hindrance_of
from unspool._verify.graphs.backends import Backend
from unspool._verify.graphs.check import GraphFault
from unspool._verify.graphs.graph import copy_of
from unspool._verify.graphs.pieces import Cutter, Piece
from unspool._verify.graphs.reading import operator_of, users_line_of
from unspool._verify.graphs.replay import Backward, Function, Replay
from unspool._verify.graphs.script import kept_data, script_of
from unspool._verify.graphs.shrink import Shrinker
from unspool._verify.graphs.snapshot import Snapshot
from unspool._verify.limits import has_other_ranks

_STAGE_NAMES = {"aot": "AOTAutograd", "inductor": "Inductor"}
_MOST_BLAMED_LINES = 4


class _OutOfTime(Exception):
    pass


def _family(difference: Difference) -> str:
    """A wrong element of a result may be one of a write in a piece. A piece must not swap one fault for another."""
    return "elements" if difference.mismatch in ("elements", "presence", "value") else difference.mismatch


def blame(location: Location, nodes: list[fx.Node]) -> None:
    location.nodes = ",".join(f"{each.name}:{operator_of(each)}" for each in nodes)
    lines = [each for each in dict.fromkeys(map(users_line_of, nodes)) if each is not None]
    location.eager_lines = "\n".join(f"blamed {line} 0 {path}" for path, line in lines[:_MOST_BLAMED_LINES])


def first_guess(fault: GraphFault) -> Location:
    """What is known without an experiment."""
    graph, first = fault.graph, fault.differences[0]
    stage = graph.backend.stage
    location = Location("" if stage == "inductor" else stage, graph=graph.graph_id)
    if first.mismatch == "retained":
        location.stage = "aot" if stage == "inductor" else stage
        blame(location, [each for each in graph.module.graph.nodes if each.name == first.subject])
    return location


class Locator:
    def __init__(self, fault: GraphFault, time_limit: float, keep_data: bool, say: Callable[[str], None]) -> None:
        self._fault = fault
        self._difference = fault.differences[0]
        self._gradients = self._difference.role == "gradient"
        self._location = first_guess(fault)
        self._deadline = time.monotonic() + time_limit
        self._keep_data = keep_data
        self._say = say
        #: Why the last piece could not be tried.
        self._failure: Hindered | None = None

    def locate(self) -> Location | None:
        """None if the graph draws random numbers, and the operations between its draws are right."""
        fault = self._fault
        if self._difference.mismatch == "retained":
            return self._location
        if time.monotonic() >= self._deadline and has_other_ranks() and not fault.drew:
            self._location.narrowing = "out_of_time"
            return self._location
        module, args = fault.graph.split(fault.replay.snapshot.fresh()[0])
        cutter = Cutter(module, fault.replay if module is fault.graph.module else self._replay_of(args))
        everything = [each for each in cutter.operations if each not in cutter.random]
        whole = cutter.cut(everything)
        backend, confirmed, reused = fault.graph.backend, False, False
        change = whole.change()
        suspects = [Backend.named("aot_eager")] * (backend.stage == "inductor")
        # Otherwise the live code has already shown it for the backend itself.
        suspects += [backend] * bool(change or cutter.random or fault.overwritten)
        for each, is_reused in itertools.product(suspects, (False, True) if change else (False,)):
            if self._shows(whole, each, is_reused):
                backend, confirmed, reused = each, True, is_reused
                break
        if fault.overwritten and not confirmed and not (cutter.random and backend.is_programs):
            return self._blame_overwriting(module)
        if cutter.random and not confirmed:
            return None
        self._location = Location(backend.stage, "out_of_time", change if reused else "", fault.graph.graph_id)
        self._location.operations = len(cutter.operations)
        self._narrow(cutter, everything, backend, confirmed)
        return self._location

    def _blame_overwriting(self, module: fx.GraphModule) -> Location:
        """The graph is right when nothing is overwritten. AOTAutograd chooses what the backward computes again."""
        inputs = zip(self._fault.replay.input_names, module.graph.nodes, strict=False)
        blame(
            self._location, [user for name, each in inputs if name == self._fault.overwritten[0] for user in each.users]
        )
        self._location.stage, self._location.change = self._location.stage or "aot", "overwritten"
        return self._location

    def _replay_of(self, args: Any) -> Replay:
        replay, reads_storage = self._fault.replay, self._fault.graph.reading.reads_storage
        return Replay(Snapshot(args, whole=reads_storage), ["input"] * len(args), [], replay.ambient, replay.tape)

    def _shows(self, piece: Piece, backend: Backend, reused: bool) -> bool:
        """With `reused`, it is compiled for the inputs that were traced. What cannot be compiled shows nothing."""

        def compile_for(args: list[Any]) -> Function:
            module, dynamic = copy_of(piece.module), piece.dynamic()
            if reused:
                return backend.compile_for_reuse(module, piece.first_args(), args, dynamic)
            return backend.compile(module, args, dynamic)

        try:
            replay, backward = self._replay_of(piece.args), Backward() if self._gradients else None
            faults = replay.judge(piece.module.forward, backward).rule(replay.run_made(compile_for, backward)).faults
        except (Exception, Hindered) as error:
            self._failure = hindrance_of(error)
            return False
        self._failure = None
        return any(_family(each) == _family(self._difference) for each in faults)

    def _narrow(self, cutter: Cutter, everything: list[fx.Node], backend: Backend, confirmed: bool) -> None:
        location = self._location

        def shows(nodes: list[fx.Node]) -> bool:
            if time.monotonic() >= self._deadline:
                raise _OutOfTime
            if not self._shows(cutter.cut(nodes), backend, bool(location.change)):
                return False
            blame(location, nodes)
            if len(nodes) < location.operations:
                self._say(f"narrowed to {len(nodes)} of {location.operations} operations")
            return True

        self._say(f"it begins in {_STAGE_NAMES.get(backend.stage, backend.name)}")
        shrinker = Shrinker(everything, shows)
        with contextlib.suppress(_OutOfTime):
            shrinker.halve()
            if not (location.nodes or confirmed or shows(everything)):
                location.narrowing = "none" if self._failure else "only_live"
                return
            shrinker.finish()
            location.narrowing = "fewest"
            blame(location, shrinker.items)
        piece = cutter.cut(shrinker.items)
        if backend.stage != "backend" and self._fault.replay.tape is None:
            location.data = kept_data(piece) if self._keep_data else b""
            is_aliasing, reused = _family(self._difference) == "aliasing", bool(location.change)
            with self._fault.replay.ambient.again():
                location.script = script_of(piece, backend, is_aliasing, self._gradients, bool(location.data), reused)
        apart = piece.without_sharing() if location.narrowing == "fewest" and not location.change else None
        if apart is not None and not self._shows(apart, backend, False) and self._failure is None:
            location.change = "sharing"
