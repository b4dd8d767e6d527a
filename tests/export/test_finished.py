"""What a plain recording says of an export that succeeded."""

import re

import pytest
import unspool
from diagnosis.cases import Case, check, edit
from export.test_findings import model
from harness import cli, needs_torch, write_program

pytestmark = needs_torch(2, 16)

DYNAMIC = "dynamic_shapes=({0: Dim.DYNAMIC},)"
BRANCH = "if x.shape[0] > 4:  # here\n    return -x\nreturn x + 1"

CASES = {
    "lost range": Case(
        "lost_range",
        model(BRANCH, options=DYNAMIC),
        r"x\.size\(0\) was declared dynamic, and the export holds only where it is at least 5",
        (
            edit("the same path", "x.shape[0] > 4", "True"),
            edit("Dim('size', min=5)", "Dim.DYNAMIC", "Dim('size', min=5)"),
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_finding_has_the_line_and_advice_that_works(record, name):
    check(record, CASES[name])


@pytest.mark.parametrize(
    "body",
    ["if x.shape[0] > 20:\n    raise ValueError\nreturn x", "assert x.shape[0] < 20\nreturn x", "return x + x[4]"],
)
def test_a_range_that_the_original_narrows_too_is_no_finding(record, body):
    assert not record(model(body, options=DYNAMIC)).summary().findings


SESSION = """
import torch.onnx
program = torch.onnx.export(torch.nn.ReLU().eval(), (torch.ones(8, 3),), verbose=False)
program(torch.ones(5, 3))
"""
KEYWORDS = model("return x + more['y']", parameters="x, **more", before="rows = {0: Dim('rows')}").replace(
    "(torch.ones(8, 3),), )",
    "(torch.ones(8),), {'y': torch.ones(8)}, dynamic_shapes={'x': rows, 'y': rows})\n"
    "program.module()(torch.ones(5), y=torch.ones(5))",
)


@pytest.mark.parametrize(
    "program, says, old, new",
    [
        (SESSION, "ONNX model raised.*declare that size", "verbose", "dynamic_shapes=({0: 'rows'},), verbose"),
        (
            KEYWORDS,
            "exported program raised.*Name y among the parameters",
            "**more):\n        return x + more['y']",
            "y):\n        return x + y",
        ),
    ],
    ids=["another size", "keywords"],
)
def test_an_exception_from_an_exported_model_is_a_finding(tmp_path, program, says, old, new):
    if program == SESSION:
        pytest.importorskip("onnxscript")
        pytest.importorskip("onnxruntime")
    assert cli("record", write_program(tmp_path / "a.py", program), cwd=tmp_path).returncode == 1
    words = " ".join(cli("summary", "run.unspool", cwd=tmp_path).stdout.split())
    assert re.search(f"1. error: The {says}", words)
    assert "outside compiled code" not in words and "1 finding" in words
    assert [each.topic for each in unspool.open(tmp_path / "run.unspool").summary().findings] == ["export_raised"]
    assert cli("record", write_program(tmp_path / "b.py", program.replace(old, new)), cwd=tmp_path).returncode == 0
