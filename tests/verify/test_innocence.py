"""Differences that are no fault are notes, and what was not compared is never counted as agreement."""

import pytest

# It computes as Inductor does: in float32 throughout, and then rounds once.
FUSING = """
def fusing(module, inputs):
    return lambda *args: [
        each.bfloat16() if each.is_floating_point() else each for each in module(*(each.float() for each in args))
    ]
fused = functools.partial(torch.compile, backend=fusing)
"""


def test_rounding_is_a_note_that_says_which_is_closer(verify):
    run = verify(
        FUSING
        + """
def variance(x):
    return (x * x).mean(-1) - x.mean(-1) ** 2
fused(variance)((torch.randn(16, 32) + 8).bfloat16())
"""
    )
    assert run.notes == ["variance differs from eager by rounding in bfloat16, and compiled is the closer to float64."]
    assert run.counts == {"calls": 1, "explained": 1}


@pytest.mark.parametrize("choice", ["topk(2).indices", "argmax(-1)", "sort(-1).indices"])
def test_a_tie_may_go_either_way(verify, choice):
    run = verify(FUSING + f"fused(lambda x: (x * 0.01 + 1).{choice})(torch.randn(64, 16).bfloat16())")
    assert not run.faults and "a tie in" in run.notes[0]


def test_a_long_sum_may_be_added_up_in_order(verify):
    run = verify("""
        import numpy
        def in_order(module, inputs):
            return lambda x: [torch.tensor(numpy.add.accumulate(x.numpy())[-1])]
        torch.compile(lambda x: x.sum(), backend=in_order)(torch.full((100_000,), 0.1))
    """)
    assert not run.faults and "rounding in float32" in run.notes[0]


def test_both_sides_get_the_same_draws(verify):
    run = verify("""
        import random
        net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout())
        aot(lambda x: net(x + random.random() * torch.randn_like(x)))(torch.randn(6, 4)).sum().backward()
    """)
    assert run.counts in ({"calls": 1, "agreed": 1}, {"calls": 1, "explained": 1}), run.notes


@pytest.mark.parametrize(
    ("setup", "body", "says"),
    [
        ("import os; ends = os.pipe(); os.write(ends[1], b'a')", "x + os.read(ends[0], 1)[0]", "reads a stream"),
        ("", "x, __import__('threading').Lock()", "cannot look into result[1]"),
        ("import os", "x + int.from_bytes(os.urandom(2), 'big')", "two runs from the same state disagree"),
        ("", "x + (1 if torch.compiler.is_compiling() else 1 // len(''))", "in eager it raises ZeroDivisionError"),
        ("", "torch.empty(500) + x[0]", "two runs from the same state disagree"),
    ],
)
def test_what_cannot_be_compared_is_said(verify, setup, body, says):
    run = verify(f"""
        {setup}
        def f(x):
            x = x.sin()
            return {body}
        compiled(f)(torch.ones(3))
    """)
    if "empty" in body and run.counts == {"calls": 1, "agreed": 1}:
        pytest.skip("both runs were given the same memory")
    assert run.counts == {"calls": 1, "partly_compared": 1} and says in run.notes[0]


def test_numpy_draws_that_dynamo_makes_with_pytorch_are_no_fault(verify):
    run = verify("""
        import numpy
        aot(lambda x: x + torch.from_numpy(numpy.random.randn(3)))(torch.ones(3))
    """)
    assert run.counts == {"calls": 1, "partly_compared": 1} and "other random numbers" in run.notes[0]


SLOW_TO_COMPILE = """
import time
def slow(module, inputs):
    time.sleep(0.5)
    return module.forward
"""


def test_a_result_that_the_clock_changed_during_the_compile_is_no_fault(verify):
    run = verify(
        SLOW_TO_COMPILE
        + """
def f(x):
    start = time.monotonic()
    torch._dynamo.graph_break()
    x = x.sin()
    return x * (2 if time.monotonic() - start > 0.4 else 3)
torch.compile(f, backend=slow)(torch.ones(3))
"""
    )
    assert run.counts == {"calls": 1, "partly_compared": 1} and "two runs from the same state disagree" in run.notes[0]


def test_reading_the_clock_hides_no_fault(verify):
    run = verify("""
        import time
        def f(x):
            time.time()
            return x.sin()
        swapping("sin", "cos")(f)(torch.ones(3))
    """)
    assert run.counts == {"calls": 1, "wrong": 1}


def test_a_generator_that_dynamo_turns_into_another_iterator_agrees(verify):
    run = verify("""
        def f(x):
            y = x.sin()
            return (y * each for each in range(2))
        seen = list(compiled(f)(torch.ones(1)))
    """)
    assert run.counts == {"calls": 1, "agreed": 1} and len(run.result["seen"]) == 2


def test_where_the_live_code_draws_its_own_numbers_a_twin_is_checked(verify):
    run = verify("torch.compile(lambda x: torch.nn.functional.dropout(x))(torch.ones(8))")
    assert run.counts == {"calls": 1, "partly_compared": 1} and "The live code of <lambda> was not" in run.notes[0]
