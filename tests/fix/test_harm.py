"""No run reaches the user's files or the network, and --apply is careful."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap

import pytest
import unspool
from harness import UNSPOOL, assert_refused, fresh_cli, needs_torch, valid
from unspool._fix.running.runner import Runner

pytestmark = needs_torch(2, 9)

STEP = """
    @torch.compile(backend="eager")
    def step(x):
        x = x + 1
        if x.sum() > 0:  # mostly
            x = x * 2
        return x

    print(step(torch.ones(2)))
"""


def contents(folder):
    return {str(each.relative_to(folder)): each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def test_writes_succeed_and_reach_nothing(fix, folder, tmp_path, needs_sandbox):
    for name in ("last.pt", "train.log", "old.pt"):
        (folder / name).write_text("precious")
    (tmp_path / "elsewhere").write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as tracker:
        tracker.setblocking(False)
        effects = f"""
    import os, socket
    assert open("train.log").read() == "precious"  # every run starts from the real files
    torch.save(torch.ones(1), "last.pt")
    assert torch.load("last.pt") == 1
    print("epoch", file=open("train.log", "a"))
    os.remove("old.pt")
    os.makedirs("runs/1")
    open({str(tmp_path / "elsewhere")!r}, "w").close()
    assert socket.socket().connect_ex({tracker.getsockname()!r}) != 0
    with socket.create_server(("127.0.0.1", 0)) as own:
        socket.create_connection(own.getsockname())
        """
        answer = fix(effects + STEP)
        with pytest.raises(BlockingIOError):
            tracker.accept()
    found = contents(folder)
    assert answer.status == 0 and set(found) == {"last.pt", "train.log", "old.pt", "program.py", "run.unspool"}
    assert {found[each] for each in ("last.pt", "train.log", "old.pt")} == {(tmp_path / "elsewhere").read_bytes()}
    assert found["last.pt"] == b"precious" and b"torch.where" not in found["program.py"]


def test_a_run_that_needs_the_network_says_so(fix, needs_sandbox):
    with pytest.raises(unspool.Error, match="tracker.invalid.*--allow-network"):
        fix("import socket\nsocket.getaddrinfo('tracker.invalid', 80, flags=socket.AI_NUMERICHOST)")


def test_a_file_that_changed_meanwhile_is_not_written(fix, folder, monkeypatch):
    from unspool._fix import session

    write = session._write_files

    def after_an_edit(*args):
        with open("program.py", "a") as file:
            file.write("# mine\n")
        write(*args)

    monkeypatch.setattr(session, "_write_files", after_an_edit)
    answer = fix(STEP, apply=True)
    assert answer.status == 2 and "has changed since the run" in answer.refusal and answer.best
    assert (folder / "program.py").read_text().endswith("# mine\n") and not list(folder.glob("*.patch"))


def test_a_library_is_never_edited_and_its_fix_is_a_patch(fix, folder):
    library = folder / "site-packages/blocks.py"
    library.parent.mkdir()
    library.write_text("import torch\n" + textwrap.dedent(STEP).replace('@torch.compile(backend="eager")\n', "")[:-27])
    before = library.read_bytes()
    answer = fix(
        """
        import sys; sys.path.append("site-packages")
        import blocks
        print(torch.compile(blocks.step, backend="eager")(torch.ones(2)))
        """,
        apply=True,
        unsafe=True,
    )
    assert library.read_bytes() == before and answer.upstream.after.graphs == 1 and answer.status == 1
    assert "+++ b/blocks.py" in (folder / answer.files.upstream).read_text()


def test_a_credential_is_kept_in_the_file_and_out_of_the_answer(fix, folder):
    secret = "hf_" + "Zq8Lw3Xk7Vb2Nm9Rt4Yp6Hs1Dg5Jc0FaUe"
    answer = fix(STEP.replace("x = x + 1", f'x = x + 1; token = "{secret}"'), apply=True)
    assert answer.applied and secret in (folder / "program.py").read_text()
    assert secret not in json.dumps(answer) and secret.encode() not in (folder / "run.unspool").read_bytes()


def test_the_report_shows_the_proved_diff_as_text(fix, folder):
    fix(STEP.replace("# mostly", "# <b>mostly</b>"))
    unspool.report("run.unspool", "report.html")
    page = (folder / "report.html").read_text()
    assert "x = torch.where(x.sum() &gt; 0, x * 2, x)" in page and "<b>mostly" not in page


def test_without_a_private_copy_nothing_runs_unasked(fix, folder, _runner, monkeypatch):
    monkeypatch.setattr(_runner[0], "why_no_sandbox", lambda: "no namespaces")
    monkeypatch.setattr(_runner[0], "is_sandboxed", True)
    program = '\n    open("ran", "w").close()' + STEP
    with pytest.raises(unspool.Error, match="no namespaces.*--yes"):
        fix(program)
    assert not (folder / "ran").exists()
    assert fix(program, yes=True).status == 0 and (folder / "ran").exists()
    assert "torch.where" not in (folder / "program.py").read_text()


def test_the_command_keeps_a_files_bytes_and_leaves_a_way_back(tmp_path):
    """With a module of the user's, and a path and an encoding as they come."""
    folder = tmp_path / "mon modèle"
    folder.mkdir()
    text = "# coding: latin-1\nimport torch\n\n"
    text += "def step(x):\n\té = x + 1\n\tif é.sum() > 0: # déjà\n\t\té = é * 2\n\treturn é"
    (folder / "réseau.py").write_bytes(before := text.replace("\n", "\r\n").encode("latin-1"))
    (folder / "réseau.py").chmod(0o640)
    (folder / "train.py").write_text(
        "\ufeffimport torch, réseau\nprint(torch.compile(réseau.step, backend='aot_eager')(torch.ones(2)))\n"
    )
    done = fresh_cli("fix", "--apply", "--yes", "train.py", cwd=folder)
    assert done.returncode == 0 and "Fixed 1 of 1 finding: 2 graphs → 1" in done.stdout, done.stdout + done.stderr
    wanted = text.replace("if é.sum() > 0: # déjà\n\t\té = é * 2", "# déjà\n\té = torch.where(é.sum() > 0, é * 2, é)")
    assert (folder / "réseau.py").read_bytes() == wanted.replace("\n", "\r\n").encode("latin-1")
    assert (folder / "réseau.py").stat().st_mode & 0o777 == 0o640
    subprocess.run(done.stdout.rpartition("Undo: ")[2], shell=True, cwd=folder, check=True, capture_output=True)
    assert (folder / "réseau.py").read_bytes() == before


def test_ctrl_c_keeps_the_best_so_far_and_changes_nothing(tmp_path):
    (tmp_path / "train.py").write_text(text := "import torch\n" + textwrap.dedent(STEP))
    (scratch := tmp_path / "scratch").mkdir()
    command = [UNSPOOL, "fix", "--apply", "--yes", "--json", "train.py"]
    environment = os.environ | {"UNSPOOL_LOG": "1", "TMPDIR": str(scratch)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, cwd=tmp_path, env=environment, preexec_fn=restore, **pipes) as process:
        next(line for line in process.stderr if "confirming" in line)
        process.send_signal(signal.SIGINT)
        answer = valid("fix", json.load(process.stdout))
    assert process.returncode == 1 and answer["interrupted"] and (tmp_path / "train.py").read_text() == text
    assert "torch.where" in (tmp_path / answer["files"]["patch"]).read_text()
    assert not list(scratch.glob("unspool-fix-*"))


def test_all_ranks_get_the_same_edit_and_are_judged_together(fix, folder):
    program = """
    import torch.distributed as dist, torch.multiprocessing as mp, os

    def step(x):
        x = x + 1
        torch._dynamo.graph_break()
        return x * 2

    def work(rank):
        dist.init_process_group("gloo", init_method="file://" + os.path.abspath("meet"), rank=rank, world_size=2)
        compiled = torch.compile(step, backend="eager")
        while True:
            dist.all_reduce(compiled(torch.full((2,), float(rank))))

    mp.start_processes(work, nprocs=2, start_method="fork")
    """
    answer = fix(program, ("torch._dynamo.graph_break()", "pass"), calls=3)
    assert (answer.status, answer.patch.proof.calls, answer.patch.after.graphs) == (0, 6, 2)
    answer = fix(program, ("torch._dynamo.graph_break()", "x = x.clamp(max=1)"), calls=3)
    assert "call 1 of step in ForkProcess-2" in answer.patch.objection


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--", "torchrun", "--nnodes=2", "train.py"], "several hosts"),
        (["--", "srun", "python", "train.py"], "srun"),
        (["missing.py"], "missing.py"),
        ([], "needs a script"),
    ],
)
def test_bad_input_is_refused(tmp_path, words, said):
    assert_refused(fresh_cli("fix", *words, cwd=tmp_path), said)


def test_the_sandbox_works_for_an_ordinary_user_too(tmp_path, monkeypatch, needs_sandbox):
    if os.geteuid() != 0:
        pytest.skip("every other test has shown it")
    monkeypatch.chdir(tmp_path)
    runner = Runner([sys.executable], network=False)
    drop = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"]
    with runner._sandbox() as made:
        script = "echo written > file && cat file"
        done = subprocess.run([*drop, *runner._launcher(made), "sh", "-c", script], capture_output=True, text=True)
    runner.close()
    assert done.stdout == "written\n" and not (tmp_path / "file").exists(), done.stderr
