"""A finding, with the code that it is about and the values that the tracer had there."""

from __future__ import annotations

import ast
import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from unspool._answers import Finding, Frame, Value
from unspool._fix import notes
from unspool._fix.running.run import Run
from unspool._fix.text.edits import Version
from unspool._fix.text.patches import shown_path
from unspool._fix.text.source import Source
from unspool._native import Error
from unspool._reading import Recording
from unspool._verify.owners import is_users_file

Function = ast.FunctionDef | ast.AsyncFunctionDef
_TENSOR = re.compile(r"(\w+)\[(.*?)\]")


class TensorKind(NamedTuple):
    #: As a recording words it: "f32", "i64", "bool".
    dtype: str
    rank: int

    @property
    def is_floating(self) -> bool:
        return self.dtype.startswith(("f", "bf"))


class Line(NamedTuple):
    source: Source
    number: int

    @property
    def statement(self) -> ast.stmt | None:
        """The innermost one that has the line."""
        found = [
            each
            for each in ast.walk(self.source.tree)
            if isinstance(each, ast.stmt) and each.lineno <= self.number <= (each.end_lineno or 0)
        ]
        # Of `if x: y` on one line, the `if` is wanted.
        return max(found, key=lambda each: (each.lineno, isinstance(each, Function), -each.col_offset), default=None)


def header_of(statement: ast.stmt) -> Iterator[ast.expr]:
    """Its own expressions, outermost first, without those of the statements inside it."""
    for part in ast.iter_child_nodes(statement):
        if not isinstance(part, (ast.stmt, ast.ExceptHandler, ast.match_case)):
            yield from (each for each in ast.walk(part) if isinstance(each, ast.expr))


def function_around(source: Source, node: ast.AST) -> Function | None:
    return next((each for each in source.around(node) if isinstance(each, Function)), None)


def _is_editable(path: str | None) -> bool:
    """A change to PyTorch or Python itself is nobody's fix."""
    is_own = path is not None and (is_users_file(path) or ("-packages/" in path and "-packages/torch/" not in path))
    return is_own and os.path.isfile(path or "")


class Site:
    def __init__(self, version: Version, run: Run, recording: Recording, finding: Finding) -> None:
        self.version, self.run, self.recording, self.finding = version, run, recording, finding
        self.path = os.path.realpath(finding.file) if finding.file else ""

    def line(self, path: str | None, number: int | None) -> Line | None:
        if path is None or not number or not _is_editable(path):
            return None
        source = self.version[os.path.realpath(path)]
        return Line(source, number) if number <= len(source.lines) else None

    @functools.cached_property
    def frames(self) -> list[Frame]:
        """Innermost first."""
        try:
            return self.recording.at(self.finding.step).frames if self.finding.step else []
        except Error:
            return []

    @functools.cached_property
    def lines(self) -> list[Line]:
        """Those that the finding cites, its own first."""
        cited = [(self.finding.file, self.finding.line), *((each.file, each.line) for each in self.finding.evidence)]
        cited += [(each.file, each.line) for each in self.frames[:1]]
        return list(filter(None, (self.line(*each) for each in dict.fromkeys(cited))))

    @property
    def compiling(self) -> Line | None:
        """The user's line that first compiles or exports."""
        return next(filter(None, (self.line(each.file, each.line) for each in self.run.all(notes.Compiling))), None)

    @functools.cached_property
    def identity(self) -> tuple[str, ...]:
        """It stays while the line's text does."""
        line = self.line(self.finding.file, self.finding.line)
        text = line.source.lines[line.number - 1].strip() if line else str(self.finding.line)
        return self.finding.topic, self.path, text

    @property
    def original_line(self) -> int | None:
        """As the user's file has it now, or the nearest to that."""
        number = self.finding.line
        if number is None or self.path not in self.version.edited:
            return number
        lines = self.version.history()[0][self.path].lines
        same = [at for at, each in enumerate(lines, 1) if each.strip() == self.identity[2]]
        return min(same, key=lambda at: abs(at - number), default=min(number, len(lines)))

    @property
    def place(self) -> str:
        return f"{shown_path(self.path)}:{self.original_line}" if self.path else self.finding.function

    @property
    def noun(self) -> str:
        return self.finding.kind if self.finding.kind in ("break", "error", "recompile") else "trouble"

    @property
    def is_export(self) -> bool:
        return bool(self.run.all(notes.Export)) and not any(each.graphs for each in self.run.all(notes.Work))

    def value(self, line: Line, node: ast.expr) -> Value | None:
        """Of a variable or its attribute, in the frame that is in the function of this line."""
        if isinstance(node, ast.Attribute):
            owner = self.value(line, node.value)
            children: dict[str, Value] = (owner and owner.get("children")) or {}
            return children.get(node.attr) or children.get(f".{node.attr}")
        function = function_around(line.source, node)
        for frame in self.frames if isinstance(node, ast.Name) and function else ():
            assert function is not None and isinstance(node, ast.Name)
            is_here = function.lineno <= frame.line <= (function.end_lineno or 0)
            if is_here and os.path.realpath(frame.file) == line.source.path:
                return frame.locals.get(node.id) or frame.cells.get(node.id)
        return None

    def tensor(self, line: Line, node: ast.expr) -> TensorKind | None:
        """None if it is no tensor, or that is not known."""
        value = self.value(line, node)
        is_tensor = value is not None and value.get("kind") in ("tensor", "lazy", "cell")
        found = _TENSOR.match(value.text) if value is not None and is_tensor else None
        if found is None or not re.fullmatch(r"b?f\d+\w*|[iuc]\d+|bool", found[1]):
            return None
        return TensorKind(found[1], len(found[2].split(",")) if found[2] else 0)

    def is_number(self, line: Line, node: ast.expr) -> bool:
        value = self.value(line, node)
        return value is not None and value.get("type") in ("int", "float")


def sites_of(version: Version, run: Run) -> list[Site]:
    return [Site(version, run, *each) for each in run.findings]


def savings_of(version: Version, run: Run) -> list[Site]:
    """Recompiles that happen once, and so need no action, but that an edit may save."""
    found = {
        each.id: Site(version, run, recording, each)
        for recording, summary in run.recordings
        for each in summary.findings
        if each.expected and each.kind == "recompile" and any(suggestion.edits for suggestion in each.suggestions)
    }
    return list(found.values())
