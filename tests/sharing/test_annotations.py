"""`summary --format github` and `--format sarif`."""

import json
import os
import re

from harness import assert_refused, cli

PROGRAM = """
    @compiled
    def step(x):
        print("100%", end="\\n::error::{x}")
        return x + 1
    step(torch.ones(2))
"""
MORE = """
    @whole
    def strict(x):
        return x if x.sum() > 0 else -x
    strict(torch.ones(2))
"""


def annotations(run, *words):
    done = cli("summary", run.path, "--format", *words, env=os.environ | {"GITHUB_WORKSPACE": str(run.path.parent)})
    return done.returncode, done.stdout


def test_each_finding_is_one_annotation_on_the_users_line(record):
    run = record(PROGRAM + MORE, "a, b.py")
    status, text = annotations(run, "github")
    found = [re.fullmatch(r"::(\w+) file=([^,]+),line=(\d+),title=[^:,]+::(.+)", line) for line in text.splitlines()]
    assert status == 0 and [each.groups()[:3] for each in found] == [
        ("error", "a%2C b.py", str(run.line("x.sum()"))),
        ("warning", "a%2C b.py", str(run.line("print("))),
    ]
    assert '"100%25"' in found[1][4] and "%0A" in found[1][4]
    assert annotations(run, "github", "--fail-on", "break") == (1, text)
    assert_refused(cli("summary", run.path, "--format", "xml"), "use text, json, github or sarif")


def test_sarif_has_a_rule_and_a_place_for_each_result(record):
    run = record(PROGRAM + MORE, "modèle 1.py")
    log = json.loads(annotations(run, "SARIF")[1])
    (only,) = log["runs"]
    assert log["version"] == "2.1.0" and [each["id"] for each in only["tool"]["driver"]["rules"]] == ["branch", "print"]
    for result, finding in zip(only["results"], run.summary().findings, strict=True):
        place = {"artifactLocation": {"uri": "mod%C3%A8le%201.py"}, "region": {"startLine": finding.line}}
        assert result["ruleId"] == finding.topic and result["locations"] == [{"physicalLocation": place}]
        assert (
            result["message"]["text"].startswith(finding.summary)
            and finding.id in result["partialFingerprints"].values()
        )


def test_under_a_baseline_only_what_is_new_is_annotated(record, tmp_path):
    baseline = tmp_path / "baseline.json"
    before = record(PROGRAM, "train.py")
    assert cli("summary", before.path, "--write-baseline", baseline).returncode == 0
    assert annotations(before, "github", "--baseline", baseline) == (0, "")
    assert json.loads(annotations(before, "sarif", "--baseline", baseline)[1])["runs"][0]["results"] == []
    status, text = annotations(record(PROGRAM + MORE, "train.py"), "github", "--baseline", baseline)
    assert status == 1 and text.count("\n") == 1 and "(branch)" in text
