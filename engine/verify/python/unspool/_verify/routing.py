"""What this thread's compiled functions and graphs do when they are called."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from unspool._verify.graphs.graph import Graph

#: Runs in place of a graph's compiled code.
Route = Callable[[Graph, tuple[Any, ...]], Any]


class _Routing(threading.local):
    #: Compiled functions run uncompiled.
    eager = False
    #: None outside a compiled call.
    route: Route | None = None


current = _Routing()


@contextlib.contextmanager
def _changed(eager: bool, route: Route | None) -> Iterator[None]:
    before = current.eager, current.route
    current.eager, current.route = eager, route
    try:
        yield
    finally:
        current.eager, current.route = before


def eagerly() -> contextlib.AbstractContextManager[None]:
    return _changed(True, None)


def routed(route: Route) -> contextlib.AbstractContextManager[None]:
    return _changed(False, route)


def switch_for(graph: Graph) -> Callable[..., Any]:
    """What Dynamo's bytecode calls."""

    def run_graph(*args: Any) -> Any:
        return graph.live(*args) if current.route is None else current.route(graph, args)

    return run_graph
