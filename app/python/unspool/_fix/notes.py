"""What a run leaves for the command. Each process adds to a file of its own, so that a crash loses nothing."""

from __future__ import annotations

import contextlib
import os
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unspool._verify.judging.outcome import Outcome


@dataclass(frozen=True)
class CallName:
    #: The same in every version of the program.
    anchor: str
    number: int
    function: str = field(compare=False)

    def __str__(self) -> str:
        return f"call {self.number} of {self.function}"


@dataclass
class Call:
    name: CallName
    outcome: Outcome
    #: A checksum of its inputs, if they were read.
    inputs: int = 0
    seconds: float = 0
    processor_seconds: float = 0
    compiled_something: bool = False


@dataclass
class Gradient:
    """It reached an input of an earlier call."""

    call: CallName
    outcome: Outcome


@dataclass
class Export:
    name: CallName
    succeeded: bool
    #: How many sizes were declared dynamic.
    dynamic_sizes: int
    #: On how many inputs the exported program agreed with its module, and what makes it unfit.
    compared: int = 0
    fault: str = ""
    #: An input at the edge of its declared sizes that it does not take.
    refusal: str = ""


@dataclass
class Work:
    """So far, in this process."""

    graphs: int = 0
    graph_runs: int = 0
    operations: int = 0
    used_inductor: bool = False


@dataclass
class Compiling:
    """The user's line that called torch.compile or an export."""

    file: str
    line: int


@dataclass
class Surroundings:
    is_first_python: bool
    #: The file of each module, in the order of their imports.
    modules: dict[str, str]
    #: Those that the program set.
    variables: dict[str, str]
    #: Of torch._dynamo.config, those that are switches or numbers.
    settings: dict[str, int]


@dataclass
class Logged:
    line: str


@dataclass
class Loaded:
    """An edited file was run."""

    path: str


@dataclass
class Stopped:
    calls: int


@dataclass
class Refused:
    """Why this program cannot be tried."""

    reason: str


@dataclass
class Offline:
    """The program looked for this host, and had no network."""

    host: str


Note = Call | Gradient | Export | Work | Compiling | Surroundings | Logged | Loaded | Stopped | Refused | Offline


def process_name() -> str:
    """The same in every run."""
    import multiprocessing

    name = multiprocessing.current_process().name
    rank = os.environ.get("RANK", "")
    return " ".join([f"rank {rank}"] * rank.isdigit() + [name.replace("/", "-")] * (name != "MainProcess"))


def add(folder: str, note: Note) -> None:
    data = pickle.dumps((process_name(), note))
    with open(os.path.join(folder, f"{os.getpid()}.notes"), "ab") as file:
        file.write(data)


def read(folder: str) -> Iterator[tuple[str, Note]]:
    """Each with the name of its process."""
    for path in sorted(Path(folder).glob("*.notes"), key=lambda each: int(each.stem)):
        with path.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(file)
