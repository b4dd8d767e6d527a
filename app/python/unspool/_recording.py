"""Records the traces of this process."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

from unspool import _native
from unspool._boot.unspool_import_watch import ImportWatch


def python_version() -> str:
    return sys.version.split()[0]


def attach(recorder: _native.Recorder, profile: bool = False, against_eager: bool = False) -> None:
    recorder.attach(str(sys.modules["torch"].__version__))
    if profile or against_eager:
        recorder.profile(against_eager)


@contextlib.contextmanager
def record(
    path: str | os.PathLike[str] = "run.unspool",
    *,
    profile: bool = False,
    against_eager: bool = False,
    keep_data: bool = False,
) -> Iterator[None]:
    """Records every trace inside the block, on any thread.

    What was compiled before the block is not traced again: call `torch.compiler.reset()` first to see it.
    With `profile`, each call of what is compiled inside the block is timed, for `Recording.cost`.
    With `against_eager`, some of those calls also run uncompiled instead, which changes rounding and random draws.
    With `keep_data`, the recording also holds the numbers that came out of tensors, arrays and lists.
    """
    recorder = _native.Recorder(path, None, python_version(), keep_data)
    recorder.attach_native(None)
    with (
        contextlib.closing(recorder),
        contextlib.closing(ImportWatch("torch._dynamo", lambda: attach(recorder, profile, against_eager))),
        contextlib.closing(ImportWatch("torch.export._trace", recorder.attach_export)),
    ):
        yield
