"""Compares the compiled calls and the exports of this process with eager."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from unspool import _native
from unspool._recording import attach, python_version


@contextlib.contextmanager
def verify(
    path: str | os.PathLike[str] = "run.unspool", *, time_limit: float = 600, keep_data: bool = False
) -> Iterator[None]:
    """Records the block, and compares with eager the calls of whatever is given to `torch.compile` inside it.

    Each model that is exported inside it is compared with its module.
    What was traced before the block is not traced again: call `torch.compiler.reset()` first to have it compared.
    """
    from unspool._verify.recording import Recording
    from unspool._verify.verifier import Options, Verifier

    with contextlib.closing(_native.Recorder(path, None, python_version(), keep_data)) as recorder:
        attach(recorder)
        with contextlib.closing(Verifier(Recording(recorder), Options(time_limit=time_limit, keep_data=keep_data))):
            yield
