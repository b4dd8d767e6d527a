"""Exports that are wrong, the advice on each, exports that are right, and what verifying leaves alone."""

import json
import re
import sys
import textwrap

import pytest
import torch
from harness import cli, needs_torch, valid
from hypothesis import given, settings
from hypothesis import strategies as some
from torch.export import Dim
from unspool._verify.exports import check_program
from unspool._verify.exports.inputs import resized

pytestmark = needs_torch(2, 10)

ROWS = "dynamic_shapes=({0: Dim('rows', min=1, max=40)},)"
EXPORT = f"program = torch.export.export(model, (torch.randn(6, 4),), {ROWS})"
TO_ONNX = "program = torch.onnx.export(model, (torch.randn(6, 4),), dynamic_shapes=({0: 'rows'},), verbose=False)"


def script(body, then=EXPORT, members="", parameters="x"):
    return (
        "from torch.export import Dim\nclass Model(torch.nn.Module):\n    def __init__(self):\n"
        f"        super().__init__()\n        self.linear = torch.nn.Linear(4, 4)\n        {members}\n"
        f"    def forward(self, {parameters}):\n{textwrap.indent(textwrap.dedent(body).strip(), ' ' * 8)}\n"
        f"model = Model().eval()\n{textwrap.dedent(then)}\n"
    )


def tried(run, outcome, model=0):
    trials = run.summary().exports[model].trials
    return sorted({size for each in trials if each.outcome == outcome for size in each.sizes.values()})


def blamed(run, finding):
    assert (finding.file, finding.line) == (str(run.source), run.line("# here")), finding
    return next(each.remark for each in finding.evidence if each.line == finding.line)


@pytest.fixture
def onnx():
    pytest.importorskip("onnxscript")
    pytest.importorskip("onnxruntime")


ONE_ROW = "y = self.linear(x)\nif x.shape[0] == 1:  # here\n    return y\nreturn y - y.mean(0)"


@pytest.mark.parametrize("strict", [False, True])
def test_a_branch_for_a_single_row_is_found_though_it_left_no_guard(verify, strict):
    run = verify(script(ONE_ROW, EXPORT.replace(ROWS, f"{ROWS}, strict={strict}")))
    finding, words = run.fault()
    assert "The exported program of Model gets the result wrong at rows 1." in words and finding.stage == "export"
    assert "only the way" in blamed(run, finding) and run.at(finding.step).frames[0].line == finding.line
    assert (tried(run, "wrong"), tried(run, "agreed")) == ([1], [2, 6, 7, 40])
    assert run.counts == {"calls": 1, "exports": 1, "wrong": 1}


def test_leaving_the_size_out_of_the_range_mends_that_until_the_program_passes_it(verify):
    narrower = EXPORT.replace("min=1", "min=2")
    assert verify(script(ONE_ROW, narrower)).counts == {"calls": 1, "exports": 1, "agreed": 1}
    run = verify(script(ONE_ROW, f"{narrower}\nfor rows in 3, 1: program.module()(torch.randn(rows, 4))  # call"))
    finding, _ = run.fault()
    assert blamed(run, finding) and run.line("# call") in [each.line for each in finding.evidence]
    assert run.counts == {"calls": 3, "exports": 1, "agreed": 2, "wrong": 1}


LONG = "y = self.linear(x)\nif x.shape[0] > 4:  # here\n    return y.amax(0)\nreturn y.mean(0)"


def test_to_refuse_a_size_is_a_fault_only_if_it_was_declared(verify):
    run = verify(script(LONG, EXPORT.replace("Dim('rows', min=1, max=40)", "Dim.DYNAMIC(min=2, max=40)")))
    finding, words = run.fault()
    assert "refuses its inputs at x.size(0) 2 and 4" in words and "x.size(0) > 4" in words and blamed(run, finding)
    run = verify(script(LONG, EXPORT.replace("Dim('rows', min=1, max=40)", "Dim.AUTO")))
    assert run.counts["partly_compared"] == 1 and tried(run, "export_refuses") == [1, 2, 4]


def test_a_branch_that_is_baked_into_onnx_is_found_and_cond_mends_it(verify, onnx):
    run = verify(script(LONG, f"{TO_ONNX}\nprogram(torch.randn(3, 4))"))
    finding, words = run.fault()
    assert "The ONNX model of Model gets the result wrong at rows 2, 3 and 4" in words and "rows is at least 5" in words
    assert finding.stage == "export" and blamed(run, finding) and "torch.cond" in finding.advice
    assert len(run.summary().findings) == 1 and run.counts["wrong"] == 2
    mended = "return torch.cond(x.shape[0] > 4, lambda y: y.amax(0), lambda y: y.mean(0), (self.linear(x),))"
    run = verify(script(mended, TO_ONNX))
    assert not run.faults and tried(run, "agreed") == [1, 2, 6, 7, 15]


def translating(operator, translation):
    table = f"custom_translation_table={{torch.ops.aten.{operator}.default: translation}}"
    return (
        f"from onnxscript import opset18 as op\ndef translation(self):\n    return {translation}\n"
        + TO_ONNX.replace("verbose", f"{table}, verbose")
    )


WAVE = "y = self.linear(x).relu()\ny = y.sin()  # here\nreturn (y * 2).tanh()"


def test_a_wrong_translation_is_blamed_on_its_line(verify, onnx):
    run = verify(script(WAVE, translating("sin", "op.Cos(self)")))
    finding, words = run.fault()
    assert finding.stage == "onnx" and blamed(run, finding) == "sin is the first to differ", words


def test_a_model_that_the_runtime_refuses_is_blamed_on_the_line_that_made_the_node(verify, onnx):
    run = verify(script(WAVE, translating("sin", "op.Cast(op.Sin(op.Cast(self, to=7)), to=1)")))
    finding, words = run.fault()
    assert "cannot be loaded by onnxruntime" in words and blamed(run, finding) == "sin makes the node"


def test_a_session_of_the_programs_own_is_compared_until_the_weights_change(verify, onnx, tmp_path):
    then = f"""
    torch.onnx.export(model, (torch.randn(6, 4),), {str(tmp_path / "m.onnx")!r}, input_names=["in"], verbose=False)
    import onnxruntime
    session = onnxruntime.InferenceSession({str(tmp_path / "m.onnx")!r})
    session.run(None, {{"in": torch.randn(6, 4).numpy()}})
    model.linear.weight.data.mul_(2)
    session.run(None, {{"in": torch.randn(6, 4).numpy()}})
    """
    run = verify(script("return {'y': self.linear(x), 'none': None, 'dropped': x > 0}", then))
    assert run.counts == {"calls": 3, "exports": 1, "agreed": 2, "not_compared": 1}
    assert "have changed since the export" in run.notes[0]


def test_without_the_runtime_it_says_what_to_install(verify, onnx, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    run = verify(script("return x + 1", TO_ONNX))
    assert run.counts["not_compared"] == 1 and "pip install onnxruntime" in run.notes[0]


def test_a_wrong_decomposition_is_blamed_on_its_line(verify):
    run = verify(script(WAVE, EXPORT + ".run_decompositions({torch.ops.aten.sin.default: lambda x: x.cos()})"))
    finding, _ = run.fault()
    assert finding.stage == "decomposition" and blamed(run, finding) == "sin is the first to differ"
    assert run.counts == {"calls": 2, "exports": 2, "agreed": 1, "wrong": 1}


FAULTS = {
    "a counter": (
        script("self.step += 1  # here\nreturn x * self.step", members="self.step = 0"),
        "when it is called again.*changes self.step",
        ("in a buffer", "self.step = 0", "self.register_buffer('step', torch.zeros(()))"),
    ),
    "a branch for export": (
        script("y = x.sin()\nif torch.compiler.is_exporting():  # here\n    return y + 1\nreturn y + 2"),
        "even for the example",
        ("the same result", "y + 1", "2 + y"),
    ),
    "a number from Python": (
        script("import random\ny = x.sin()\nreturn y * random.random()  # here"),
        "even for the example",
        ("as a tensor", "random.random()", "x[0, 0]"),
    ),
    "one tensor twice": (
        script("return x - 2 * y", "x = torch.randn(3)\ntorch.export.export(model, (x, x))  # here", parameters="x, y"),
        "one tensor as both x and y",
        ("a tensor of its own", "(x, x)", "(x, x.clone())"),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_has_its_line_and_advice_that_works(verify, name):
    program, says, (advice, old, new) = FAULTS[name]
    run = verify(program)
    finding, words = run.fault()
    assert re.search(says, words) and advice in finding.advice and blamed(run, finding), (words, finding.advice)
    assert verify(program.replace(old, new)).counts == {"calls": 1, "exports": 1, "agreed": 1}


def test_a_saved_program_is_compared_again_when_it_is_loaded(verify, tmp_path):
    path = repr(str(tmp_path / "model.pt2"))
    then = f"{EXPORT}\ntorch.export.save(program, {path})\ntorch.export.load({path}).module()(torch.randn(3, 4))"
    run = verify(script("return self.linear(x)", then))
    assert run.counts == {"calls": 3, "exports": 2, "agreed": 3}
    assert [each.form for each in run.summary().exports] == ["program", "loaded"]


def test_a_size_that_the_original_refuses_is_no_fault_and_one_too_large_is_not_agreement(verify):
    run = verify(script("assert torch.compiler.is_exporting() or len(x) < 10\nreturn x + 1"))
    assert run.counts["agreed"] == 1 and tried(run, "original_refuses") == [40]
    run = verify(script("return x + 1", EXPORT.replace("40", "1 << 40")))
    assert run.counts["partly_compared"] == 1 and tried(run, "too_large") == [1 << 40]
    assert "Too large to try: rows 1099511627776." in " ".join(cli("summary", run.path).stdout.split())


def test_verifying_changes_nothing_that_the_program_sees(verify, plainly, tmp_path):
    body = f"""
    with open({str(tmp_path / "log")!r}) as file: file.read()
    calls.append(1)
    self.seen += 1
    return torch.nn.functional.dropout(self.linear(x.mul_(2)), training=True) + self.seen
    """
    then = f"""
    calls = []
    {EXPORT}
    module, x = program.module(), torch.randn(3, 4)
    results = [module(x), module(x), torch.compile(module, backend="eager", fullgraph=True)(x), model(x)]
    seen = str(program), [each.tolist() for each in (*results, x, model.seen, torch.rand(2))], len(calls)
    """
    (tmp_path / "log").touch()
    program = script(body, then, members="self.register_buffer('seen', torch.zeros(()))")
    run = verify(program)
    without_paths = lambda seen: re.sub(r"program\d+", "", str(seen))  # noqa: E731
    assert without_paths(run.result["seen"]) == without_paths(plainly(program)["seen"])
    assert run.counts == {"calls": 4, "exports": 1, "agreed": 4} and run.summary().engine == "mixed"


def test_a_model_that_cannot_run_sealed_is_not_compared(verify, tmp_path):
    run = verify(script(f"open({str(tmp_path / 'log')!r}, 'a').write('x')\nreturn x + 1"))
    assert run.counts["not_compared"] == 1 and (tmp_path / "log").read_text() == "x"


def test_verifying_keeps_no_model_alive(verify):
    then = f"{EXPORT}\nimport gc, weakref\nalive = weakref.ref(model)\ndel model, program\ngc.collect()\nleft = alive()"
    assert verify(script("return x + 1", then)).result["left"] is None


def test_tied_sizes_stay_tied_and_indices_and_masks_stay_valid():
    class Tagger(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.words = torch.nn.Embedding(12, 4)

        def forward(self, tokens, *, last, more):
            states = self.words(tokens) + more["pairs"].unflatten(1, (-1, 2)).sum(2, keepdim=True)
            weights = states.masked_fill(~more["mask"][..., None], -torch.inf).softmax(1)
            return weights.gather(1, last[:, None, None] - 1)

    batch, length = Dim("batch", min=1, max=9), Dim("length", min=2, max=30)
    more = {"pairs": torch.randn(2, 12), "mask": torch.arange(6) >= torch.tensor([[0], [4]])}
    inputs = (torch.arange(12).view(2, 6),), {"more": more, "last": torch.tensor([6, 5])}
    both = {0: batch, 1: length}
    shapes = {"tokens": both, "last": {0: batch}, "more": {"pairs": {0: batch, 1: 2 * length}, "mask": both}}
    program = torch.export.export(model := Tagger(), *inputs, dynamic_shapes=shapes)
    report = check_program(model, program, *inputs, dynamic_shapes=shapes)
    assert report.standing == "agreed" and len(report.compared) == len(report.trials)
    assert {each.sizes["length"] for each in report.trials} == {2, 6, 7, 30}
    assert {each.sizes["batch"] for each in report.trials} == {1, 2, 3, 9}


@pytest.mark.parametrize(("names", "count"), [((None, None), 1), (("rows", "others"), 2)])
def test_sizes_that_nothing_tells_apart_change_together(names, count):
    dims = [Dim(each) if each else Dim.DYNAMIC for each in names]

    class Both(torch.nn.Module):
        def forward(self, x, y):
            return x.sum() + y.sum()

    inputs, shapes = (torch.randn(4), torch.randn(4)), [{0: each} for each in dims]
    program = torch.export.export(model := Both(), inputs, dynamic_shapes=shapes)
    report = check_program(model, program, inputs, dynamic_shapes=shapes)
    assert report.standing == "agreed" and {len(each.sizes) for each in report.trials} == {count}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(some.integers(3, 9), some.integers(1, 20), some.booleans(), some.randoms())
def test_made_inputs_keep_what_makes_the_examples_valid(old, new, pads_left, random):
    lengths = torch.tensor([old, old, random.randint(1, old)])
    mask = torch.arange(old) < lengths[:, None]
    causal, positions = torch.ones(old, old).tril(), torch.arange(old)[None] + 2
    shares = torch.rand(old, 5).softmax(1).T.contiguous().T
    leaves = [mask.flip(1) if pads_left else mask, causal, positions, lengths, shares]
    made = resized(leaves, dict.fromkeys([(0, 1), (1, 0), (1, 1), (2, 1), (4, 0)], new), "guessing")
    assert made[0].shape == (3, new) and made[0].any(1).all()
    assert torch.equal(made[1], torch.ones(new, new).tril()) and made[2].tolist() == [list(range(2, new + 2))]
    assert made[3].min() >= 1 and made[3].max() == new
    assert torch.allclose(made[4].sum(1), torch.ones(new)) and made[4].T.is_contiguous()


def test_a_package_is_followed_through_its_stages_and_its_strides_are_checked(program, tmp_path):
    then = f"""
    {EXPORT}
    package = torch._inductor.aoti_compile_and_package(program, package_path="model.pt2")
    runner = torch._inductor.aoti_load_package(package)
    runner(torch.randn(4, 5).T)  # here
    runner(torch.randn(4, 5).T.contiguous())
    """
    source = program(script("return (x * 2).relu().cumsum(1)", then))
    done = cli("verify", "--json", source, cwd=tmp_path)
    summary = valid("summary", json.loads(done.stdout))
    (finding,) = summary["findings"]
    assert done.returncode == 1 and finding["stage"] == "inductor" and "contiguous" in finding["advice"]
    assert "# here" in source.read_text().split("\n")[finding["line"] - 1]
    assert "The strides of x are (1, 5), where the package takes (4, 1)" in finding["notes"][0]
    assert (summary["verified"]["agreed"], summary["verified"]["wrong"]) == (3, 1)
    assert "cpp_fused" in cli("export", "run.unspool", "--stage", "code", cwd=tmp_path).stdout
    assert "aten.relu" in cli("export", "run.unspool", "--stage", "optimised", cwd=tmp_path).stdout
    assert re.search("compiling kernels.*AOTInductor: 1 compile", cli("cost", "run.unspool", cwd=tmp_path).stdout, re.S)
