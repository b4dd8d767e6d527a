"""Imports the program's libraries once, before the program begins, and forks for each run."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import pickle
from dataclasses import dataclass

from unspool._fix.running import sandbox


@dataclass
class Preload:
    modules: list[str]
    #: What the program sets, which a library may read as it is imported.
    variables: dict[str, str]
    sandbox: sandbox.Sandbox | None


@dataclass
class Request:
    folder: str
    #: In place of those that the server was started with.
    settings: dict[str, str]
    variables: dict[str, str]
    sandbox: sandbox.Sandbox | None


def _import(preload: Preload) -> None:
    before = dict(os.environ)
    os.environ.update(preload.variables)
    for name in preload.modules:
        with contextlib.suppress(Exception, SystemExit):
            importlib.import_module(name)
    for name, value in preload.variables.items():
        if name in before:
            os.environ[name] = before[name]
        elif os.environ.get(name) == value:
            del os.environ[name]


def serve(descriptor: int) -> dict[str, str]:
    """Returns only in a fork, with its settings. The answers to a request are the fork's id, and then its status."""
    with open(descriptor, "rb", closefd=False) as requests, open(descriptor, "wb", buffering=0) as answers:
        preload: Preload = pickle.load(requests)
        sandbox.die_with_parent()
        with sandbox.visiting(preload.sandbox) if preload.sandbox else contextlib.nullcontext():
            _import(preload)
            print(end="", flush=True)
        gc.freeze()
        while True:
            try:
                request: Request = pickle.load(requests)
            except EOFError:
                os._exit(0)
            if not (child := os.fork()):
                break
            answers.write(b"%d\n" % child)
            answers.write(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.setsid()
    sandbox.die_with_parent()
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(stream := os.open(os.path.join(request.folder, name), os.O_WRONLY | os.O_APPEND), number)
        os.close(stream)
    if request.sandbox:
        sandbox.enter(request.sandbox)
    os.environ.update(request.variables)
    return request.settings
