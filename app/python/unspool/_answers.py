"""What the reading functions return: the JSON of the matching command, whose fields are attributes too.

The subclasses name the main fields for type checkers. The JSON Schemas list them all.
"""

from __future__ import annotations

import json
from typing import Any, TypeVar

from unspool import _display


class Answer(dict[str, Any]):
    """A dict whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Problem(Answer):
    kind: str
    cause: str
    function: str
    file: str | None
    line: int | None
    step: int | None
    count: int
    message: str
    summary: str
    advice: str | None


class Finding(Answer):
    id: str
    kind: str
    cause: str
    topic: str
    function: str
    file: str | None
    line: int | None
    step: int | None
    expected: bool
    stage: str | None
    summary: str
    evidence: list[Answer]
    notes: list[str]
    advice: str | None
    suggestions: list[Answer]
    parent: str | None
    cost: Answer


class Summary(Answer):
    engine: str
    torch: str
    python: str
    complete: bool
    forecast: bool
    steps: int
    graphs: int
    findings: list[Finding]
    problems: list[Problem]
    hazards: list[Problem]

    def _repr_html_(self) -> str:
        return _display.summary_html(self)


class Verdict(Answer):
    function: str
    outcome: str
    cause: str
    rule: Answer | None
    at: Answer | None
    step: int | None
    persists: bool
    summary: str


class Why(Answer):
    verdicts: list[Verdict]
    near: list[str]


class Value(Answer):
    id: int
    text: str
    kind: str
    type: str | None
    tracker: str
    source: str | None
    origin: int | None


class Cell(Value):
    empty: bool
    existed_before: bool | None
    owner: str | None
    shared_by: list[str]


class Frame(Answer):
    function: str
    file: str
    line: int
    opname: str
    stack: list[Value]
    locals: dict[str, Value]
    cells: dict[str, Cell]


class Moment(Answer):
    step: int
    frames: list[Frame]
    suspended: list[Frame]


class Size(Answer):
    name: str
    source: str | None
    declared: str | None
    symbol: str | None
    events: list[Answer]


class Sizes(Answer):
    symbols: list[Size]


class CompileCost(Answer):
    function: str
    seconds: float
    phases: dict[str, float]
    operations: int
    cache: str | None
    caches: list[Answer]
    kernels: list[Answer]
    differs: str | None
    cuda_graph_skips: list[Answer]
    cuda_graph_recordings: list[Answer]


class CallProfile(Answer):
    function: str
    calls: int
    compiling_calls: int
    timed_calls: int
    eager_calls: int
    graph_runs: int
    seconds: Answer
    compiled: Answer | None
    eager: Answer | None
    speedup: float | None
    speedup_range: list[float] | None
    break_even_calls: int | None
    set_aside: dict[str, Answer]
    compiles: list[Answer]


class Cost(Answer):
    seconds: float
    phases: dict[str, float]
    compiles: list[CompileCost]
    lines: list[Answer]
    profile: list[CallProfile] | None
    kernel_times: list[Answer]


class Diff(Answer):
    same: bool
    outcome: Answer | None
    cache_keys: list[Answer]
    findings_gone: list[Finding]
    findings_new: list[Finding]
    gone: list[Problem]
    new: list[Problem]
    verdicts: list[Answer]
    parting: Answer | None
    disagreement: Answer | None


class Fixes(Answer):
    status: int
    findings: int
    fixed: int
    best: Answer | None
    safe: Answer | None
    upstream: Answer | None
    patch: Answer | None
    not_fixed: list[Answer]
    applied: str | None


_Kind = TypeVar("_Kind", bound=Answer)


def parse(kind: type[_Kind], text: str) -> _Kind:
    return kind(json.loads(text, object_hook=Answer))
