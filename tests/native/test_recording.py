"""A native trace writes the same recording as Dynamo's, and every reader works on it."""

import json
import runpy

import pytest
import torch
import unspool
from harness import HAS_WINDOW, cli, texts, valid
from native.oracle import operations
from workloads import WORKLOADS


def test_the_recording_names_its_engine_and_holds_every_step(record):
    run = record("""
        import unspool
        def scale(x, gain):
            return x * gain
        traced = unspool.trace(lambda x: scale(x + 1, 3), (torch.ones(2),))
    """)
    summary, traced = run.summary(), run.result["traced"]
    assert (summary.engine, summary.complete, summary.graphs, summary.problems) == ("native", True, 1, [])
    assert run.why("scale").engine == "native"
    assert run.rows("SELECT min(id), max(id), count(*) FROM steps") == [(1, traced.steps, traced.steps)]
    assert run.rows("SELECT function, depth FROM frames ORDER BY id") == [("<lambda>", 0), ("scale", 1)]
    assert summary.steps == traced.steps


def test_a_step_shows_the_stack_and_locals_that_its_instruction_finds(record):
    run = record("""
        import unspool
        def scale(x, gain):
            return x * gain
        unspool.compile(lambda x: scale(x + 1, 3))(torch.ones(2, 5))
    """)
    ((step,),) = run.rows("SELECT id FROM steps WHERE function = 'scale' AND opname = 'BINARY_OP'")
    inner, outer = run.at(step).frames
    assert [value.text for value in inner.stack] == ["f32[2, 5] cpu", "3"]
    assert texts(inner.locals) == {"x": "f32[2, 5] cpu", "gain": "3"}
    assert (inner.line, outer.line) == (run.line("x * gain"), run.line("lambda"))
    assert (inner.stack[0].node, outer.locals["x"].source) == ("add", "L['x']")
    assert run.at(inner.stack[0].origin).frames[0].opname == "BINARY_OP"


def test_a_cell_keeps_its_identity_across_frames(record):
    run = record("""
        import unspool
        def make(gain):
            def outer(x):
                level = 1
                def bump():
                    nonlocal level
                    level += 4
                bump()
                return x * level * gain
            return outer
        unspool.compile(make(7))(torch.ones(2))
    """)
    inner, outer = run.last_in("bump")
    assert inner.cells["level"].id == outer.cells["level"].id
    assert (inner.cells["level"].text, inner.cells["level"].existed_before) == ("5", False)
    assert (outer.cells["gain"].text, outer.cells["gain"].existed_before) == ("7", True)
    assert run.frame_on("level = 1").cells["level"].empty
    assert run.frame_on("level += 4").cells["level"].text == "1"


def test_mutations_show_from_the_step_that_made_them_and_through_aliases(record):
    run = record("""
        import unspool
        class Box:
            size = 0
        def change(x, box):
            items = [1]
            table = {"items": items}
            items.append(2)
            table["more"] = 3
            box.size = 9
            y = x + 1
            y.unsqueeze_(0)
            del items
            return y
        unspool.compile(change)(torch.ones(2), Box())
    """)
    assert run.frame_on("items.append").locals["table"].text == "{'items': [1]}"
    assert run.frame_on('table["more"]').locals["table"].text == "{'items': [1, 2]}"
    assert run.frame_on("unsqueeze_").locals["y"].text == "f32[2] cpu"
    last = run.frame_on("return y").locals
    assert (last["table"].text, last["y"].text) == ("{'items': [1, 2], 'more': 3}", "f32[1, 2] cpu")
    assert texts(last["box"].children) == {"size": "9"}
    assert "items" not in last


def test_a_generator_is_one_frame_that_is_suspended_between_its_runs(record):
    run = record("""
        import unspool
        def stream(x):
            yield x + 1
            yield x + 2
        def entry(x):
            items = stream(x)
            first = next(items)
            between = 0
            return first + next(items)
        unspool.compile(entry)(torch.ones(2))
    """)
    assert run.rows("SELECT count(*) FROM frames WHERE function = 'stream'") == [(1,)]
    assert [frame.function for frame in run.at(run.steps_on("between")[0]).suspended] == ["stream"]
    assert [frame.function for frame in run.at(run.steps_on("x + 2")[0]).frames] == ["stream", "entry"]


def test_recording_runs_none_of_the_programs_code(record):
    run = record("""
        import unspool
        calls = []
        class Touchy:
            def __repr__(self): calls.append("repr")
            def __len__(self): calls.append("len")
            def __eq__(self, other): calls.append("eq")
            def __getattr__(self, name): calls.append(name)
        def entry(x, touchy):
            items = [touchy, Touchy()]
            return x + len(items)
        unspool.compile(entry)(torch.ones(2), Touchy())
    """)
    assert (run.error, run.result["calls"]) == (None, [])


BLOCKED = """
    import unspool
    @torch.compiler.disable
    def lookup(x):
        return x + 1
    def layer(x):
        return x.relu()
    def entry(x):
        for _ in range(3):
            x = layer(x)
            print(end="")
        if x.sum() > 0:
            x = lookup(x)  # disabled
        return x * 2
"""


def test_every_break_is_a_problem_at_its_line(record):
    run = record(BLOCKED + "    traced = unspool.trace(entry, (torch.ones(2),))")
    problems = {each.cause: (each.kind, each.line, each.count) for each in run.summary().problems}
    assert problems["c_function"] == ("break", run.line("print"), 3)
    assert problems["data_dependent"] == ("break", run.line("x.sum()"), 1)
    assert problems["disabled"] == ("break", run.line("# disabled"), 1)
    traced = run.result["traced"]
    assert run.summary().graphs == len(traced.graphs)
    assert [run.at(each.step).frames[0].line for each in traced.breaks] == [each.line for each in traced.breaks]


def test_why_gives_each_function_its_verdict(record):
    run = record(BLOCKED + "    unspool.compile(entry)(torch.ones(2))")
    verdicts = {name: run.why(name).verdicts[0] for name in ("entry", "layer", "lookup", "absent")}
    assert {name: (each.outcome, each.cause) for name, each in verdicts.items()} == {
        "entry": ("partly_compiled", "graph_break"),
        "layer": ("inlined", "traced"),
        "lookup": ("skipped", "disabled"),
        "absent": ("not_seen", "no_such_function"),
    }


def test_under_fullgraph_the_recording_ends_at_the_break(record):
    run = record(BLOCKED + "    unspool.compile(entry, fullgraph=True)(torch.ones(2))")
    assert isinstance(run.error, unspool.GraphBreak)
    (problem,) = run.summary().problems
    assert (problem.kind, problem.cause) == ("error", "c_function")
    failure = run.at("failure")
    assert failure.step == problem.step == run.error.info.step == run.summary().steps
    assert failure.frames[0].line == run.line("print")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("raise KeyError(1)", "user_exception"), ("x @ torch.ones(5)", "tensor_error")],
    ids=["user_exception", "tensor_error"],
)
def test_an_exception_is_a_problem_where_it_was_raised(record, statement, cause):
    run = record(f"""
        import unspool
        def inner(x):
            {statement}
        unspool.compile(lambda x: inner(x + 1), fullgraph=True)(torch.ones(2))
    """)
    assert run.error is not None
    assert run.problem(cause).line == run.line(statement)


def test_a_recompile_says_what_changed_and_which_step_added_the_guard(record):
    run = record("""
        import unspool
        @unspool.compile
        def entry(x, gain):
            x = x + 1
            return x * gain
        for gain in (2, 2, 3):
            entry(torch.ones(2), gain)
    """)
    problem = run.problem("guard_failed")
    assert (problem.kind, problem.guard.was, problem.guard.now) == ("recompile", "2", "3")
    assert "gain" in problem.summary
    assert run.at(problem.step).frames[0].line == problem.line == run.line("x * gain")
    assert run.rows("SELECT count(*) FROM frames") == [(2,)]


def test_a_storm_of_recompiles_ends_at_the_limit(record):
    run = record("""
        import unspool
        shrink = unspool.compile(lambda weight: weight * 0.9)
        for width in range(2, 14):
            shrink(torch.nn.Parameter(torch.ones(width, 3)))
    """)
    assert run.problem("guard_failed").count == unspool.RECOMPILE_LIMIT - 1
    assert run.problem("recompile_limit").kind == "skip"


def test_a_generator_that_escapes_is_said_to_cost_the_cache(record):
    run = record("""
        import unspool
        def start(x):
            stream = (x * n for n in range(3))
            return next(stream), stream
        unspool.compile(start)(torch.ones(2))
    """)
    assert run.problem("not_replayable").function == "start"


def test_each_kind_of_function_has_its_verdict(record):
    run = record("""
        import unspool
        @torch.compiler.allow_in_graph
        def opaque(x):
            return x.sin()
        @torch.compiler.assume_constant_result
        def gain():
            return 2
        unspool.compile(lambda x: opaque(x) * gain(), fullgraph=True)(torch.ones(2))
    """)
    verdicts = [run.why(name).verdicts[0] for name in ("opaque", "gain")]
    expected = [("in_graph", "allow_in_graph"), ("inlined", "constant_result")]
    assert [(each.outcome, each.cause) for each in verdicts] == expected


def test_an_export_runs_and_computes_what_the_function_did(record, tmp_path):
    def head(x):
        scores = x.sin() + torch.tensor([0.0, 1.0, 2.0], device=x.device)
        first, _ = torch.Tensor.split(scores.masked_fill(x > 1, float("-inf")), 1)
        return first.softmax(-1)[..., 1:].to(torch.float64)

    x = torch.linspace(0, 1.5, 6).view(2, 3)
    (graph,) = record(lambda: unspool.trace(head, (x,))).graphs
    graph.export(path=tmp_path / "graph.py")
    names = runpy.run_path(str(tmp_path / "graph.py"))
    torch.testing.assert_close(names["Graph"]()(x), (head(x),))
    assert [each.shape for each in names["example_inputs"]()] == [x.shape]
    valid("graph", json.loads(graph.export("json")))
    assert "softmax" in graph.export("dot")


def test_a_partial_graph_holds_the_nodes_made_so_far(record):
    run = record("""
        import unspool
        def entry(x):
            y = x.sin()
            return y.cos()
        unspool.compile(entry)(torch.ones(2))
    """)
    partial = run.graph_at(run.steps_on("y.cos()")[0]).export()
    assert "sin(" in partial and "cos(" not in partial


def test_the_commands_read_a_native_recording(record):
    run = record(BLOCKED + "    unspool.compile(entry)(torch.ones(2))")
    for words, expected in [(["summary"], "native"), (["why", "lookup"], "disable"), (["show", 1], "entry")]:
        done = cli(words[0], run.path, *words[1:])
        assert done.returncode == 0 and expected in done.stdout, done.stderr


def test_diff_shows_what_a_fix_gained(record):
    program = BLOCKED + "    unspool.compile(entry)(torch.ones(2))"
    before, again, fixed = (record(text, "train.py") for text in (program, program, program.replace("print", "dict")))
    assert unspool.diff(before, again).same
    assert [each.cause for each in unspool.diff(before, fixed).gone] == ["c_function"]


@pytest.mark.parametrize("name", ["encoder", "loop"])
def test_a_workload_is_captured_whole_and_opens_in_the_window(record, tmp_path, name):
    function, arguments = WORKLOADS[name]()
    with torch.no_grad():
        run = record(lambda: unspool.trace(function, arguments, fullgraph=True))
        assert run.error is None
        torch.testing.assert_close(run.result.result, function(*arguments))
    summary = run.summary()
    assert (summary.graphs, summary.problems, summary.steps) == (1, [], run.result.steps)
    assert run.rows("SELECT count(*) FROM nodes WHERE op LIKE 'call%'") == [(len(operations(run.result)),)]
    if HAS_WINDOW:
        done = cli("view", run.path, "--step", summary.steps // 2, "--screenshot", tmp_path / "window.png")
        assert (done.returncode, done.stderr) == (0, "")
        assert (tmp_path / "window.png").read_bytes().startswith(b"\x89PNG")
