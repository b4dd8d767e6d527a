"""Finds the branches of the model's Python that go another way in one run than in another."""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
from unspool._verify.exports.report import Frame

_TORCH = os.path.dirname(torch.__file__) + os.sep
_UNSPOOL = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_PYTHON = sysconfig.get_paths()["stdlib"] + os.sep

Instruction = tuple[CodeType, int]


def is_models_file(path: str) -> bool:
    """The user's, or a library's."""
    return not path.startswith((_TORCH, _UNSPOOL, "<")) and ("-packages" in path or not path.startswith(_PYTHON))


def frames_down_to(frame: FrameType | None, line: int) -> list[Frame]:
    """From the call of the model, outermost first. The innermost is at that line."""
    frames: list[Frame] = []
    while frame is not None and not frame.f_code.co_filename.startswith(_UNSPOOL):
        if is_models_file(frame.f_code.co_filename):
            frames.append(Frame(frame.f_code.co_filename, frame.f_lineno if frames else line, frame.f_code.co_name))
        frame = frame.f_back
    return frames[::-1]


@contextlib.contextmanager
def stepping(see: Callable[[FrameType, int, int], None]) -> Iterator[None]:
    """Before each instruction of the model's, gives the offset and the line of the one before it in that frame."""
    last: dict[int, tuple[int, int]] = {}

    def follow(frame: FrameType, event: str, _: Any) -> Any:
        if event == "call":
            if not is_models_file(frame.f_code.co_filename):
                return None
            frame.f_trace, frame.f_trace_opcodes = follow, True
            last.pop(id(frame), None)
        elif event == "opcode":
            if id(frame) in last:
                see(frame, *last[id(frame)])
            last[id(frame)] = frame.f_lasti, frame.f_lineno or 0
        return follow

    torch._dynamo.eval_frame.skip_code(follow.__code__)
    sys._getframe().f_trace_opcodes = True  # Python 3.12 gives no such events until some frame has asked
    sys.settrace(follow)
    try:
        yield
    finally:
        sys.settrace(None)


class Fork(NamedTuple):
    frames: list[Frame]
    #: By the clock that was given.
    time: int


def ways_taken(run: Callable[[], object]) -> dict[Instruction, set[int]]:
    """Where each instruction led, up to any exception."""
    ways: defaultdict[Instruction, set[int]] = defaultdict(set)
    with contextlib.suppress(Exception), stepping(lambda frame, at, _: ways[frame.f_code, at].add(frame.f_lasti)):
        run()
    return dict(ways)


def forks_from(ways: dict[Instruction, set[int]], run: Callable[[], object], clock: Callable[[], int]) -> list[Fork]:
    forks: dict[Instruction, Fork] = {}

    def see(frame: FrameType, offset: int, line: int) -> None:
        key = frame.f_code, offset
        if key in ways and frame.f_lasti not in ways[key] and key not in forks:
            forks[key] = Fork(frames_down_to(frame, line), clock())

    with stepping(see):
        run()
    return list(forks.values())
