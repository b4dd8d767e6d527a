"""`diff` of a recording of each engine: the first disagreement, and no false one."""

import textwrap

import pytest
import unspool
from harness import cli, needs_native, needs_torch, valid

pytestmark = needs_native

CACHED = """
    settings = {"gain": 2}
    @functools.lru_cache
    def first_gain(): return settings["gain"]
    first_gain()
    settings["gain"] = 7
    def entry(x):
        return x * first_gain()  # here
    compiled(entry)(torch.ones(2))
"""


@pytest.fixture
def both(record):
    """Records one program with each engine. In it, `NATIVE` says which."""

    def run(program):
        heads = ("NATIVE = False\n", "NATIVE = True; from unspool import compile as compiled\n")
        return [record(head + textwrap.dedent(program), "train.py") for head in heads]

    return run


@needs_torch(2, 5)
def test_the_call_that_ignores_a_cache_is_named_whichever_recording_comes_first(both):
    dynamo, native = both(CACHED)
    found = valid("diff", unspool.diff(dynamo, native))
    wanted = {"kind": "value", "line": dynamo.line("# here"), "expression": "first_gain()", "a": "7", "b": "2"}
    assert not found.same and wanted.items() <= found.disagreement.items()
    assert found.parting.a.step in dynamo.steps_on("# here") and found.parting.b.step in native.steps_on("# here")
    assert unspool.diff(native, dynamo).disagreement.a == "2"
    done = cli("diff", dynamo.path, native.path)
    assert done.returncode == 1 and "first_gain() gives 7 under dynamo, and 2 under native" in " ".join(
        done.stdout.split()
    )


def test_a_branch_is_named(both):
    dynamo, native = both("""
        marker = {1} if NATIVE else set()
        def entry(x):
            if marker:  # here
                return x + 1
            return x - 1
        compiled(entry)(torch.ones(2))
    """)
    found = valid("diff", unspool.diff(dynamo, native))
    assert (found.disagreement.kind, found.disagreement.line) == ("branch", dynamo.line("# here"))
    assert (found.parting.a.line, found.parting.b.line) == (dynamo.line("x - 1"), dynamo.line("x + 1"))


def test_an_operation_is_named(both):
    dynamo, native = both("""
        reduce = torch.sum if NATIVE else torch.sin
        compiled(lambda x: reduce(x) + 1)(torch.ones(2))
    """)
    found = valid("diff", unspool.diff(dynamo, native)).disagreement
    assert (found.kind, found.expression, found.a, found.b) == ("operation", "reduce(x)", "f32[2] cpu", "f32[] cpu")


ORDINARY = {
    "a model": """
        layer = torch.nn.TransformerEncoderLayer(8, 2, 16)
        class Model(torch.nn.Module):
            def forward(self, x):
                assert x.dim() == 3
                with torch.no_grad():
                    mask = None if x.shape[0] < 2 else x.new_zeros(len(x), len(x))
                return [layer(x * scale, mask) for scale in (1, 0.5)]
        model = compiled(Model())
        for size in (1, 3, 3, 5): model(torch.rand(size, 2, 8))
    """,
    "breaks, a loop and state that changes": """
        class Counter:
            calls = 0
        counter = Counter()
        def inner(x, step):
            print(end="")
            return x * (step + 1) if step % 2 else x
        @compiled
        def entry(x):
            counter.calls += 1
            x = inner(x + counter.calls, counter.calls)
            for step in range(3):
                x = inner(x + 1, step)
            return x
        for _ in range(4): entry(torch.ones(2))
    """,
    "values that differ from run to run": """
        import time
        @compiled
        def entry(x):
            x = x + 1
            now = time.perf_counter_ns() % 1000 + 1
            return x.sin() if now % 2 else x * now
        entry(torch.ones(2))
    """,
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_programs_have_no_disagreement(both, name):
    dynamo, native = both(ORDINARY[name])
    assert dynamo.error is None and native.error is None
    found = valid("diff", unspool.diff(dynamo, native))
    assert found.disagreement is None and found.same and found.lined_up.count > 0
    assert "The engines agree" in cli("diff", dynamo.path, native.path).stdout


def test_recordings_with_nothing_in_common_are_not_the_same(record):
    dynamo = record("compiled(lambda x: x + 1)(torch.ones(2))")
    native = record("import unspool\nunspool.compile(lambda x: x * 2)(torch.ones(2))")
    assert not unspool.diff(dynamo, native).same
    assert "no trace of the same code" in cli("diff", dynamo.path, native.path).stdout
