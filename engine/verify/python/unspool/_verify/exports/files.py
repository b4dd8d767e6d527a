"""Remembers which exported model was written to which file, for when the program loads it again."""

from __future__ import annotations

import io
import os
import zlib
from typing import Any

import torch
from unspool._verify.exports.own_calls import OwnCalls
from unspool._verify.isolation import uses_accelerator
from unspool._verify.limits import has_room

#: Each keeps its module alive.
_MOST_FILES = 4


def _stamp(file: Any) -> object:
    """It changes when the file does. None if there is nothing to go by."""
    if isinstance(file, io.BytesIO):
        with file.getbuffer() as contents:
            return len(contents), zlib.crc32(contents)
    try:
        status = os.stat(file if isinstance(file, (str, os.PathLike)) else file.name)
    except (AttributeError, OSError, TypeError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class Files:
    def __init__(self) -> None:
        self._known: dict[object, OwnCalls] = {}

    def add(self, file: Any, model: OwnCalls) -> None:
        weights = sum(each.nbytes for each in model.form.original.module.parameters())
        if (stamp := _stamp(file)) is None or uses_accelerator() or not has_room(4 * weights, torch.device("cpu")):
            return
        self._known[stamp] = model
        if len(self._known) > _MOST_FILES:
            del self._known[next(iter(self._known))]

    def find(self, file: Any) -> OwnCalls | None:
        return self._known.get(_stamp(file)) if self._known else None
