"""Where compile time went, and the time of later calls. Sleeping stands in for work, so that times have a floor."""

import json
import time

import pytest
import torch
import unspool
from diagnosis.cases import Case, check, edit
from harness import FIXTURE, Run, assert_refused, cli, needs_torch, valid

SLOW = """
import time
def slow(graph, inputs):
    time.sleep(SECONDS if len(graph.graph.nodes) > 100 else 0)
    return graph
"""

LOOP = """
def cell(state): return (state + 1).sin() * 2  # here
def step(state):
    for _ in range(60):  # here
        state = cell(state)
    return state
compiled(step, backend=slow)(torch.ones(2))
"""

BLOCKS = """
class Block(torch.nn.Linear):
    def forward(self, x):  # here
        for _ in range(13):
            x = x.sin() + self.bias
        return x
class Model(torch.nn.ModuleList):
    def forward(self, x):
        for block in self:  # here
            x = block(x)
        return x
model = Model(Block(2, 2) for _ in range(6))
model.compile(backend=slow)
with torch.no_grad(): model(torch.ones(2))
"""


def test_an_unrolled_loop_is_a_finding_that_fails_no_gate(record, tmp_path):
    program = SLOW.replace("SECONDS", "2.1") + LOOP
    fix = edit("Compile only cell", "compiled(step, backend=slow)(", "cell = compiled(cell, backend=slow)\nstep(")
    says = "loop of 60 turns.*180 of its 180 operations"
    found = check(record, Case("unrolled_loop", program, says, (fix,), since=(2, 5)), "a recurrence")
    assert (found.kind, found.cause) == ("cost", "slow_compile") and found.cost.seconds >= 2
    run = Run(tmp_path / "run1.unspool", tmp_path / "program1.py")
    assert cli("summary", run.path, "--fail-on", "any").returncode == 0
    cost = valid("cost", run.cost())
    assert cost == json.loads(cli("cost", run.path, "--json").stdout)
    assert (cost.lines[0].line, cost.lines[0].operations) == (run.line("def cell"), 180)
    assert cost.phases["backend"] >= 2 and sum(cost.phases.values()) == pytest.approx(cost.seconds, abs=0.01)
    assert cost.profile is None and cost.compiles[0].cache is None
    assert "60 turns" in cli("cost", run.path).stdout


def test_many_copies_of_a_block_are_a_finding(record, tmp_path):
    fix = edit("for block in blocks: block.compile()", "model.compile(", "for block in model: block.compile(")
    check(
        record,
        Case("repeated_block", SLOW.replace("SECONDS", "5.1") + BLOCKS, "6 copies of Block.forward", (fix,)),
        "six blocks",
    )
    assert Run(tmp_path / "run2.unspool").summary().graphs == 1


def test_a_slow_compile_with_no_such_loop_is_no_finding(record):
    run = record(SLOW.replace("SECONDS if", "2.1 if 1 or") + LOOP.replace("60", "9"))
    assert run.cost().seconds > 2 and run.summary().findings == []


def test_the_order_of_findings_does_not_depend_on_seconds(record):
    run = record(
        """
        import time
        def slow(graph, inputs):
            time.sleep(2.1 if inputs[0].dtype == torch.float64 else 0)
            return graph
        def often(x, name): return x + len(name)
        def once(x): return x + 1
        for name in ("a", "bb", "ccc"): compiled(often)(torch.ones(2), name)
        for dtype in (torch.float32, torch.float64): compiled(once, backend=slow)(torch.ones(2, dtype=dtype))
        """
    )
    first, second = run.summary().findings
    assert (first.function, second.function) == ("often", "once") and second.cost.seconds >= 2


@needs_torch(2, 8)
def test_a_profile_splits_later_calls_between_guards_graphs_and_python(tmp_path):
    def slow(graph, inputs):
        return lambda *inputs: (time.sleep(0.01), graph(*inputs))[1]

    def step(x):
        x = x + 1
        time.sleep(0.05)
        return x * 2

    torch._dynamo.reset()
    fast = torch.compile(step, backend=slow)
    with unspool.record(tmp_path / "run.unspool", profile=True):
        for _ in range(5):
            assert fast(torch.ones(2)).tolist() == [4, 4]
    assert fast(torch.ones(2)).tolist() == [4, 4]
    (calls,) = valid("cost", Run(tmp_path / "run.unspool").cost()).profile
    assert calls.function.endswith("step") and (calls.calls, calls.compiling_calls, calls.graph_runs) == (5, 1, 8)
    assert calls.seconds.python >= 4 * 0.05 and calls.seconds.graphs >= 8 * 0.01 and calls.seconds.guards > 0
    assert "in graphs, of which it runs 2" in cli("cost", "run.unspool", cwd=tmp_path).stdout
    assert_refused(cli("record", "--profile", "--engine", "native", "train.py", cwd=tmp_path), "dynamo engine")


@needs_torch(2, 8)
def test_cuda_graphs_say_why_they_were_skipped(record):
    run = record("torch.compile(lambda x: x + 1, backend='cudagraphs')(torch.ones(2))")
    (skip,) = valid("cost", run.cost()).compiles[0].cuda_graph_skips
    assert "cpu" in skip.reason and "CUDA graphs were skipped" in cli("cost", run.path).stdout


def test_a_recording_without_times_says_so():
    assert "kept no times" in cli("cost", FIXTURE).stdout
    assert valid("cost", Run(FIXTURE).cost()).seconds == 0
