from collections.abc import Callable
from typing import TypeVar

from unspool._native import Recorder
from unspool._verify.comparison import Comparison

_T = TypeVar("_T")

def position(recorder: Recorder, /) -> tuple[int, int]:
    """The ids of the compile and the graph that this thread is tracing, or zeros."""

def store_caller(recorder: Recorder, /) -> int: ...
def store_count(recorder: Recorder, name: str, count: int, /) -> None: ...
def store_comparison(recorder: Recorder, comparison: Comparison, /) -> None:
    """It replaces an earlier one of the same compile and number."""

def store_fault(recorder: Recorder, comparison: Comparison, data: bytes, /) -> None:
    """Stores a wrong result as a problem, with the tensors that were kept for it."""

def encoded(comparison: Comparison, /) -> bytes:
    """As app/cli/verify_witness.h reads it."""

NOT_SEALED: int

def fork_sealed(kept: list[int], /) -> int:
    """engine/verify/isolation.h says what the child can do. The caller must hold the import lock."""

def end_child(child: int, /) -> None: ...
def unwatched(function: Callable[[], _T], /) -> _T:
    """Calls it, and records nothing of what PyTorch does meanwhile on this thread."""
