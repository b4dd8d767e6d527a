"""Where comparisons go."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import select
from typing import TYPE_CHECKING

from unspool._native import Recorder, verify
from unspool._verify.comparison import Comparison

if TYPE_CHECKING:
    from unspool._verify.exports.report import Fault, Trial
    from unspool._verify.exports.storing import Subject


class Recording:
    """The witness is the pipe of app/cli/verify_witness.h, as its path and its inode."""

    def __init__(self, recorder: Recorder, witness_path: str = "", witness_inode: int = 0) -> None:
        self._recorder = recorder
        self._witness = witness_path, witness_inode
        self._parts = itertools.count(1)
        recorder.note("verify", "1")

    def position(self) -> tuple[int, int]:
        return verify.position(self._recorder)

    def attach_export(self) -> None:
        self._recorder.attach_export()

    def next_compile(self) -> int:
        return verify.next_compile(self._recorder)

    def store_caller(self) -> int:
        with contextlib.suppress(Exception):
            return verify.store_caller(self._recorder)
        return 0

    def store(self, comparison: Comparison) -> None:
        """Again whenever it changes."""
        if comparison.judgement == "wrong" and comparison.count == 1:
            self._tell_witness(comparison)
        with contextlib.suppress(Exception):  # a forked child opens its file only now, and the disk may be full
            verify.store_comparison(self._recorder, comparison)

    def store_fault(self, comparison: Comparison) -> None:
        """Once for each wrong result, when it has been located."""
        self.store(comparison)
        with contextlib.suppress(Exception):
            verify.store_fault(self._recorder, comparison, comparison.location.data)
        comparison.location.data = b""

    def store_export_trial(self, subject: Subject, trial: Trial, caller: int, comparison: int) -> None:
        sizes = "\n".join(f"{size} {name}" for name, size in trial.sizes.items())
        with contextlib.suppress(Exception):
            verify.store_export_trial(self._recorder, next(self._parts), subject, trial, sizes, caller, comparison)

    def store_export_comparison(self, comparison: Comparison, subject: Subject, fault: Fault | None) -> None:
        with contextlib.suppress(Exception):
            verify.store_export_comparison(self._recorder, comparison.number, subject, fault)

    def _tell_witness(self, comparison: Comparison) -> None:
        """In one write that is short enough not to mix with another process's."""
        path, inode = self._witness
        lines = "\n".join(each for each in comparison.location.eager_lines.split("\n") if each.startswith("blamed"))
        location = dataclasses.replace(comparison.location, script="", nodes="", eager_lines=lines)
        message = verify.encoded(dataclasses.replace(comparison, location=location))
        if len(message) > select.PIPE_BUF:
            message = verify.encoded(Comparison("wrong", number=comparison.number))
        with contextlib.suppress(OSError):
            if os.stat(path).st_ino == inode:
                with open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as pipe:
                    pipe.write(message)

    def store_count(self, name: str, count: int) -> None:
        with contextlib.suppress(Exception):
            verify.store_count(self._recorder, name, count)

    def end_early(self, calls: int) -> None:
        self._recorder.note("calls", str(calls))
        self._recorder.close()
