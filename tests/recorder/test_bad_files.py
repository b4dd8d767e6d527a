"""Recordings are opened as untrusted, and old ones keep opening."""

import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import unspool
from harness import FIXTURE, HAS_WINDOW, UNSPOOL, Run, assert_refused, cli


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def edited(path, script):
    shutil.copy(FIXTURE, path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


SPOILERS = {
    "missing": (lambda path: None, "No such file"),
    "empty": (lambda path: path.touch(), "empty"),
    "text": (lambda path: path.write_text("import torch\n" * 100), "not an unspool recording"),
    "pipe": (os.mkfifo, "not a plain file"),
    "foreign database": (lambda path: edited(path, "PRAGMA application_id = 7"), "not an unspool recording"),
    "newer": (lambda path: edited(path, "PRAGMA user_version = 99"), "upgrade unspool"),
    "truncated": (lambda path: path.write_bytes(FIXTURE.read_bytes()[:-5000]), "truncated"),
    "truncated in a page": (lambda path: path.write_bytes(FIXTURE.read_bytes()[:-5]), "truncated"),
    "missing table": (lambda path: edited(path, "DROP TABLE slot"), "damaged"),
    "trigger": (
        lambda path: edited(path, "CREATE TRIGGER t AFTER INSERT ON meta BEGIN DELETE FROM step; END"),
        "trigger",
    ),
    "endless view": (
        lambda path: edited(
            path,
            "DROP TABLE problem; CREATE VIEW problem AS "
            "WITH RECURSIVE c(id) AS (SELECT 1 UNION ALL SELECT id FROM c) SELECT * FROM c",
        ),
        "view 'problem'",
    ),
    "replaced view": (lambda path: edited(path, "DROP VIEW steps; CREATE VIEW steps AS SELECT 1"), "view 'steps'"),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_every_command_refuses_a_bad_file(tmp_path, name):
    spoil, words = SPOILERS[name]
    path = tmp_path / "bad.unspool"
    spoil(path)
    before = path.read_bytes() if path.is_file() else None
    for command, *rest in (
        ["summary"],
        ["why", "f"],
        ["show", 1],
        ["export"],
        ["diff", FIXTURE],
        ["view", "--screenshot", tmp_path / "s.png"],
    ):
        assert_refused(cli(command, path, *rest, preexec_fn=capped), "bad.unspool", words)
    with pytest.raises(unspool.Error, match=words):
        unspool.open(path)
    assert before == (path.read_bytes() if path.is_file() else None)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE run SET parent = id",
        "UPDATE run SET call_step = last_step",
        "UPDATE link SET rest = id; UPDATE step SET rest = 1",
        "UPDATE text SET prefix = id",
        "DELETE FROM value",
        "UPDATE source SET source = x'28b52ffde0ffffffffff000000'",
        "UPDATE tracker SET kind = 'other kind'",
    ],
)
def test_deeper_damage_is_refused_when_it_is_met(tmp_path, damage):
    path = edited(tmp_path / "bad.unspool", damage)
    assert_refused(cli("show", path, "failure", preexec_fn=capped), "damaged")
    if HAS_WINDOW:
        assert_refused(cli("view", path, "--screenshot", tmp_path / "s.png"), "damaged")


def test_a_users_own_view_is_no_damage(tmp_path):
    assert Run(edited(tmp_path / "mine.unspool", "CREATE VIEW mine AS SELECT * FROM steps; ANALYZE")).summary().complete


def test_reading_writes_nothing_and_works_in_a_read_only_folder(tmp_path):
    folder = tmp_path / "shelf"
    folder.mkdir()
    path = Path(shutil.copy(FIXTURE, folder))
    path.chmod(0o444)
    folder.chmod(0o555)
    # Root ignores permissions unless it gives that power up.
    modest = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert subprocess.run([*modest, "touch", folder / "x"], capture_output=True).returncode != 0
    assert subprocess.run([*modest, UNSPOOL, "summary", path], capture_output=True).returncode == 0
    assert list(folder.iterdir()) == [path] and path.read_bytes() == FIXTURE.read_bytes()


def test_a_recording_of_format_1_opens_whole():
    run = Run(FIXTURE)
    summary = run.summary()
    assert {each.kind for each in summary.problems} == {"error", "skip", "break", "recompile"}
    assert [frame.function for frame in run.at("failure").frames] == ["limit", "attend", "entry"]
    assert run.rows("SELECT min(id), max(id), count(*) FROM steps") == [(1, summary.steps, summary.steps)]
    assert all(run.at(step).frames for step in range(1, summary.steps + 1, 7))
    assert all("def example_inputs" in graph.export() for graph in run.graphs)


def test_the_public_views_keep_their_columns():
    promised = {
        "steps": "id depth function file line opname argument frame",
        "frames": "id parent depth function file line compile attempt call_step first_step last_step",
        "decisions": "id function place outcome cause file line step persists count rule_list rule_entry",
        "problems": "id kind cause function file line step count title folded",
        "nodes": "id graph name op target step",
    }
    for view, columns in promised.items():
        assert Run(FIXTURE).rows(f"SELECT {columns.replace(' ', ', ')} FROM {view}")
