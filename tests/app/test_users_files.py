"""Without --force, unspool replaces only an empty file, or one that it wrote and that nobody has changed."""

import io
import json
import shutil
import zipfile

import pytest
import unspool
from harness import FIXTURE, HAS_WINDOW, ROOT, assert_refused, cli, write_program

STAGES = ROOT / "tests/fixtures/stages-2.unspool"
WRITERS = {
    **{f"graph.{each}": ["export", FIXTURE, "-o"] for each in ("py", "dot", "svg", "json")},
    "code.py": ["export", STAGES, "--stage", "code", "-o"],
    "report.html": ["report", FIXTURE, "-o"],
    **({"window.png": ["view", FIXTURE, "--screenshot"]} if HAS_WINDOW else {}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_command_replaces_only_its_own_unchanged_file(tmp_path, name):
    path = tmp_path / name

    def write(*more):
        return cli(*WRITERS[name], path, *more)

    path.touch()
    assert write().returncode == 0 and write().returncode == 0
    written = path.read_bytes()
    for mine, words in ((b"mine", "did not write"), (b"#" + written, "changed"), (written + b"#", "changed")):
        path.write_bytes(mine)
        assert_refused(write(), words, "--force")
        assert path.read_bytes() == mine
    assert write("--force").returncode == 0 and path.read_bytes() != mine
    path.write_bytes(b"\xef\xbb\xbf" + written.replace(b"\n", b"\r\n"))
    assert write().returncode == 0
    shutil.copy(FIXTURE, path)
    assert_refused(write("--force"), "a recording")


def test_python_has_the_same_rule(tmp_path):
    recording, path = unspool.open(FIXTURE), tmp_path / "graph1.py"
    for write in (
        lambda **options: recording.graphs[0].export(path=path, **options),
        lambda **options: recording.export_all(tmp_path, **options),
        lambda **options: unspool.report(recording, path, **options),
        lambda **options: unspool.write_baseline(recording, path, **options),
    ):
        path.write_text("mine")
        before = set(tmp_path.iterdir())
        with pytest.raises(unspool.Error):
            write()
        assert path.read_text() == "mine" and set(tmp_path.iterdir()) == before
        write(force=True)
        write()
        assert path.read_text() != "mine"
    assert "nodes" in json.loads(recording.graphs[0].export("json"))


@pytest.mark.parametrize("name", ["best.py", "best.pt"])
def test_repro_writes_neither_of_its_files_if_one_is_the_users(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert_refused(cli("repro", STAGES, "-o", tmp_path / "best.py"), name, "did not write")
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {name: "mine"}


def test_repro_replaces_its_own_script_and_tensors(tmp_path):
    import torch

    for _ in range(2):
        assert "Wrote" in cli("repro", STAGES, "-o", tmp_path / "best.py").stdout
    data = (tmp_path / "best.pt").read_bytes()
    assert zipfile.ZipFile(io.BytesIO(data)).testzip() is None and torch.load(io.BytesIO(data), weights_only=True)


def test_the_recording_before_is_kept_however_often_the_program_dies_at_import(tmp_path):
    write_program(tmp_path / "good.py", "compiled(lambda x: x + 1)(torch.ones(1))")
    write_program(tmp_path / "bad.py", "import no_such_module")
    for output, name in (("run.unspool", "run.unspool"), ("job/", "job/*.unspool")):
        assert cli("record", "-o", output, "good.py", cwd=tmp_path).returncode == 0
        (path,) = tmp_path.glob(name)
        first = path.read_bytes()
        for script in ("bad.py", "bad.py") if output == name else ("good.py",):
            cli("record", "-o", output, script, cwd=tmp_path)
            assert path.with_name(path.name + "-previous").read_bytes() == first != path.read_bytes()
    assert unspool.open(tmp_path / "run.unspool-previous").summary().graphs == 1
    assert len(json.loads(cli("summary", tmp_path / "job", "--json").stdout)["processes"]) == 1


@pytest.mark.parametrize("suffix", ["-previous", "-new"])
def test_a_file_of_the_users_under_a_name_that_recording_needs_is_kept(tmp_path, suffix):
    shutil.copy(FIXTURE, tmp_path / "run.unspool")
    (tmp_path / f"run.unspool{suffix}").write_text("mine")
    with pytest.raises(unspool.Error, match="in the way"), unspool.record(tmp_path / "run.unspool"):
        pass
    assert (tmp_path / f"run.unspool{suffix}").read_text() == "mine"
    assert (tmp_path / "run.unspool").read_bytes() == FIXTURE.read_bytes()
