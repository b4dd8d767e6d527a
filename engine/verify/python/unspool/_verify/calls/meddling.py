"""Changes what a run in a sealed child is told by the clock and by `is_compiling`, to see what depends on those."""

from __future__ import annotations

import datetime
import sys
import time
from types import FrameType
from typing import Any

import torch
from torch._dynamo.eval_frame import skip_code
from unspool._verify.calls.lines import Line
from unspool._verify.owners import is_users_file

_DELAY = 0.5
_MOST_DELAYS = 3

#: The lines that have been told that they are being compiled.
asking: dict[Line, None] = {}


def delay_clocks() -> None:
    """Time passes before the user's first few readings of a clock, as it does while compiling."""
    delays = iter(range(_MOST_DELAYS))

    def notice(frame: FrameType, event: str, function: Any) -> None:
        owner = getattr(function, "__self__", None) if event == "c_call" else None
        is_clock = owner is time or owner is datetime.datetime or owner is datetime.date
        if is_clock and is_users_file(frame.f_code.co_filename) and next(delays, None) is not None:
            time.sleep(_DELAY)

    skip_code(notice.__code__)
    sys.setprofile(notice)


def answer() -> bool:
    """PyTorch's own code is told the truth: how that is traced is Dynamo's business."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and (frame.f_code.co_name == "is_compiling" or "typing_ext" in frame.f_code.co_filename):
        frame = frame.f_back
    if frame is None or str(frame.f_globals.get("__name__")).partition(".")[0] == "torch":
        return False
    asking[frame.f_code.co_filename, frame.f_lineno] = None
    return True


def _answering() -> Any:
    return __import__("sys").modules["unspool._verify.calls.meddling"].answer()


def claim_compiling() -> None:
    """The code is replaced, since the program may have imported the functions by name."""
    for each in (torch.compiler.is_compiling, torch.compiler.is_dynamo_compiling):
        each.__code__ = _answering.__code__
