"""Reports and baselines, of a recording or of a job's folder."""

from __future__ import annotations

from unspool import _native
from unspool._answers import Answer, parse
from unspool._reading import AnyPath, Recording


class BaselineChanges(Answer):
    passed: bool
    new: list[Answer]
    worse: list[Answer]
    no_longer_compiled: list[Answer]
    more_breaks: list[Answer]
    mended: list[Answer]


def _path_of(source: Recording | AnyPath) -> AnyPath:
    return source._input.path if isinstance(source, Recording) else source


def report(source: Recording | AnyPath, path: AnyPath = "report.html", *, force: bool = False) -> None:
    """Writes one HTML page that needs nothing but a browser.

    Only `force` replaces a file that unspool did not write, or that has been changed.
    """
    _native.write_report(_path_of(source), path, force)


def write_baseline(source: Recording | AnyPath, path: AnyPath, *, force: bool = False) -> None:
    """Writes the findings, and the functions that were compiled, for `check_baseline`."""
    _native.write_baseline(_path_of(source), path, force)


def check_baseline(source: Recording | AnyPath, path: AnyPath) -> BaselineChanges:
    """What is new, worse, mended or no longer compiled since a baseline was written."""
    return parse(BaselineChanges, _native.check_baseline(_path_of(source), path))
