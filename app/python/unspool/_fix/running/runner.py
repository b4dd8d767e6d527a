"""Starts runs: each in a new process, or forked from one that has imported the program's libraries."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import os
import pickle
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from unspool._fix.inside.server import Preload, Request
from unspool._fix.orders import Manner, Orders, Setup
from unspool._fix.running import sandbox
from unspool._fix.running.run import Run
from unspool._fix.running.sandbox import Sandbox
from unspool._fix.text.edits import Version
from unspool._native import Error

_BOOT = Path(__file__).parents[2] / "_boot"
_GRACE = 3


def _remove(folder: str) -> None:
    """An overlay leaves folders that nobody may enter."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, each) for each in names):
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _end_group(leader: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def _variables(settings: dict[str, str]) -> dict[str, str]:
    """_boot/sitecustomize.py reads them."""
    encoded = b"".join(os.fsencode(f"{name}={value}\0") for name, value in settings.items())
    path = os.pathsep.join(filter(None, [str(_BOOT), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, "PYTHONUNSPOOL": encoded.hex(), "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")}


class _Server:
    def __init__(self, command: list[str], preload: Preload) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                command,
                env=os.environ | _variables({"serve": str(theirs.fileno())}),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        self._answers = self._socket.makefile("rb", buffering=0)
        self._socket.sendall(pickle.dumps(preload))

    def _answer(self, deadline: float) -> int | None:
        seconds = None if math.isinf(deadline) else max(0, deadline - time.monotonic())
        if not select.select([self._socket], [], [], seconds)[0]:
            return None
        if not (line := self._answers.readline()):
            raise ConnectionError("the fork server has ended")
        return int(line)

    def run(self, request: Request, deadline: float) -> int | None:
        self._socket.sendall(pickle.dumps(request))
        if (child := self._answer(deadline)) is None:
            raise ConnectionError("the fork server does not answer")
        try:
            if (status := self._answer(deadline)) is None:
                _end_group(child, signal.SIGKILL)
                self._answer(time.monotonic() + 60)
            return status
        finally:
            _end_group(child, signal.SIGKILL)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._answers.close()
        self._socket.close()


class Runner:
    """All that its runs write is gone once it is closed."""

    def __init__(self, command: list[str], network: bool) -> None:
        self.command, self._network = command, network
        self.is_sandboxed = True
        self.scratch = os.path.realpath(tempfile.mkdtemp(prefix="unspool-fix-"))
        self._numbers = itertools.count(1)
        self._server: _Server | None = None
        self._preloaded: set[str] = set()

    def close(self) -> None:
        self.go_cold()
        _remove(self.scratch)

    def new_folder(self) -> str:
        os.mkdir(folder := os.path.join(self.scratch, str(next(self._numbers))))
        return folder

    def _new_sandbox(self) -> Sandbox | None:
        if not self.is_sandboxed:
            return None
        words = (each.rpartition("=")[2] for each in [*self.command[1:], *os.environ.values()])
        named = (each for each in words if each.startswith(("/", ".")) and os.pathsep not in each)
        places: set[str] = set()
        for each in (".", os.path.expanduser("~"), tempfile.gettempdir(), "/var/tmp", *named):
            path = Path(os.path.realpath(each))
            places.update(str(folder) for folder in (path, *path.parents) if os.path.isdir(folder))
        return Sandbox(self.scratch, self.new_folder(), self._network, sorted(places))

    @contextlib.contextmanager
    def _sandbox(self) -> Iterator[Sandbox | None]:
        made = self._new_sandbox()
        try:
            yield made
        finally:
            if made:
                _remove(made.layers)

    @staticmethod
    def _launcher(made: Sandbox | None) -> list[str]:
        return [sys.executable, "-I", "-S", sandbox.__file__, json.dumps(made)] if made else []

    def why_no_sandbox(self) -> str:
        """Empty if there can be one."""
        with self._sandbox() as made:
            done = subprocess.run(self._launcher(made), capture_output=True, text=True, errors="replace")
        return (done.stderr.strip().rpartition("\n")[2] or "it could not be made") if done.returncode else ""

    @property
    def is_warm(self) -> bool:
        return self._server is not None

    def warm_up(self, modules: dict[str, str], variables: dict[str, str]) -> None:
        """`modules` are the files of the libraries to import."""
        self._preloaded = {os.path.realpath(each) for each in modules.values()}
        self._server = _Server(self.command, Preload(list(modules), variables, self._new_sandbox()))

    def go_cold(self) -> None:
        if self._server is not None:
            self._server.close()
        self._server = None

    def run(self, version: Version, setup: Setup, manner: Manner, seconds: float, fresh: bool = False) -> Run:
        orders = Orders(self.new_folder(), setup, manner)
        for path, source in version.edited.items():
            is_importable = path.endswith(".py") and version.files.on_disk[path] is not None
            (orders.sources if is_importable else orders.files)[path] = source.data
        if orders.files and not self.is_sandboxed:
            raise Error("without a private copy, a patch may only change Python files that exist")
        orders.write()
        os.mkdir(orders.path("recordings"))
        for name in ("stdout", "stderr"):
            Path(orders.path(name)).touch()
        settings = {"trial": orders.folder}
        if not manner.eager:
            settings |= {"output": orders.path("recordings"), "run": os.urandom(8).hex(), "engine": "dynamo"}
        start = time.monotonic()
        with self._sandbox() as made:
            if self._server is None or fresh or self._preloaded & orders.sources.keys():
                status = self._run_fresh(orders, settings, made, seconds)
            else:
                try:
                    request = Request(orders.folder, settings, _variables(settings), made)
                    status = self._server.run(request, start + seconds)
                except ConnectionError:
                    self.go_cold()
                    return self.run(version, setup, manner, seconds)
        return Run(orders.folder, status, time.monotonic() - start)

    def _run_fresh(self, orders: Orders, settings: dict[str, str], made: Sandbox | None, seconds: float) -> int | None:
        with open(orders.path("stdout"), "ab") as stdout, open(orders.path("stderr"), "ab") as stderr:
            process = subprocess.Popen(
                [*self._launcher(made), *self.command],
                env=os.environ | _variables(settings),
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            return process.wait(None if math.isinf(seconds) else seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            _end_group(process.pid, signal.SIGTERM)  # a launcher then ends its ranks
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE)
            _end_group(process.pid, signal.SIGKILL)
            process.wait()
