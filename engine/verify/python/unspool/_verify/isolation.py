"""Runs a job in a sealed child process, where it sees the program as it is and can change nothing of it."""

from __future__ import annotations

import _imp
import contextlib
import ctypes
import gc
import os
import pickle
import random
import select
import stat
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor
from unspool._native import verify
from unspool._verify.autograd_fork import Refusal
from unspool._verify.comparison import Hindered, hindrance_of

T = TypeVar("T")

_LOOK_EVERY = 0.1
#: A child that has been asleep for so many seconds waits for a thread or a process that it does not have.
_LONGEST_SLEEP = 2
_LONGEST_SEARCH = 30

#: Whether this process is such a child.
is_sealed = False
#: How many threads PyTorch has in the program. A child computes on one, since the others are gone.
programs_threads = 1
_refusal = Refusal()


def _tensor_from(data: bytearray, dtype: torch.dtype, shape: tuple[int, ...]) -> Tensor:
    return (torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype, device="cpu")).view(shape)


class _Pickler(pickle.Pickler):
    """A tensor goes as its own elements, without the rest of its storage and without a copy."""

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, Tensor):
            return NotImplemented
        dense = obj.detach().resolve_conj().resolve_neg().contiguous()
        memory: Any = (ctypes.c_char * dense.nbytes).from_address(dense.data_ptr()) if dense.nbytes else None
        if memory is None:
            return _tensor_from, (bytearray(), dense.dtype, tuple(dense.shape))
        memory.owner = dense
        return _tensor_from, (pickle.PickleBuffer(memory), dense.dtype, tuple(dense.shape))


class Channel:
    """One end of two pipes."""

    def __init__(self, reading: int, writing: int) -> None:
        self.reading, self.writing = reading, writing

    def send(self, message: object) -> None:
        with open(self.writing, "wb", closefd=False) as file:
            _Pickler(file, protocol=5).dump(message)

    def receive(self) -> Any:
        """The other end must wait for an answer before it sends again, since this may read ahead."""
        with open(self.reading, "rb", closefd=False) as file:
            return pickle.load(file)

    def close(self) -> None:
        os.close(self.reading)
        os.close(self.writing)


def uses_accelerator() -> bool:
    """A forked child cannot use it."""
    modules = (getattr(torch, name, None) for name in ("cuda", "xpu", "mtia", torch._C._get_privateuse1_backend_name()))
    return any(getattr(each, "is_initialized", bool)() for each in modules)


def _refuse_streams(event: str, args: tuple[Any, ...]) -> None:
    """What is read from a named pipe or a terminal is gone for the program."""
    if event == "open" and not isinstance(args[0], int) and os.path.exists(args[0]):
        mode = os.stat(args[0]).st_mode
        if stat.S_ISFIFO(mode) or (stat.S_ISCHR(mode) and not os.fsdecode(args[0]).endswith("random")):
            raise PermissionError(args[0])


def _serve(job: Callable[[Channel], object], channel: Channel, draws: Any) -> NoReturn:
    global is_sealed, programs_threads
    try:
        if not is_sealed:
            is_sealed, programs_threads = True, torch.get_num_threads()
            gc.freeze()  # or a collection would copy every page that holds an object
            sys.dont_write_bytecode = True
            sys.settrace(None)
            sys.setprofile(None)
            torch._dynamo.eval_frame.skip_code(_refuse_streams.__code__)
            sys.addaudithook(_refuse_streams)
        # After every fork, or autograd's threads would race to replace the pool that the fork has broken.
        torch.set_num_threads(1)
        _refusal.lift()
        random.setstate(draws)  # Python seeds it anew in every child
        try:
            answer = verify.unwatched(lambda: job(channel))
        except BaseException as error:
            answer = hindrance_of(error)
        channel.send(answer)
    finally:
        os._exit(0)


class Child:
    """What the job sends, and then what it returns, are the answers."""

    def __init__(self, job: Callable[[Channel], object], kept: Sequence[int] = (), is_searching: bool = False) -> None:
        if uses_accelerator():
            raise Hindered("not_isolated", "a forked process cannot use a GPU")
        if not is_sealed and not is_searching:
            with contextlib.suppress(Hindered):
                _refusal.look_for(_search_in_child)
        (up_read, up_write), (down_read, down_write) = os.pipe(), os.pipe()
        self.channel, theirs = Channel(up_read, down_write), Channel(down_read, up_write)
        #: If it has died: its exit status, or the negative number of the signal.
        self.ending: int | None = None
        self._parent, draws = os.getpid(), random.getstate()
        kept = [*kept, 2] if os.environ.get("UNSPOOL_LOG") else kept  # for the tracebacks of its errors
        _imp.acquire_lock()  # as os.fork does
        self._pid = verify.fork_sealed([down_read, up_write, *kept])
        if self._pid == 0:
            _serve(job, theirs, draws)
        _imp.release_lock()
        theirs.close()
        if self._pid < 0:
            self.channel.close()
            raise Hindered("not_isolated", "the process could not be forked")

    def answer(self, deadline: float) -> Any:
        self._wait(deadline)
        try:
            answer = self.channel.receive()
        except (EOFError, pickle.UnpicklingError):
            self.ending = self._reap()
            is_unsealed = self.ending == verify.NOT_SEALED
            why = "this system cannot seal a process off" if is_unsealed else "a sealed copy of the process died"
            raise Hindered("not_isolated", why) from None
        if isinstance(answer, Hindered):
            raise answer
        return answer

    def _wait(self, deadline: float) -> None:
        waiter = select.poll()
        waiter.register(self.channel.reading, select.POLLIN)
        used, since = None, time.monotonic()
        while not waiter.poll(_LOOK_EVERY * 1000):
            now, used_now = time.monotonic(), self._used_if_asleep()
            if used_now is None or used_now != used:
                used, since = used_now, now
            if now - since > _LONGEST_SLEEP:
                raise Hindered("not_isolated", "it waits for another thread or process")
            if now > deadline:
                raise Hindered("time")

    def _used_if_asleep(self) -> int | None:
        """Its processor time, by the clock that clock_getcpuclockid would give."""
        with contextlib.suppress(OSError), open(f"/proc/{self._pid}/stat", "rb") as file:
            if file.read().rpartition(b") ")[2].startswith(b"S"):
                return time.clock_gettime_ns((~self._pid << 3) | 2)
        return None

    def _reap(self) -> int | None:
        pid, self._pid = self._pid, 0
        # The program may have reaped it, and then its number may be another's.
        with contextlib.suppress(ChildProcessError):
            found, status = os.waitpid(pid, os.WNOHANG)
            if not found:
                verify.end_child(pid)
                status = os.waitpid(pid, 0)[1]
            return os.waitstatus_to_exitcode(status)
        return None

    def close(self) -> None:
        if os.getpid() != self._parent:
            return
        if self._pid:
            self._reap()
        self.channel.close()


def _search_in_child(search: Callable[[], int]) -> int:
    with contextlib.closing(Child(lambda _: search(), is_searching=True)) as child:
        return int(child.answer(time.monotonic() + _LONGEST_SEARCH))


def isolated(job: Callable[[], T], deadline: float, kept: Sequence[int] = ()) -> T:
    """What it returns must be picklable. Whatever it raises comes as `Hindered`."""
    with contextlib.closing(Child(lambda _: job(), kept)) as child:
        answer: T = child.answer(deadline)
        return answer
