"""What a trial notices. Each patch here removes the break, and most of them also change something."""

import pytest
import unspool
from harness import needs_torch

pytestmark = needs_torch(2, 9)

PROGRAM = """
    import logging, time
    logging.basicConfig(level="INFO")
    seen = []

    class Model(torch.nn.Linear):
        def forward(self, x, state):
            y = super().forward(x)
            state.add_(1)
            seen.append(len(x))
            torch._dynamo.graph_break()
            if len(x) == 3:
                raise KeyError
            return torch.nn.functional.dropout(y.tanh(), 0.1) + 1

    model, state = torch.compile(Model(4, 2000), backend="eager", dynamic=False), torch.zeros(1)
    for rows in (150, 150, 3):
        start = time.perf_counter()
        try:
            model(torch.randn(rows, 4), state).square().mean().backward()
        except LookupError:
            print("skipped")
        print("took", time.perf_counter() - start, "rows", rows)
    logging.info("done")
"""
BREAK = "        torch._dynamo.graph_break()\n"


def test_a_patch_that_only_helps_is_proved(fix):
    answer = fix(PROGRAM, (BREAK, ""))
    proof = answer.patch.proof
    assert answer.status == 0 and (proof.matches, proof.calls, proof.gradients) == ("uncompiled", 3, True)


@pytest.mark.parametrize(
    ("line", "objection"),
    [
        ("y = y * 1.001", "the result"),
        ("y = y + (torch.arange(2000) == 1234) * (torch.arange(len(x)) == 2)[:, None] * 0.5", "the result"),
        ("y = y.detach() + (y - y.detach()) * 2", "the gradient of self."),
        ("state.add_(1)", "args[1] has 2"),
        ("seen.pop()", "seen"),
        ("y = y.double()", "dtype"),
        ("assert len(x) != 3, ''", "it fails"),
        ("x = x[: len(x) - (len(x) == 3)]", "no longer raises KeyError"),
    ],
)
def test_a_patch_that_changes_what_a_call_does_is_refused(fix, line, objection):
    answer = fix(PROGRAM, (BREAK, f"        {line}\n"), apply=True)
    assert objection in answer.patch.objection and answer.status == 1 and answer.applied is None


SMALL = """
    import logging
    logging.basicConfig(level="INFO")

    @torch.compile(backend="eager")
    def step(x):
        x = x + 1
        {}
        return x * 2

    step(torch.ones(2))
"""


@pytest.mark.parametrize(
    ("line", "objection"),
    [
        ('print("step")', "no longer prints 'step'"),
        ('logging.info("step")', "no longer logs 'step'"),
        ("torch.rand(1).tolist()", "random generator"),
        ("pass  # nothing", "nothing is gained"),
    ],
)
def test_a_patch_that_drops_an_effect_is_refused(fix, line, objection):
    assert objection in fix(SMALL.format(line), (line, "pass")).patch.objection


def test_switching_compiling_off_is_no_fix(fix):
    answer = fix(SMALL.format('print("step")'), ('@torch.compile(backend="eager")\n', ""))
    assert answer.patch.objection == "nothing is compiled any more"


def test_rounding_is_told_from_a_difference(fix):
    text = SMALL.format("x = torch.randn(4096).mul(1e4).cumsum(0).sin(); torch._dynamo.graph_break()")
    answer = fix(text, (".mul(1e4).cumsum(0).sin(); torch._dynamo.graph_break()", ".cumsum(0).mul(1e4).sin()"))
    assert answer.status == 0 and answer.patch.proof.rounding


def test_a_patch_that_is_in_the_files_already_is_judged_against_what_was_before(fix, folder):
    fix(SMALL.format("torch._dynamo.graph_break()"), ("torch._dynamo.graph_break()", "pass"), apply=True)
    assert "graph_break" not in (folder / "program.py").read_text()
    answer = fix(patch="edit.diff")
    assert (answer.patch.before.graphs, answer.patch.after.graphs, answer.status) == (2, 1, 0)


ENDLESS = """
    import os

    @torch.compile(backend="eager")
    def step(x):
        x = x + 1
        if x.sum() > 0:
            x = x * 2
        return x {}

    def noise():
        return torch.tensor(list(os.urandom(4)), dtype=torch.float32)

    while True:
        step(noise())
"""


def test_a_job_that_never_ends_and_never_repeats_itself_is_proved_on_one_runs_inputs(fix):
    answer = fix(ENDLESS.format(""), calls=5)
    assert answer.status == 0 and answer.inputs_were_pinned and answer.best.proof.calls == 5


def test_a_run_stops_by_itself_once_compiling_has_settled(fix):
    answer = fix(ENDLESS.format("").replace("step(noise())", "step(torch.randn(2) + 9)"))
    assert answer.status == 0 and 6 < answer.stopped_after_calls < 300 and not answer.inputs_were_pinned


def test_what_varies_inside_the_call_is_named(fix):
    with pytest.raises(unspool.Error, match="differ even on the same inputs.*call 1 of step, the result"):
        fix(ENDLESS.format("+ noise()"), calls=2)
