"""What is recorded of a non-strict export, and that recording changes nothing."""

import contextlib
import runpy
import sys

import pytest
import torch
import unspool
from bench.architectures import ARCHITECTURES, EXPORTED
from harness import Run, assert_refused, cli, needs_torch, run_program, texts, valid, write_program

HEAD = """
from torch.export import Dim
def export(model, *arguments, sizes=None):
    return torch.export.export(model, arguments, dynamic_shapes=sizes, strict=False)
"""

PROGRAM = (
    HEAD
    + """
def halves(x):
    yield x[:, :2]
    yield x[:, 2:]
class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.gain = torch.nn.Linear(3, 4), 2.5
    def forward(self, x):
        total = 0
        def add(part):
            nonlocal total
            total = total + part.sum(1)  # adds
        parts = []
        for part in halves(self.linear(x)):
            parts.append(part * self.gain)
            add(part)
        try:
            {}["missing"]  # raises
        except KeyError:
            count = len(parts)
        with torch.no_grad():
            still = x.cos()  # without grad
        return torch.cat(parts, 1).flatten(), total, still, count  # returns
model = torch.nn.Sequential(Block())
program = export(model, torch.ones(5, 3), sizes=({0: Dim("batch", min=2, max=64)},))
"""
)


@pytest.fixture
def run(record):
    made = record(PROGRAM)
    assert made.error is None
    return made


def test_a_step_has_its_frames_stack_locals_and_cells(run):
    summary = run.summary()
    assert (summary.engine, summary.graphs, summary.findings) == ("export", 1, [])
    batch = run.sizes("batch").symbols[0].symbol
    inner, outer, *rest = run.at(run.steps_on("# adds")[-1]).frames
    assert [each.function for each in (inner, outer, *rest)] == ["add", "forward", "forward", "_call_impl"]
    assert inner.locals["part"].text == f"f32[{batch}, 2] cpu"
    assert inner.cells["total"].id == outer.cells["total"].id and inner.cells["total"].text == f"f32[{batch}] cpu"
    assert (outer.locals["parts"].length, outer.locals["self"].source) == (2, "self.0")
    assert outer.locals["self"].children["gain"].text == "2.5"

    last = run.at(run.steps_on("# returns")[-1]).frames[0]
    (result,) = last.stack
    assert texts(result.children)["[3]"] == "2" and texts(result.children)["[0]"] == f"f32[4*{batch}] cpu"


def test_a_generator_is_one_frame_and_an_exception_is_seen_caught(run):
    assert set(run.rows("SELECT count(*) FROM frames WHERE function = 'halves' GROUP BY attempt")) == {(1,)}
    assert [each.function for each in run.at(run.steps_on("# adds")[0]).suspended] == ["halves"]
    raises = [frame.raises for step in run.steps_on("# raises") if "raises" in (frame := run.at(step).frames[0])]
    assert {(each.exception.text, each.caught) for each in raises} == {("KeyError('missing')", True)}
    assert run.why("halves").verdicts[0].outcome == "inlined"


def test_each_node_has_its_step(run):
    query = "SELECT DISTINCT line FROM nodes JOIN steps ON steps.id = nodes.step WHERE target LIKE ?"
    assert run.rows(query, "%aten.sum%") == [(run.line("# adds"),)]
    assert run.rows(query, "%aten.cos%") == [(run.line("# without grad"),)]
    assert "aten.sum" in run.graph_at(run.steps_on("# raises")[-1]).export()


@needs_torch(2, 8)  # 2.5 fails in its first run of the model, which makes no graph
def test_an_unfinished_export_is_shown_in_the_users_names(record, tmp_path):
    program = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(3, 3))
    def forward(self, x, extra):
        hidden = self.layers(x) + extra["shift"]
        return hidden.numpy()
export(Model(), torch.ones(8, 3), {"shift": torch.ones(3)}, sizes=[{0: Dim("batch")}, {"shift": None}])
"""
    run = record(HEAD + program)
    assert "hidden = f32[batch, 3] cpu" in cli("show", run.path, "failure").stdout
    assert cli("export", run.path, "--step", "failure", "-o", tmp_path / "graph.py").returncode == 0
    assert "x,  # f32[batch, 3] cpu" in (tmp_path / "graph.py").read_text()
    written = runpy.run_path(str(tmp_path / "graph.py"))
    inputs = dict(
        zip(["layers_0_weight", "layers_0_bias", "x", "extra_shift"], written["example_inputs"](), strict=True)
    )
    assert written["Graph"]()(**inputs)[-1].shape == (8, 3)


def test_a_model_that_holds_one_module_twice_is_followed(record):
    program = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = self.second = torch.nn.Linear(3, 3)
    def forward(self, x):
        return self.second(self.first(x)).cos()  # here
export(Model(), torch.ones(3))
"""
    run = record(HEAD + program)
    query = "SELECT DISTINCT line FROM nodes JOIN steps ON steps.id = nodes.step WHERE target LIKE '%aten.cos%'"
    assert run.rows(query) == [(run.line("# here"),)]
    assert run.frame_on("# here").locals["self"].source == "self"


def test_the_exported_python_runs_with_other_sizes(run, tmp_path):
    run.graphs[0].export(path=tmp_path / "graph.py")
    written = runpy.run_path(str(tmp_path / "graph.py"))
    assert written["Graph"]()(*written["example_inputs"]())[0].shape == (20,)
    model, x = run.result["model"], torch.rand(7, 3)
    for ours, theirs in zip(written["Graph"]()(*model.parameters(), x), model(x), strict=True):
        torch.testing.assert_close(ours, theirs)


SIZES = """
class Model(torch.nn.Module):
    def forward(self, x, y):
        if x.shape[0] > 1 and x.shape[0] < 20:  # narrows
            x = x + y  # equates
        return x
"""


@needs_torch(2, 5)
def test_a_size_has_its_history_under_export(record):
    run = record(HEAD + SIZES + "export(Model(), torch.ones(8), torch.ones(8), sizes=[{0: Dim.AUTO}] * 2)")
    first, second = valid("sizes", run.sizes()).symbols
    assert (first.name, first.declared, first.example, second.name) == ("x.size(0)", "Dim.AUTO", "8", "y.size(0)")
    events = {(each.what, each.expression, each.line) for each in first.events}
    assert {
        ("guard", "x.size(0) < 20", run.line("# narrows")),
        ("narrowed", "2 to 19", run.line("# narrows")),
    } <= events
    replaced = [each.line for each in first.events + second.events if each.what == "replaced"]
    assert replaced == [run.line("# equates")]

    printed = cli("sizes", run.path, "x.size(0)").stdout
    assert "guard: x.size(0) < 20" in printed and f"{run.source.name}:{run.line('# narrows')}" in printed
    assert_refused(cli("sizes", run.path, "rows"), "no size 'rows'", "x.size(0)")


@needs_torch(2, 8)
def test_the_sizes_of_a_strict_export_are_not_headed_by_pytorchs_wrapper(record):
    program = HEAD.replace("False", "True") + SIZES
    run = record(program + "export(Model(), torch.ones(8), torch.ones(8), sizes=[{0: Dim.AUTO}] * 2)")
    assert {each.function for each in valid("sizes", run.sizes()).symbols} <= {"the model", "Model.forward"}
    assert cli("sizes", run.path).stdout.startswith(("the model", "Model.forward"))


def test_a_size_has_its_history_under_dynamo(record):
    run = record(SIZES + "compiled(Model(), dynamic=True)(torch.ones(8), torch.ones(8))")
    (size,) = valid("sizes", run.sizes()).symbols
    events = [(each.what, each.expression, each.line) for each in size.events]
    assert ("guard", "x.size(0) < 20", run.line("# narrows")) in events and size.declared is None
    assert [expression for what, expression, _ in events if what == "shared"] == ["y.size(0)"]


@needs_torch(2, 5)
def test_a_cond_inside_is_traced_by_dynamo_and_the_export_goes_on(record, tmp_path):
    program = """
class Model(torch.nn.Module):
    def forward(self, x):
        y = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))
        return y + 1  # after
export(Model(), torch.ones(3))
"""
    run = record(HEAD + program)
    assert run.error is None and [each for each in run.summary().findings if not each.expected] == []
    assert run.frame_on("# after").locals["y"].text == "f32[3] cpu"
    run.graphs[-1].export(path=tmp_path / "graph.py")
    x = -torch.ones(3)
    torch.testing.assert_close(runpy.run_path(str(tmp_path / "graph.py"))["Graph"]()(x)[0], x.cos() + 1)


def test_a_trace_function_and_finalisers_are_left_as_they_are(record, tmp_path):
    program = """
import sys
log = []
class Noisy:
    def __del__(self): log.append("freed")
def tracer(frame, event, argument):
    if frame.f_code is Model.forward.__code__:
        log.append((event, frame.f_lineno - frame.f_code.co_firstlineno))
        return tracer
class Model(torch.nn.Module):
    def forward(self, x):
        held = [Noisy()]
        held = None
        log.append(sys.gettrace() is tracer)
        return x + 1
before = sys.gettrace()
sys.settrace(tracer)
try: export(Model(), torch.ones(3))
finally: sys.settrace(before)
"""
    before = sys.gettrace()
    run = record(HEAD + program)
    plain = run_program(run.source)["log"]
    assert run.summary().steps > 0 and sys.gettrace() is before
    assert [each for each in run.result["log"] if each != "freed"] == [each for each in plain if each != "freed"]
    assert run.result["log"].index("freed") < run.result["log"].index(True)


def test_record_attaches_to_an_unchanged_program(tmp_path):
    program = HEAD + "class Model(torch.nn.Module):\n    def forward(self, x): return x.numpy()  # here\n"
    source = write_program(tmp_path / "my modèl.py", program + "export(Model(), torch.ones(2))")
    done = cli("record", source, cwd=tmp_path)
    run = Run(tmp_path / "run.unspool", source)
    assert done.returncode == 1 and "(export engine)" in done.stderr
    assert run.at("failure").frames[0].line == run.summary().findings[0].line == run.line("# here")
    assert unspool.diff(run, run).same


def outcome(model, arguments, keywords, recording):
    """The batch is declared dynamic, which some of the models refuse."""
    batch = torch.export.Dim("batch", min=2, max=64)
    sizes = [{0: batch} if isinstance(each, torch.Tensor) else None for each in (*arguments, *keywords.values())]
    with recording:
        try:
            named = dict(zip(keywords, sizes, strict=False)) or sizes
            program = torch.export.export(model, arguments, keywords, dynamic_shapes=named, strict=False)
        except Exception as error:
            return type(error), str(error)
    return str(program.graph), str(program.range_constraints)


@pytest.mark.parametrize("name", EXPORTED)
def test_recording_changes_neither_the_graph_nor_the_error(name, tmp_path):
    pytest.importorskip(name.split("/")[0])
    model, (arguments, keywords) = ARCHITECTURES[name].build().eval(), ARCHITECTURES[name].inputs()
    recorded = outcome(model, arguments, keywords, unspool.record(tmp_path / "run.unspool"))
    assert recorded == outcome(model, arguments, keywords, contextlib.nullcontext())
    summary = Run(tmp_path / "run.unspool").summary()
    assert summary.complete and summary.steps > 100
    assert bool(summary.findings) == isinstance(recorded[0], type), [each.summary for each in summary.findings]
