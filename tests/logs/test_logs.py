"""TORCH_TRACE logs that the installed PyTorch writes, read as recordings."""

import gzip
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
import unspool
from harness import HAS_WINDOW, TORCH, assert_refused, cli, needs_torch, valid


def summary(path, *words):
    done = cli("summary", path, "--json", *words)
    assert done.returncode == 0, done.stderr
    return valid("summary", json.loads(done.stdout))


def told(answer):
    return [(each["topic"], each["line"], each["summary"].split(" s ")[0][:60]) for each in answer["findings"]]


def places(answer):
    return {(each["topic"], each["line"]) for each in answer["findings"]}


@needs_torch(2, 12)
def test_a_log_gives_the_findings_of_a_recording(run):
    logged, recorded = summary(run.log, "--source", run.folder), summary(run.recording)
    topics = "print", "branch", "time", "attribute", "constant", "dtype"
    expected = {(each, run.line("# " + each)) for each in topics} | {("branch", run.line("# whole"))}
    assert places(logged) == places(recorded) == expected
    kinds = [{each["id"]: (each["kind"], each["function"]) for each in side["findings"]} for side in (logged, recorded)]
    assert kinds[0] == kinds[1]
    by_topic = {each["topic"]: each for each in logged["findings"]}
    assert "self.filled was 0, and is now 1" in by_topic["attribute"]["summary"]
    assert run.line("self.filled += 1") in [each["line"] for each in by_topic["attribute"]["evidence"]]
    assert "x.dtype was float32, and is now float64" in by_topic["dtype"]["summary"]
    assert logged["graphs"] == recorded["graphs"] and logged["complete"] and logged["torch"] == recorded["torch"]


def test_every_version_names_the_lines_that_break_and_what_changed(run):
    answer = summary(run.log, "--source", run.folder)
    assert {("print", run.line("# print")), ("branch", run.line("# branch"))} <= places(answer)
    assert {"dtype", "constant"} <= {each["topic"] for each in answer["findings"]}
    assert answer["findings"][0]["kind"] == "error" and answer["findings"][0]["line"] == run.line("# whole")
    assert answer["log"] == {"lines_not_understood": 0, "files_not_matched": []}


def test_what_a_log_lacks_is_unknown(run, tmp_path):
    answer = summary(run.log)
    assert answer["steps"] == 0 and not re.search(r'"step": \d', json.dumps(answer))
    text = " ".join(cli("summary", run.log).stdout.split())
    assert "`unspool record` adds" in text and "--source DIR" in text and "--step" not in text
    assert f"Replay: unspool view {run.log}" in text
    assert_refused(cli("show", run.log, "1"), "holds no steps")
    assert_refused(cli("export", run.log, "--step", "failure"), "holds no steps")
    assert_refused(cli("repro", run.log, cwd=tmp_path), "unspool record")
    unseen = unspool.open(run.log, source=run.folder).why("Counter.__init__").verdicts
    assert [each.cause for each in unseen] == ["unknown"] and "does not say" in unseen[0].summary
    assert ".py:0" not in cli("why", run.log, "main").stdout


def test_graphs_and_their_stages_are_read_back(run):
    logged, recorded = unspool.open(run.log), unspool.open(run.recording)

    def operations(graph):
        nodes = valid("graph", json.loads(graph.export("json")))["nodes"]
        return [(each["target"].rpartition(".")[2], each["line"]) for each in nodes if each["op"].startswith("call")]

    for ours, theirs in list(zip(logged.graphs, recorded.graphs, strict=False))[:4]:
        assert operations(ours) == operations(theirs) != []
    first = logged.graphs[0]
    assert "* 2" in first.export("py") and "->" in first.export("dot")
    assert first.stages == ["dynamo", "forward", "backward"] and "tangents_1" in first.export(stage="backward")
    assert valid("cost", logged.cost()).seconds > 0


def prefixed(data, prefix):
    return b"".join(prefix(number) + line for number, line in enumerate(data.splitlines(keepends=True)))


def timed_prefix(number):
    return b"build\ttest\t2025-01-02T03:%02d:%02d.%04dZ " % (number // 60 % 60, number % 60, number)


@pytest.mark.parametrize(
    "change",
    [
        gzip.compress,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data.rstrip(b"\n"),
        lambda data: prefixed(data, lambda _: b"[default0]:"),
        lambda data: prefixed(data, timed_prefix),
    ],
    ids=["gzip", "CRLF", "BOM", "launcher", "timestamps"],
)
def test_a_log_as_it_really_comes_says_the_same(run, tmp_path, change):
    (path := tmp_path / "mon journal é.TXT").write_bytes(change(run.log.read_bytes()))
    answer = summary(path)
    assert told(answer) == told(summary(run.log)) and answer["complete"]
    assert answer["log"]["lines_not_understood"] == 0


def test_other_output_and_unknown_records_are_counted(run, tmp_path):
    lines = run.log.read_bytes().splitlines(keepends=True)
    unknown = b'V0101 00:00:00.000000 1 torch/new.py:1] {"of_a_later_version": {}, "has_payload": "0"}\n\tmore\n'
    noisy = b"".join(line + b"loss 0.25\n" * (number % 100 == 0) for number, line in enumerate(lines))
    (path := tmp_path / "noisy.log").write_bytes(unknown + noisy)
    answer = summary(path)
    count = 2 + len(lines[::100])
    assert told(answer) == told(summary(run.log)) and answer["log"]["lines_not_understood"] == count
    assert f"{count} lines of the log were not understood" in cli("summary", path).stdout


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_that_was_cut_off_vouches_for_nothing(run, tmp_path, pack):
    data = run.log.read_bytes()
    end = data.rindex(b'{"compilation_metrics"') + 50
    (path := tmp_path / "cut.log").write_bytes(data[:end] if pack is bytes else pack(data)[:-200])
    answer = summary(path)
    assert not answer["complete"] and "print" in {each["topic"] for each in answer["findings"]}
    done = cli("summary", path, "--fail-on", "hazard")
    assert done.returncode == 2 and "cut.log was cut off" in done.stderr


def test_what_is_no_log_is_refused(tmp_path):
    for name, data in {
        "notes.txt": b"epoch 1\n" * 9,
        "weights.pt": b"PK\3\4\0\0" * 99,
        "x.gz": gzip.compress(b"no"),
    }.items():
        (tmp_path / name).write_bytes(data)
        assert_refused(cli("summary", tmp_path / name), name, "nor a TORCH_TRACE log")
    assert_refused(cli("summary", tmp_path), "no TORCH_TRACE log")
    assert_refused(cli("import", tmp_path / "notes.txt", cwd=tmp_path), "nor a TORCH_TRACE log")
    assert not (tmp_path / "run.unspool").exists()
    (tmp_path / "long.gz").write_bytes(gzip.compress(b"x" * (40 << 20), 1))
    assert_refused(cli("summary", tmp_path / "long.gz"), "limit of 32 MiB")


def test_a_file_is_shown_only_if_it_matches(run, tmp_path):
    text = run.source.read_text()
    expected = told(summary(run.log, "--source", run.folder))
    (tmp_path / "train.py").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    answer = summary(run.log, "--source", tmp_path)
    assert told(answer) == expected and answer["findings"][0]["file"] == str(tmp_path / "train.py")
    (tmp_path / "train.py").write_bytes(
        text.replace("import functools, torch\n", "# coding: latin-1, é\n").encode("latin-1")
    )
    assert told(summary(run.log, "--source", tmp_path)) == expected

    (tmp_path / "train.py").write_text(text.replace("def timed", "# unlike the log\n" * 9 + "def timed"))
    answer = summary(run.log, "--source", tmp_path)
    assert told(answer) == told(summary(run.log)) and answer["log"]["files_not_matched"] == [str(run.source)]
    assert_refused(cli("summary", run.log, "--source", run.source), "needs a folder")


def test_import_keeps_a_recording_without_credentials(run, tmp_path):
    assert cli("import", run.log, "--source", run.folder, cwd=tmp_path).stdout.startswith("Wrote run.unspool")
    kept = tmp_path / "run.unspool"
    assert told(summary(kept)) == told(summary(run.log, "--source", run.folder))
    with closing(sqlite3.connect(kept)) as database:
        assert database.execute("SELECT count(*) FROM steps").fetchone() == (0,)
        assert database.execute("SELECT count(*) FROM nodes WHERE op = 'call_function'").fetchone()[0] > 5
    assert b"ghp_a1B2" in run.log.read_bytes()
    for path in kept, run.log:
        assert cli("report", path, "--force", cwd=tmp_path).returncode == 0
        page, text = (tmp_path / "report.html").read_text(), cli("summary", path, "--all").stdout
        assert not re.search("ghp_a1B2|hunter2|\x1b", page + text) and "<b>&" not in page
    (mine := tmp_path / "notes.txt").write_text("mine")
    assert_refused(cli("import", run.log, "-o", mine), "left as it is")
    assert cli("import", run.log, cwd=tmp_path).returncode == 0 and (tmp_path / "run.unspool-previous").exists()


def test_a_smaller_job_imported_into_the_same_folder_leaves_no_rank_of_the_one_before(run, tmp_path):
    for job, ranks in ("large", 3), ("small", 2):
        (tmp_path / job).mkdir()
        for rank in range(ranks):
            text = re.sub(rb"(?m)^(V.*)}$", rb'\1, "rank": %d}' % rank, run.log.read_bytes())
            (tmp_path / job / f"{rank}.log").write_bytes(text)
        assert cli("import", job, "-o", "kept/", cwd=tmp_path).returncode == 0
        assert [each["rank"] for each in summary(tmp_path / "kept")["processes"]] == list(range(ranks))
    assert (tmp_path / "kept/rank2.unspool-previous").exists()


@pytest.mark.skipif(not HAS_WINDOW, reason="built without the window")
def test_the_window_opens_a_log_and_leaves_nothing_behind(run, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    variables = os.environ | {"TMPDIR": str(scratch)}
    done = cli("view", run.log, "--source", run.folder, "--screenshot", tmp_path / "log.png", env=variables)
    assert done.returncode == 0 and (tmp_path / "log.png").stat().st_size > 20_000, done.stderr
    assert not list(scratch.glob("unspool-*"))


@needs_torch(2, 8)
def test_ranks_that_differ_are_found_in_a_folder_or_interleaved(logged, tmp_path):
    program = """
        import os, torch.distributed as dist
        from torch.testing._internal.distributed.fake_pg import FakeStore
        rank = int(os.environ["WHICH"])
        dist.init_process_group("fake", store=FakeStore(), rank=rank, world_size=2)
        @compiled
        def step(x):
            return x.sin() if rank else x.cos()  # here
        step(torch.ones(2))
    """
    runs = [logged(program, WHICH=str(rank)) for rank in range(2)]
    (folder := tmp_path / "logs").mkdir()
    (folder / "notes.txt").write_text("no log")
    for each in runs:
        shutil.copy(each.log, folder)
    sides = [
        prefixed(each.log.read_bytes(), lambda _, rank=rank: b"%d: " % rank).splitlines(True)
        for rank, each in enumerate(runs)
    ]
    order = sorted((number, rank) for rank, side in enumerate(sides) for number in range(len(side)))
    (mixed := tmp_path / "slurm.out").write_bytes(b"".join(sides[rank][number] for number, rank in order))
    for path in folder, mixed:
        answer = summary(path)
        assert [each["name"] for each in answer["processes"]] == ["rank 0", "rank 1"]
        assert places(answer) == {("ranks_differ", runs[0].line("# here"))}
    assert "this is rank 0" in cli("cost", mixed).stderr
    assert cli("import", mixed, "-o", f"{tmp_path}/job/").returncode == 0
    assert places(summary(tmp_path / "job")) == places(answer)


@needs_torch(2, 8)
def test_kernels_caches_sizes_and_failures_of_the_backend(logged):
    run = logged("""
        def broken(graph, inputs): raise ValueError("no such device")
        class Model(torch.nn.Module):
            def forward(self, x):
                y = x.cos()  # traced
                return y if x.sum() > 0 else -y
        @torch.compile(dynamic=True)
        def step(x):
            return (x + 1).relu() if x.size(0) > 2 else x  # kernel
        step(torch.ones(5))
        try: torch.export.export(Model(), (torch.ones(2),), strict=False)
        except Exception: pass
        torch.compile(lambda x: x + 1, backend=broken)(torch.ones(2))
    """)
    opened = unspool.open(run.log, source=run.folder)
    assert "cpp_fused_add_relu" in opened.graphs[0].export(stage="code")
    first, recorded = opened.cost().compiles[0], unspool.open(run.recording).cost().compiles[0]
    assert first.cache == recorded.cache and first.cache
    assert [each.name for each in first.kernels] == [each.name for each in recorded.kernels]
    size = valid("sizes", opened.sizes()).symbols[0]
    assert ("x.size(0) > 2", run.line("# kernel")) in [(each.expression, each.line) for each in size.events]
    told = {each.topic: each.summary for each in opened.summary().findings}
    assert "no such device" in told["own_backend"]
    if TORCH >= (2, 14):
        assert "does not say why" in told["export_failed"]
