"""`unspool fix` on the command line. app/cli/fix.cpp has read the options."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import signal
import sys
import warnings
from typing import Any

from unspool._fix.progress import Progress
from unspool._fix.session import Options, fix
from unspool._fix.summary_text import text_of
from unspool._native import Error

_BAD_INPUT = 2


def _terminate(number: int, _frame: object) -> None:
    """So that the runs are ended, and what they wrote is removed."""
    sys.exit(128 + number)


def run(command: list[bytes], program: list[bytes], as_json: bool, **given: Any) -> int:
    progress = Progress(is_silent=False)
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _terminate)
    try:
        if importlib.util.find_spec("torch") is None:
            raise Error(f"fix needs PyTorch, and {sys.executable} has none")
        warnings.simplefilter("ignore")  # those of importing PyTorch, which the program will meet itself
        given |= {name: os.fsdecode(given[name]) for name in ("output", "patch")}
        options = Options(list(map(os.fsdecode, command)), list(map(os.fsdecode, program)), **given)
        document = fix(options, progress)
    except Error as error:
        progress.tell(str(error))
        return _BAD_INPUT
    except KeyboardInterrupt:
        progress.tell("interrupted before anything was proved")
        return _BAD_INPUT
    if as_json:
        print(json.dumps(document, indent=2))
    else:
        again = ["--calls", str(options.calls)] * bool(options.calls) + ["--allow-network"] * options.allow_network
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        width = max(40, min(120, shutil.get_terminal_size((120, 0)).columns))
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        print(text_of(document, [*again, *options.program], width, colour), end="")
    if document["refusal"]:
        progress.tell(document["refusal"])
    return int(document["status"])
