"""A baseline fails on what is new, worse or no longer compiled, and on nothing else."""

import itertools
import json
import os

import pytest
import unspool
import warm
from harness import FIXTURE, ROOT, assert_refused, cli, valid, write_program

PROGRAM = """
def scale(x):
    return x * 2

def step(x):
    x = scale(x)
    print("step", end="")
    return x + 1

def clean(x):
    return x.sin()

def shift(x, mode):
    return x + len(mode)

compiled(step)(torch.ones(2))
compiled(clean)(torch.ones(2))
for mode in ["a", "bb", "ccc", "dddd"]:
    compiled(shift)(torch.ones(2), mode)
"""
PRINT = '    print("step", end="")\n'


@pytest.fixture
def run(record, tmp_path):
    """Records the program with some edits, each time in a folder of its own, as on another machine."""
    numbers = itertools.count()

    def edited(*edits, name="train.py"):
        text = PROGRAM
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        folder = tmp_path / f"machine é {next(numbers)}"
        folder.mkdir()
        os.environ.pop("PYTEST_CURRENT_TEST", None)
        made = record(text, f"{folder.name}/{name}")
        assert made.error is None
        return made

    return edited


@pytest.fixture
def baseline(run, tmp_path):
    unspool.write_baseline(run(), tmp_path / "baseline.json")
    return tmp_path / "baseline.json"


def changes(recording, baseline):
    return valid("changes", unspool.check_baseline(recording, baseline))


def test_the_file_has_no_path_line_or_time(run, baseline, tmp_path):
    written = valid("baseline", json.loads(baseline.read_text()))
    assert [(each["function"], each["kind"], each["code"]) for each in written["findings"]] == [
        ("shift", "recompile", "mode"),
        ("step", "break", 'print("step", end="")'),
    ]
    assert [each["function"] for each in written["compiled"]] == ["clean", "shift", "step"]
    moved = run(("def scale", "\n\n# A comment.\ndef scale"))
    assert cli("summary", moved.path, "--write-baseline", tmp_path / "again.json").returncode == 0
    assert (tmp_path / "again.json").read_bytes() == baseline.read_bytes()


@pytest.mark.parametrize(
    ("edits", "name"),
    [
        ([("x = scale(x)", "x = x.abs()\n    x = scale(x)")], "train.py"),
        ([('"step", end=""', "'step',\n          end='',")], "train.py"),
        ([('"step"', '"another step"')], "train.py"),
        ([("def step", "def advance"), ("(step)", "(advance)")], "train.py"),
        ([("\n", "\r\n")], "moved.py"),
        (
            [("def step", "def advance"), ("(step)", "(advance)"), ("def clean", "def neat"), ("(clean)", "(neat)")],
            "train.py",
        ),
        ([("compiled(clean)(torch.ones(2))", ""), ("x * 2", "clean(x)")], "train.py"),
    ],
    ids=["line added", "reformatted", "reworded", "renamed", "file renamed", "two renamed", "now inlined"],
)
def test_a_harmless_edit_changes_nothing(run, baseline, edits, name):
    found = changes(run(*edits, name=name), baseline)
    assert (found.passed, found.unchanged, found.mended) == (True, 2, [])


def test_a_new_break_fails_with_its_line(run, baseline):
    edited = run(("return x.sin()", "return x.sin() if x.sum() > 0 else x"))
    done = cli("summary", edited.path, "--baseline", baseline)
    assert done.returncode == 1
    assert f"train.py:{edited.line('x.sum() > 0')}" in done.stdout and "print(" not in done.stdout
    summary = valid("summary", json.loads(cli("summary", edited.path, "--baseline", baseline, "--json").stdout))
    assert [each["topic"] for each in valid("changes", summary["baseline"])["new"]] == ["branch"]


def test_a_second_copy_of_a_known_break_is_new(run, baseline):
    found = changes(run((PRINT, PRINT + "    x = x - 1\n" + PRINT)), baseline)
    assert (found.passed, len(found.new)) == (False, 1)


def as_format_1(baseline):
    written = json.loads(baseline.read_text())
    del written["broken"]
    earlier = baseline.with_name("earlier.json")
    earlier.write_text(json.dumps(written | {"unspool_baseline": 1}))
    return earlier


@pytest.mark.parametrize(
    ("edits", "function", "code"),
    [
        ([("return x.sin()", "return step(x.sin()).cos()")], "clean", "return step(x.sin()).cos()"),
        ([("def scale", "@torch.compiler.disable\ndef scale")], "step", "x = scale(x)"),
        ([(PRINT, PRINT.rstrip() + "; x = x - 1; print(end='')\n")], "step", "print("),
    ],
    ids=["calls a known break", "calls a disabled function", "second on a line"],
)
def test_a_function_that_breaks_at_more_places_fails(run, baseline, edits, function, code):
    edited = run(*edits)
    found = changes(edited, baseline)
    assert not found.passed
    more = next(each for each in found.more_breaks if each.function == function)
    assert more["count"] == more.was + 1 and edited.line(code) in more.lines
    shown = cli("summary", edited.path, "--baseline", baseline).stdout
    assert f"More breaks: {function} (train.py)" in shown and f"train.py:{edited.line(code)}" in shown
    lenient = changes(edited, as_format_1(baseline))
    assert lenient.passed and "Write the baseline again" in lenient.notes[-1]


def test_a_compiled_function_that_is_newly_disabled_fails(run, baseline):
    found = changes(run(("compiled(clean)", "torch.compiler.disable(compiled(clean))")), baseline)
    assert not found.passed and [each.function for each in found.no_longer_compiled] == ["clean"]


def test_a_break_that_moves_to_another_function_is_new(run, baseline):
    moved = run((PRINT, ""), ("    return x.sin()", "    x = x.cos()\n" + PRINT + "    return x.sin()"))
    found = changes(moved, baseline)
    assert (found.passed, [each.function for each in found.new], found.more_breaks) == (False, ["clean"], [])
    lenient = changes(moved, as_format_1(baseline))
    assert lenient.passed and "the break in clean" in lenient.notes[0]


def test_what_only_a_later_release_tells_does_not_fail_a_baseline_of_format_1(run, baseline):
    earlier = as_format_1(baseline)
    earlier.write_text(earlier.read_text().replace('"topic": "print"', '"topic": "unsupported"'))
    bypass = (
        "class Model(torch.nn.Identity):\n    def forward(self, x):\n        return x + 1\n"
        "    def generate(self, x):\n        return self(x)\n"
        "model = compiled(Model())\nmodel(torch.ones(2))\nmodel.generate(torch.ones(2))\n"
    )
    edited = run(("def scale", bypass + "def scale"))
    assert [each.topic for each in changes(edited, baseline).new] == ["bypassed"]
    lenient = changes(edited, earlier)
    assert lenient.passed and "Not counted" in lenient.notes[0]


FORKS = """
import multiprocessing, os, sys

def backend(graph, inputs):
    return os.kill(os.getpid(), 9) if "killed" in sys.argv else graph

def step(x):
    x = x.sin()
    if "noisy" in sys.argv:
        print(end="")
    return x * 3

compiled(lambda x: x + 1)(torch.ones(2))
if "alone" not in sys.argv:
    target = torch.compile(step, backend=backend)
    child = multiprocessing.get_context("fork").Process(target=target, args=(torch.ones(2),))
    child.start()
    child.join()
"""


def test_the_gate_sees_every_process_of_the_run_and_no_other_run(tmp_path):
    def gate(way, *words):
        assert cli("record", "train.py", way, cwd=tmp_path).returncode == 0
        return cli("summary", "run.unspool", *words, cwd=tmp_path)

    def again(*words):
        return cli("summary", "run.unspool", *words, cwd=tmp_path)

    write_program(tmp_path / "train.py", FORKS)
    assert gate("alone", "--write-baseline", "alone.json").returncode == 0
    earlier = as_format_1(tmp_path / "alone.json")
    assert gate("quiet", "--write-baseline", "baseline.json").returncode == 0

    done = gate("noisy", "--baseline", "baseline.json")
    assert done.returncode == 1 and 'print(end="")' in done.stdout
    assert not unspool.check_baseline(tmp_path / "run.unspool", tmp_path / "baseline.json").passed
    assert 'print(end="")' in again("--fail-on", "break").stdout and "one process of the run" in again().stdout
    assert again("--fail-on", "break").returncode == again("--fail-on", "break", "--json").returncode == 1
    done = again("--baseline", earlier)
    assert done.returncode == 0 and "the break in step" in done.stdout

    assert gate("killed", "--fail-on", "break").returncode == again("--baseline", "alone.json").returncode == 2
    assert again("--baseline", earlier).returncode == 0
    assert gate("quiet", "--baseline", "baseline.json", "--fail-on", "any").returncode == 0


def test_the_gate_sees_ranks_that_were_each_recorded_by_a_command_of_their_own(tmp_path):
    write_program(tmp_path / "train.py", FORKS.replace("compiled(lambda x: x + 1)", "compiled(step)"))
    for rank, way, status in (("0", "quiet", 0), ("1", "noisy", 1), ("0", "quiet", 0)):
        assert (
            cli("record", "--", "env", f"RANK={rank}", warm.python(), "train.py", "alone", way, cwd=tmp_path).returncode
            == 0
        )
        assert cli("summary", "run.unspool", "--fail-on", "break", cwd=tmp_path).returncode == status


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/fixtures/baseline-*.json")), ids=lambda path: path.stem)
def test_a_stored_baseline_still_passes_its_recording(path):
    valid("baseline", json.loads(path.read_text()))
    found = changes(ROOT / "tests/fixtures/format-2.unspool", path)
    assert (found.passed, found.unchanged, found.mended) == (True, 3, [])


def test_more_recompiles_are_worse_and_fewer_are_better(run, baseline):
    more = changes(run(('"dddd"', '"dddd", "eeeee"')), baseline)
    assert not more.passed and "4 recompiles, where the baseline has 3" in more.worse[0].change
    fewer = changes(run((', "dddd"', "")), baseline)
    assert fewer.passed and [each.function for each in fewer.better + fewer.mended] == ["shift"]


def test_a_break_that_now_costs_the_whole_function_fails(run, baseline):
    found = changes(run((PRINT, "    for _ in range(2):\n    " + PRINT)), baseline)
    assert not found.passed and [each.function for each in found.worse] == ["step"]


def test_what_was_mended_is_said(run, baseline):
    done = cli("summary", run((PRINT, "")).path, "--baseline", baseline)
    assert done.returncode == 0 and "Mended: the break in step (train.py)" in done.stdout


def test_code_that_is_no_longer_compiled_fails_and_mends_nothing(run, baseline):
    found = changes(run(("compiled(step)", "step")), baseline)
    assert (found.passed, [each.function for each in found.no_longer_compiled], found.mended) == (False, ["step"], [])
    assert len(changes(run(("compiled(", "(")), baseline).no_longer_compiled) == 3


def test_a_recording_that_is_not_whole_cannot_pass(baseline, tmp_path):
    empty = tmp_path / "empty.json"
    empty.write_text('{"unspool_baseline": 1, "findings": [], "compiled": []}')
    kept = baseline.read_bytes()
    with unspool.record(tmp_path / "live.unspool"):
        assert_refused(cli("summary", tmp_path / "live.unspool", "--baseline", empty), "still being recorded")
        assert_refused(cli("summary", tmp_path / "live.unspool", "--write-baseline", baseline), "still being recorded")
    assert baseline.read_bytes() == kept


def test_an_old_recording_and_a_file_saved_on_windows_work(tmp_path):
    path = tmp_path / "baseline.json"
    unspool.write_baseline(FIXTURE, path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    found = changes(FIXTURE, path)
    assert found.passed and found.unchanged > 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "--write-baseline"),
        ("{}", "not a baseline"),
        ('{"unspool_baseline": 1,\n<<<<<<< HEAD', "damaged"),
        ('{"unspool_baseline": 1, "findings": [3], "compiled": []}', "damaged"),
        ('{"unspool_baseline": 3}', "newer"),
    ],
)
def test_a_bad_baseline_is_refused(tmp_path, text, words):
    if text is not None:
        (tmp_path / "bad.json").write_text(text)
    assert_refused(cli("summary", FIXTURE, "--baseline", tmp_path / "bad.json"), words)


@pytest.mark.parametrize("text", ['{"lr": 1}', 'assert baseline == {"unspool_baseline": 1}'])
def test_another_file_is_not_overwritten(tmp_path, text):
    (tmp_path / "own").write_text(text)
    assert_refused(cli("summary", FIXTURE, "--write-baseline", tmp_path / "own"), "left as it is")
    assert (tmp_path / "own").read_text() == text
