"""A sealed child sees what the program has, and changes none of it."""

import math
import mmap
import os
import random
import signal
import socket
import subprocess
import threading

import pytest
import torch
from unspool._verify.comparison import Hindered
from unspool._verify.isolation import isolated


def sealed(job):
    return isolated(job, math.inf)


def test_it_reads_on_from_the_same_place_and_its_writes_go_nowhere(tmp_path, capfd):
    (tmp_path / "data").write_bytes(b"abcdef")
    shared, tensor, forks = mmap.mmap(-1, 4), torch.zeros(2).share_memory_(), []
    os.register_at_fork(before=lambda: forks.append(1))
    with open(tmp_path / "data", "r+b", buffering=0) as both, open(tmp_path / "log", "ab", buffering=0) as log:
        both.read(2)

        def job():
            read = both.read(2)
            both.write(b"!"), log.write(b"!"), os.write(1, b"!"), shared.write(b"!")
            return read, tensor.add_(1), random.random()

        read, added, drawn = sealed(job)
        assert (read, added.tolist(), drawn) == (b"cd", [1, 1], random.random())
        assert both.read() == b"cdef"
    assert (tmp_path / "log").read_bytes() == b"" and not capfd.readouterr().out
    assert shared[:] == bytes(4) and not tensor.any() and not forks


def test_what_would_reach_outside_is_refused(tmp_path):
    (tmp_path / "kept").write_text("kept")
    os.mkfifo(tmp_path / "fifo")
    fifo = os.open(tmp_path / "fifo", os.O_RDWR)
    os.write(fifo, b"a")
    near, far = socket.socketpair()
    deeds = [
        lambda: (tmp_path / "kept").write_text("lost"),
        lambda: (tmp_path / "kept").unlink(),
        lambda: (tmp_path / "kept").rename(tmp_path / "moved"),
        lambda: (tmp_path / "new").mkdir(),
        lambda: open(tmp_path / "fifo", "rb", buffering=0).read(1),  # noqa: SIM115
        lambda: os.read(fifo, 1),
        lambda: near.send(b"a"),
        lambda: os.kill(os.getppid(), signal.SIGCONT),
        lambda: subprocess.run(["touch", tmp_path / "new"], check=True),
    ]

    def is_refused(deed):
        try:
            deed()
        except OSError:
            return True
        return False

    with near, far:
        assert sealed(lambda: [is_refused(each) for each in deeds]) == [True] * len(deeds)
    assert os.read(fifo, 9) == b"a" and (tmp_path / "kept").read_text() == "kept"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["fifo", "kept"]
    os.close(fifo)


@pytest.mark.parametrize(("job", "says"), [(threading.Event().wait, "it waits for"), (os.abort, "died")])
def test_a_child_that_hangs_or_dies_is_given_up(job, says):
    with pytest.raises(Hindered, match=says):
        sealed(job)


def test_it_can_run_a_backward_after_the_program_has():
    leaf = torch.ones(2, requires_grad=True)
    torch.compile(lambda x: x * 2, backend="eager")(leaf).sum().backward()
    assert sealed(lambda: torch.autograd.grad((leaf * 3).sum(), leaf)[0]).tolist() == [3, 3]
