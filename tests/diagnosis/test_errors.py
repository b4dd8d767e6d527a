"""Exceptions, and compiled objects that did not do what their user thought."""

import pytest
from diagnosis.cases import Case, check, edit
from harness import Run, cli, needs_torch, write_program

MODEL = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)
    def forward(self, x): return self.layer(x)
    def generate(self, x): return self(x)
"""
STEP = "def step(x): return x * 2\n"

CASES = {
    "under a finally": Case(
        "exception",
        """
        def scale(x, gains):
            return x * gains["high"]  # here
        @whole
        def step(x):
            try:
                return scale(x, {"low": 1})
            finally:
                x = x + 1
        step(torch.ones(4))  # here
        """,
        "scale raises KeyError: high",
        (edit("Fix what the message names", '"low"', '"high"'),),
    ),
    "a None that was returned": Case(
        "operands",
        """
        def shift(x):
            x + 1  # here
        @compiled
        def step(x):
            offset = shift(x)
            return x + offset  # here
        step(torch.ones(4))
        """,
        "TypeError.*NoneType.*shift ends here, and returns None",
        (edit("in place of the None", "x + 1", "return x + 1"),),
    ),
    "a None by default": Case(
        "exception",
        """
        def attend(x, keep):
            return x * keep[:2].sum()  # here
        def block(x, mask=None):
            return attend(x, keep=mask)
        whole(lambda x: block(x))(torch.ones(4))
        """,
        "default of mask, which the call of block does not pass",
        (edit("in place of the None", "block(x))", "block(x, x))"),),
    ),
    "shapes": Case(
        "operands",
        """
        @compiled
        def step(x):
            weight = torch.ones(3, 3)  # here
            return x @ weight  # here
        step(torch.ones(4))
        """,
        r"same reduction dim.*f32\[4\] cpu \(x\)",
        (edit("shapes", "ones(3, 3)", "ones(4, 3)"),),
    ),
    "a NumPy number": Case(
        "numpy_operand",
        """
        import numpy as np
        hop = np.prod([2, 2])  # here
        @compiled
        def step(x):
            return torch.nn.functional.interpolate(x, scale_factor=1 / hop, mode="linear")  # here
        step(torch.ones(1, 1, 8))
        """,
        "hop, which is a NumPy value",
        (edit("int()", "np.prod([2, 2])", "int(np.prod([2, 2]))"),),
    ),
    "as the graph runs": Case(
        "exception",
        """
        @compiled
        def step(x, at):
            x = x + 1
            picked = x[at]  # here
            return picked * 2
        step(torch.ones(4), torch.tensor([1]))
        step(torch.ones(4), torch.tensor([9]))  # here
        """,
        "IndexError: index 9",
        (edit("Fix what the message names", "[9]", "[3]"),),
    ),
    "double backward": Case(
        "double_backward",
        """
        step = torch.compile(lambda x: x.tanh().sum(), backend="aot_eager")
        x = torch.ones(4, requires_grad=True)
        (slope,) = torch.autograd.grad(step(x), x, create_graph=True)  # here
        slope.sum().backward()  # here
        """,
        "double backward",
        (edit('backend="eager"', "aot_eager", "eager"),),
    ),
    "retain_graph": Case(
        "donated_buffer",
        """
        step = torch.compile(torch.nn.LayerNorm(4), backend="aot_eager")
        x = torch.ones(2, 4, requires_grad=True)
        step(x).sum().backward()
        step(x).sum().backward(retain_graph=True)  # here
        """,
        "retain_graph",
        (
            edit(
                "torch._functorch.config.donated_buffer = False",
                "step = ",
                "torch._functorch.config.donated_buffer = False\nstep = ",
            ),
        ),
    ),
    "marked dynamic": Case(
        "constraint",
        """
        @compiled
        def step(x, y): return x + y  # here
        x, y = torch.ones(4), torch.ones(4)
        torch._dynamo.mark_dynamic(x, 0)  # here
        step(x, y)
        """,
        r"fixes x\.size\(0\) to 4",
        (
            edit("maybe_mark_dynamic", "mark_dynamic", "maybe_mark_dynamic"),
            edit("also mark_dynamic", "\nstep(x, y)", "\ntorch._dynamo.mark_dynamic(y, 0)\nstep(x, y)"),
        ),
    ),
    "output of an unknown class": Case(
        "unknown_output",
        """
        class Box:
            def __init__(self, x): self.x = x
        class Model(torch.nn.Module):
            def forward(self, x):
                return Box(x + 1)  # here
        torch.export.export(Model(), (torch.ones(2),), strict=True)  # here
        """,
        "holds a Box",
        (
            edit("Return the tensors", "Box(x + 1)", "Box(x + 1).x"),
            edit(
                "register_pytree_node",
                "class Model",
                "torch.utils._pytree.register_pytree_node(\n"
                "    Box, lambda box: ([box.x], None), lambda items, _: Box(*items),\n"
                "    flatten_with_keys_fn=lambda box: ([(torch.utils._pytree.GetAttrKey('x'), box.x)], None),\n"
                ")\nclass Model",
            ),
        ),
        never="fault",
    ),
    "range too wide": Case(
        "narrowed_size",
        """
        class Model(torch.nn.Module):
            def forward(self, x): return -x if x.shape[0] > 4 else x + 1  # here
        sizes = ({0: torch.export.Dim("size", min=2, max=64)},)  # here
        torch.export.export(Model(), (torch.ones(8),), dynamic_shapes=sizes, strict=True)
        """,
        r"needs size to be at least 5.*x\.size\(0\) is declared",
        (edit("min=5, max=64", "min=2", "min=5"),),
        never="fixes the size",
    ),
    "backend": Case(
        "own_backend",
        "def backend(graph, inputs): raise OSError('no compiler')\n"
        + STEP
        + "compiled(step, backend=backend)(torch.ones(4))  # here",
        "OSError: no compiler",
        (edit('backend="eager"', ", backend=backend", ""),),
    ),
    "never called": Case(
        "never_called",
        MODEL + "model = Model()\ncompiled(model)  # here\nmodel(torch.ones(4))",
        "Model.forward .* never called",
        (edit("Call the object", "compiled(model)", "model = compiled(model)"),),
    ),
    "another method": Case(
        "bypassed",
        MODEL + "model = compiled(Model())\nmodel.generate(torch.ones(4))  # here",
        r"generate\(\)",
        (
            edit(
                "model.forward = torch.compile(",
                "compiled(Model())",
                "Model()\nmodel.forward = compiled(model.forward)",
            ),
            edit(
                "torch.compile(model.generate)",
                "compiled(Model())",
                "Model()",
                "model.generate",
                "compiled(model.generate)",
            ),
        ),
    ),
    "stance": Case(
        "switched_off",
        STEP + "with torch.compiler.set_stance('force_eager'):  # here\n    compiled(step)(torch.ones(4))",
        "the stance is force_eager",
        (edit("outside", "with torch.compiler.set_stance('force_eager')", "if True"),),
    ),
    "disable=True": Case(
        "switched_off",
        STEP + "compiled(step, disable=True)(torch.ones(4))  # here",
        "disable=True",
        (edit("Remove disable=True", ", disable=True", ""),),
    ),
    "generator": Case(
        "skipped_frame",
        "def steps(x):  # here\n    yield x + 1\nlist(compiled(steps)(torch.ones(4)))",
        "it is a generator",
        (edit("ordinary function", "yield x + 1", "return x + 1", alike=False),),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_first_finding_names_the_line_and_its_advice_works(record, name):
    check(record, CASES[name])


@needs_torch(2, 16)
def test_each_object_that_was_never_traced_has_its_cause(record):
    assert record(CASES["never called"].program).problem("never_called")
    assert record(CASES["another method"].program).problem("bypassed")


@needs_torch(2, 16)
def test_a_function_that_a_precompile_cache_served_is_said_to_be(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_CACHING_PRECOMPILE", "1")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    saves = "from torch._dynamo.precompile_context import PrecompileContext\nPrecompileContext.save_to_dynamo_cache()"
    write_program(tmp_path / "train.py", "def step(x): return x @ x\ntorch.compile(step)(torch.ones(4, 4))\n" + saves)
    causes = []
    for _ in range(2):
        assert cli("record", "train.py", cwd=tmp_path).returncode == 0
        causes.append([each.cause for each in Run(tmp_path / "run.unspool").summary().findings])
    assert causes == [[], ["precompiled"]]


@pytest.mark.parametrize(
    ("calls", "found"),
    [
        ("model(x)\nmodel.generate(x)  # here", True),
        ("model.generate(x)  # here\nmodel(x)", True),
        ("model(x)\nmodel.describe()\noriginal(x)", False),
        ("model(x)\ncompiled(model.generate)(x)", False),
    ],
)
def test_a_method_that_runs_the_original_is_found_though_the_wrapper_was_called_too(record, calls, found):
    start = (
        "    def describe(self): return 'linear'\noriginal, x = Model(), torch.ones(4)\nmodel = compiled(original)\n"
    )
    run = record(MODEL + start + calls)
    findings = [(each.topic, each.line) for each in run.summary().findings]
    assert run.error is None and findings == ([("bypassed", run.line("# here"))] if found else [])
