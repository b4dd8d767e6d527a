"""One finding for each cause, in the user's terms, wherever it is shown."""

import json
import re
import sys
import textwrap
from pathlib import Path

import pytest
import torch._dynamo
import unspool
from diagnosis import test_breaks, test_errors, test_recompiles
from diagnosis.cases import followed, to_mend, told
from harness import FIXTURE, PRELUDE, ROOT, TORCH, Run, cli, needs_torch, valid, write_program

pytestmark = needs_torch(2, 16)

LIBRARY = """
    import functools, torch
    def checked(forward):
        @functools.wraps(forward)
        def wrapper(self, x):
            if self.mode == "adaptive":
                if x.max() > 1:
                    x = x / 2
            return forward(self, x)
        return wrapper
    class Scale(torch.nn.Module):
        def __init__(self, mode):
            super().__init__()
            self.mode = mode
        @checked
        def forward(self, x):
            return x * 3
    class Block(torch.nn.Module):
        def __init__(self, mode):
            super().__init__()
            self.scale, self.layer = Scale(mode), torch.nn.Linear(4, 4)
        def forward(self, x):
            x = self.scale(x + 1)
            return self.layer(x)
"""
USER = """
    from blocks import Block
    model = Block(mode="adaptive")  # the setting
    model = compiled(model)
    model(torch.ones(4))  # the call
"""
LAYERS = """
    class Layer(torch.nn.Module):
        def __init__(self, number):
            super().__init__()
            self.number = number
        def forward(self, x):
            x = x * self.number
            print(end="")  # the cause
            return x + 1
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList(Layer(number) for number in range(12))
        def forward(self, x):
            for layer in self.layers:
                x = layer(x)
            return x
    compiled(Model())(torch.ones(4))
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "blocks.py").write_text(textwrap.dedent(LIBRARY))
    monkeypatch.syspath_prepend(folder)
    yield
    sys.modules.pop("blocks", None)


def test_a_librarys_line_is_told_with_the_users_call_and_the_setting_that_led_there(record, library):
    run = record(USER)
    (finding,) = run.summary().findings
    assert finding.function == "Scale.forward" and finding.summary.startswith("Scale.forward (scale) branches")
    assert finding.file.endswith("blocks.py")
    assert {each.line for each in finding.evidence if each.file == str(run.source)} == {
        run.line("# the setting"),
        run.line("# the call"),
    }
    assert "is in blocks, not in your code. It is reached because self.mode is 'adaptive'" in finding.notes[0]
    assert "torch.where" not in finding.advice


def test_advice_on_a_librarys_line_needs_no_edit_there(record, library):
    run = record(USER)
    parts, disable, choice = to_mend(run)[0].suggestions
    assert "`model.layer.compile()`" in parts.title and "torch.compiler.disable(model.scale.forward)" in disable.title
    assert (choice.safety, choice.changes) == ("unsafe", "That changes what the model computes.")
    assert choice.at.line == run.line("# the setting")
    edited = [followed(each, run.source).removeprefix(PRELUDE) for each in (parts, disable)]
    for program in *edited, USER.replace('"adaptive"', '"fixed"'):
        after = record(program)
        assert after.error is None and after.summary().graphs > 0 and not to_mend(after)


def test_a_break_is_charged_with_the_skips_and_recompiles_that_it_led_to(record):
    run = record(LAYERS)
    summary = run.summary()
    (finding,) = summary.findings
    assert (finding.topic, finding.line) == ("print", run.line("# the cause"))
    assert {each.cause for each in summary.problems} >= {"break_in_loop", "guard_failed", "recompile_limit"}
    assert {each.finding for each in summary.problems} == {finding.id}
    assert finding.cost.recompiles == 7 and finding.cost.uncompiled == ["Model.forward", "Layer.forward"]
    assert finding.cost.seconds > 0 and "self.number was" in told(finding) and "(layers.0)" in finding.summary
    assert not record(LAYERS.replace('print(end="")', "pass")).summary().findings


def test_a_storm_after_a_break_is_a_finding_of_its_own_and_what_is_expected_comes_last(record):
    run = record("""
        seen = []
        @compiled
        def step(x):
            x = x + 1
            print(end="")
            seen.append(x)
            return x * 2
        for size in (2, 3, 3, 3, 3): step(torch.ones(size))
    """)
    assert [(each.topic, each.expected) for each in run.summary().findings] == [
        ("length", False),
        ("print", False),
        ("size", True),
    ]


def test_an_id_outlives_moved_lines_and_diff_names_what_was_mended(record):
    before, moved = record(LAYERS), record("\n\n    # moved\n" + LAYERS.replace("# the cause", ""), name="other.py")
    assert before.summary().findings[0].id == moved.summary().findings[0].id
    mended = record(LAYERS.replace('print(end="")', "pass"))
    found = valid("diff", unspool.diff(before, mended))
    assert [each.topic for each in found.findings_gone] == ["print"] and not found.findings_new
    assert "Findings gone in B" in cli("diff", before.path, mended.path).stdout


def test_ranks_share_a_finding(record, tmp_path):
    (tmp_path / "job").mkdir()
    for rank in range(2):
        record(LAYERS.replace("range(12)", "range(2)")).path.rename(tmp_path / f"job/rank{rank}.unspool")
    (finding,) = valid("summary", unspool.summarise_job(tmp_path / "job")).findings
    assert len(finding.processes) == 2


def test_a_long_statement_is_shown_whole(record):
    run = record("""
        @compiled
        def step(x):
            print(
                "a first argument that is long enough to fill the room that a line of code has on the screen",
                end="the last argument",
            )
            return x + 1
        step(torch.ones(4))
    """)
    assert 'end="the last argument"' in " ".join(cli("summary", run.path).stdout.split())


def test_a_recording_of_the_first_format_has_findings():
    findings = Run(FIXTURE).summary().findings
    assert findings[0].kind == "error" and all(each.summary and each.evidence for each in findings)


def test_a_late_hook_is_called_once_its_guards_are_on(record):
    program = test_breaks.CASES["late hook"].program
    statement = "torch._dynamo.config.skip_nnmodule_hook_guards = False"
    assert statement in record(program).summary().findings[0].advice
    assert [each.topic for each in record(statement + "\n" + program).summary().findings] == ["hooks"]


def ran(folder, program, **options):
    write_program(folder / "train.py", program)
    done = cli("record", "train.py", cwd=folder, **options)
    return " ".join(done.stderr[done.stderr.rindex("unspool: ") :].split()), Run(folder / "run.unspool").summary()


def test_a_program_that_died_of_something_else_is_not_called_clean(tmp_path):
    words, summary = ran(tmp_path, "compiled(torch.sin)(torch.ones(2))\n{}['rate']")
    assert "died outside compiled code, at train.py:5, of KeyError: 'rate'" in words
    assert "no problems in what was compiled" in words and summary.died_of == "KeyError: 'rate'"


def test_weights_saved_from_the_wrapper(tmp_path):
    program = "model = torch.nn.Linear(2, 2)\nmodel = compiled(model)\n"
    program += "torch.nn.Linear(2, 2).load_state_dict(model.state_dict())"
    _, summary = ran(tmp_path, program)
    assert (summary.findings[0].topic, summary.findings[0].line) == ("wrapper_prefix", 6)
    assert "model.compile()" in summary.findings[0].advice and "model._orig_mod" in summary.findings[0].advice
    for old, new in ("model = compiled(model)", "model.compile()"), ("(model.state", "(model._orig_mod.state"):
        exec(
            compile(write_program(tmp_path / "fixed.py", program.replace(old, new)).read_text(), "fixed.py", "exec"), {}
        )


def test_the_reason_that_nothing_was_compiled_is_the_one_that_applies(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    words, _ = ran(tmp_path, "compiled(lambda x: x + 1)(torch.ones(2))")
    assert "because TORCHDYNAMO_DISABLE is set" in words and "strict" not in words
    done = cli("record", "--", sys.executable, "-I", "-c", "pass", cwd=tmp_path)
    assert "Python ran with -I" in done.stderr


def test_every_id_of_a_break_is_mapped_or_listed_as_general():
    if TORCH > (2, 16):
        pytest.skip("a later PyTorch has ids of its own")
    registry = json.loads((Path(torch._dynamo.__file__).parent / "graph_break_registry.json").read_text())
    table = (ROOT / "recorder/diagnosis/facts/break_ids.cpp").read_text()
    mapped = re.findall(r"\d+", " ".join(re.findall(r"\{Topic::\w+,\s*\{([\d,\s]+)\}", table)))
    general = (ROOT / "tests/diagnosis/general_breaks.txt").read_text().partition("\n")[2].split()
    assert sorted(map(int, mapped + general)) == sorted(int(name[2:]) for name in registry)


def test_every_topic_has_a_test_and_a_line_in_the_manual():
    declared = re.search(r"UNSPOOL_WORDS\(Topic,(.*?)\)", (ROOT / "recorder/diagnosis/finding.h").read_text(), re.S)
    topics = set(re.findall(r"\w+", re.sub("//.*", "", declared[1])))
    tested = {case.topic for module in (test_breaks, test_errors, test_recompiles) for case in module.CASES.values()}
    for folder in ("export", "backend", "verify", "gpu"):
        tested.update(*(re.findall(r'"(\w+)"', each.read_text()) for each in (ROOT / "tests" / folder).glob("*.py")))
    assert topics - tested <= {"unknown", "wrapper_prefix", "tracer_fault"}
    manual = "".join(
        (ROOT / f"docs/{page}.md").read_text()
        for page in ("clusters", "findings", "export", "backend", "verify", "verify-export")
    )
    assert topics <= set(re.findall(r"`(\w+)`", manual))
