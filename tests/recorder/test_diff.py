"""`diff`: what counts as a difference, and what does not."""

import unspool
from harness import cli, valid

PROGRAM = """
    class Settings:
        gain = 2
    def helper(x, settings):
        {}
        return x * settings.gain
    @compiled
    def entry(x, settings):
        y = helper(x + 1, settings)
        torch._dynamo.graph_break()
        return y.sin()
    for size in (2, 3):
        entry(torch.ones(size), Settings())
"""


def test_the_same_program_has_an_empty_diff_even_with_its_lines_moved(record):
    first = record(PROGRAM.format("print(end='')"))
    moved = record("\n\n    # a comment" + PROGRAM.format("print(end='')").replace("    @compiled", "\n    @compiled"))
    assert valid("diff", unspool.diff(first, moved)).same
    done = cli("diff", first.path, moved.path)
    assert done.returncode == 0 and done.stdout.endswith("No differences.\n") and "dynamo engine" in done.stdout


def test_an_edit_shows_the_problem_that_went_the_verdict_that_changed_and_where_the_traces_part(record):
    before, after = record(PROGRAM.format("print(end='')")), record(PROGRAM.format("x = x.cos()"))
    found = valid("diff", unspool.diff(before, after))
    assert ("break", "c_function") in [(each.kind, each.cause) for each in found.gone]
    assert [each.b for each in found.verdicts if each.function == "helper"] == [["inlined"]]
    assert (found.parting.a.line, found.parting.b.line) == (before.line("print("), after.line("x.cos()"))
    assert found.parting.a.step == before.steps_on("print(")[0]
    assert [each.cause for each in unspool.diff(after, before).new] == [each.cause for each in found.gone]
    assert cli("diff", before.path, after.path).returncode == 1
