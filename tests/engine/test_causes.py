"""Each cause on a real program, and the program again after following the advice."""

import json
import re
import sys
from typing import NamedTuple

import pytest
from harness import ROOT, TORCH


class Case(NamedTuple):
    kind: str
    program: str  # "# here" marks the line to change
    fixed: str | None = None  # None if nothing needs doing, and there is no advice
    since: tuple[int, int] = (2, 4)


def entry(body, decorator="compiled", before="", call="entry(torch.ones(2))"):
    return f"{before}\n@{decorator}\ndef entry(x):\n    " + body.replace("\n", "\n    ") + f"\n{call}\n"


PLAIN = entry("return x + 1")
DISABLED = "@torch.compiler.disable\ndef helper(x): return x + 1"
MODE = """from torch.utils._python_dispatch import TorchDispatchMode
class Mode(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None): return func(*args, **(kwargs or {}))"""
SIZES = "for size in range(2, 13): entry(torch.nn.Parameter(torch.ones(size)))"
CACHED = "@functools.lru_cache\ndef gain(): return 2"
COUNTING = "def counting(x):\n    yield x\n    yield x + 1"
FAILING = "def backend(graph, inputs): raise OSError('no compiler')"
EXPORT = """class Model(torch.nn.Module):
    def forward(self, x):
        return {}  # here
torch.export.export(Model(), (torch.ones(6),), dynamic_shapes=({{0: torch.export.Dim("n")}},), strict=True)
"""
SETTER = "class Box:\n    def __setattr__(self, name, value): {}\n"

CASES = {
    "data_dependent": Case(
        "error",
        entry("if x.sum() > 0:  # here\n    return x\nreturn -x", "whole"),
        entry("return torch.where(x.sum() > 0, x, -x)", "whole"),
    ),
    "c_function": Case(
        "break",
        entry("y = x + 1\nprint(end='')  # here\nreturn y * 2"),
        entry("return (x + 1) * 2", call="print(end='')\nentry(torch.ones(2))"),
    ),
    "rule": Case(
        "break",
        entry(
            "y = x + 1\ncwd = tempfile.gettempdir()  # here\nreturn y * len(cwd)",
            before="import tempfile\ntorch._dynamo.trace_rules.add('tempfile')",
        ),
        entry("return x * len(cwd)", before="import tempfile\ncwd = tempfile.gettempdir()"),
    ),
    "disabled": Case(
        "error",
        entry("return helper(x)  # here", "whole", DISABLED),
        entry("return helper(x)", "whole", "def helper(x): return x + 1"),
    ),
    "explicit_break": Case("break", entry("x = x + 1\ntorch._dynamo.graph_break()  # here\nreturn x * 2"), PLAIN),
    "break_in_loop": Case(
        "skip",
        entry("for _ in range(2):\n    x = x + 1\n    print(end='')  # here\nreturn x"),
        entry("return x + 1", call="for _ in range(2):\n    entry(torch.ones(2))\n    print(end='')"),
    ),
    "break_in_block": Case(
        "skip",
        entry("try:\n    x = x + 1\n    print(end='')  # here\nfinally:\n    x = x * 2\nreturn x"),
        entry("try:\n    x = x + 1\nfinally:\n    x = x * 2\nprint(end='')\nreturn x + 1"),
    ),
    "cannot_resume": Case(
        "skip",
        entry("y = x + 1\nfirst, second = LINES  # here\nreturn y", before="import io\nLINES = io.StringIO('a\\nb')"),
        entry("return x + 1", before="import io\nfirst, second = io.StringIO('a\\nb')"),
    ),
    "generator": Case(
        "skip",
        entry("yield x + 1", "compiled  # here", call="list(entry(torch.ones(2)))"),
        entry("return x + 1", call="list(entry(torch.ones(2)) for _ in range(2))"),
    ),
    "no_tensor": Case("skip", entry("report(3)\nreturn x + 1", before="def report(n): print(end='')  # here")),
    "empty_graph": Case("skip", entry("return x", "compiled  # here")),
    "skip_frame": Case("skip", entry("x = x + 1\ntorch._dynamo.skip_frame()  # here\nreturn x"), PLAIN, (2, 8)),
    "recompile_limit": Case(
        "skip",
        entry("return x + 1", call=SIZES),
        entry("return x + 1", call="with torch._dynamo.config.patch(cache_size_limit=20):\n    " + SIZES),
    ),
    "guard_failed": Case(
        "recompile",
        entry("return x + 1  # here", call=SIZES),
        entry(
            "return x + 1",
            "compiled(dynamic=True)",
            call="with torch._dynamo.config.patch(force_parameter_static_shapes=False):\n    " + SIZES,
        ),
    ),
    "dispatch_mode": Case(
        "skip",
        entry("return x + 1", "compiled  # here", MODE, "x = torch.ones(2)\nwith Mode(): entry(x)"),
        entry("return x + 1", before=MODE, call="with Mode(): x = torch.ones(2)\nentry(x)"),
        (2, 5),
    ),
    "dynamo_disabled": Case(
        "skip",
        entry(
            "return x + 1",
            "compiled  # here",
            call="with torch._dynamo.config.patch(disable=True): entry(torch.ones(2))",
        ),
        PLAIN,
    ),
    "special_method": Case(
        "skip",
        SETTER.format("value + 1") + "compiled(Box.__setattr__)(Box(), 'a', torch.ones(2))",
        entry("return x + 1", before=SETTER.format("entry(value)"), call="Box().a = torch.ones(2)"),
    ),
    "generated_code": Case(
        "skip",
        entry("exec(code, {'x': x})", before="code = compile('y = x + 1', '<string>', 'exec')"),
        PLAIN,
    ),
    "suppressed_error": Case(
        "skip",
        entry(
            "return x + 1",
            "compiled(backend=backend)",
            FAILING,
            "with torch._dynamo.config.patch(suppress_errors=True): entry(torch.ones(2))",
        ),
        PLAIN,
    ),
    "backend_error": Case("error", entry("return x + 1  # here", "compiled(backend=backend)", FAILING), PLAIN),
    "binding": Case(
        "error",
        entry("return helper(x, 1)  # here", "whole", "def helper(x): return x + 1"),
        entry("return helper(x)", "whole", "def helper(x): return x + 1"),
    ),
    "user_exception": Case(
        "error",
        entry("x = x + 1\nraise ValueError('odd')  # here", "whole"),
        entry("try:\n    raise ValueError('odd')\nexcept ValueError:\n    return x + 1", "whole"),
        (2, 5),
    ),
    "tensor_error": Case(
        "error", entry("return x @ torch.ones(3, 3)  # here", "whole"), entry("return x @ torch.ones(2, 3)", "whole")
    ),
    "unsupported": Case(
        "error",
        entry("first, second = LINES  # here\nreturn x + 1", "whole", "import io\nLINES = io.StringIO('a\\nb')"),
        entry("return x + 1", "whole", "import io\nfirst, second = io.StringIO('a\\nb')"),
    ),
    "constraint": Case("error", EXPORT.format("x + torch.ones(6)"), EXPORT.format("x + torch.ones_like(x)")),
    "lru_cache": Case(
        "hazard",
        entry("return x * gain()  # here", before=CACHED),
        entry("return x * known", before=CACHED + "\nknown = gain()"),
        (2, 5),
    ),
    "frozen_value": Case(
        "hazard",
        entry("return x * len(os.getenv('GAIN', ''))  # here", before="import os"),
        entry("return x * known", before="import os\nknown = len(os.getenv('GAIN', ''))"),
        (2, 16),
    ),
    "raised_at_run": Case(
        "error",
        entry("return x[x.long() * 9]  # here"),
        entry("return x[x.long()]"),
        (2, 8),
    ),
    "generator_escapes": Case(
        "hazard",
        entry("return counting(x + 1)  # here", before=COUNTING),
        entry("return x + 1", before=COUNTING, call="counting(entry(torch.ones(2)))"),
    ),
}

# Where the causes that are no problem of a program's own, or need a process of their own, are tested.
ELSEWHERE = {
    "test_verdicts.py": "traced dont_skip_tracing modelled torch_operation allow_in_graph graph_break tracer_fault "
    "never_offered no_such_function already_running",
    "test_treatments.py": "nonstrict_trace constant_result reordered collective triton_kernel config_patch polyfill",
    "../app/test_native_reports.py": "not_replayable trace_limit",
    "../recorder/test_crashes.py": "interrupted",
    "../diagnosis/test_errors.py": "never_called bypassed precompiled",
    "../export/test_findings.py": "fake_data missing_kernel unregistered_class mutated_state lowering_error "
    "leaked_fake silently_fixed",
    "../verify/test_command.py": "wrong_result",
    "../backend/test_cost.py": "slow_compile",
    "../backend/test_profile.py": "slow_run",
    "../backend/test_ranks.py": "ranks_differ",
}


@pytest.mark.parametrize("cause", CASES)
def test_the_cause_is_found_and_the_advice_removes_it(record, cause):
    case = CASES[cause]
    if case.since > TORCH:
        pytest.skip(f"needs PyTorch {case.since}")
    if cause == "generator" and sys.version_info < (3, 11):
        pytest.skip("this Python enters a generator's frame only once torch.compile has returned")
    run = record(case.program)
    summary = run.summary()
    found = [each for each in summary.problems + summary.hazards + summary.folded if each.cause == cause]
    assert found and found[0].kind == case.kind, ([(each.cause, each.message) for each in summary.problems], run.error)
    assert (run.error is not None) == (case.kind == "error")
    if "# here" in case.program:
        assert found[0].line == run.line("# here")
    assert (found[0].advice is None) == (case.fixed is None)
    if case.fixed is not None:
        after = record(case.fixed)
        assert after.error is None and after.summary().graphs > 0
        assert cause not in [each.cause for each in after.summary().problems + after.summary().hazards]


def test_every_cause_has_a_test_and_a_line_in_the_manual():
    causes = set(json.loads((ROOT / "schemas/parts.schema.json").read_text())["$defs"]["cause"]["enum"])
    declared = re.search(r"UNSPOOL_WORDS\(Cause,(.*?)\)", (ROOT / "recorder/format/vocabulary.h").read_text(), re.S)
    assert causes == set(re.findall(r"\w+", re.sub("//.*", "", declared[1])))
    assert causes == set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/causes.md").read_text(), re.M))
    assert causes - {"unknown"} == set(CASES) | set(" ".join(ELSEWHERE.values()).split())
    for file, names in ELSEWHERE.items():
        assert all(f'"{name}"' in (ROOT / "tests/engine" / file).read_text() for name in names.split())
