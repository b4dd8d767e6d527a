"""A program with one trouble, what its first finding must say, and the program again after following the advice."""

import contextlib
import itertools
import re
import textwrap
from typing import NamedTuple

import pytest
import torch._dynamo
import torch._functorch.config
from diagnosis import outcomes, pages
from harness import PRELUDE, TORCH


class Fix(NamedTuple):
    quotes: str  # words of the advice
    edits: tuple[str, ...]  # old, new, old, new…
    alike: bool = True  # it keeps the results and gradients. Padding, or another dtype, does not

    def applied_to(self, program):
        if not self.edits:
            return f"{self.quotes}\n{program}"
        for old, new in zip(self.edits[::2], self.edits[1::2], strict=True):
            assert old in program, old
            program = program.replace(old, new)
        return program


def setting(statement):
    """The advice gives this statement, and running it first is enough."""
    return Fix(statement, ())


def edit(quotes, *edits, alike=True):
    return Fix(quotes, edits, alike)


class Case(NamedTuple):
    topic: str
    program: str  # "# here" marks each line that the finding must show
    says: str  # a pattern
    fixes: tuple[Fix, ...] = ()  # none if the finding is an expected one
    never: str = "something that the tracer|___stack|L\\['|G\\['|_modules\\["
    since: tuple[int, int] = (2, 16)
    others: int = 0  # how many more findings need action
    unlike: tuple[str, ...] = ()  # the unsafe suggestions whose stated change shows in this program


def told(finding):
    remarks = [each.remark for each in finding.evidence]
    return " ".join([finding.summary, *remarks, *finding.notes, finding.advice or ""])


def to_mend(run):
    return [each for each in run.summary().findings if not each.expected]


@contextlib.contextmanager
def settings_put_back():
    configs = torch._dynamo.config, torch._functorch.config
    saved = [(config, config.get_config_copy()) for config in configs]
    try:
        yield
    finally:
        for config, before in saved:
            for name, value in config.get_config_copy().items():
                is_plain = name.endswith("functions") or isinstance(value, int)
                if name in before and is_plain and value != before[name]:
                    setattr(config, name, before[name])


def followed(suggestion, path):
    """The text of a file after a suggestion's edits."""
    text = path.read_bytes()
    starts = [0, 0, *itertools.accumulate(map(len, text.splitlines(keepends=True)))]
    for edit in reversed(sorted(suggestion.edits, key=lambda each: (each.at.line, each.at.column))):
        at = edit.at
        assert at.file == str(path)
        text = text[: starts[at.line] + at.column] + edit.text.encode() + text[starts[at.end_line] + at.end_column :]
    return text.decode()


def check(record, case, example=None):
    if case.since > TORCH:
        pytest.skip(f"needs PyTorch {case.since}")
    program = textwrap.dedent(case.program)
    run = record(program)
    findings = run.summary().findings
    assert findings, run.error
    first, words = findings[0], told(findings[0])
    assert first.topic == case.topic, [told(each) for each in findings]
    assert re.search(case.says, words) and not re.search(case.never, words), words
    marked = {number for number, line in enumerate(run.source.read_text().split("\n"), 1) if "# here" in line}
    assert marked and marked <= {each.line for each in first.evidence if each.file == str(run.source)}, first.evidence
    assert first.expected == (not case.fixes), words
    assert sum(not each.expected for each in findings[1:]) == case.others, [told(each) for each in findings]
    pages.check(first, program, case.fixes, example)
    original = outcomes.Original(program)
    for fix in case.fixes:
        assert fix.quotes.lower() in first.advice.lower(), first.advice
        with settings_put_back():
            after = record(fix.applied_to(program))
        left = to_mend(after)
        assert after.error is None and after.summary().graphs > 0, (fix, after.error)
        assert len(left) <= case.others and first.id not in [each.id for each in left], (fix, told(left[0]))
        if fix.alike:
            with settings_put_back():
                original.assert_alike(fix.applied_to(program))
    for suggestion in first.suggestions:
        assert (suggestion.safety == "unsafe") == bool(suggestion.changes) and suggestion.title[1:] in first.advice
        if not suggestion.edits:
            continue
        with settings_put_back():
            after = record(followed(suggestion, run.source).removeprefix(PRELUDE))
        assert after.error is None, (suggestion, after.error)
        assert suggestion.stopgap or first.id not in [each.id for each in to_mend(after)], suggestion
        if suggestion.safety == "safe" or suggestion.name not in case.unlike:
            with settings_put_back():
                original.assert_alike(followed(suggestion, run.source).removeprefix(PRELUDE))
    return first
