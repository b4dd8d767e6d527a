"""Jobs on two simulated hosts that share only the output's folder, and file systems whose locks cannot be trusted."""

import json
import os
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing

import pytest
from harness import UNSPOOL, Run, assert_refused, fresh_cli, needs_native, wait_for, write_program
from recorder.hosts import on_host, summary_of, waiting

pytestmark = needs_native

RECORD = [UNSPOOL, "record", "--engine", "native"]

# Rank N makes N + 1 graphs, waits, and then makes one more.
TRAIN = """
    import os, sys
    def early(x):
        return x + 1
    def late(x):
        return x * 2
    for _ in range(int(os.environ.get("SLURM_PROCID", 0)) + 1):
        compiled(early)(torch.ones(1))
    print("waiting", flush=True)
    sys.stdin.read()
    compiled(late)(torch.ones(1))
"""


@pytest.fixture
def shared(tmp_path):
    write_program(tmp_path / "train.py", TRAIN)
    (tmp_path / "shared").mkdir()
    return tmp_path / "shared"


def finish(process):
    errors = process.communicate()[1]
    assert process.returncode == 0 and "stopped" not in errors, errors
    return errors


def assert_every_rank_is_whole(shared, names):
    assert sorted(each.name for each in shared.iterdir()) == sorted(names)
    found = [(each["rank"], each["host"], each["graphs"], each["complete"]) for each in summary_of(shared)["processes"]]
    assert sorted(found) == [(0, "north", 2, True), (1, "south", 3, True)]


@pytest.mark.parametrize(
    ("output", "names"),
    [
        ("shared/run.unspool", ["run.unspool", "run.south-rank1.unspool"]),
        ("shared/", ["north-rank0.unspool", "south-rank1.unspool"]),
    ],
    ids=["file", "folder"],
)
def test_a_record_for_each_rank_leaves_each_ranks_file_whole(tmp_path, shared, output, names):
    def rank(number, host):
        environment = on_host(host, tmp_path) | {"SLURM_PROCID": number}
        return waiting([*RECORD, "-o", output, "train.py"], cwd=tmp_path, env=environment)

    with rank("0", "north") as first, rank("1", "south") as second:
        finish(second)
        finish(first)
    assert_every_rank_is_whole(shared, names)


def test_a_rank_that_starts_late_or_compiles_nothing_leaves_the_first_ranks_file_alone(tmp_path, shared):
    assert fresh_cli(*RECORD[1:], "-o", shared / "run.unspool", "train.py", cwd=tmp_path, input="").returncode == 0
    before = (shared / "run.unspool").read_bytes()
    for variable in ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "FLUX_TASK_RANK"):
        done = fresh_cli(
            "record", "-o", shared / "run.unspool", "--", "true", env=on_host("south", tmp_path) | {variable: "1"}
        )
        assert done.returncode == 0 and (shared / "run.unspool").read_bytes() == before


def test_one_record_around_a_launcher_finds_the_files_of_other_hosts(tmp_path, shared):
    """The launcher passes on only what begins with PYTHON, unquoted and through a shell, as DeepSpeed's does."""
    hosts = [on_host(name, tmp_path) | {"SLURM_PROCID": rank} for rank, name in (("0", "north"), ("1", "south"))]
    (tmp_path / "hosts.json").write_text(json.dumps(hosts))
    (tmp_path / "launcher.py").write_text(
        "import json, os, shutil, subprocess, sys\n"
        "shutil.rmtree(os.environ['TMPDIR'])  # no other host has it\n"
        "exports = ''.join(f'export {k}={v}; ' for k, v in os.environ.items() if k.startswith('PYTHON'))\n"
        "command = f'{exports} {sys.executable} train.py'\n"
        "ranks = [subprocess.Popen(command, shell=True, env=host) for host in json.load(open('hosts.json'))]\n"
        "sys.exit(max([each.wait() for each in ranks]))\n"
    )
    options = {"cwd": tmp_path, "env": on_host("login", tmp_path), "input": ""}
    done = fresh_cli(*RECORD[1:], "-o", "shared/my run.unspool", "launcher.py", **options)
    assert done.returncode == 0 and "2 recordings" in done.stderr, done.stderr
    assert_every_rank_is_whole(shared, ["my run.unspool", "my run.south-rank1.unspool"])


def test_processes_from_mp_spawn_are_named_by_their_rank_in_torch_distributed(tmp_path):
    write_program(
        tmp_path / "train.py",
        """
        import os, torch.distributed as dist
        def work(rank):
            dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
            for _ in range(rank + 1):
                compiled(lambda x: x + 1)(torch.ones(1))
            dist.destroy_process_group()
        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=2)
    """,
    )
    environment = {**os.environ, "SLURM_PROCID": "0", "GLOO_SOCKET_IFNAME": "lo"}
    done = fresh_cli(*RECORD[1:], "-o", "job/", "train.py", cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    processes = summary_of(tmp_path / "job")["processes"]
    found = [(each["path"].rsplit("-", 1)[1], each["rank"], each["graphs"]) for each in processes]
    assert found == [("rank0.unspool", 0, 1), ("rank1.unspool", 1, 2)]


@pytest.mark.parametrize("locks", ["local", "absent"])
def test_a_live_recording_is_read_and_left_alone_where_locks_say_nothing(tmp_path, shared, locks):
    path, ring = shared / "run.unspool", shared / "run.unspool-ring"
    north, south = (on_host(name, tmp_path, locks) for name in ("north", "south"))
    with waiting([*RECORD, "-o", path, "train.py"], cwd=tmp_path, env=north) as recorder:
        wait_for(lambda: Run(path).graphs)
        for host in (north, south):
            summary = summary_of(path, env=host)
            assert (summary["live"], summary["complete"], summary["graphs"]) == (True, False, 1)
            assert_refused(fresh_cli("summary", "--fail-on", "any", path, env=host), "still being recorded")
            assert_refused(fresh_cli("record", "-o", path, "--", "true", env=host), "another process is recording")
        assert ring.exists()
        finish(recorder)
    summary = summary_of(path, env=south)
    assert (summary["complete"], summary["graphs"], ring.exists()) == (True, 2, False)


def test_a_ring_from_another_host_is_read_once_it_falls_silent_and_recovered_only_on_its_own(tmp_path, shared):
    path, ring = shared / "run.unspool", shared / "run.unspool-ring"
    north, south = (on_host(name, tmp_path) for name in ("north", "south"))
    program = """
        import os, unspool
        with unspool.record("shared/run.unspool"):
            unspool.trace(lambda x: x + 1, (torch.ones(1),))
            print(flush=True)
            os._exit(1)
    """
    with waiting([sys.executable, write_program(tmp_path / "dies.py", program)], cwd=tmp_path, env=north):
        pass
    left = path.read_bytes()
    assert summary_of(path, env=south)["live"]

    os.utime(ring, (time.time() - 120,) * 2)
    summary = summary_of(path, env=south)
    assert (summary["live"], summary["graphs"]) == (False, 1)
    assert ring.exists() and path.read_bytes() == left

    assert summary_of(path, env=north) == summary and not ring.exists()


def test_a_query_left_open_stops_neither_the_recording_nor_a_fork(tmp_path, shared):
    path = shared / "run.unspool"
    forks = """
    import time, unspool
    while len(unspool.open("shared/run.unspool").graphs) < 2:
        if os.fork() == 0:
            os._exit(0)
        os.wait()
        time.sleep(0.05)
    """
    write_program(tmp_path / "train.py", TRAIN + forks)
    with waiting([*RECORD, "-o", path, "train.py"], cwd=tmp_path) as recorder:
        wait_for(lambda: Run(path).graphs)
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as reader:
            rows = reader.execute("SELECT function FROM steps")
            assert rows.fetchone() == ("early",)
            recorder.communicate(timeout=120)
            assert set(rows) == {("early",)}
    run = Run(path)
    assert (recorder.returncode, run.summary().complete, run.summary().ending) == (0, True, "exited with status 0")
    assert run.rows("SELECT DISTINCT function FROM steps ORDER BY id") == [("early",), ("late",)]
    assert list(shared.iterdir()) == [path]


def names_in(folder):
    return sorted(each.name for each in folder.iterdir())


def record_rank(folder, rank, host, script="train.py"):
    environment = on_host(host, folder) | {"SLURM_PROCID": str(rank), "GLOO_SOCKET_IFNAME": "lo"}
    done = fresh_cli(*RECORD[1:], "-o", "shared/", script, cwd=folder, env=environment, input="")
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_rank_recorded_again_on_another_host_replaces_its_own_earlier_file_alone(tmp_path, shared):
    record_rank(tmp_path, 1, "south")
    assert "earlier run" not in record_rank(tmp_path, 0, "north")
    shutil.copy(shared / "north-rank0.unspool", shared / "mine.unspool")
    assert "earlier run" in record_rank(tmp_path, 0, "east")
    expected = ["east-rank0.unspool", "mine.unspool", "north-rank0.unspool-previous", "south-rank1.unspool"]
    assert names_in(shared) == expected
    assert summary_of(shared / "north-rank0.unspool-previous")["graphs"] == 2


def test_a_smaller_job_with_a_process_group_leaves_no_rank_of_the_one_before(tmp_path, shared):
    record_rank(tmp_path, 1, "south")
    write_program(
        tmp_path / "alone.py",
        """
        import torch.distributed as dist
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        compiled(lambda x: x + 1)(torch.ones(1))
        dist.destroy_process_group()
    """,
    )
    record_rank(tmp_path, 0, "north", "alone.py")
    assert names_in(shared) == ["north-rank0.unspool", "south-rank1.unspool-previous"]


def test_a_rank_that_was_killed_is_set_aside_with_its_ring_and_a_damaged_file_stays(tmp_path, shared):
    environment = on_host("north", tmp_path) | {"SLURM_PROCID": "0"}
    with waiting([*RECORD, "-o", "shared/", "train.py"], cwd=tmp_path, env=environment, start_new_session=True) as job:
        wait_for(lambda: Run(shared / "north-rank0.unspool").graphs)
        os.killpg(job.pid, signal.SIGKILL)
    os.utime(shared / "north-rank0.unspool-ring", (time.time() - 120,) * 2)
    (shared / "west-rank0.unspool").write_text("damaged")
    record_rank(tmp_path, 0, "east")
    previous = "north-rank0.unspool-previous"
    assert names_in(shared) == ["east-rank0.unspool", previous, previous + "-ring", "west-rank0.unspool"]
    summary = summary_of(shared / previous, env=on_host("east", tmp_path))
    assert summary["steps"] > 0 and not summary["live"]


def test_a_break_that_was_mended_in_a_child_does_not_fail_the_next_run_in_the_same_folder(tmp_path, shared):
    def gate(child_does):
        write_program(
            tmp_path / "child.py",
            f"""
            def work(x):
                {child_does}
                return x + 1
            compiled(work)(torch.ones(1))
        """,
        )
        done = fresh_cli(*RECORD[1:], "-o", "shared/", "parent.py", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return fresh_cli("summary", "--fail-on", "break", shared).returncode

    write_program(
        tmp_path / "parent.py",
        """
        import subprocess, sys
        compiled(lambda x: x * 2)(torch.ones(1))
        subprocess.run([sys.executable, "child.py"], check=True)
    """,
    )
    assert gate("print(x)") == 1
    assert fresh_cli("record", "-o", shared, "--", "false").returncode == 1  # this run replaces nothing
    assert len(summary_of(shared)["processes"]) == 2
    assert gate("pass") == 0
    assert len(summary_of(shared)["processes"]) == 2
