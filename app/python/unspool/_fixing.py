"""Writes fixes for another program, and proves them."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence

from unspool import _native
from unspool._answers import Fixes, parse

AnyPath = str | os.PathLike[str]


def fix(
    program: AnyPath | Sequence[AnyPath],
    *,
    apply: bool = False,
    unsafe: bool = False,
    patch: AnyPath | None = None,
    calls: int | None = None,
    time_limit: float | None = None,
    allow_network: bool = False,
    yes: bool = False,
    output: AnyPath = "run.unspool",
) -> Fixes:
    """Does what `unspool fix` does, and gives its JSON. `program` is a script, or the words that follow the options."""
    from unspool._fix import session
    from unspool._fix.progress import Progress

    words = [os.fspath(each) for each in ([program] if isinstance(program, (str, os.PathLike)) else program)]
    command = [os.fsdecode(each) for each in _native.command_for(list(map(os.fsencode, words)), sys.executable)]
    paths = os.fspath(output), apply, unsafe, os.fspath(patch or "")
    options = session.Options(command, words, *paths, calls or 0, time_limit or 0, allow_network, yes)
    return parse(Fixes, json.dumps(session.fix(options, Progress(is_silent=True))))
