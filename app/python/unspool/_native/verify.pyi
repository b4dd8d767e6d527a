from collections.abc import Callable
from typing import Any, TypeVar

from unspool._native import Recorder
from unspool._verify.comparison import Comparison
from unspool._verify.exports.report import Fault, Trial
from unspool._verify.exports.storing import Subject

_T = TypeVar("_T")

def position(recorder: Recorder, /) -> tuple[int, int]:
    """The ids of the compile and the graph that this thread is tracing, or zeros."""

def next_compile(recorder: Recorder, /) -> int: ...
def store_caller(recorder: Recorder, /) -> int: ...
def store_count(recorder: Recorder, name: str, count: int, /) -> None: ...
def store_comparison(recorder: Recorder, comparison: Comparison, /) -> None:
    """It replaces an earlier one of the same compile and number."""

def store_fault(recorder: Recorder, comparison: Comparison, data: bytes, /) -> None:
    """Stores a wrong result as a problem, with the tensors that were kept for it."""

def store_export_trial(
    recorder: Recorder, part: int, subject: Subject, trial: Trial, sizes: str, caller: int, comparison: int, /
) -> None: ...
def store_export_comparison(recorder: Recorder, comparison: int, subject: Subject, fault: Fault | None, /) -> None: ...

class Hook:
    """While it lives, `begin` hears of each call of the owner's function, and adds no frame to it.

    It is given the arguments and the keywords. What it returns, unless None, is given the result, or None if it raised.
    """

    def __init__(
        self, owner: object, name: str, begin: Callable[[Any, Any], Callable[[Any], None] | None], /
    ) -> None: ...

def encoded(comparison: Comparison, /) -> bytes:
    """As app/cli/verify_witness.h reads it."""

NOT_SEALED: int

def fork_sealed(kept: list[int], /) -> int:
    """engine/verify/isolation.h says what the child can do. The caller must hold the import lock."""

def end_child(child: int, /) -> None: ...
def unwatched(function: Callable[[], _T], /) -> _T:
    """Calls it, and records nothing of what PyTorch does meanwhile on this thread."""
