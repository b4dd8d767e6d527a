"""The pytest plugin, on a sample project. Each run imports PyTorch, so each tries several things."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from harness import FIXTURE, cli, python, write_program

MODEL = """
@compiled
def noisy(x):
    x = x + 1
    print(end="")
    return x * 2

@compiled
def clean(x):
    return x.sin()
"""

TESTS = """
import torch, model

def test_noisy():
    assert model.noisy(torch.ones(2)).sum() == 8

def test_clean():
    assert model.clean(torch.zeros(2)).sum() == 0
"""

MARKED = """
import subprocess, sys
import pytest, torch, model

def test_first():
    model.noisy(torch.ones(2))

@pytest.mark.unspool
def test_whole():
    model.clean(torch.ones(2))

@pytest.mark.unspool
def test_breaks_in_what_was_compiled_before():
    model.noisy(torch.ones(2))

@pytest.mark.unspool(breaks=1)
def test_allows_a_break():
    model.noisy(torch.ones(2))

@pytest.mark.unspool(breaks=None)
def test_recompiles():
    model.clean(torch.ones(2))
    model.clean(torch.ones(2).double())

@pytest.mark.unspool
def test_compiles_nothing():
    pass

@pytest.mark.unspool(brakes=1)
def test_misspelt():
    model.clean(torch.ones(2))

def test_in_a_child():
    subprocess.run([sys.executable, "child.py"], check=True)
"""


def write_project(folder, model=MODEL, tests=TESTS):
    write_program(folder / "model.py", model)
    (folder / "test_model.py").write_text(tests)
    return folder


def surroundings(folder, **variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return {"cwd": folder, "env": kept | {"COLUMNS": "200"} | variables}


def run_pytest(folder, *words, **variables):
    return python("-m", "pytest", "-q", *words, **surroundings(folder, **variables))


def section(done):
    assert "= unspool =" in done.stdout, done.stdout + done.stderr
    return done.stdout.partition("= unspool =")[2]


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("project"))
    assert cli("record", "-m", "pytest", **surroundings(folder)).returncode == 0
    assert cli("summary", "run.unspool", "--write-baseline", "baseline.json", cwd=folder).returncode == 0
    return folder / "baseline.json"


def test_a_baseline_from_record_names_the_tests(baseline):
    (finding,) = json.loads(baseline.read_text())["findings"]
    assert finding["tests"] == ["test_model.py::test_noisy"]


def test_a_known_break_passes_and_a_test_that_was_left_out_loses_nothing(baseline, tmp_path):
    done = run_pytest(write_project(tmp_path), "--unspool", "--unspool-baseline", baseline, "-k", "noisy")
    assert done.returncode == 0 and "1 finding as before" in section(done)
    assert "Not checked, since their tests did not run" in section(done)


def test_a_new_break_fails_and_names_its_test_under_xdist(baseline, tmp_path):
    write_project(tmp_path, MODEL.replace("return x.sin()", "return x.cos() if x.sum() > 0 else x"))
    done = run_pytest(tmp_path, "--unspool-baseline", baseline, "-n", "2", "--unspool-output", "kept")
    assert done.returncode == 1 and "2 passed" in done.stdout
    assert "1 finding new, 1 finding as before" in section(done)
    assert "test_model.py::test_clean" in section(done) and "test_noisy" not in section(done)
    replayed = section(done).partition("Replay: unspool view ")[2].split()[0]
    assert "x.sum() > 0" in cli("summary", replayed, cwd=tmp_path).stdout


def test_switching_compiling_off_fails(baseline, tmp_path):
    done = run_pytest(write_project(tmp_path), "--unspool-baseline", baseline, TORCHDYNAMO_DISABLE="1")
    assert done.returncode == 1 and "2 functions no longer compiled" in section(done)


def test_a_marker_limits_one_test_and_findings_name_their_tests(tmp_path):
    write_program(tmp_path / "child.py", "compiled(lambda x: x + 1 if x.sum() else x)(torch.ones(2))")
    done = run_pytest(write_project(tmp_path, tests=MARKED), "--unspool", "--strict-markers", "-rf")
    failed = dict(each.partition("::")[2].split(" - ", 1) for each in done.stdout.split("\n") if each[:7] == "FAILED ")
    expected = {
        "test_breaks_in_what_was_compiled_before": "has 1 break, and its marker allows none",
        "test_recompiles": "has 1 recompile",
        "test_compiles_nothing": "compiled no graph",
        "test_misspelt": "takes breaks= and recompiles=",
    }
    assert failed.keys() == expected.keys() and all(words in failed[name] for name, words in expected.items())
    assert "test_model.py::test_first" in section(done) and "In test_model.py::test_in_a_child" in section(done)


def test_without_the_flag_neither_torch_nor_the_engine_is_imported(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import pytest, sys\n"
        "@pytest.mark.unspool\n"
        "def test_modules():\n"
        "    assert {'torch', 'unspool', 'unspool_pytest'} & set(sys.modules) == {'unspool_pytest'}\n"
    )
    command = [sys.executable, "-m", "pytest", "--strict-markers"]
    done = subprocess.run(command, capture_output=True, text=True, **surroundings(tmp_path))
    assert done.returncode == 0 and "1 test was marked unspool and not checked" in done.stdout


def test_the_plugin_writes_a_baseline_and_refuses_a_missing_one_before_any_test(tmp_path):
    (tmp_path / "test_plain.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    done = run_pytest(tmp_path, "--unspool-baseline=baseline.json")
    assert done.returncode == 4 and "cannot read the baseline" in done.stderr and "passed" not in done.stdout
    assert run_pytest(tmp_path, "--unspool-write-baseline=baseline.json").returncode == 0
    assert "Nothing was compiled" in section(run_pytest(tmp_path, "--unspool-baseline=baseline.json"))


def test_a_child_that_is_killed_as_it_compiles_fails_the_gate(tmp_path):
    write_program(
        tmp_path / "child.py",
        "import os\ntorch.compile(lambda x: x + 1, backend=lambda *_: os.kill(os.getpid(), 9))(torch.ones(1))",
    )
    (tmp_path / "test_it.py").write_text(
        "import subprocess, sys\ndef test_it():\n    subprocess.run([sys.executable, 'child.py'])\n"
    )
    (tmp_path / "baseline.json").write_text('{"unspool_baseline": 2, "findings": [], "compiled": [], "broken": []}')
    done = run_pytest(tmp_path, "--unspool-baseline", "baseline.json")
    assert done.returncode == 1 and "1 passed" in done.stdout and "child was killed" in section(done)


def test_only_an_earlier_sessions_recordings_are_cleared_away(tmp_path):
    (tmp_path / "test_plain.py").write_text("def test_nothing():\n    pass\n")
    kept = tmp_path / "kept"
    kept.mkdir()
    own = {"pytest-main.unspool.html", "pytest-good.unspool", "pytest-main-before.unspool", "pytest-gw1.unspool"}
    for name in own | {"pytest-main.unspool", "pytest-gw0-north-pid7.unspool"}:
        shutil.copy(FIXTURE, kept / name)
    (kept / "pytest-gw1.unspool").write_text("notes")
    assert run_pytest(tmp_path, "--unspool-output", "kept").returncode == 0
    assert {each.name for each in kept.iterdir()} == own


def test_a_path_that_would_hide_the_projects_settings_is_refused(tmp_path):
    project = tmp_path / "project"
    for folder in (tmp_path / "out", project / "tests"):
        folder.mkdir(parents=True)
    (project / "pytest.ini").write_text("[pytest]\ntestpaths = tests\n")
    (project / "tests/test_plain.py").write_text("def test_nothing():\n    pass\n")
    done = run_pytest(project, "--unspool-output", "../out")
    assert done.returncode == 4 and "--unspool-output=../out" in done.stderr
    for words in (["--unspool-output=../out"], ["tests", "--unspool-output", "../out"], ["--unspool-output", "tests"]):
        assert run_pytest(project, *words).returncode == 0
