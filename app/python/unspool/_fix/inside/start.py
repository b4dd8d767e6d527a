"""Prepares each Python of a run, before its program begins. It imports neither PyTorch nor NumPy."""

from __future__ import annotations

import contextlib
import functools
import ipaddress
import itertools
import logging
import os
import random
import socket
import sys
from collections.abc import Callable
from typing import Any

from unspool._boot.unspool_import_watch import ImportWatch
from unspool._fix import notes
from unspool._fix.inside import exports, sources
from unspool._fix.inside.anchors import Anchors
from unspool._fix.inside.surroundings import note_start
from unspool._fix.orders import Orders


def _seed() -> None:
    """Ranks get seeds of their own, as they would without one."""
    rank = os.environ.get("RANK", "")
    seed = int(rank) if rank.isdigit() else 0
    random.seed(seed)

    def seed_numpy() -> None:
        module = sys.modules["numpy.random"]
        module.seed(seed)
        seeds = itertools.count(seed << 32)
        module.bit_generator.randbits = lambda _bits: next(seeds)  # for a generator that is made without a seed

    ImportWatch("numpy.random", seed_numpy)
    ImportWatch("torch", lambda: sys.modules["torch"].manual_seed(seed))
    # Inductor then draws the numbers that eager does.
    inductor = "torch._inductor.config"
    ImportWatch(inductor, lambda: setattr(sys.modules[inductor], "fallback_random", True))


def _watch_logs(folder: str) -> None:
    """Notes each record once, as a handler takes it. PyTorch's own are about compiling."""
    handle, last = logging.Handler.handle, [0]

    @functools.wraps(handle)
    def noting(handler: logging.Handler, record: logging.LogRecord) -> Any:
        mark = hash((id(record), record.created))
        if mark != last[0] and not record.name.startswith(("torch.", "onnx", "filelock")):
            last[0] = mark
            with contextlib.suppress(Exception):
                notes.add(folder, notes.Logged(record.getMessage()))
        return handle(handler, record)

    logging.Handler.handle = noting  # type: ignore[method-assign, assignment]


def _is_here(host: object) -> bool:
    try:
        address = ipaddress.ip_address(str(host))
    except ValueError:
        return host in (None, "", "localhost")
    return address.is_loopback or address.is_unspecified


def _watch_network(folder: str) -> None:
    look_up = socket.getaddrinfo

    @functools.wraps(look_up)
    def noting(host: Any, *args: Any, **kwargs: Any) -> Any:
        if not _is_here(host):
            notes.add(folder, notes.Offline(str(host)))
        return look_up(host, *args, **kwargs)

    socket.getaddrinfo = noting


def _write_files(orders: Orders) -> None:
    for path, data in orders.files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(data)


def _refuse_other_hosts(folder: str) -> None:
    everywhere, here = os.environ.get("WORLD_SIZE"), os.environ.get("LOCAL_WORLD_SIZE")
    if everywhere and here and everywhere != here:
        notes.add(folder, notes.Refused("the job has ranks on several hosts, which fix cannot try. Run it on one"))
        os._exit(1)


def begin(folder: str, close_recording: Callable[[], None]) -> None:
    orders = Orders.read(folder)
    anchors = Anchors(orders.setup.anchors)

    def watch_calls() -> None:
        from unspool._fix.inside.watcher import Watcher

        Watcher(orders, anchors, close_recording)

    _refuse_other_hosts(folder)
    if note_start(folder):
        _write_files(orders)
    # Whole lines, so that those of several ranks do not run into each other.
    sys.stdout.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]
    _seed()
    _watch_logs(folder)
    _watch_network(folder)
    ImportWatch("torch._dynamo", watch_calls)
    exports.watch(orders)
    sources.serve(orders.sources, lambda path: notes.add(folder, notes.Loaded(path)), anchors.start)
