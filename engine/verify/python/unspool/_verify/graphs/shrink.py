"""Finds few items that still show something, by leaving out ever smaller stretches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Shrinker(Generic[T]):
    """`items` is always the fewest so far, so it may be read after `shows` has raised."""

    def __init__(self, items: list[T], shows: Callable[[list[T]], bool]) -> None:
        self.items = items
        self._shows = shows
        self._tried: set[tuple[T, ...]] = set()

    def _try(self, fewer: list[T]) -> bool:
        if not fewer or tuple(fewer) in self._tried:
            return False
        self._tried.add(tuple(fewer))
        if not self._shows(fewer):
            return False
        self.items = fewer
        return True

    def halve(self) -> None:
        """For as long as one half shows it. That is all it takes when the cause is in one place."""
        while len(self.items) > 1:
            middle = len(self.items) // 2
            if not (self._try(self.items[:middle]) or self._try(self.items[middle:])):
                return

    def finish(self) -> None:
        """Until no single item can be left out."""
        size = max(1, len(self.items) // 4)
        while True:
            before = len(self.items)
            for end in range(before, 0, -size):
                self._try(self.items[: max(0, end - size)] + self.items[end:])
            if size == 1 and len(self.items) == before:
                return
            size = max(1, min(size // 2, len(self.items) // 4))
