"""Compiled calls against eager ones. A pretended device does the work, so its clock gives exact times."""

import json
import textwrap

import pytest
import torch
import unspool
from diagnosis.cases import told
from harness import FIXTURE, Run, assert_refused, cli, needs_torch, run_program, valid, write_program

pytestmark = needs_torch(2, 8)

_device_seconds = [0.0]


class Event:
    def __init__(self, enable_timing):
        self.asked = 0

    def record(self, stream):
        self.seconds = _device_seconds[0]

    def query(self):
        """The device is late, so the first answer is no."""
        self.asked += 1
        return self.asked > 1

    def elapsed_time(self, later):
        return (later.seconds - self.seconds) * 1e3


@torch.library.custom_op("profiled::work", mutates_args=[])
def work(x: torch.Tensor, forward: float, backward: float) -> torch.Tensor:
    """Takes that many milliseconds for each row."""
    _device_seconds[0] += forward * len(x) / 1e3
    return x + 1


work.register_fake(lambda x, forward, backward: torch.empty_like(x))
work.register_autograd(
    lambda ctx, gradient: (work(gradient, ctx.backward_time, 0), None, None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "backward_time", inputs[2]),
)

WORK = """
def work(x, compiled, eager):
    return torch.ops.profiled.work(x, *(compiled if torch.compiler.is_compiling() else eager))  # works
"""


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "Event", Event)

    def run(program, name="run", against_eager=True):
        source = write_program(tmp_path / f"{name}.py", WORK + textwrap.dedent(program))
        torch._dynamo.reset()
        with unspool.record(tmp_path / f"{name}.unspool", profile=True, against_eager=against_eager):
            result = run_program(source)
        return Run(tmp_path / f"{name}.unspool", source, result)

    return run


def calls_of(run):
    return valid("cost", run.cost()).profile


def text_of(*words):
    return " ".join(cli(*words).stdout.split())


def test_the_speedup_is_by_the_devices_clock_and_each_call_runs_once(profile):
    run = profile("""
        count = torch.zeros(())
        @whole
        def step(x):
            count.add_(1)
            return work(x, (1.0, 0.0), (4.0, 0.0)), torch.compiler.is_compiling()
        ran = [step(torch.ones(1))[1] for _ in range(30)]
    """)
    (calls,) = calls_of(run)
    assert run.result["count"] == calls.calls == 30 and run.result["ran"].count(False) == calls.eager_calls > 8
    assert calls.speedup == pytest.approx(4) and calls.speedup_range == pytest.approx([4, 4])
    assert calls.compiled.seconds == pytest.approx(0.001) and calls.compiled.clock == "device" and calls.same_shapes
    assert calls.break_even_calls == pytest.approx(calls.set_aside.compiling.seconds / 0.003, abs=1)
    assert "4.00× as fast as eager" in text_of("cost", run.path)
    assert not any(each.topic == "slower_than_eager" for each in run.summary().findings)


def test_without_the_flag_no_call_runs_uncompiled(profile):
    program = "for _ in range(20): assert step(torch.ones(1))[1]"
    run = profile("step = compiled(lambda x: (x + 1, torch.compiler.is_compiling()))\n" + program, against_eager=False)
    (calls,) = calls_of(run)
    assert (calls.eager_calls, calls.speedup, calls.break_even_calls, calls.timed_calls) == (0, None, None, 19)


def test_which_calls_run_uncompiled_depends_only_on_their_number(profile):
    program = """
        step = compiled(lambda x: (x + 1, torch.compiler.is_compiling()), dynamic=False)
        turns = [step(torch.ones(SIZE))[1] for number in range(300)]
    """
    steady, recompiling = (profile(program.replace("SIZE", each)).result["turns"] for each in ("1", "1 + number // 50"))
    assert steady == recompiling and all(steady[:5]) and 100 < steady.count(False) < 150


def test_each_function_has_its_own_share_of_a_backward(profile):
    run = profile("""
        def model(x): return work(x, (1.0, 2.0), (2.0, 4.0))
        def loss(x): return work(x, (1.0, 9.0), (1.0, 1.0)).sum()
        model, loss = (torch.compile(each, backend="aot_eager") for each in (model, loss))
        for _ in range(12):
            x = torch.ones(1, requires_grad=True)
            loss(work(model(x), None, (50.0, 50.0))).backward()
            assert x.grad.item() == 4
    """)
    loss, model = calls_of(run)
    assert (model.compiled.backward_seconds, model.eager.backward_seconds) == pytest.approx((0.002, 0.004))
    assert (model.speedup, loss.speedup) == pytest.approx((2, 0.2)) and loss.break_even_calls is None
    (finding,) = run.summary().findings
    assert (finding.topic, finding.cause, finding.function) == ("slower_than_eager", "slow_run", "loss")
    assert "lost in the backward, which takes 9.00 ms in place of 1.00 ms" in finding.summary
    assert cli("summary", run.path, "--fail-on", "any").returncode == 0


def test_two_graphs_of_one_function_are_told_apart_and_only_like_calls_are_compared(profile):
    run = profile("""
        def step(x): return work(x, (1.0, 0.0), (2.0 if len(x) == 1 else 3.0, 0.0))
        step = compiled(step, dynamic=False)
        for number in range(60): step(torch.ones(10 if number % 3 == 0 else 1))
    """)
    (calls,) = calls_of(run)
    large, small = calls.compiles
    assert large.differs is None and "x.size(0) was 10, and is now 1" in small.differs
    assert (large.speedup, small.speedup) == pytest.approx((3, 2)) and 2.7 < calls.speedup < 2.9
    assert "Compile 0/1, where x.size(0) was 10, and is now 1: 1.00 ms" in text_of("cost", run.path)


def test_the_slowest_kernels_have_their_lines_and_slower_than_eager_names_them(profile):
    program = """
        def step(x):
            x = torch.ops.profiled.work(x, 1.0, 0.5)  # light
            x = torch.ops.profiled.work(x, 7.0 if torch.compiler.is_compiling() else 1.0, 2.0)  # heavy
            return x
        step = torch.compile(step)
        for _ in range(14): step(torch.ones(1, requires_grad=True)).backward(torch.ones(1))
    """
    with torch._inductor.config.patch(force_disable_caches=True):
        run = profile(program)
    cost = valid("cost", run.cost())
    heavy, light = run.line("# heavy"), run.line("# light")
    found = [(each.lines[0].line, each.backward, round(each.seconds, 5)) for each in cost.kernel_times]
    assert found == [(heavy, False, 0.007), (heavy, True, 0.002), (light, False, 0.001), (light, True, 0.0005)]
    assert sum(each.share for each in cost.kernel_times) == pytest.approx(1)
    assert cost.profile[0].set_aside.kernels_timed.calls == 1
    (finding,) = run.summary().findings
    assert "inside its graphs" in finding.summary and finding.evidence[0].line == heavy
    assert "torch.compiler.disable" in finding.advice
    moved = "torch.compiler.disable(lambda x: torch.ops.profiled.work(x, 1.0, 2.0))"
    mended = program.replace(
        "torch.ops.profiled.work(x, 7.0 if torch.compiler.is_compiling() else 1.0, 2.0)", "away(x)"
    )
    after = profile(f"\n        away = {moved}" + mended, "after")
    assert calls_of(after)[0].speedup == pytest.approx(1) and all(each.expected for each in after.summary().findings)


def test_time_that_is_lost_between_graphs_is_charged_to_the_breaks(tmp_path):
    source = write_program(
        tmp_path / "program.py",
        """
        import time
        @torch.compiler.disable
        def pause(is_compiled): time.sleep(0.02 * is_compiled)
        def step(x):
            x = x + 1
            pause(torch.compiler.is_compiling())  # here
            return x * 2
        step = compiled(step)
        for _ in range(30): step(torch.ones(1))
        """,
    )
    assert cli("record", "--against-eager", source, cwd=tmp_path).returncode == 0
    run = Run(tmp_path / "run.unspool", source)
    finding = run.summary().findings[0]
    assert "lost around its 2 graphs" in finding.summary and finding.evidence[0].line == run.line("# here"), told(
        finding
    )
    assert "as fast as eager" in cli("report", run.path, "-o", "/dev/stdout").stdout


def test_what_must_stay_compiled_does(profile):
    run = profile("""
        from torch.utils.checkpoint import checkpoint
        block = torch.compile(lambda x: x.sin().cos().exp(), backend="aot_eager")
        for _ in range(12):
            checkpoint(block, torch.ones(2, requires_grad=True), use_reentrant=False).sum().backward()
        inner = compiled(lambda x: (x + 1, torch.compiler.is_compiling()))
        def outer(x):
            return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), inner(x)[1], torch.compiler.is_compiling()
        outer = whole(outer)
        results = [outer(torch.ones(2)) for _ in range(12)]
    """)
    assert sorted(each.eager_calls for each in calls_of(run)) == [0, 4]
    assert all(inner == outer and x.equal(torch.ones(2).sin()) for x, inner, outer in run.result["results"])
    assert "activation checkpointing" in text_of("cost", run.path)


def test_diff_says_which_run_is_better_and_by_how_much(profile, record):
    program = "step = compiled(lambda x: work(x, (TIME, 0.0), None))\nfor _ in range(9): step(torch.ones(1))"
    slow, fast = (profile(program.replace("TIME", each), each, against_eager=False) for each in ("3.0", "2.0"))
    outcome = valid("diff", unspool.diff(slow, fast)).outcome
    assert outcome.b_is == "better" and outcome.calls[0].speedup == pytest.approx(1.5)
    assert "B is worse. A call of <lambda> takes 2.00 ms → 3.00 ms" in text_of("diff", fast.path, slow.path)
    assert unspool.diff(slow, slow).outcome.b_is == "same"

    program = "def f(x):\n    x = x + 1\n    BREAK\n    return x * 2\ncompiled(f)(torch.ones(1))"
    broken, whole = record(program.replace("BREAK", "print()")), record(program.replace("BREAK", "pass"))
    assert "B is better. It has 1 → 0 findings and 2 → 1 graphs." in text_of("diff", broken.path, whole.path)
    assert unspool.diff(whole, record("pass")).outcome.b_is == "worse"


def test_a_trace_has_compiles_phases_and_calls_that_nest(profile, tmp_path):
    run = profile("""
        step = torch.compile(lambda x: x.sin(), backend="aot_eager")
        for _ in range(9): step(torch.ones(1, requires_grad=True)).backward()
    """)
    run.write_trace(tmp_path / "a.json")
    assert "Wrote b.json" in cli("cost", run.path, "--trace", "b.json", cwd=tmp_path).stdout
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()
    slices = [each for each in json.loads((tmp_path / "a.json").read_text())["traceEvents"] if each["ph"] == "X"]
    names = [each["name"] for each in slices]
    assert {"<lambda> (0/0)", "backend_compile"} < set(names)
    assert (names.count("<lambda>, backward"), names.count("<lambda>, uncompiled")) == (5, 4)
    spans = [(each["tid"], each["ts"], each["ts"] + each["dur"]) for each in slices]
    assert not any(a[0] == b[0] and a[1] < b[1] < a[2] < b[2] for a in spans for b in spans)
    assert_refused(cli("cost", run.path, "--trace", run.source), "--force")
    assert_refused(cli("cost", FIXTURE, "--trace", tmp_path / "c.json"), "no times")
