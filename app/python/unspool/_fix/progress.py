"""One line on the terminal that says what is being tried."""

from __future__ import annotations

import os
import sys
import time

from unspool._fix.text.terminal import harmless


class Progress:
    def __init__(self, is_silent: bool) -> None:
        self._is_silent = is_silent
        self._is_live = not is_silent and sys.stderr.isatty()
        self._start = time.monotonic()

    def update(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        line = harmless(f"unspool: {minutes}:{seconds:02} {text}")
        if os.environ.get("UNSPOOL_LOG"):
            print(line, file=sys.stderr)
        elif self._is_live:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r{line[: width - 1]}\x1b[K", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._is_live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def tell(self, text: str) -> None:
        self.clear()
        if not self._is_silent:
            print(harmless(f"unspool: {text}"), file=sys.stderr, flush=True)
