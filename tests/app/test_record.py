"""`unspool record`, as a user runs it."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from harness import FIXTURE, ROOT, Run, assert_refused, fresh_cli, valid, write_program


def test_a_failing_compile_ends_with_what_went_wrong_where_and_how_to_view_it(tmp_path):
    done = fresh_cli("record", "-o", "mon run é.unspool", ROOT / "app/examples/failing_closure.py", cwd=tmp_path)
    closing = done.stderr[done.stderr.index("\nunspool: ") :]
    assert done.returncode == 1 and closing.count("\n") <= 12
    assert "failing_closure.py:15" in closing and "unspool view 'mon run é.unspool'" in closing
    frames = Run(tmp_path / "mon run é.unspool").at("failure").frames
    assert [frame.function for frame in frames] == ["limit", "attend", "forward"]
    assert frames[0].cells["calls"].text == "1"
    assert [each.name for each in tmp_path.iterdir()] == ["mon run é.unspool"]


@pytest.mark.parametrize("way", [["show.py"], ["-m", "show"], ["--", sys.executable, "show.py"]])
def test_the_program_sees_what_it_would_without_recording(tmp_path, way):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("MARK = 1")
    (tmp_path / "show.py").write_text(
        "import sitecustomize, sys\n"
        "print(__name__, sys.argv, sys.path, sitecustomize.MARK, 'torch' in sys.modules, input())\n"
        "sys.exit(7)\n"
    )
    arguments = ["-o", "x", "--help", "--", "a b"]
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": "site"}, "input": "typed\n"}
    command = way[1:] if way[0] == "--" else [sys.executable, *way]
    stock = subprocess.run([*command, *arguments], capture_output=True, text=True, **options)
    done = fresh_cli("record", *way, *arguments, **options)
    assert (done.returncode, done.stdout) == (7, stock.stdout) and "typed" in done.stdout
    assert "Nothing was compiled" in done.stderr and "non-strict" in done.stderr
    assert Run(tmp_path / "run.unspool").summary().complete


def test_bad_input_is_refused_before_the_program_runs(tmp_path):
    (tmp_path / "train.py").write_text("open('ran', 'w')")
    shutil.copy(FIXTURE, tmp_path / "run.unspool")
    for words, reason in [
        (["missing.py"], "missing.py"),
        (["--", "no-such-command"], "no-such-command"),
        ([], "needs a script"),
        (["-o", "no/folder/run.unspool", "train.py"], "no/folder"),
        (["-o", "train.py", "train.py"], "not a recording"),
        (["--engine", "steam", "train.py"], "steam"),
        (["--colour", "train.py"], "--colour"),
    ]:
        assert_refused(fresh_cli("record", *words, cwd=tmp_path), reason)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["run.unspool", "train.py"]
    assert (tmp_path / "run.unspool").read_bytes() == FIXTURE.read_bytes()


def test_an_old_recording_stays_until_the_new_one_exists_and_two_runs_do_not_differ(tmp_path):
    write_program(
        tmp_path / "train.py",
        """
        import os, shutil
        shutil.copy("run.unspool", "seen.unspool")
        os.chdir("/")
        def entry(x, thing):
            print(thing, file=open(os.devnull, "w"))
            return x + len({"a", "b"})
        compiled(entry)(torch.ones(2), object())
    """,
    )
    shutil.copy(FIXTURE, tmp_path / "run.unspool")
    assert fresh_cli("record", "train.py", cwd=tmp_path).returncode == 0
    assert (tmp_path / "seen.unspool").read_bytes() == FIXTURE.read_bytes()
    assert fresh_cli("record", "train.py", cwd=tmp_path).returncode == 0
    assert Run(tmp_path / "seen.unspool").summary().graphs == 1
    assert fresh_cli("diff", "seen.unspool", "run.unspool", cwd=tmp_path).returncode == 0


def test_each_process_that_traces_gets_a_file_and_threads_share_one(tmp_path):
    write_program(
        tmp_path / "train.py",
        """
        import multiprocessing, threading
        def work(count):
            for power in range(count):
                compiled(eval(f"lambda x: x ** {power + 2}"))(torch.ones(2))
        if __name__ == "__main__":
            threads = [threading.Thread(target=work, args=(1,)) for _ in range(3)]
            for each in threads: each.start()
            for each in threads: each.join()
            for method, count in (("fork", 2), ("fork", 0), ("spawn", 1)):
                worker = multiprocessing.get_context(method).Process(target=work, args=(count,))
                worker.start()
                worker.join()
            work(1)
    """,
    )
    done = fresh_cli("record", "train.py", cwd=tmp_path)
    assert done.returncode == 0 and "3 recordings" in done.stderr
    summaries = {path.name: Run(path).summary() for path in tmp_path.glob("*unspool*")}
    assert summaries.pop("run.unspool").graphs == 4
    assert sorted((each.graphs, each.complete) for each in summaries.values()) == [(1, True), (2, True)]


def test_a_job_under_torchrun_names_the_rank_that_differs(tmp_path):
    write_program(
        tmp_path / "train.py",
        """
        import torch.distributed as dist
        dist.init_process_group("gloo")
        rank = dist.get_rank()
        class Model(torch.nn.Linear):
            def forward(self, x):
                x = super().forward(x)
                if rank == 1:
                    print(end="")
                return x.relu()
        torch.manual_seed(0)
        model = Model(4, 4)
        parallel = torch.compile(torch.nn.parallel.DistributedDataParallel(model), backend="aot_eager")
        parallel(torch.ones(2, 4) + rank).sum().backward()
        print(rank, model.weight.grad.tolist(), file=open(f"grad{rank}", "a"), flush=True)
        dist.destroy_process_group()
    """,
    )
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    done = fresh_cli(
        "record",
        "-o",
        "job/",
        "--",
        *launcher,
        "train.py",
        cwd=tmp_path,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    assert sorted(each.name.rsplit("-", 1)[1] for each in (tmp_path / "job").iterdir()) == [
        "rank0.unspool",
        "rank1.unspool",
    ]
    summary = valid("summary", json.loads(fresh_cli("summary", tmp_path / "job", "--json").stdout))
    assert summary["differing"] == ["rank 1"] and summary["complete"]
    assert [
        each["processes"]
        for each in summary["problems"]
        if each["function"] == "forward" and each["cause"] == "c_function"
    ] == [["rank 1"]]
    assert "only rank 1" in fresh_cli("summary", tmp_path / "job").stdout

    subprocess.run([*launcher, "train.py"], cwd=tmp_path, env=environment, capture_output=True, check=True)
    for rank in (0, 1):
        recorded, stock = (tmp_path / f"grad{rank}").read_text().splitlines()
        assert recorded == stock


def test_pytest_is_recorded(tmp_path):
    write_program(
        tmp_path / "test_model.py", "def test_it():\n    assert compiled(lambda x: x + 1)(torch.ones(1)) == 2\n"
    )
    assert fresh_cli("record", "-m", "pytest", "-q", "-p", "no:cacheprovider", cwd=tmp_path).returncode == 0
    assert Run(tmp_path / "run.unspool").summary().graphs == 1


def test_a_notebook_cell_keeps_its_source(tmp_path):
    pytest.importorskip("IPython")
    cell = "import torch\n@torch.compile(backend='eager')\n"
    cell += "def f(x):\n    print('in a cell')\n    return x + 1\nf(torch.ones(1))"
    done = fresh_cli(
        "record", "-m", "IPython", "-c", cell, cwd=tmp_path, env={**os.environ, "IPYTHONDIR": str(tmp_path)}
    )
    assert done.returncode == 0
    assert Run(tmp_path / "run.unspool").problem("c_function").evidence[0].code == "print('in a cell')"


def test_one_process_can_launch_twice_and_is_left_as_it_was(tmp_path):
    (tmp_path / "show.py").write_text(
        "import os, signal\nprint(os.environ['PYTHONPATH'].count('_boot'), signal.pthread_sigmask(0, []))"
    )
    twice = (
        "import os, signal, sys, unspool.__main__ as command\n"
        "sys.argv[1:] = ['record', 'show.py']\n"
        "assert command.main() == command.main() == 0\n"
        "assert not signal.pthread_sigmask(0, []) and os.system('test -z $PYTHONUNSPOOL') == 0"
    )
    assert subprocess.check_output([sys.executable, "-c", twice], cwd=tmp_path, text=True) == "1 set()\n" * 2
