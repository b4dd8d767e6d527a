"""`unspool check`, as a user runs it."""

import json

import pytest
from harness import Run, assert_refused, cli, needs_native, needs_torch, valid, write_program

pytestmark = needs_native

FIVE = """
    import time, zlib
    @torch.compiler.disable
    def report(x): return x
    def inner(x):
        for step in range(2):  # the loop
            x = x + 1
            print("step", step)  # first
        return x
    @whole
    def entry(x):
        x = inner(x)
        if x.sum() > 0:  # second
            try:  # the block
                x = report(x * 2)  # third
            finally:
                x = x + 1
            torch._dynamo.graph_break()  # fourth
            x = x * zlib.crc32(b"")  # fifth
        return x
    print("result", entry(torch.ones(2)).tolist())
"""


def check(folder, program, *options, arguments=()):
    source = write_program(folder / "train.py", program)
    done = cli("check", "-o", "check.unspool", *options, "train.py", *arguments, cwd=folder)
    return done, Run(folder / "check.unspool", source)


def test_five_blockers_some_behind_others_come_from_one_check(tmp_path):
    done, run = check(tmp_path, FIVE, "--json")
    summary = valid("summary", json.loads(done.stdout))
    assert done.returncode == 1 and summary == run.summary() and "result [0.0, 0.0]" in done.stderr
    assert (summary["engine"], summary["forecast"], summary["complete"]) == ("native", True, True)
    assert [(each["line"], each["cause"]) for each in summary["problems"]] == [
        (run.line("# first"), "c_function"),
        (run.line("# second"), "data_dependent"),
        (run.line("# third"), "disabled"),
        (run.line("# fourth"), "explicit_break"),
        (run.line("# fifth"), "c_function"),
    ]
    assert "would be an error" in summary["problems"][0]["notes"][-1]


def test_a_break_in_a_loop_or_block_is_said_to_cost_dynamo_the_frame(tmp_path):
    done, run = check(tmp_path, FIVE.replace("@whole", "@compiled"))
    assert "forecast" in done.stdout and done.stdout.count("The graph breaks") == 5
    lost = {each.line: note for each in run.summary().problems for note in each.notes if "whole frame" in note}
    assert list(lost) == [run.line("# first"), run.line("# third")]
    assert f"for loop at line {run.line('# the loop')}" in lost[run.line("# first")]
    assert f"try block at line {run.line('# the block')}" in lost[run.line("# third")]


def test_a_whole_program_passes_whatever_it_recompiles_and_leaves_no_file(tmp_path):
    program = """
        import sys
        entry = torch.compile(lambda x: x + 1, backend=lambda *_: sys.exit("a backend was called"))
        for size in range(2, 14): entry(torch.ones(size))
        print(sys.argv)
    """
    write_program(tmp_path / "train.py", program)
    done = cli("check", "train.py", "--json", "-o", cwd=tmp_path)
    assert done.returncode == 0 and "no problems" in done.stdout and "['train.py', '--json', '-o']" in done.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["train.py"]


def test_calls_ends_a_run_that_would_never_end(tmp_path):
    program = """
        entry = compiled(lambda x: x + 1)
        try:
            while True: print("loss", entry(torch.ones(1)).item())
        finally:
            open("checkpoint", "w")
    """
    done, run = check(tmp_path, program, "--calls", "3")
    assert done.returncode == 0 and done.stderr.count("loss") == 2 and "--calls 3" in done.stdout
    assert run.summary().complete and not (tmp_path / "checkpoint").exists()


def test_a_crash_and_a_program_that_compiles_nothing_are_said_so(tmp_path):
    done, _ = check(tmp_path, "compiled(lambda x: x + 1)(torch.ones(1))\nraise OSError('no data')")
    assert done.returncode == 2 and "no data" in done.stderr and "was not checked" in done.stderr
    done, _ = check(tmp_path, "print(torch.ones(1))")
    assert done.returncode == 0 and "Nothing was compiled" in done.stdout


def test_another_librarys_ufunc_is_a_blocker_and_numpys_is_not(tmp_path):
    pytest.importorskip("scipy")
    program = """
        import numpy, scipy.special
        @compiled
        def entry(x):
            x = x * numpy.sqrt(2.0)
            return x * scipy.special.gamma(3.0)  # here
        entry(torch.ones(1))
    """
    _, run = check(tmp_path, program)
    assert [each.line for each in run.summary().problems] == [run.line("# here")]


@needs_torch(2, 12)
def test_what_only_the_native_engine_can_do_is_a_blocker_as_under_dynamo(tmp_path):
    lines = """
        y = x + 1; y.requires_grad = False  # breaks
        y = torch.ones(3, requires_grad=True)  # breaks
        y = 1 if torch.tensor(3) > 2 else 0  # breaks
        y = torch.tensor(3).item()  # breaks
        y = numpy.zeros((1, numpy.sum([1, 2])))  # breaks
        y = x.view(1, numpy.prod([1, 3]))  # breaks
        y = int(numpy.sum([1, 2]))  # breaks
        y = log.isEnabledFor(10)  # breaks
        y = log.once("a")  # breaks
        y = x * numpy.sqrt(4) + numpy.sum([1, 2])
        y = len(Base.__subclasses__())
    """
    program = "import logging, numpy\nclass Base: pass\nlog = logging.getLogger('a')\n"
    program += "@functools.cache\ndef once(self, text):\n    self.info(text)\nlogging.Logger.once = once\n"
    for each in lines.strip().split("\n"):
        program += f"@compiled\ndef entry(x):\n    {each.strip()}\n    return x + 1\nentry(torch.ones(3))\n"
    _, forecast = check(tmp_path, program)
    assert cli("record", "train.py", cwd=tmp_path).returncode == 0
    marked = {at for at, each in enumerate(forecast.source.read_text().split("\n"), 1) if each.endswith("# breaks")}
    for run in forecast, Run(tmp_path / "run.unspool", forecast.source):
        assert {each.line for each in run.summary().problems if each.kind == "break"} == marked


@pytest.mark.parametrize("strict", [False, True])
def test_an_export_that_works_is_never_failed(tmp_path, strict):
    program = f"""
        import logging
        log = logging.getLogger("a")
        class Last(torch.nn.Module):
            def forward(self, x):
                log.info("last")
                return torch.stack([x.sin(), x.cos()])[-1]
        shapes = [{{0: torch.export.Dim("batch", max=16)}}]
        torch.export.export(Last(), (torch.rand(2, 8),), dynamic_shapes=shapes, strict={strict})
    """
    done, _ = check(tmp_path, program)
    assert done.returncode == 0 and "no problems forecast" in done.stdout, done.stdout + done.stderr


def test_a_dry_run_checks_a_model_whose_activations_would_not_fit(tmp_path):
    program = """
        class Model(torch.nn.Module):
            calls = 0
            def forward(self, x):
                self.calls += 1
                y = x.expand(1 << 20, 1 << 20) + 1
                print("large")  # here
                return y.sum()
        model = Model()
        loss = compiled(model)(torch.ones(1, requires_grad=True))
        loss.backward()
        print("calls", model.calls, loss.item())
    """
    done, run = check(tmp_path, program, "--dry-run")
    assert done.returncode == 1 and "calls 0" in done.stderr and "fake tensors" in done.stdout
    assert [each.line for each in run.summary().problems] == [run.line("# here")]


def test_every_blocker_of_a_strict_export_is_found_before_pytorch_stops_at_the_first(tmp_path):
    program = """
        class Model(torch.nn.Module):
            def forward(self, x):
                if x.sum() > 0:  # first
                    x = x + 1
                    torch._dynamo.graph_break()  # second
                return x * 2
        torch.export.export(Model(), (torch.ones(2),), strict=True)
    """
    done, run = check(tmp_path, program)
    assert done.returncode == 1
    assert [each.line for each in run.summary().problems] == [run.line("# first"), run.line("# second")]


def test_diff_shows_what_changed_rules_would_gain(tmp_path):
    (tmp_path / "scaling.py").write_text("def scale(x): return x * 2")
    program = "import scaling\ncompiled(lambda x: scaling.scale(x + 1) + 1)(torch.ones(2))"
    done, _ = check(tmp_path, program, "--skip", "scaling")
    assert done.returncode == 1 and "--skip scaling" in done.stdout
    (tmp_path / "check.unspool").rename(tmp_path / "skipped.unspool")
    assert check(tmp_path, program, "--inline", "scaling")[0].returncode == 0
    done = cli("diff", "skipped.unspool", "check.unspool", cwd=tmp_path)
    assert done.returncode == 1 and "B removes 1 blocker and adds 0. It has 1 graph, where A has 2." in done.stdout
    assert "scale: skipped (rule) → inlined" in done.stdout


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "check needs a script"),
        (["missing.py"], "missing.py"),
        (["--calls", "0", "train.py"], "--calls"),
        (["--inline", "my/lib.py", "train.py"], "not a module's name"),
        (["--inline", "lib", "--skip", "lib", "train.py"], "both"),
        (["-o", "train.py", "train.py"], "not a recording"),
    ],
)
def test_bad_input_is_refused_before_the_program_runs(tmp_path, words, reason):
    (tmp_path / "train.py").write_text("open('ran', 'w')")
    assert_refused(cli("check", *words, cwd=tmp_path), reason)
    assert not (tmp_path / "ran").exists()
