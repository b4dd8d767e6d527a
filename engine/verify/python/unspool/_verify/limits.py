"""How much memory and time a check may take before the program would feel it."""

from __future__ import annotations

import contextlib
import math
import resource
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from unspool._verify.comparison import Hindered

#: Less than this is not worth asking about.
_SMALL = 8 << 20


def _fields(path: Path, unit: int) -> dict[str, int]:
    rows = (line.replace(":", " ").split() for line in path.read_text().splitlines())
    return {row[0]: int(row[1]) * unit for row in rows if len(row) > 1 and row[1].isdigit()}


def _room_in_cgroups() -> Iterator[int]:
    root = Path("/sys/fs/cgroup")
    own = root / Path("/proc/self/cgroup").read_text().splitlines()[-1].split(":", 2)[2].lstrip("/")
    places = [(each, "memory.max", "anon") for each in (own, *own.parents) if each.is_relative_to(root)]
    for folder, limit, used in [*places, (root / "memory", "memory.limit_in_bytes", "total_rss")]:
        with contextlib.suppress(OSError, ValueError, KeyError):
            yield int((folder / limit).read_text()) - _fields(folder / "memory.stat", 1)[used]


def _room_on_host() -> int:
    rooms = [_fields(Path("/proc/meminfo"), 1024)["MemAvailable"], *_room_in_cgroups()]
    status = _fields(Path("/proc/self/status"), 1024)
    for limit, used in ((resource.RLIMIT_DATA, "VmData"), (resource.RLIMIT_AS, "VmSize")):
        if (most := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            rooms.append(most - status[used])
    return min(rooms)


def has_room(size: int, device: torch.device) -> bool:
    if size < _SMALL:
        return True
    if device.type != "cuda":
        return size < _room_on_host()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return size < torch.cuda.mem_get_info(device)[0] + cached


def require_room(size: int, device: torch.device) -> None:
    """On the host, running out does not raise: the system kills a process."""
    if not has_room(size, device):
        raise Hindered("memory")


def has_other_ranks() -> bool:
    distributed = torch.distributed
    return distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1


def _shortest_timeout() -> float:
    timeouts = [600.0]
    for group in list(torch.distributed.distributed_c10d._world.pg_map):
        for device in group._device_types:
            with contextlib.suppress(AttributeError, RuntimeError):
                timeouts.append(group._get_backend(device).options._timeout.total_seconds())
    return min(timeouts)


def deadline_after(share: float = 1 / 8) -> float:
    """After that share of the time for which other ranks would wait for this one. Never, if there are none."""
    return time.monotonic() + _shortest_timeout() * share if has_other_ranks() else math.inf


def require_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise Hindered("time")
