"""Ends a run once it has shown enough. A training job would go on for days."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import torch
from unspool._fix import notes
from unspool._fix.orders import UNTIL_SETTLED, Orders

#: Compiling has settled after any of these: so many calls that compiled nothing, which took so many seconds.
_SETTLED = ((200, 0), (6, 3), (2, 60))
_LONGEST_WAIT = 30


class Stopper:
    def __init__(self, orders: Orders, close_recording: Callable[[], None]) -> None:
        self._orders = orders
        self._close_recording = close_recording
        self._calls = self._quiet_calls = 0
        self._quiet_since = time.monotonic()

    def after_call(self, was_new: bool) -> None:
        self._calls += 1
        self._quiet_calls += 1
        if was_new:
            self._quiet_calls, self._quiet_since = 0, time.monotonic()

    def before_call(self, is_first_of_function: bool) -> None:
        """A run stops here, so that it has the backward and the output of the call before."""
        most = self._orders.setup.calls
        if most == UNTIL_SETTLED:
            most = self._agreed_number(may_propose=not is_first_of_function)
        if 0 < most <= self._calls:
            self._stop()

    def _agreed_number(self, may_propose: bool) -> int:
        """The first rank that has settled names it for all."""
        path, seconds = self._orders.path("last call"), time.monotonic() - self._quiet_since
        if may_propose and any(self._quiet_calls >= calls and seconds >= least for calls, least in _SETTLED):
            with contextlib.suppress(FileExistsError):
                os.symlink(str(self._calls + (_ranks() > 1)), path)
        return int(os.readlink(path)) if os.path.islink(path) else 0

    def _stop(self) -> NoReturn:
        """At once, since the program's own clean-up may take long."""
        notes.add(self._orders.folder, notes.Stopped(self._calls))
        self._close_recording()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        # A rank that left early would make the others' last collective fail.
        Path(self._orders.path(f"{os.getpid()}.stopped")).touch()
        deadline = time.monotonic() + _LONGEST_WAIT
        while len(list(Path(self._orders.folder).glob("*.stopped"))) < _ranks() and time.monotonic() < deadline:
            time.sleep(0.02)
        for worker in multiprocessing.active_children():
            worker.kill()
        os._exit(0)


def _ranks() -> int:
    distributed = torch.distributed
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1
