"""The user's lines that a run goes through. Where eager's are not those that Dynamo traced, a branch has gone stale."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from torch._dynamo.eval_frame import skip_code
from unspool._verify.owners import is_users_file

Line = tuple[str, int]

_MOST_LINES = 2000


def is_users_source(path: str) -> bool:
    return is_users_file(path) and not path.startswith("<")


def users_line() -> Line | None:
    """The innermost one that is running."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not is_users_source(frame.f_code.co_filename):
        frame = frame.f_back
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)


@contextlib.contextmanager
def lines_run(is_wanted: Callable[[str], bool]) -> Iterator[dict[Line, int]]:
    """Each with the line before it in its frame, or 0. Dynamo would trace an `is_wanted` that is written in Python."""
    lines: dict[Line, int] = {}
    last: dict[int, int] = {}

    def follow(frame: FrameType, event: str, _: Any) -> Any:
        path = frame.f_code.co_filename
        if event == "call":
            last[id(frame)] = 0
            return follow if is_wanted(path) else None
        if event == "line":
            lines.setdefault((path, frame.f_lineno), last.get(id(frame), 0))
            last[id(frame)] = frame.f_lineno
        return follow

    skip_code(follow.__code__)
    outer = sys.gettrace()
    sys.settrace(follow)
    try:
        yield lines
    finally:
        sys.settrace(outer)


def listed(eager: dict[Line, int], compiled: dict[Line, int], lost: list[Line]) -> str:
    """As `Comparison::eager_lines` has them. Empty if there are too many, since a part would mislead."""
    if len(eager) > _MOST_LINES or any("\n" in path for path, _ in eager):
        return ""
    first_lost = next((each for each in lost if each in eager and each not in compiled), None)
    rows = []
    for line, before in eager.items():
        kind = "lost" if line == first_lost else "shared" if line in compiled else "own"
        rows.append(f"{kind} {line[1]} {before} {line[0]}")
    return "\n".join(rows)
