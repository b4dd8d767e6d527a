"""What one run of the program is to do. The command writes it into the run's folder, and the program reads it there."""

from __future__ import annotations

import os
import pickle
from dataclasses import dataclass, field

#: For `Setup.calls`.
UNTIL_SETTLED, TO_THE_END = 0, -1


@dataclass(frozen=True)
class Setup:
    """Only runs that have the same one can be compared."""

    #: The program is stopped after this many calls.
    calls: int = UNTIL_SETTLED
    #: Functions whose calls are noted even where they are not compiled, since an edit has moved the boundary.
    anchors: frozenset[str] = frozenset()
    #: Each call gets the inputs that it had in the run of this folder, since they vary from run to run.
    pinned_to: str = ""


@dataclass(frozen=True)
class Manner:
    """How a run computes."""

    #: Nothing is compiled.
    eager: bool = False
    #: aot_eager stands in for Inductor.
    quick: bool = False
    #: The seed and the strength with which an eager run rounds another way.
    jitter: tuple[int, int] | None = None
    #: It stores each call's inputs, for `Setup.pinned_to`.
    keeps_inputs: bool = False
    #: An exported module is run on the inputs that it was checked with in the run of this folder.
    examples_from: str = ""
    #: Tells a second run from the first.
    take: int = 1


@dataclass
class Orders:
    folder: str
    setup: Setup = Setup()
    manner: Manner = Manner()
    #: The bytes that stand in for each edited file, by its real path.
    sources: dict[str, bytes] = field(default_factory=dict)
    #: The same for files that no import reads. They are written into the private copy.
    files: dict[str, bytes] = field(default_factory=dict)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def write(self) -> None:
        with open(self.path("orders"), "wb") as file:
            pickle.dump(self, file)

    @staticmethod
    def read(folder: str) -> Orders:
        with open(os.path.join(folder, "orders"), "rb") as file:
            orders: Orders = pickle.load(file)
        return orders
