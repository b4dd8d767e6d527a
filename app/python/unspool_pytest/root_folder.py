"""pytest looks for its settings before it knows a plugin's options, and takes their values for paths of tests."""

from __future__ import annotations

import itertools
import os
from pathlib import Path

import pytest

_OPTIONS = ("--unspool-baseline", "--unspool-write-baseline", "--unspool-output")
#: The files that pytest takes its settings from, if they hold this text.
_SETTINGS = {
    **dict.fromkeys(["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"], b""),
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}


def _folder_of_settings(start: Path) -> Path | None:
    for folder, (name, text) in itertools.product([start, *start.parents], _SETTINGS.items()):
        if os.path.isfile(folder / name) and text in (folder / name).read_bytes():
            return folder
    return None


def refuse_misled_root(config: pytest.Config, words: list[str]) -> None:
    """Refuses `--option PATH` if that path has changed which settings pytest uses."""
    here = config.invocation_params.dir
    given = [
        (option, value)
        for option, value in itertools.pairwise(words)
        if option in _OPTIONS and os.path.exists(here / value)
    ]
    if not given or config.known_args_namespace.inifilename:
        return
    tests = [os.path.abspath(here / each.partition("::")[0]) for each in config.known_args_namespace.file_or_dir]
    tests = [each for each in tests if os.path.exists(each)] or [str(here)]
    wanted = next(filter(None, (_folder_of_settings(Path(each)) for each in [os.path.commonpath(tests), *tests])), None)
    used = _folder_of_settings(config.inipath.parent) if config.inipath else None
    if used != wanted:
        forms = " ".join(f"{option}={value}" for option, value in given)
        raise pytest.UsageError(f"unspool: write {forms}, with '='. Otherwise pytest looks for its settings there.")
