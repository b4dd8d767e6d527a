"""Lets a sealed child run a backward on the CPU.

Once autograd has threads for devices, PyTorch sets a private flag in every forked child, and refuses all backward
passes there. One on the CPU does not use those threads. Builds for CUDA start them even on a machine without a GPU. The
flag has no name outside its file, so it is found by experiment, in a child: it is the byte that the fork has set, and
whose clearing lets a backward run. It is only ever written in a child. If it is not found, gradients go uncompared
there.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from pathlib import Path

import torch

_LARGEST_SEGMENT = 32 << 20
_MOST_CANDIDATES = 64


def _static_memory() -> dict[int, bytes]:
    """That of PyTorch's library, by address. What starts as zero lies just after the last mapping of the file."""
    segments, end_of_file = {}, 0
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        start, end = (int(each, 16) for each in line.split()[0].split("-"))
        is_librarys = "libtorch_cpu" in line
        if line.split()[1] == "rw-p" and (is_librarys or start == end_of_file):
            segments[start] = ctypes.string_at(start, min(end - start, _LARGEST_SEGMENT))
        end_of_file = end if is_librarys else 0
    return segments


def _runs_backward() -> bool:
    try:
        with torch.inference_mode(False), torch.enable_grad():
            leaf = torch.ones((), requires_grad=True, device="cpu")
            torch.autograd.grad(leaf + 1, leaf)
    except RuntimeError:
        return False
    return True


def _search(before: dict[int, bytes]) -> int:
    pairs = [(start, was, ctypes.string_at(start, len(was))) for start, was in before.items()]
    if _runs_backward():
        return 0
    for start, *both in pairs:
        was, now = (torch.frombuffer(bytearray(each), dtype=torch.uint8) for each in both)
        for offset in ((was == 0) & (now == 1)).nonzero()[:_MOST_CANDIDATES, 0].tolist():
            flag = ctypes.c_uint8.from_address(start + offset)
            flag.value = 0
            if _runs_backward():
                return int(start + offset)
            flag.value = 1
    return 0


class Refusal:
    def __init__(self) -> None:
        self._address = 0
        self._threads = 0

    def look_for(self, in_child: Callable[[Callable[[], int]], int]) -> None:
        """Until it is found, this looks again whenever the number of threads has changed."""
        if not self._address and (threads := len(os.listdir("/proc/self/task"))) != self._threads:
            self._threads, before = threads, _static_memory()
            self._address = in_child(lambda: _search(before))

    def lift(self) -> None:
        if self._address:
            ctypes.c_uint8.from_address(self._address).value = 0
