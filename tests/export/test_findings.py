"""Each thing that ends an export or makes it unsafe, and the program again after following the advice."""

import json
import re

import pytest
from diagnosis import pages
from diagnosis.cases import Case, check, edit, followed, to_mend, told
from harness import Run, cli, needs_torch, python, write_program


def model(body, arguments="torch.ones(8, 3)", options="", members="", before="", parameters="x", after=""):
    def indented(text):
        return "        " + text.replace("\n", "\n        ")

    return (
        f"from torch.export import Dim\n{before}\nclass Model(torch.nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n{indented(members)}\n"
        f"    def forward(self, {parameters}):\n{indented(body)}\n"
        f"program = torch.export.export(Model(), ({arguments},), {options}){after}\n"
    )


BATCH = "dynamic_shapes=({0: Dim('batch', min=2, max=64)},)"
COUNT = {"arguments": "torch.ones(8, 3), torch.tensor(3)", "parameters": "x, count"}
BOX = "import dataclasses\n@dataclasses.dataclass\nclass Box:\n    x: torch.Tensor"
REGISTER = "class Model", "torch.export.register_dataclass(Box)\nclass Model"
TWICE = """
@torch.library.custom_op("exported::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor: return x * 2
"""
FAKE = "twice.register_fake(torch.empty_like)\n"
ASSERT = "assert x.sum() > 0"

CASES = {
    "fixed size": Case(
        "constraint",
        model("rows = int(x.shape[0])  # here\nreturn x / rows", options=BATCH),
        "fixes the size batch to 8.*PyTorch suggests",
        (edit("use the size as it is", "int(x.shape[0])", "x.shape[0]"),),
    ),
    "narrowed size": Case(
        "narrowed_size",
        model("if x.shape[0] > 4:  # here\n    return -x\nreturn x + 1", options=BATCH),
        r"needs batch to be at least 5 \(batch > 4\).*2 to 4 fail",
        (edit("the same path", "return -x", "pass", "x.shape[0] > 4", "True", alike=False),),
    ),
    "even size": Case(
        "size_relation",
        model("if x.shape[0] % 2 == 0:  # here\n    return -x\nreturn x + 1", options=BATCH),
        "needs batch to be even.*3, 5, 7",
        (edit("the same path", "x.shape[0] % 2 == 0", "True"),),
    ),
    "small example": Case(
        "constraint",
        model("return x + 1", "torch.ones(1, 3)", "dynamic_shapes=({0: Dim('batch', max=9)},)", after="  # here"),
        "0 or 1 for a constant",
        (edit("at least 2", "ones(1,", "ones(2,", alike=False),),
        unlike=("larger_example",),
    ),
    "a graph from make_fx": Case(
        "constraint",
        """
        from torch.fx.experimental.proxy_tensor import make_fx
        def energy(x): return x.reshape(x.shape[0], -1).sum(1)
        x = torch.ones(8, 2, 3)
        traced = make_fx(energy)(x)  # here
        torch.export.export(traced, (x,), dynamic_shapes=({0: torch.export.Dim("rows")},))
        """,
        "traces with fixed sizes",
        (edit('tracing_mode="symbolic"', "(energy)", '(energy, tracing_mode="symbolic")'),),
    ),
    "undeclared partner": Case(
        "constraint",
        model(
            "return x * 2 + y  # here",
            "torch.ones(8, 3), torch.ones(8, 3)",
            "dynamic_shapes=({0: rows}, None)",
            parameters="x, y",
            before="rows = Dim('rows')",
        ),
        r"also works on y\.size\(0\)",
        (edit("the same Dim", "None)", "{0: rows})"),),
    ),
    "crash of the solver": Case(
        "size_relation",
        model("if -x.shape[0] % 5 > 0: return -x  # here\nreturn x + 1", options=BATCH),
        r"needs -batch % 5 > 0.*fail are 5, 10",
        (edit("Dim.DYNAMIC", "Dim('batch', min=2, max=64)", "Dim.DYNAMIC"),),
    ),
    "raise": Case(
        "data_guard",
        model("if x.min() < 0:  # here\n    raise ValueError\nreturn x + 1"),
        "asserts on a tensor's value",
        (edit("_assert_async", "if x.min() < 0:", "torch._assert_async(x.min() >= 0)\n        if False:"),),
    ),
    "assert": Case(
        "data_guard",
        model(f"{ASSERT}  # here\nreturn x + 1"),
        "asserts on a tensor's value",
        (edit("_assert_async", ASSERT, "torch._assert_async(x.sum() > 0)"),),
    ),
    "branch": Case(
        "data_guard",
        model("peak = x.max()  # here\nif peak > 0: return -x  # here\nreturn x + 1"),
        "branches on a tensor's value.*makes the value",
        (edit("torch.where", "if peak > 0: return -x", "return torch.where(peak > 0, -x, x + 1)"),),
    ),
    "number": Case(
        "data_guard",
        model("n = count.item()  # here\nif n > 2: return x[:2]  # here\nreturn x + 1", **COUNT),
        "needs to know whether n > 2.*makes n",
        (edit("torch._check(n > 2)", "if n", "torch._check(n > 2)\n        if n"),),
    ),
    "integer": Case(
        "data_guard",
        model("n = count.item()  # here\nreturn sum(x[row] for row in range(n))  # here", **COUNT),
        "needs n as a Python integer",
        (edit("mask from torch.arange", "sum(x[row] for row in range(n))", "x.T @ (torch.arange(8) < count).float()"),),
    ),
    "numpy": Case(
        "fake_data",
        model("return torch.tensor(x.numpy() * 2)  # here"),
        "NumPy array",
        (edit("torch's own operations", "torch.tensor(x.numpy() * 2)", "x * 2"),),
    ),
    "pointer": Case(
        "fake_data",
        model("return x * (x.data_ptr() > 0)  # here", before=TWICE + FAKE),
        "pointer",
        (edit("custom operator", "x * (x.data_ptr() > 0)", "twice(x)", alike=False),),
    ),
    "kernel": Case(
        "missing_fake",
        model("return twice(x)  # here", before=TWICE),
        "exported::twice, which has no fake kernel",
        (edit("register_fake", "class Model", FAKE + "class Model"),),
    ),
    "output": Case(
        "unknown_output",
        model("box = Box(x + 1)  # here\nreturn x * 2, {'state': box}  # here", before=BOX),
        r"result\[1\]\['state'\] is of the class Box",
        (edit("Return only the tensors", ": box}", ": box.x}"), edit("register_dataclass", *REGISTER)),
    ),
    "optional output": Case(
        "unknown_output",
        model(
            "box = None\nif keep and box is None:\n    box = Box(x + 1)  # here\nreturn x * 2, box",
            parameters="x, keep=True",
            options="{}",
            before=BOX,
        ),
        "made because keep is True",
        (edit("keep=False", ", {})", ", {'keep': False})", alike=False),),
    ),
    "input": Case(
        "unknown_input",
        model("return batch[0].x + 1", "[Box(torch.ones(2))]", parameters="batch", before=BOX, after="  # here"),
        r"The input batch\[0\] is of the class Box",
        (edit("Pass the tensors", "[0].x", "[0]", "[Box(", "[("), edit("register_dataclass", *REGISTER)),
    ),
    "attribute": Case(
        "mutation",
        model("self.last = x.mean()  # here\nreturn x + 1", members="self.last = torch.zeros(())"),
        r"self\.last, which is not a buffer",
        (
            edit(
                "register_buffer",
                "self.last = torch.zeros(())",
                "self.register_buffer('last', torch.zeros(()))",
                "self.last = x.mean()",
                "self.last.copy_(x.mean())",
            ),
            edit("is_compiling", "self.last = x", "if not torch.compiler.is_compiling(): self.last = x"),
        ),
    ),
    "counter": Case(
        "mutation",
        model("self.calls += 1  # here\nreturn x * self.calls", members="self.calls = 0"),
        r"changes self\.calls from 0 to 1",
        (
            edit(
                "register_buffer",
                "self.calls = 0",
                "self.register_buffer('calls', torch.zeros(()))",
                "* self.calls",
                "* self.calls.clone()",
            ),
        ),
        unlike=("skip_when_compiling",),
    ),
    "constant": Case(
        "mutation",
        model(
            "self.total.add_(x.sum())  # here\nreturn x + self.total",
            members="self.total = torch.zeros(1)",
            after=".run_decompositions()",
        ),
        r"changes self\.total, which is not a buffer",
        (edit("register_buffer", "self.total = torch.zeros(1)", "self.register_buffer('total', torch.zeros(1))"),),
        unlike=("skip_when_compiling",),
    ),
    "leak": Case(
        "leaked_fake",
        model("peaks.append(x.max())  # here\nreturn x + 1", before="peaks = []"),
        "leaves a fake tensor in peaks",
        (edit("is_compiling", "peaks.append", "if not torch.compiler.is_compiling(): peaks.append"),),
    ),
    "automatic size": Case(
        "automatic_size",
        model("rows = len(x)  # here\nreturn x / rows", options="dynamic_shapes=({0: Dim.AUTO},)"),
        r"x\.size\(0\) was declared Dim\.AUTO, and was fixed to 8",
        (edit("Use the size as it is", "len(x)", "x.shape[0]"), edit("as None", "Dim.AUTO", "None")),
    ),
    "example of one": Case(
        "automatic_size",
        model("return x + 1", "torch.ones(1, 3)", "dynamic_shapes=({0: Dim.AUTO},)", after="  # here"),
        "fixed to 1",
        (edit("at least 2", "ones(1,", "ones(2,", alike=False),),
        unlike=("larger_example",),
    ),
    "decomposition": Case(
        "lowering",
        model(
            "y = x + 1\nreturn wave(y)",
            before="def wave(x): return x.sin()  # here\ndef broken(x): raise ValueError('not today')",
            after=".run_decompositions({torch.ops.aten.sin.default: broken})",
        ),
        "run_decompositions failed at aten::sin: ValueError: not today",
        (
            edit("other operations", "x.sin()", "(x - torch.pi / 2).cos()"),
            edit("out of the", "torch.ops.aten.sin.default: broken", ""),
        ),
    ),
    "a plain class": Case(
        "unknown_input",
        model(
            "return batch.x + 1",
            "Box(torch.ones(2))",
            parameters="batch",
            after="  # here",
            before="class Box:\n    def __init__(self, x): self.x = x  # no dataclass",
        ),
        "register Box with torch.utils._pytree.register_pytree_node",
        (edit("Pass the tensors", "batch.x", "batch", "Box(torch", "(torch"),),
    ),
    "examples that are no tuple": Case(
        "export_failed",
        model("return x + 1", after="  # here").replace("(torch.ones(8, 3),)", "torch.ones(8, 3)"),
        "to be a tuple",
        (edit("as a tuple", "torch.ones(8, 3)", "(torch.ones(8, 3),)"),),
    ),
    "examples that forward does not take": Case(
        "export_failed",
        model("return x + 1", "torch.ones(8, 3), 2", after="  # here"),
        "forward takes x",
        (edit("just what you would pass", "3), 2", "3)"),),
    ),
    "shapes nested otherwise": Case(
        "export_failed",
        model("return x[0] + 1", "(torch.ones(8, 3),)", BATCH, after="  # here"),
        "mismatch between the structure",
        (edit("a tuple for a tuple", "=({0", "=(({0", "64)},)", "64)},),)"),),
    ),
    "one Dim for two sizes": Case(
        "export_failed",
        model(
            "return x.sum() + y.sum()",
            "torch.ones(8), torch.ones(5)",
            "dynamic_shapes=({0: rows}, {0: rows})",
            parameters="x, y",
            before="rows = Dim('rows')  # here",
        ),
        r"x\.size\(0\) and y\.size\(0\) are both declared as rows",
        (edit("a Dim of its own", "{0: rows})", "{0: Dim('others')})"),),
    ),
    "a check in one side of a cond": Case(
        "narrowed_size",
        model(
            "return torch.cond(x.shape[0] > 4, long, lambda x: x - 1, (x,))",
            options=BATCH,
            before="def long(x):\n    torch._check(x.shape[0] > 4)  # here\n    return x + 1",
        ),
        "PyTorch asks of both",
        (edit("no check of the size", "torch._check(x.shape[0] > 4)", "pass"),),
    ),
    "a tensor made in a cond": Case(
        "lowering",
        model(
            "return torch.cond(x.sum() > 0, lambda x: x * torch.tensor(2.0), torch.neg, (x,))  # here",
            after=".run_decompositions()",
        ),
        "failed at cond",
        (edit("use Python numbers", "torch.tensor(2.0)", "2.0"),),
    ),
    "a module of PyTorch's": Case(
        "data_guard",
        model("return self.watch(x + 1)  # here", members="self.watch = torch.ao.quantization.HistogramObserver()"),
        "PyTorch's own HistogramObserver",
        (edit("nn.Identity()", "torch.ao.quantization.HistogramObserver", "torch.nn.Identity"),),
    ),
    "exception": Case(
        "export_failed",
        model("wide = torch.ones(4, 2)  # here\nreturn x @ wide  # here"),
        "Export failed in Model.forward, with RuntimeError",
        (edit("fix that first", "ones(4,", "ones(3,"),),
    ),
}


CAUSES = {
    "fixed size": "constraint",
    "branch": "data_dependent",
    "numpy": "fake_data",
    "kernel": "missing_kernel",
    "input": "unregistered_class",
    "attribute": "mutated_state",
    "leak": "leaked_fake",
    "automatic size": "silently_fixed",
    "decomposition": "lowering_error",
}


@pytest.mark.parametrize("name", CASES)
def test_the_finding_has_the_line_and_advice_that_works(record, name):
    finding = check(record, CASES[name])
    assert name not in CAUSES or finding.cause == CAUSES[name]


GUARDS = {
    "x.shape[0] == 8": "constraint",
    "x.shape[0] > 4": "narrowed_size",
    "x.shape[0] < 20": "narrowed_size",
    "x.shape[0] % 3 == 2": "size_relation",
    "x.shape[0] % 5 != 0": "size_relation",
    "x.shape[0] == y.shape[0]": "size_relation",
    "x.shape[0] == (y.shape[0] + 9) // 2": "size_relation",
}


@needs_torch(2, 8)
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("guard", GUARDS)
def test_the_suggested_dynamic_shapes_export(record, guard, strict):
    declared = "dynamic_shapes={'x': {0: Dim('batch', min=2, max=64)}, 'y': {0: Dim('rows', max=64)}, 'gain': None}"
    program = model(
        f"if {guard}:  # here\n    return -x, y * gain\nreturn x + 1, y * gain",
        "torch.ones(8, 3), torch.ones(8), 2",
        f"{declared}, strict={strict}",
        parameters="x, y, gain",
    )
    run = record(program)
    (finding,) = run.summary().findings
    assert (finding.topic, finding.line) == (GUARDS[guard], run.line("# here")), told(finding)
    assert run.at("failure").frames[0].line == finding.line
    assert "x.size(0) is declared" in told(finding) or "y.size(0) is declared" in told(finding)
    if GUARDS[guard] == "constraint":
        assert finding.suggestions[-1].stopgap and "None" not in finding.suggestions[0].title
        assert record(program.replace("{0: Dim('batch', min=2, max=64)}", "None")).error is None
        return
    suggested = re.search(r"dynamic_shapes=\{.*\}", finding.advice)[0]
    assert record(program.replace(declared, suggested)).error is None, suggested


ENDINGS = {
    "a function": (
        "def double(x): return x * 2\n"
        "program = torch.export.export(double, (torch.ones(2),))  # here\nx = torch.ones(2)",
        "export_failed",
        "wrap_in_module",
        4,
    ),
    "an undeclared size": (
        model("return x * 2") + "x = torch.ones(5, 3)\nprogram.module()(x)  # here",
        "refused_input",
        "dynamic_shapes",
        30,
    ),
    # PyTorch caches how it traced a layer, so this needs a process of its own.
    "a recurrent layer": (
        model(
            "return self.layer(x)[0] > -1  # here",
            "torch.ones(4, 2, 3)",
            BATCH,
            members="self.layer = torch.nn.GRU(3, 2)",
        )
        + "x = torch.ones(7, 2, 3)",
        "constraint",
        "rnn_while_loop",
        28,
    ),
    "a size of one": (
        model("return x.view(5, -1) * 2", "torch.ones(20)", "dynamic_shapes=({0: 5 * Dim('rows', min=1, max=8)},)")
        + "x = torch.ones(5)\nprogram.module()(x)  # here",
        "refused_input",
        "backed_size_oblivious",
        10,
    ),
}


@needs_torch(2, 16)
@pytest.mark.parametrize("name", ENDINGS)
def test_a_program_that_died_runs_after_the_first_suggestion(tmp_path, name):
    program, topic, remedy, total = ENDINGS[name]
    source = write_program(tmp_path / "model.py", program + "\nprint(int(program.module()(x).sum()))\n")
    assert cli("record", source, cwd=tmp_path).returncode == 1
    run = Run(tmp_path / "run.unspool", source)
    (finding,) = to_mend(run)
    assert (finding.topic, finding.line, finding.suggestions[0].name) == (topic, run.line("# here"), remedy)
    if topic == "refused_input":
        pages.check(finding, program, ())
    source.write_text(followed(finding.suggestions[0], source))
    assert python(source).stdout == f"{total}\n"


@needs_torch(2, 10)  # 2.8 really leaves fake tensors there
def test_what_a_recurrent_layer_caches_is_no_lost_state(record):
    run = record(model("return self.layer(x)[0]", "torch.ones(4, 2, 3)", members="self.layer = torch.nn.GRU(3, 2)"))
    assert run.error is None and not to_mend(run)


def onnx(body, options="", before=""):
    pytest.importorskip("onnxscript")
    program = model(body, options=f"dynamo=True, verbose=False, {options}", before=before)
    return program.replace("torch.export.export(Model()", "torch.onnx.export(Model().eval()")


@needs_torch(2, 16)
def test_all_the_attempts_of_an_onnx_export_are_one_finding(record):
    run = record(onnx("if x.sum() > 0: return -x  # here\nreturn x + 1"))
    (finding,) = run.summary().findings
    assert (finding.topic, finding.line, finding.expected) == ("data_guard", run.line("# here"), False)
    assert "then tried another way" in told(finding)
    assert run.rows("SELECT engine FROM compile")[:2] == [("export",), ("dynamo",)]


@needs_torch(2, 16)
def test_an_attempt_that_onnx_gets_past_is_expected(record):
    run = record(onnx("return torch.tensor(x.numpy() * 2)"))
    (finding,) = run.summary().findings
    assert run.error is None and finding.expected and "went on with a strict export" in told(finding)


@needs_torch(2, 16)
def test_an_operator_that_onnx_lacks_is_blamed_on_its_line(record):
    before = TWICE + FAKE + "def helper(x): return twice(x)  # here"
    run = record(onnx("y = x + 1\nreturn helper(y)", before=before))
    (finding,) = run.summary().findings
    assert (finding.topic, finding.line) == ("lowering", run.line("# here"))
    assert "exported::twice" in finding.summary and "custom_translation_table" in finding.advice
    table = "custom_translation_table={torch.ops.exported.twice.default: doubled}"
    translated = "\nimport onnxscript\ndef doubled(x): return onnxscript.opset18.Add(x, x)"
    assert record(onnx("return helper(x)", table, before + translated)).error is None


MANY = model(
    """if x.shape[0] > 4: x = x + 1  # constraint
if x.sum() > 0: x = -x  # data_dependent
x = twice(x)  # missing_kernel
x = x + torch.tensor(x.numpy().max())  # fake_data
n = count.item()
if n > 2: x = x * 2  # data_dependent
return x""",
    options="dynamic_shapes=({0: Dim('batch', min=2, max=64)}, None)",
    before=TWICE,
    **COUNT,
)


@needs_torch(2, 16)
def test_check_lists_every_blocker_of_an_export(tmp_path):
    source = write_program(tmp_path / "model.py", MANY)
    done = cli("check", "--json", source, cwd=tmp_path)
    found = [(each["line"], each["cause"]) for each in json.loads(done.stdout)["findings"]]
    lines = enumerate(source.read_text().split("\n"), 1)
    assert sorted(found) == [(number, line.split("  # ")[1]) for number, line in lines if "  # " in line]
    assert done.returncode == 1


@needs_torch(2, 16)
def test_a_draft_export_has_a_hazard_for_each_failure_in_its_report(record):
    program = MANY.replace("export.export(", "export.draft_export(").replace("x.numpy().max()", "1.0")
    run = record(program)
    reported = {each.failure_type.name for each in run.result["program"]._report.failures}
    assert reported == {"DATA_DEPENDENT_ERROR", "MISSING_FAKE_KERNEL", "GUARD_ADDED"}
    found = {(each.topic, each.line) for each in run.summary().findings}
    assert found == {
        ("data_guard", run.line("x.sum()")),
        ("data_guard", run.line("n > 2")),
        ("missing_fake", run.line("= twice(x)")),
        ("narrowed_size", run.line("> 4")),
    }
