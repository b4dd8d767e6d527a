"""Gives a process a private copy of every file, and no network but its own loopback.

It guards against a program's ordinary effects, and not against one that tries to get out. As a script, it imports
nothing of unspool's: `sandbox.py SETTINGS COMMAND...`
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import itertools
import json
import os
import re
import shutil
import signal
import socket
import stat
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

_MOUNTS, _HOST_NAME, _IPC, _USERS, _PROCESSES, _NETWORK = (1 << bit for bit in (17, 26, 27, 28, 29, 30))
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 1 << 12, 1 << 14, 1 << 18
_KEPT_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_SET_DEATH_SIGNAL = 1
#: A file that lies beside a mount point cannot be overlaid. Up to this size it is copied, and above it read-only.
_LARGEST_COPY = 8 << 20
NOT_AVAILABLE = 97

_libc = ctypes.CDLL(None, use_errno=True)


class Sandbox(NamedTuple):
    #: The one folder that is not copied. It holds `layers`.
    shared: str
    #: An empty folder, which takes all that is written.
    layers: str
    network: bool
    #: Places where the program is likely to write.
    places: list[str]


def _check(status: int, what: str) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    words = [os.fsencode(each) or None for each in (source, target, kind, options)]
    _check(_libc.mount(*words[:3], ctypes.c_ulong(flags), words[3]), f"mounting {kind or source}")


def _unshare(kinds: int) -> None:
    """Without the right to, it first becomes the owner of a user namespace, under its own name."""
    if _libc.unshare(kinds) == 0:
        return
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(kinds | _USERS), "making a namespace")
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


def _mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        escaped = [line.split()[4] for line in file]
    return [os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), each)) for each in escaped]


@contextlib.contextmanager
def _named(path: str) -> Iterator[str]:
    """A name for it without the commas and colons that divide a mount's options."""
    handle = os.open(path, os.O_PATH)
    try:
        yield f"/proc/self/fd/{handle}"
    finally:
        os.close(handle)


class _Copy:
    """A tree like the real one, made of overlays. An overlay cannot take in a mount point, so it goes round each."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._mounts = [each for each in _mount_points() if not _is_under(each, sandbox.shared)]
        self._numbers = itertools.count()
        self._marks = "" if os.geteuid() == 0 and _is_real_root() else ",userxattr"
        self.root = f"{sandbox.layers}/root"
        os.mkdir(self.root)
        _mount("tmpfs", self.root, "tmpfs", options="mode=755")
        self._choose_store()

    def _choose_store(self) -> None:
        """Some file systems cannot take an overlay's writes, and then memory does."""
        self._store = f"{self._sandbox.layers}/store"
        os.mkdir(self._store)
        os.mkdir(trial := f"{self._sandbox.layers}/empty")
        try:
            self._overlay(trial, trial)
        except OSError:
            _mount("tmpfs", self._store, "tmpfs")
            self._overlay(trial, trial)

    def _overlay(self, folder: str, target: str) -> None:
        upper, work = (f"{self._store}/{next(self._numbers)}" for _ in range(2))
        os.mkdir(work)
        # A user namespace cannot copy a folder of another user's, so those that lead to a write are made now.
        inner = [each[len(folder) :] for each in self._sandbox.places if _is_under(each, folder)]
        for each in sorted({"", *inner}):
            os.makedirs(upper + each, exist_ok=True)
            os.chmod(upper + each, stat.S_IMODE(os.stat(folder + each).st_mode) | stat.S_IRWXU)
        with _named(folder) as below, _named(upper) as above, _named(work) as beside:
            options = f"lowerdir={below},upperdir={above},workdir={beside},volatile{self._marks}"
            _mount("overlay", target, "overlay", options=options)

    def _read_only(self, path: str) -> None:
        _mount(path, self.root + path, flags=_BIND)
        _mount("", self.root + path, flags=_REMOUNT | _BIND | _READ_ONLY | os.statvfs(path).f_flag & _KEPT_FLAGS)

    def add(self, path: str) -> None:
        status, target = os.lstat(path), self.root + path
        if stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(path), target)
        elif stat.S_ISDIR(status.st_mode):
            os.makedirs(target, exist_ok=True)
            self._add_folder(path)
        elif stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_COPY:
            shutil.copy2(path, target)
        elif stat.S_ISREG(status.st_mode):
            open(target, "x").close()
            self._read_only(path)

    def _add_folder(self, path: str) -> None:
        if path in ("/dev", "/proc", "/sys"):
            _mount(path, self.root + path, flags=_BIND | _RECURSIVE)
        elif any(_is_under(each, path) and each != path for each in self._mounts):
            for name in os.listdir(path):
                with contextlib.suppress(PermissionError, FileNotFoundError):
                    self.add(os.path.join(path, name))
        else:
            try:
                self._overlay(path, self.root + path)
            except OSError:  # FAT, for one, cannot lie under an overlay
                self._read_only(path)

    def build(self) -> None:
        self.add("/")
        if os.path.isdir("/dev/shm") and not os.path.islink("/dev/shm"):
            self._overlay("/dev/shm", f"{self.root}/dev/shm")
        _mount(self._sandbox.shared, self.root + self._sandbox.shared, flags=_BIND)


def _is_real_root() -> bool:
    with open("/proc/self/uid_map") as file:
        return file.read().split() == ["0", "0", str(2**32 - 1)]


def _cut_network() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    socket.sethostname("localhost")  # ranks look for each other under this name


def die_with_parent() -> None:
    _libc.prctl(_SET_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))


def _end_as(child: int) -> NoReturn:
    while (ended := os.wait())[0] != child:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)


def _enter(sandbox: Sandbox, own_processes: bool) -> int:
    folder = os.getcwd()
    _unshare(_MOUNTS | _IPC | _PROCESSES * own_processes | (0 if sandbox.network else _NETWORK | _HOST_NAME))
    _mount("", "/", flags=_RECURSIVE | _PRIVATE)
    die_with_parent()
    if not sandbox.network:
        _cut_network()
    real_root = os.open("/", os.O_PATH)
    copy = _Copy(sandbox)
    copy.build()
    os.chdir(copy.root)
    if own_processes:
        # At a fork, LLVM's OpenMP notes the new process's id there, and crashes on a note that /proc cannot explain.
        if os.path.isdir("/dev/shm"):
            _mount("tmpfs", "/dev/shm", "tmpfs")
        if first := os.fork():
            _end_as(first)
        die_with_parent()
        _mount("proc", "proc", "proc")
    os.chroot(".")
    os.chdir(folder)
    # When the first process of the namespace ends, so do all that the program left behind.
    if own_processes and (program := os.fork()):
        _end_as(program)
    return real_root


def enter(sandbox: Sandbox) -> None:
    """It returns in a descendant of the caller, which must have one thread. The caller ends as that does."""
    os.close(_enter(sandbox, own_processes=True))


@contextlib.contextmanager
def visiting(sandbox: Sandbox) -> Iterator[None]:
    """For a process whose forks will each `enter` a sandbox of their own."""
    real_root = _enter(sandbox, own_processes=False)
    folder = os.getcwd()
    yield
    os.fchdir(real_root)
    os.chroot(".")
    os.chdir(folder)
    os.close(real_root)


def main() -> None:
    settings, *command = sys.argv[1:]
    try:
        enter(Sandbox(*json.loads(settings)))
    except OSError as error:
        print(error.strerror, file=sys.stderr)
        sys.exit(NOT_AVAILABLE)
    for each in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a command would inherit that
        signal.signal(each, signal.SIG_DFL)
    if command:
        os.execvp(command[0], command)


if __name__ == "__main__":
    main()
