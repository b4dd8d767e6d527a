"""What one run of the program came to."""

from __future__ import annotations

import collections
import functools
import importlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from unspool._answers import Finding, Summary
from unspool._fix import notes
from unspool._native import Error
from unspool._reading import Recording

T = TypeVar("T")
_LAST_LINES = 12


@dataclass
class Run:
    folder: str
    #: None if it ran out of time.
    status: int | None
    seconds: float
    _notes: list[tuple[str, notes.Note]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        importlib.import_module("torch")  # another thread may be in the middle of that
        self._notes = list(notes.read(self.folder))

    def by_process(self, kind: type[T]) -> dict[str, list[T]]:
        found: dict[str, list[T]] = collections.defaultdict(list)
        for process, note in self._notes:
            if isinstance(note, kind):
                found[process].append(note)
        return dict(found)

    def all(self, kind: type[T]) -> list[T]:
        return [note for _, note in self._notes if isinstance(note, kind)]

    @property
    def stopped_at(self) -> int:
        """Zero if it ended by itself."""
        return min((each.calls for each in self.all(notes.Stopped)), default=0)

    @property
    def failed(self) -> bool:
        return self.status != 0 and not self.stopped_at

    @property
    def anchors(self) -> frozenset[str]:
        return frozenset(each.name.anchor for each in self.all(notes.Call))

    @property
    def first_inputs(self) -> dict[str, int]:
        return {process: calls[0].inputs for process, calls in self.by_process(notes.Call).items()}

    @functools.cached_property
    def surroundings(self) -> notes.Surroundings:
        """Of a process that compiled."""
        found = self.by_process(notes.Surroundings)
        working = [found[each][-1] for each in self.by_process(notes.Compiling) if each in found]
        return next(iter(working), notes.Surroundings(False, {}, {}, {}))

    @functools.cached_property
    def recordings(self) -> list[tuple[Recording, Summary]]:
        opened = []
        for path in sorted(Path(self.folder, "recordings").glob("*.unspool")):
            try:
                recording = Recording(path)
                opened.append((recording, recording.summary()))
            except Error:  # its process was killed as it began, so it compiled nothing
                continue
        return sorted(opened, key=lambda each: not each[1].steps)

    @functools.cached_property
    def findings(self) -> list[tuple[Recording, Finding]]:
        """Those that need action, worst first. Ranks have the same ones, which are listed once."""
        found: dict[str, tuple[Recording, Finding]] = {}
        for recording, summary in self.recordings:
            for each in summary.findings:
                if not each.expected and not (self.stopped_at and each.topic == "never_called"):
                    found.setdefault(each.id, (recording, each))
        return list(found.values())

    def _lines(self, name: str) -> list[str]:
        return Path(self.folder, name).read_text(errors="replace").replace(self.folder + os.sep, "").splitlines()

    @property
    def printed(self) -> list[str]:
        return self._lines("stdout")

    @property
    def last_words(self) -> list[str]:
        return [each for each in self._lines("stderr") if each.strip()][-_LAST_LINES:]
