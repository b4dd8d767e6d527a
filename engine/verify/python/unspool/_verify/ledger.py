"""Counts the calls of one process by what came of them, and stores each thing that is to be said once."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from unspool._verify.comparison import Comparison
from unspool._verify.graphs.graph import Graph
from unspool._verify.recording import Recording

_MOST_NOTES = 1000
_COUNTS = ("calls", "agreed", "explained", "partly_compared", "wrong", "not_compared", "exports")


@dataclass(eq=False)
class Entry:
    """One checked call."""

    function: str
    number: int
    graphs: dict[Graph, None] = field(default_factory=dict)
    caller: int = 0
    is_wrong: bool = False
    #: Whether anything of it was compared.
    is_compared: bool = False
    #: What is still to come, such as a backward.
    waiting: set[object] = field(default_factory=set)
    said: set[object] = field(default_factory=set)
    judgements: set[str] = field(default_factory=set)
    counted_as: str = ""

    def standing(self) -> str:
        if self.is_wrong:
            return "wrong"
        if not self.is_compared:
            return "not_compared"
        if self.waiting or self.judgements & {"partly_compared", "second_compile"}:
            return "partly_compared"
        return "explained" if self.judgements else "agreed"


class Ledger:
    def __init__(self, recording: Recording) -> None:
        self.counts: Counter[str] = Counter()
        self._recording = recording
        self._stored: dict[object, Comparison] = {}

    def count(self, entry: Entry) -> None:
        """Again whenever its standing may have changed."""
        self.counts[entry.counted_as] -= 1
        entry.counted_as = entry.standing()
        self.counts[entry.counted_as] += 1
        self.store_counts()

    def store_counts(self) -> None:
        for name in _COUNTS:
            self._recording.store_count(name, self.counts[name])

    def known(self, key: object) -> Comparison | None:
        return self._stored.get(key)

    def add_note(self, entry: Entry, note: Comparison) -> None:
        entry.judgements.add(note.judgement)
        if not entry.is_compared and note.judgement == "partly_compared":
            note.judgement = "not_compared"
        if not entry.is_wrong:
            by_lines = note.location.eager_lines
            self.add(
                entry,
                note,
                by_lines or (entry.function, note.judgement, note.hindrance, note.difference.subject),
                next(iter(entry.graphs)),
            )

    def add(self, entry: Entry, comparison: Comparison, key: object, graph: Graph) -> bool:
        comparison.compile, comparison.backend = graph.compile_id, graph.backend.name
        return self.store_once(entry, comparison, key)

    def store_once(self, entry: Entry, comparison: Comparison, key: object) -> bool:
        """Says whether it is the first of its key."""
        if key in entry.said:
            return False
        entry.said.add(key)
        if (known := self._stored.get(key)) is not None:
            known.count += 1
            self._recording.store(known)
            return False
        if len(self._stored) >= _MOST_NOTES * (2 if comparison.judgement == "wrong" else 1):
            return False
        self._stored[key] = comparison
        comparison.number, comparison.function, comparison.call = len(self._stored), entry.function, entry.number
        comparison.caller = entry.caller
        self._recording.store(comparison)
        return True
