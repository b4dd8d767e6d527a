"""The reading commands, on a stored recording."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import unspool
from harness import FIXTURE, HAS_WINDOW, assert_refused, cli


def test_help_and_version():
    assert cli("--version").stdout == f"unspool {unspool.__version__}\n"
    for command in ("record", "check", "view", "summary", "why", "show", "export", "diff"):
        assert command in cli("--help").stdout
        assert f"unspool {command}" in cli(command, "--help").stdout


def test_the_commands_and_python_give_the_same_answers():
    run = unspool.open(FIXTURE)
    assert json.loads(cli("summary", FIXTURE, "--json").stdout) == run.summary()
    assert json.loads(cli("why", FIXTURE, "limit", "--json").stdout) == run.why("limit")
    assert json.loads(cli("show", FIXTURE, "FAILURE", "--json").stdout) == run.at("failure")
    assert cli("export", FIXTURE, "--format", "PY").stdout == run.graphs[0].export()


def test_reading_needs_no_torch():
    check = (
        "import sys; sys.modules['torch'] = None; import unspool; print(unspool.open(sys.argv[1]).graphs[0].export())"
    )
    assert "class Graph" in subprocess.check_output([sys.executable, "-c", check, FIXTURE], text=True)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["show", "0"], "steps are 1 to"),
        (["show", "99999999"], "steps are 1 to"),
        (["show", "last"], "'last' is not a step"),
        (["export", "--graph", "99"], "graphs are 1 to"),
        (["export", "--graph", "all"], "-o DIR"),
        (["export", "--format", "pdf"], "'pdf'"),
        (["export", "-o", "/no/such/folder/g.py"], "cannot write"),
        (["summary", "--fail-on", "typo"], "'typo'"),
        (["why", " "], "needs a function"),
        (["view", "--step", "0"], "steps are 1 to"),
    ],
)
def test_bad_arguments_get_one_line(words, reason):
    assert_refused(cli(words[0], FIXTURE, *words[1:]), reason)


def test_fail_on_sets_the_exit_status(record):
    run = record("def entry(x):\n    x = x + 1\n    print(end='')\n    return x * 2\ncompiled(entry)(torch.ones(1))")
    statuses = {
        kinds: cli("summary", "--fail-on", kinds, run.path).returncode
        for kinds in ("break", "error,skip", "any", "Breaks")
    }
    assert statuses == {"break": 1, "error,skip": 0, "any": 1, "Breaks": 1}
    assert cli("summary", run.path).returncode == 0


def test_a_folder_with_a_bad_file_is_summarised_and_the_file_is_named(tmp_path):
    assert_refused(cli("summary", tmp_path), "holds no recording")
    shutil.copy(FIXTURE, tmp_path / "a.UNSPOOL")
    (tmp_path / "b.unspool").write_text("not one")
    done = cli("summary", tmp_path)
    assert_refused(done, "b.unspool")
    assert "1 recording" in done.stdout


def test_view_takes_a_screenshot_with_no_display_or_says_how_to_get_the_window(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and "QT_" not in name}
    done = cli("view", FIXTURE, "--step", "failure", "--screenshot", tmp_path / "s.png", env=environment)
    if not HAS_WINDOW:
        return assert_refused(done, "qt6-base-dev")
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")
    assert_refused(cli("view", FIXTURE, env=environment), "no display")
