"""A suggestion's own edits are applied, and the program must then give the original's results and gradients."""

import textwrap

import pytest
import torch
from diagnosis.cases import followed, settings_put_back, to_mend, told
from harness import PRELUDE, needs_torch, run_program, write_program

pytestmark = needs_torch(2, 16)

RUN = """
torch.manual_seed(0)
inputs = [torch.linspace(-1, 2, 4), torch.linspace(-3, -1, 4), torch.linspace(1, 2, 4)]
results = [step(x.requires_grad_()) for x in inputs]
sum(each.sum() for each in results).backward()
gradients = [x.grad for x in inputs]
"""


def step(body, before="", decorator="compiled"):
    return f"{before}\n@{decorator}\ndef step(x):\n    x = x * 2\n{textwrap.indent(body, '    ')}\n" + RUN


# The program, and the names of the suggestions that have edits, best first.
PROGRAMS = {
    "one side": (step("if x.sum() > 0:\n    x = x.sin()\nreturn x"), ["where"]),
    "two sides": (
        step("if not x.min() > 0 and x.max().item() > 1:\n    y = -x\nelse:\n    y = x\nreturn y"),
        ["where"],
    ),
    "two returns": (step("if x.mean() > 0:\n    return x.cos()\nreturn x + 1"), ["where"]),
    "expression": (step("return x.exp() if (x > 0).all() else x"), ["where"]),
    "a side that writes": (step("if x.sum() > 0:\n    x = x.add_(1)\nreturn x"), []),
    "a test of Python's own": (step("if x.dim() in (1, 2) and x.sum() > 0:\n    x = -x\nreturn x"), []),
    "report": (step("if x.max() > 9:\n    print('large')\nreturn x + 1"), ["skip_when_compiling"]),
    "check": (
        step("if not x.isfinite().all():\n    raise ValueError('inf')\nreturn x + 1"),
        ["assert_async", "skip_when_compiling"],
    ),
    "factor": (step("return x * x.sum().item()"), ["capture_scalar_outputs", "keep_tensor"]),
    "kept": (step("seen.append(float(x.sum()))\nreturn x + 1", "seen = []"), ["capture_scalar_outputs", "keep_tensor"]),
    "mask": (step("return x[x > -5] + 1"), ["capture_dynamic_output_shape_ops"]),
    "print with a keyword": (step("print(end='')\nreturn x + 1"), ["ignore_logging_functions", "skip_when_compiling"]),
    "print": (step("print('é')  # é\nreturn x + 1"), ["reorderable_logging_functions", "skip_when_compiling"]),
    "logger": (
        step("log.debug('a')\nreturn x + 1", "from logging import getLogger\nlog = getLogger()"),
        ["ignore_logging_functions", "skip_when_compiling"],
    ),
    "explicit": (
        step("torch._dynamo.graph_break()\nreturn x + 1", decorator="torch.compile(backend='eager', fullgraph=True)"),
        ["remove_break", "fullgraph"],
    ),
}


def assert_alike(original, edited):
    torch.testing.assert_close(edited["results"], original["results"])
    torch.testing.assert_close(edited["gradients"], original["gradients"])


@pytest.mark.parametrize("name", PROGRAMS)
def test_following_a_suggestion_keeps_results_and_gradients(record, tmp_path, name):
    program, names = PROGRAMS[name]
    with torch.compiler.set_stance("force_eager"):
        original = run_program(write_program(tmp_path / "eager.py", program))
    run = record(program)
    finding = to_mend(run)[0]
    suggestions = [each for each in finding.suggestions if each.edits]
    assert [each.name for each in suggestions] == names, told(finding)
    for each in suggestions:
        with settings_put_back():
            after = record(followed(each, run.source).removeprefix(PRELUDE))
        assert after.error is None and after.summary().graphs > 0, each
        assert each.stopgap or finding.topic not in [left.topic for left in to_mend(after)], each
        assert_alike(original, after.result)


@pytest.mark.parametrize(
    ("body", "says", "captures"),
    [
        ("n = x.sum().item()\nm = abs(n) + 1\nreturn x if m > 2 else -x", "then branches on it", False),
        ("return scale(x, x.sum().item())", "then branches on it", False),
        ("return x if total(x) > 0 else -x", "then branches on it", False),
        ("n = int(x.numel() + x[0].item())\nreturn sum(x for _ in range(abs(n) + 1))", "length of a loop", False),
        ("return x.sum() + torch.arange((x > -9).sum().item())", "into a Python number", True),
        ("n = x.sum().item()\ny = x * n\nn = 3\nreturn y if n > 2 else x", "into a Python number", True),
    ],
)
def test_the_use_of_a_number_decides_the_remedy(record, body, says, captures):
    before = "def scale(x, gain):\n    return x if gain > 0 else -x\ndef total(x):\n    return x.sum().item()"
    program = step(body, before).replace("for x in inputs]\nsum", "for x in inputs[:1]]\nsum")
    finding = to_mend(record(program))[0]
    assert says in finding.summary and ("capture_scalar_outputs" in finding.advice) == captures, told(finding)


def test_breaks_under_a_call_whose_result_is_dropped_have_one_remedy(record, tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/plots.py").write_text("import zlib\ndef draw(x):\n    return zlib.crc32(b'a') + x\n")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    before = "import plots\ndef show(x):\n    x = plots.draw(x)\n    print(end='')\n    return x + 1"
    run = record(step("show(x)\nreturn x + 1", before))
    (finding,) = to_mend(run)
    assert (finding.suggestions[0].name, finding.suggestions[0].safety) == ("disable", "safe")
    after = record(followed(finding.suggestions[0], run.source).removeprefix(PRELUDE))
    assert not to_mend(after)
    assert_alike(run.result, after.result)


def test_a_model_beside_a_librarys_scheduler_is_compiled_by_itself(record, tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/plans.py").write_text(
        "def scale(x):\n    return x * len(x.nonzero())\ndef advance(x):\n    return x if x.sum() > 0 else -x\n"
    )
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    before = "import plans\ntorch.manual_seed(0)\nnet = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh())"
    run = record(step("return plans.advance(net(plans.scale(x)))", before))
    first = to_mend(run)[0].suggestions[0]
    assert "`net.compile()`" in first.title and (first.safety, first.stopgap) == ("safe", False)
    after = record(followed(first, run.source).removeprefix(PRELUDE))
    assert not to_mend(after)
    assert_alike(run.result, after.result)


def test_a_size_that_changes_once_in_each_function_under_a_decorator_is_not_fixed(record):
    run = record("""
        def passing(function):
            @functools.wraps(function)
            def wrapper(x, *rest): return function(x * 2, *rest)
            return wrapper
        @passing
        def inner(x):
            torch._dynamo.graph_break()
            return x + 1
        @compiled
        @passing
        def step(x): return inner(x + 1)
        for n in 4, 5, 6: step(torch.ones(n))
    """)
    assert [each.topic for each in to_mend(run)] == ["explicit_break"]
    assert "size" in [each.topic for each in run.summary().findings]


def test_functions_under_one_decorator_are_one_finding(record):
    program = """
        def checked(function):
            def wrapper(*args): return function(*args)
            return wrapper
        @checked
        def first(x): return x + 1
        @checked
        def second(x): return x + 2
        @checked
        def third(x): return x + 3
        for each in first, second, third: compiled(each)(torch.ones(2))
    """
    run = record(program)
    (finding,) = to_mend(run)
    assert "the decorator checked" in told(finding) and finding.cost.recompiles == 2
    after = record(followed(finding.suggestions[0], run.source).removeprefix(PRELUDE))
    assert finding.suggestions[0].name == "isolate_recompiles" and after.summary().graphs == 3 and not to_mend(after)
    assert not to_mend(
        record(program.replace("@checked", "@checked\n        @compiled").replace("compiled(each)", "each"))
    )


def test_every_size_that_changed_is_marked(record):
    program = "@compiled\ndef step(x, y): return x + y\n"
    program += "for n in 4, 5:\n    x, y = torch.ones(n), torch.ones(n)\n    step(x, y)"
    run = record(program)
    (finding,) = run.summary().findings
    marks = [f"torch._dynamo.maybe_mark_dynamic({name}, 0)" for name in "xy"]
    assert all(each in finding.advice for each in marks)
    after = record(followed(finding.suggestions[0], run.source).removeprefix(PRELUDE))
    assert after.error is None and not after.summary().findings


def test_sizes_that_are_tied_are_solved_together(record):
    run = record("""
        from torch.export import Dim
        class Model(torch.nn.Module):
            def forward(self, x, y): return x + torch.arange(64)[: x.shape[0]] + y
        sizes = {"x": {0: Dim("rows")}, "y": {0: Dim("others")}}
        program = torch.export.export(Model(), (torch.ones(8), torch.ones(8)), dynamic_shapes=sizes)
        result = program.module()(torch.ones(20), torch.ones(20))
    """)
    (finding,) = to_mend(run)
    assert "rows to be at most 64" in finding.summary
    after = record(followed(finding.suggestions[0], run.source).removeprefix(PRELUDE))
    assert after.error is None and after.result["result"].tolist() == list(range(2, 22))


@pytest.mark.parametrize("nested", [False, True])
def test_a_break_under_calls_is_one_finding_whether_or_not_breaks_nest(record, nested):
    before = f"torch._dynamo.config.nested_graph_breaks = {nested}\ndef inner(x):\n    x = x + 1\n"
    before += "    if x.sum() > 0:  # here\n        x = -x\n    return x * 2\ndef outer(x): return inner(x + 1) + 1"
    run = record(step("return outer(x) + 1", before))
    (finding,) = to_mend(run)
    assert (finding.topic, finding.function, finding.line) == ("branch", "inner", run.line("# here"))
    after = record(followed(finding.suggestions[0], run.source).removeprefix(PRELUDE))
    assert after.summary().graphs == 1
    assert_alike(run.result, after.result)


def test_a_break_that_error_on_graph_break_forbids_names_that_line(record):
    run = record(step("with torch._dynamo.error_on_graph_break(True):  # here\n    print(end='')\nreturn x + 1"))
    (finding,) = to_mend(run)
    assert (finding.kind, finding.topic) == ("error", "print") and "fullgraph" not in finding.advice
    assert run.line("# here") in [each.line for each in finding.evidence]
    assert record(run.source.read_text().removeprefix(PRELUDE).replace("(True)", "(False)")).error is None
