"""Recording leaves the program's descriptors, threads and signals alone, and claims no more than it saw."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import torch
import unspool
from harness import FIXTURE, UNSPOOL, Run, assert_refused, fresh_cli, needs_native, needs_torch, write_program
from recorder.hosts import pretending, waiting


@needs_native
@pytest.mark.parametrize("sandboxed", [False, True], ids=["own descriptors", "shared descriptors"])
def test_files_that_take_the_numbers_of_closed_descriptors_are_left_alone(tmp_path, sandboxed):
    write_program(
        tmp_path / "train.py",
        """
        import os, time, unspool
        def store(count):
            compiled(lambda x: x + 1)(torch.ones(1))
            while len(unspool.open("run.unspool").graphs) < count:
                time.sleep(0.02)
        store(1)
        os.closerange(3, 256)
        files = [os.open(f"log{number}", os.O_RDWR | os.O_CREAT) for number in range(12)]
        store(2)
        for file in files:
            os.write(file, b"mine")
        compiled(lambda x: x + 2)(torch.ones(1))
    """,
    )
    environment = os.environ | (pretending(sandbox="1") if sandboxed else {})
    done = fresh_cli("record", "--engine", "native", "train.py", cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert [each.read_bytes() for each in tmp_path.glob("log*")] == [b"mine"] * 12
    summary = Run(tmp_path / "run.unspool").summary()
    assert (summary.complete, summary.graphs) == (True, 3)


@needs_native
def test_recorders_may_be_closed_in_any_order(tmp_path):
    program = """
        import gc, itertools, unspool
        for order in itertools.permutations("abc"):
            recorders = {name: unspool.record(f"{''.join(order)}-{name}.unspool") for name in "abc"}
            for each in recorders.values():
                each.__enter__()
            del each
            for name in order:
                recorders.pop(name).__exit__(None, None, None)
                gc.collect(0)
                unspool.trace(lambda x: x + 1, (torch.ones(1),))
    """
    # Freed memory is overwritten, so that a use of it shows.
    environment = {**os.environ, "MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    command = [sys.executable, write_program(tmp_path / "train.py", program)]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    # A trace goes to the newest recorder that is open.
    expected = {
        "abc": [0, 0, 2],
        "acb": [0, 1, 1],
        "bac": [0, 0, 2],
        "bca": [1, 0, 1],
        "cab": [0, 2, 0],
        "cba": [1, 1, 0],
    }
    assert {
        order: [len(Run(tmp_path / f"{order}-{name}.unspool").graphs) for name in "abc"] for order in expected
    } == expected


@needs_native
@pytest.mark.parametrize("work", ["time.sleep(0.001)", "pass"])
def test_a_program_may_end_while_a_daemon_thread_is_being_traced(tmp_path, work):
    write_program(
        tmp_path / "train.py",
        f"""
        import sys, threading, time
        started = threading.Event()
        def serve(x):
            for turn in range(10**9):
                {work}
                if turn == 3:
                    started.set()
        threading.Thread(target=compiled(serve), args=(torch.ones(1),), daemon=True).start()
        started.wait()
        sys.exit(7)
    """,
    )
    done = fresh_cli("record", "--engine", "native", "train.py", cwd=tmp_path)
    assert done.returncode == 7, done.stderr
    run = Run(tmp_path / "run.unspool")
    assert not run.summary().complete and run.rows("SELECT 1 FROM steps WHERE function = 'serve'")


@needs_native
def test_a_recorder_may_be_closed_in_the_middle_of_a_trace(tmp_path):
    recorders = [unspool.record(tmp_path / "run.unspool")]
    recorders[0].__enter__()

    def step(x):
        x = x + 1
        recorders.pop().__exit__(None, None, None)
        return x * 2

    assert unspool.trace(step, (torch.ones(1),)).result == 4
    summary = Run(tmp_path / "run.unspool").summary()
    assert (summary.complete, summary.graphs) == (False, 1)


def test_a_link_to_a_file_that_is_not_there_yet_stays_a_link(tmp_path):
    (tmp_path / "link.unspool").symlink_to("target.unspool")
    with unspool.record(tmp_path / "link.unspool"):
        pass
    assert (tmp_path / "link.unspool").is_symlink() and Run(tmp_path / "target.unspool").summary().complete


@pytest.mark.parametrize(
    ("facts", "reason"),
    [({"state": "cut_off", "fault": "the disk is full"}, "the disk is full"), ({"state": "recording"}, "cut off")],
)
def test_a_gate_does_not_pass_on_a_recording_that_stopped_early(tmp_path, facts, reason):
    whole, stopped = (shutil.copy(FIXTURE, tmp_path / name) for name in ("a.unspool", "b.unspool"))
    with closing(sqlite3.connect(stopped)) as database, database:
        database.executemany("REPLACE INTO meta VALUES (?, ?)", facts.items())
    assert fresh_cli("summary", "--fail-on", "hazard", whole).returncode == 0
    for subject in (stopped, tmp_path):
        assert_refused(fresh_cli("summary", "--fail-on", "hazard", subject), "b.unspool", reason)
        assert fresh_cli("summary", "--fail-on", "break", subject).returncode == 1
        assert fresh_cli("summary", subject).returncode == 0


NOT_PASSED_ON = "SIGKILL SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGCHLD"


def test_each_signal_sent_to_record_reaches_the_program_once(tmp_path):
    sent = sorted(signal.valid_signals() - {signal.Signals[name] for name in NOT_PASSED_ON.split()})
    (tmp_path / "listens.py").write_text(
        "import signal, sys\n"
        "awaited = set(map(int, sys.argv[1:]))\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, awaited)\n"
        "print(flush=True)\n"
        "for _ in awaited:\n"
        "    print(signal.sigtimedwait(awaited, 60).si_signo, flush=True)\n"
        "sys.exit(len(signal.sigpending()))\n"
    )
    with waiting([UNSPOOL, "record", "listens.py", *map(int, sent)], cwd=tmp_path) as recorder:
        for each in sent:
            recorder.send_signal(each)
            assert recorder.stdout.readline() == f"{int(each)}\n"
        recorder.communicate()
    assert recorder.returncode == 0


def test_a_signal_that_kills_the_program_ends_record_in_the_same_way(tmp_path):
    (tmp_path / "waits.py").write_text("print(flush=True)\ninput()")

    def no_core():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with waiting([UNSPOOL, "record", "waits.py"], cwd=tmp_path, preexec_fn=no_core) as recorder:
        recorder.send_signal(signal.SIGXCPU)
        assert recorder.wait() == -signal.SIGXCPU
    assert Run(tmp_path / "run.unspool").summary().ending == "was killed by SIGXCPU"


@needs_native
@needs_torch(2, 14)
def test_check_keeps_a_breaks_parts_apart_and_raises_no_false_alarm_on_training_code(tmp_path):
    source = write_program(
        tmp_path / "train.py",
        """
        import logging, zlib
        @functools.cache
        def warn_once(text):
            logging.getLogger("model").warning(text)
        def warns(x):
            warn_once("old")
            return x * 2
        def hashes(x):
            return x * zlib.crc32(b"")
        def clips(x):
            return torch.nn.utils.clip_grad_norm_([x], 1.0)
        def strict(x):
            with torch._dynamo.error_on_graph_break(True):
                return x + 1
        weight = torch.nn.Parameter(torch.ones(3))
        weight.grad = torch.ones(3)
        warn_once("old")
        for function in (warns, hashes, clips, strict):
            compiled(function)(weight)
    """,
    )
    done = fresh_cli("check", "--json", "-o", "run.unspool", source, cwd=tmp_path)
    problems = {each["function"]: each for each in json.loads(done.stdout)["problems"]}
    assert done.returncode == 1 and "hashes" in problems and len(problems) == 2
    assert problems.keys() & {"warns", "warn_once"}
    context, hints = problems["hashes"]["context"], problems["hashes"]["hints"]
    assert "crc32" in context and hints and not any(f"Context: {context}" in each or "\n" in each for each in hints)
    assert "recompiles" in fresh_cli("summary", tmp_path / "run.unspool").stdout
