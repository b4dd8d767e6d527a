"""Changes to a program's files, and a version of the program as the changes that made it."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from unspool._fix.text.source import Source
from unspool._native import Error


class Edit(NamedTuple):
    """Puts `text` in place of the characters from `start` to `end`."""

    path: str
    start: int
    end: int
    text: str


class Reach(enum.IntEnum):
    """What a change does about a finding. The search tries the first kind first."""

    REMOVES = 1
    WORKS_ROUND = 2
    STOPGAP = 3


@dataclass(frozen=True)
class Change:
    name: str
    kind: str
    title: str
    edits: tuple[Edit, ...]
    #: What the program would do differently. A safe change has none.
    changes: str = ""
    reach: Reach = Reach.REMOVES
    #: The id of the original's finding that it is for.
    finding: str = ""
    #: Made right after it, and tried with it. Each may later be dropped by itself.
    also: tuple[Change, ...] = ()

    @property
    def short_title(self) -> str:
        names = [each.name for each in (self, *self.also)]
        return f"Set {', '.join(names[:-1])} and {names[-1]}." if self.also else self.title


class Files:
    """Each file as it was when it was first asked for."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}
        #: None for a file that does not exist.
        self.on_disk: dict[str, bytes | None] = {}

    def __getitem__(self, path: str) -> Source:
        if path not in self._sources:
            try:
                with open(path, "rb") as file:
                    self.on_disk[path] = file.read()
            except FileNotFoundError:
                self.on_disk[path] = None
            except OSError as error:
                raise Error(f"cannot read {path}: {error.strerror}") from None
            self._sources[path] = Source.decode(path, self.on_disk[path] or b"")
        return self._sources[path]

    def pretend(self, source: Source) -> None:
        """Takes it for the original, in place of what is on disk."""
        self._sources[source.path] = source

    def pretended(self) -> dict[str, Source]:
        return {path: each for path, each in self._sources.items() if each.data != (self.on_disk[path] or b"")}


def _in_order(edits: Sequence[Edit]) -> list[Edit]:
    """Edits that insert at one place keep their order."""
    return sorted(edits, key=lambda each: (each.path, each.start, each.end))


def overlap(edits: Sequence[Edit]) -> bool:
    ordered = _in_order(edits)
    return any(one.path == two.path and one.end > two.start for one, two in zip(ordered, ordered[1:], strict=False))


def _moved(edits: Sequence[Edit], past: Sequence[Edit], stays_ahead: bool) -> tuple[Edit, ...] | None:
    """The edits, for the text as it is once `past` have been made. None if they touch the same characters."""
    moved = []
    for edit in edits:
        shift = 0
        for other in (each for each in past if each.path == edit.path):
            is_tie = other.start == other.end == edit.start == edit.end
            if other.end <= edit.start and not (is_tie and stays_ahead):
                shift += len(other.text) - (other.end - other.start)
            elif other.start < edit.end:
                return None
        moved.append(edit._replace(start=edit.start + shift, end=edit.end + shift))
    return tuple(moved)


class Version:
    """The program after some changes, each of which was made to the text that the one before left."""

    def __init__(self, files: Files, changes: tuple[Change, ...] = (), before: Version | None = None) -> None:
        self.files, self.changes, self.before = files, changes, before

    @functools.cached_property
    def edited(self) -> dict[str, Source]:
        if self.before is None:
            return self.files.pretended()
        edited = dict(self.before.edited)
        for edit in reversed(_in_order(self.changes[-1].edits)):
            source = edited.get(edit.path) or self.files[edit.path]
            edited[edit.path] = source.with_text(source.text[: edit.start] + edit.text + source.text[edit.end :])
        return edited

    def __getitem__(self, path: str) -> Source:
        return self.edited.get(path) or self.files[path]

    @property
    def is_safe(self) -> bool:
        return not any(each.changes for each in self.changes)

    def history(self) -> list[Version]:
        """From the original to this one."""
        return [*(self.before.history() if self.before else ()), self]

    def then(self, change: Change) -> Version:
        made = Version(self.files, (*self.changes, dataclasses.replace(change, also=())), self)
        for each in change.also:
            made = made.then(dataclasses.replace(each, finding=change.finding))
        return made

    def _undoing(self) -> tuple[Edit, ...]:
        """The edits that take the last change back."""
        assert self.before is not None
        undoing: list[Edit] = []
        shifts: dict[str, int] = {}
        for path, start, end, text in _in_order(self.changes[-1].edits):
            shift = shifts.get(path, 0)
            undoing.append(Edit(path, start + shift, start + shift + len(text), self.before[path].text[start:end]))
            shifts[path] = shift + len(text) - (end - start)
        return tuple(undoing)

    def without(self, index: int) -> Version | None:
        """None if a later change edits what that one wrote."""
        history = self.history()
        version, undoing = history[index], history[index + 1]._undoing()
        for change in self.changes[index + 1 :]:
            edits, rest = _moved(change.edits, undoing, False), _moved(undoing, change.edits, True)
            if edits is None or rest is None:
                return None
            version, undoing = version.then(dataclasses.replace(change, edits=edits)), rest
        return version
