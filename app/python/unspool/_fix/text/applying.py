"""Writes a version to the user's files: all of them or none, and with a patch that undoes it."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

from unspool._fix.text.edits import Version
from unspool._fix.text.patches import patch_between, shown_path
from unspool._native import Error


def write_new(stem: str, data: bytes) -> str:
    """Writes STEM.patch, or STEM-2.patch if that holds something else, and so on. Gives the name."""
    for name in itertools.chain([f"{stem}.patch"], (f"{stem}-{number}.patch" for number in itertools.count(2))):
        try:
            with open(name, "xb") as file:
                file.write(data)
            break
        except FileExistsError:
            if os.path.isfile(name) and Path(name).read_bytes() == data:
                break
        except OSError as error:
            raise Error(f"cannot write {name}: {error.strerror}") from None
    return name


def _draft(path: str, data: bytes) -> str:
    handle, draft = tempfile.mkstemp(prefix=".unspool-", dir=os.path.dirname(path))
    try:
        with open(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        if os.path.exists(path):
            shutil.copymode(path, draft)
            with contextlib.suppress(PermissionError):
                os.chown(draft, os.stat(path).st_uid, os.stat(path).st_gid)
        else:
            os.umask(mask := os.umask(0))
            os.chmod(draft, 0o666 & ~mask)
    except OSError:
        os.unlink(draft)
        raise
    return draft


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def apply(version: Version, begun: float) -> str:
    """Gives the name of the patch that undoes it. `begun` is when the first run began."""
    original = version.history()[0]
    changed = {path: each.data for path, each in version.edited.items() if each.data != original[path].data}
    for path in changed:
        now = Path(path).read_bytes() if os.path.exists(path) else None
        if now != version.files.on_disk[path] or (now is not None and os.stat(path).st_mtime > begun > 0):
            raise Error(f"{shown_path(path)} has changed since the run, so nothing was applied")
        if now is not None and not os.access(path, os.W_OK):
            raise Error(f"{shown_path(path)} is read-only, so nothing was applied")
    drafts: dict[str, str] = {}
    with _uninterrupted():
        try:
            for path, data in changed.items():
                drafts[path] = _draft(path, data)
            undo = write_new("unspool-undo", patch_between(version, original))
            for path in changed:
                os.replace(drafts[path], path)
                del drafts[path]
        except OSError as error:
            _put_back(version, [each for each in changed if each not in drafts])
            raise Error(f"cannot write {shown_path(path)}: {error.strerror}. Nothing was applied") from None
        finally:
            for draft in drafts.values():
                os.unlink(draft)
    return undo


def _put_back(version: Version, paths: list[str]) -> None:
    for path in paths:
        before = version.files.on_disk[path]
        if before is None:
            Path(path).unlink(missing_ok=True)
        elif Path(path).read_bytes() != before:
            os.replace(_draft(path, before), path)
