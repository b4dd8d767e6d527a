"""The reading commands, on the native engine's recordings."""

import json

from harness import cli, needs_native

pytestmark = needs_native

BROKEN = """
    import unspool
    def entry(x):
        y = x.sin()
        print(end="")  # here
        z = y.cos()
        return z.tanh()  # last
    unspool.compile(entry)(torch.ones(2))
"""


def test_every_output_names_the_engine_and_none_speaks_for_dynamo(record):
    run = record(BROKEN)
    for words in (
        ["summary", "--all"],
        ["why", "entry"],
        ["why", "print"],
        ["show", "failure"],
        ["diff", run.path],
        *(["export", "--format", each] for each in ("py", "dot")),
    ):
        text = cli(words[0], run.path, *words[1:]).stdout
        assert "native engine" in text and "Dynamo" not in text and "PyTorch:" not in text, text
    assert run.why("entry").engine == run.at(1).engine == json.loads(run.graphs[0].export("json"))["engine"] == "native"
    (verdict,) = run.why("entry").verdicts
    assert verdict.outcome == "partly_compiled" and "traced on past it" in verdict.summary


def test_the_partial_graph_is_the_one_being_built(record):
    run = record(BROKEN)
    before, after = (run.graph_at(run.steps_on(line)[0]).export() for line in ("# here", "# last"))
    assert len(run.graphs) == 2
    assert "sin" in before and "cos" not in before
    assert "cos" in after and "sin" not in after and "tanh" not in after


def test_a_break_under_a_module_is_said_to_end_the_graph_of_its_forward(record):
    run = record("""
        import unspool
        def report(): print(end="")
        class Model(torch.nn.Module):
            def forward(self, x):
                report()  # here
                return x + 1
        unspool.compile(Model())(torch.ones(2))
    """)
    call, end = run.problem("c_function").evidence[-1], run.why("print").verdicts[0].evidence[-1]
    assert (call.line, call.remark) == (run.line("# here"), "the call that leads there")
    assert (end.line, end.remark) == (run.line("# here"), "so the graph of forward ends here")


def test_a_recording_of_both_engines_says_so(record):
    run = record(BROKEN + "    compiled(lambda x: x + 1)(torch.ones(2))")
    assert run.summary().engine == "mixed" and "dynamo and native engines" in cli("summary", run.path).stdout


def test_a_running_generator_that_outlives_the_trace_is_a_skip(record):
    run = record("""
        import unspool
        def counting(x):
            yield x + 1
            yield x + 2
        def entry(x):
            numbers = counting(x)
            return next(numbers), numbers
        unspool.compile(entry)(torch.ones(2))
    """)
    problem = run.problem("not_replayable")
    assert problem.kind == "skip" and "plain Python" in problem.summary and problem.advice


def test_the_limit_on_depth_is_an_error(record):
    run = record("""
        import sys, unspool
        def entry(x, depth): return entry(x, depth - 1) if depth else x + 1
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(100_000)
        try:
            unspool.compile(entry)(torch.ones(2), 50_000)
        finally:
            sys.setrecursionlimit(limit)
    """)
    problem = run.problem("trace_limit")
    assert problem.kind == "error" and problem.advice
