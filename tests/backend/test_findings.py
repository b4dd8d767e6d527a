"""Each failure of the backend is told at the user's line, and its advice is followed."""

import pytest
import torch
from diagnosis.cases import Case, check, edit
from harness import needs_torch

ROUTER = """
def step(x):
    hidden = x.sin()
    spread = hidden.std()  # here
    hidden[0] = 0  # here
    return hidden, spread
torch.compile(step, backend="aot_eager")(torch.ones(4, requires_grad=True))[0].sum().backward()
"""

BROKEN_RELU = """
import torch._inductor.config
def step(x):
    for number in range(14):
        x = x.sin() + number
    x = torch.relu(x)  # here
    for number in range(14):
        x = x.cos() * 2
    return x
with torch._inductor.config.patch({"cpp.inject_relu_bug_TESTING_ONLY": "compile_error"}):
    torch.compile(step)(torch.ones(16))
"""

CASES = {
    "written after it was saved": Case(
        "saved_inplace",
        ROUTER,
        "gradient of std needs is then changed in place",
        (
            edit("detach()", "hidden.std()", "hidden.detach().std()", alike=False),
            edit("clone()", "    hidden[0] = 0", "    hidden = hidden.clone()\n    hidden[0] = 0"),
        ),
        never="report|fault",
        since=(2, 5),
    ),
    "written after the call": Case(
        "saved_inplace",
        """
        result = torch.compile(lambda x: x.exp(), backend="aot_eager")(torch.ones(2, requires_grad=True))
        result += 1
        result.sum().backward()  # here
        """,
        "changed in place after the compiled call",
        (edit("clone()", "result += 1", "result = result.clone().add_(1)"),),
    ),
    "no derivative": Case(
        "no_derivative",
        """
        def step(x):
            score = torch.special.zeta(x, 2.0)  # here
            return x.sin(), score
        torch.compile(step, backend="aot_eager")(torch.ones(4, requires_grad=True))
        """,
        "zeta has no derivative",
        (edit("detach()", "zeta(x", "zeta(x.detach()", alike=False),),
        since=(2, 5),
    ),
    "a write into a view": Case(
        "autograd_rule",
        """
        def step(x):
            first, second = x.sin().unbind()
            return first.mul_(2) + second  # here
        torch.compile(step, backend="aot_eager")(torch.ones(2, 4, requires_grad=True))
        """,
        "is being modified inplace",
        (edit("clone()", "first.mul_", "first.clone().mul_", alike=False),),
    ),
    "inputs that share memory": Case(
        "backend_limit",
        """
        def step(x, bits):
            x.mul_(2)  # here
            return x + bits.sum()
        x = torch.ones(4)
        torch.compile(step, backend="aot_eager")(x, x.view(torch.int32))
        """,
        "known limit.*shares its memory",
        (edit("clone()", "(x, x.view", "(x, x.clone().view", alike=False),),
        never="fault",
    ),
    "a backend of the user's": Case(
        "own_backend",
        """
        def mine(graph, inputs): raise OSError("no licence")  # here
        compiled(lambda x: x.sin(), backend=mine)(torch.ones(4))
        """,
        'backend "mine" failed.*your own code: OSError: no licence',
        (edit('backend="eager"', ", backend=mine", ""),),
        never="PyTorch",
        since=(2, 5),
    ),
    "no compiler": Case(
        "compiler",
        """
        import torch._inductor.config
        with torch._inductor.config.patch({"cpp.cxx": (None, "no-such-compiler")}):
            torch.compile(lambda x: x.sin())(torch.ones(4))  # here
        """,
        "No working C\\+\\+ compiler.*in the installation",
        (edit('backend="aot_eager"', "x.sin())", 'x.sin(), backend="aot_eager")'),),
        never="fault",
        since=(2, 8),
    ),
    "a kernel that does not compile": Case(
        "backend",
        BROKEN_RELU,
        "does not compile, at relu.*compile error!.*fault in PyTorch",
        (edit('backend="aot_eager"', "compile(step)", 'compile(step, backend="aot_eager")'),),
        since=(2, 8),
    ),
    "a wrong fake kernel": Case(
        "wrong_fake",
        """
        @torch.library.custom_op("unspool_tests::crop", mutates_args=())
        def crop(x: torch.Tensor) -> torch.Tensor: return x[:, :6].clone()
        @crop.register_fake  # here
        def _(x): return x.new_empty(4, 8)
        def step(x): return crop(x)  # here
        torch.compile(step)(torch.ones(4, 8))
        """,
        "unspool_tests.crop returned another size.*6==8",
        (edit("Make the fake kernel return", "new_empty(4, 8)", "new_empty(4, 6)", alike=False),),
        never="fault",
        since=(2, 8),
    ),
    "an index out of bounds": Case(
        "kernel_error",
        """
        def step(x, rows):
            x = x.sin()
            x = x[rows]  # here
            return x + 1
        torch.compile(step)(torch.ones(4), torch.tensor([1, 7]))
        """,
        "at indexing: RuntimeError: index out of bounds",
        (edit("Keep each index within", "[1, 7]", "[1, 3]", alike=False),),
        never="fault",
        since=(2, 8),
    ),
}
STAGES = {"saved_inplace": "aot", "no_derivative": "aot", "backend_limit": "aot"}
STAGES |= {"autograd_rule": None, "own_backend": None}


@pytest.mark.parametrize("name", CASES)
def test_the_finding_and_its_advice(record, uncached, name):
    found = check(record, CASES[name])
    assert found.stage == STAGES.get(found.topic, "inductor")


@needs_torch(2, 8)
def test_a_backward_that_fails_to_compile_later_is_told_at_the_forward_line(record, uncached, monkeypatch):
    from torch._inductor import lowering

    monkeypatch.setitem(lowering.lowerings, torch.ops.aten.cos.default, None)
    program = """
    def step(x):
        return x.sin()
    torch.compile(step)(torch.ones(4, requires_grad=True)).sum().backward()
    """
    run = record(program)
    found = run.summary().findings[0]
    assert (found.topic, found.stage, found.line) == ("backend", "inductor", run.line("x.sin()"))
    assert "the backward of step" in found.summary and "'NoneType' object is not callable" in found.summary
    assert "move that line into a function under torch.compiler.disable" in found.advice
    assert record(program.replace("x.sin()", "torch.compiler.disable(lambda: x.sin())()")).error is None


def test_a_failure_that_suppress_errors_hides_is_still_told(record):
    with torch._dynamo.config.patch(suppress_errors=True):
        run = record(ROUTER)
    found = run.summary().findings[0]
    assert run.error is None and (found.kind, found.topic) == ("skip", "saved_inplace")
    assert "suppress_errors hid it, and step runs uncompiled" in " ".join(found.notes)
