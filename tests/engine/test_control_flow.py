"""An exception that is caught by name is no error, and recording an export changes nothing that the model can do."""

import pytest
from harness import cli, needs_native, needs_torch, python, write_program

RAISES = """
import contextlib, sys, traceback
class Done(Exception):
    pass
SIGNALS = (KeyError, Done)
@compiled
def step(x):
    y = x + 1
    print(end="")
    raise Done
x = torch.ones(1)
"""


def errors_of(run):
    return [each.cause for each in run.summary().problems if each.kind == "error"]


@needs_torch(2, 5)
@pytest.mark.parametrize(
    ("handling", "is_error"),
    [
        ("try: step(x)\nexcept Done: pass", False),
        ("try: [step(x) for _ in range(2)]\nexcept ValueError: raise\nexcept SIGNALS: pass", False),
        ("with contextlib.suppress(Done): step(x)", False),
        ("try: step(x)\nexcept Exception: pass", True),
        ("try: step(x)\nexcept KeyError: pass", True),
        ("try: step(x)\nexcept Done: raise", True),
        ("try: step(x)\nexcept Done: traceback.format_exc()", True),
        ("try: pass\nexcept Done: pass\nelse: step(x)", True),
        ("try:\n  def later():\n    step(x)\nexcept Done: pass\nlater()", True),
    ],
)
def test_an_exception_that_is_caught_by_name_is_no_error(record, handling, is_error):
    assert errors_of(record(RAISES + handling)) == ["raised_at_run"] * is_error


def test_an_exception_that_is_caught_and_later_ends_the_program_is_an_error(tmp_path):
    source = write_program(tmp_path / "late.py", RAISES + "try: step(x)\nexcept Done as done: kept = done\nraise kept")
    assert cli("record", source, cwd=tmp_path).returncode == 1
    assert cli("summary", "run.unspool", "--fail-on", "error", cwd=tmp_path).returncode == 1


@pytest.mark.parametrize(
    "compile", [pytest.param("aot", marks=needs_torch(2, 5)), pytest.param("unspool.compile", marks=needs_native)]
)
def test_checkpointing_a_compiled_block_is_no_error(record, compile):
    run = record(f"""
        import unspool
        from torch.utils.checkpoint import checkpoint
        aot = functools.partial(torch.compile, backend="aot_eager")
        def block(x):
            return x.sin().cos()
        checkpoint({compile}(block), torch.ones(4, requires_grad=True), use_reentrant=False).sum().backward()
    """)
    assert run.error is None and run.graphs and errors_of(run) == []


def test_an_export_may_resize_an_array_and_swap_tensors(record):
    run = record("""
        import numpy
        first, second = torch.ones(1), torch.zeros(1)
        class Model(torch.nn.Module):
            def forward(self, x):
                table = numpy.ones(2)
                table.resize(4)
                torch.utils.swap_tensors(first, second)
                return x + len(table)
        torch.export.export(Model(), (torch.ones(1),), strict=False)
    """)
    assert run.error is None and run.graphs


def test_an_export_may_recurse_as_deeply_as_it_can_alone(tmp_path):
    text = """
        import copy, sys, unspool
        sys.setrecursionlimit(200_000)
        DEEP = 20_000 if sys.version_info >= (3, 11) else 2000
        def depth(count):
            return count and 1 + depth(count - 1)
        nested = functools.reduce(lambda inner, _: [inner], range(DEEP), [])
        class Model(torch.nn.Module):
            def forward(self, x):
                total = depth(DEEP) + len(copy.deepcopy(nested))
                return x + total
        with unspool.record("run.unspool"):
            torch.export.export(Model(), (torch.ones(1),), strict=False)
        run = unspool.open("run.unspool")
        assert run.graphs and str(DEEP + 1) in run.graphs[0].export()
    """
    done = python(write_program(tmp_path / "deep.py", text), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
