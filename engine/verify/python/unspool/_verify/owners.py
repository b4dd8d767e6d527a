"""Whose a file or a class is."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig

_NOT_USERS = (sysconfig.get_paths()["stdlib"] + os.sep, os.path.dirname(__file__), "<frozen", "<eval_with_key")
_LIBRARY_FOLDERS = tuple(f"{os.sep}{each}-packages{os.sep}" for each in ("site", "dist"))


def is_users_file(path: str | None) -> bool:
    return bool(path and not path.startswith(_NOT_USERS) and not any(each in path for each in _LIBRARY_FOLDERS))


@functools.lru_cache(maxsize=4096)
def is_users_module(name: str) -> bool:
    package = name.partition(".")[0]
    path = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    if package in ("torch", "unspool"):
        return False
    return package not in sys.stdlib_module_names if path is None else is_users_file(path)
