"""Each way that a recording can be cut off, caused for real."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest
from harness import UNSPOOL, Run, assert_refused, fresh_cli, wait_for, write_program

PROGRAM = """
    import ctypes, os, pathlib, signal, time
    from torch._dynamo.comptime import comptime
    def hang(context):
        pathlib.Path("hanging").write_text(str(os.getpid()))
        time.sleep(200)
    def disaster(context):
        {}
    def inner(x):
        comptime(disaster)  # here
    def entry(x):
        for step in range(300):
            total = step
        return inner(x + 1)
    compiled(entry)(torch.ones(2))
"""


def assert_cut_off_at_the_last_step(folder):
    copy = shutil.copy(folder / "run.unspool", folder / "copy")
    run = Run(copy, folder / "train.py")
    assert not run.summary().complete
    inner, outer = run.at(run.summary().steps).frames[-2:]
    assert (inner.line, outer.locals["total"].text) == (run.line("# here"), "299")
    assert [each.name for each in folder.glob("*unspool*")] == ["run.unspool"]
    return run


@pytest.fixture
def hanging(tmp_path):
    """`unspool record`, in a group of its own, on a program that is stuck in mid-trace."""
    write_program(tmp_path / "train.py", PROGRAM.format("hang(context)"))
    recorder = subprocess.Popen(
        [UNSPOOL, "record", "train.py"],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path.parent)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for((tmp_path / "hanging").exists)
    yield recorder
    if recorder.poll() is None:
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.communicate()


@pytest.mark.parametrize(
    ("disaster", "status", "ending"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, "was killed by SIGKILL"),
        ("ctypes.string_at(0)", -signal.SIGSEGV, "was killed by SIGSEGV"),
        ("os._exit(3)", 3, "exited with status 3"),
    ],
    ids=["kill", "segfault", "exit"],
)
def test_a_sudden_end_leaves_one_file_with_the_last_step(tmp_path, disaster, status, ending):
    write_program(tmp_path / "train.py", PROGRAM.format(disaster))
    done = fresh_cli("record", "train.py", cwd=tmp_path)
    assert done.returncode == status and ending in done.stderr and "cut off" in done.stderr
    run = assert_cut_off_at_the_last_step(tmp_path)
    assert (run.summary().ending, run.at("failure").step) == (ending, run.summary().steps)


def test_ctrl_c_reaches_the_program_once(tmp_path, hanging):
    os.killpg(hanging.pid, signal.SIGINT)
    assert hanging.communicate()[1].count("\nKeyboardInterrupt") == 1
    assert hanging.returncode in (-signal.SIGINT, 1)
    assert assert_cut_off_at_the_last_step(tmp_path).summary().problems[0].cause == "interrupted"


def test_a_signal_to_record_alone_is_passed_on(tmp_path, hanging):
    hanging.terminate()
    assert "was killed by SIGTERM" in hanging.communicate()[1]
    assert hanging.returncode == -signal.SIGTERM
    assert_cut_off_at_the_last_step(tmp_path)


def test_a_trace_that_hangs_opens_while_it_is_recorded_and_is_recovered_once_all_is_killed(tmp_path, hanging):
    path = tmp_path / "run.unspool"
    wait_for(lambda: Run(path).rows("SELECT 1 FROM steps WHERE function = 'inner'"))
    assert Run(path).summary().live and "still being recorded" in fresh_cli("summary", path).stdout
    assert_refused(fresh_cli("record", "train.py", cwd=tmp_path), "another process is recording")
    os.killpg(hanging.pid, signal.SIGKILL)
    hanging.communicate()
    wait_for(lambda: not Run(path).summary().live and not (tmp_path / "run.unspool-ring").exists())
    assert_cut_off_at_the_last_step(tmp_path)


def test_the_next_reader_recovers_the_steps_that_were_still_in_the_ring(tmp_path):
    program = PROGRAM.format("os.kill(os.getpid(), signal.SIGKILL)").replace(
        "compiled(entry)", "with __import__('unspool').record(): compiled(entry)"
    )
    subprocess.run([sys.executable, write_program(tmp_path / "train.py", program)], cwd=tmp_path)
    assert (tmp_path / "run.unspool-ring").exists()
    assert fresh_cli("summary", tmp_path / "run.unspool").returncode == 0
    assert_cut_off_at_the_last_step(tmp_path)


LONG = """
    def entry(x):
        for number in range(30_000):
            total = number * 3
        return x + total
    print(compiled(entry)(torch.zeros(1)).item())
"""


def assert_stopped_but_kept(done, path):
    assert (done.returncode, done.stdout) == (0, "89997.0\n")
    assert "stopped" in done.stderr and "the program goes on" in done.stderr
    run = Run(path)
    summary = run.summary()
    assert not summary.complete and summary.fault and summary.steps > 1000
    assert run.at(summary.steps).frames[0].function == "entry"


def test_a_file_size_limit_stops_the_recording_and_not_the_program(tmp_path):
    write_program(tmp_path / "train.py", LONG)
    done = fresh_cli(
        "record",
        "train.py",
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    assert_stopped_but_kept(done, tmp_path / "run.unspool")
    assert [each.name for each in tmp_path.glob("*unspool*")] == ["run.unspool"]


def test_a_full_disk_stops_the_recording_and_not_the_program(tmp_path):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=1500k tmpfs disk"
    if subprocess.run([*private, mount], cwd=tmp_path, capture_output=True).returncode != 0:
        pytest.skip("cannot mount a small disk here")
    write_program(tmp_path / "train.py", LONG)
    script = f'{mount} && "$0" record -o disk/run.unspool train.py && cp disk/* .'
    done = subprocess.run([*private, script, UNSPOOL], cwd=tmp_path, capture_output=True, text=True)
    assert_stopped_but_kept(done, tmp_path / "run.unspool")
    assert "full" in done.stderr
