"""What comes of comparing one call. recorder/format/comparisons.h says what each field and word means."""

from __future__ import annotations

import contextlib
import os
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

Judgement = Literal["wrong", "rounding", "tie", "second_compile", "not_compared", "partly_compared", "branch"]
Role = Literal["unknown", "result", "write", "state", "gradient"]
Mismatch = Literal[
    "unknown", "elements", "shape", "dtype", "device", "aliasing", "presence", "value", "failure", "retained"
]
Narrowing = Literal["none", "fewest", "out_of_time", "departure", "only_live"]
Hindrance = Literal[
    "none",
    "own_draws",
    "cuda_graphs",
    "other_draws",
    "unrepeatable",
    "eager_raised",
    "no_gradients",
    "distributed",
    "tensor_kind",
    "transform",
    "too_much_state",
    "memory",
    "own_fault",
    "not_isolated",
    "outside_sample",
    "opaque",
    "unseen_value",
    "unseen_backward",
    "tie",
    "time",
    "no_runtime",
    "model_changed",
]


class Hindered(BaseException):
    """Something cannot be compared. It is no Exception, since it must get past the program's own handlers."""

    def __init__(self, hindrance: Hindrance, detail: str = "") -> None:
        super().__init__(hindrance, detail)
        self.hindrance: Hindrance = hindrance
        self.detail = detail


@dataclass
class Difference:
    role: Role = "unknown"
    mismatch: Mismatch = "unknown"
    subject: str = ""
    eager: str = ""
    compiled: str = ""
    dtype: str = ""
    wrong: int = 0
    elements: int = 0
    index: str = ""
    first_nan: str = ""


@dataclass
class Location:
    stage: str = ""
    narrowing: Narrowing = "none"
    change: str = ""
    graph: int = 0
    nodes: str = ""
    operations: int = 0
    constant: str = ""
    eager_operand: str = ""
    eager_lines: str = ""
    script: str = ""
    data: bytes = b""


@dataclass
class Comparison:
    judgement: Judgement
    hindrance: Hindrance = "none"
    detail: str = ""
    difference: Difference = field(default_factory=Difference)
    others: int = 0
    closer: str = ""
    backend: str = ""
    location: Location = field(default_factory=Location)
    number: int = 0
    compile: int = 0
    caller: int = 0
    function: str = ""
    call: int = 0
    count: int = 1


def left_out(part: str, why: Hindered) -> Comparison:
    return Comparison("partly_compared", why.hindrance, why.detail, Difference(subject=part))


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch has a class for it only on a GPU."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return type(error) is RuntimeError and any(each in str(error) for each in ("t allocate memory", "bad_alloc"))


def hindrance_of(error: BaseException, otherwise: Hindrance = "own_fault") -> Hindered:
    """It has the error's class and not its message, which may hold the program's data. Nor has it any frames."""
    if isinstance(error, Hindered):
        return Hindered(error.hindrance, error.detail)
    if os.environ.get("UNSPOOL_LOG"):
        traceback.print_exception(error)
    return Hindered("memory") if is_out_of_memory(error) else Hindered(otherwise, type(error).__name__)


@contextlib.contextmanager
def keeping_own_trouble() -> Iterator[None]:
    """For bookkeeping, whose failure must not reach the program."""
    try:
        yield
    except (Exception, Hindered) as error:
        hindrance_of(error)
