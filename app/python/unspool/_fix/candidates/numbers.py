"""Moves a number to the side of the graph where it does no harm: into a tensor, or out of one."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator

from unspool._fix.candidates.site import Line, Site, function_around, header_of
from unspool._fix.candidates.writing import (
    call_lines,
    finished,
    flat,
    last_name,
    operand,
    quoted,
    replacing,
    replacing_statements,
    resolved,
)
from unspool._fix.text.edits import Change, Edit
from unspool._fix.text.source import Source


def _key_of(node: ast.expr) -> str:
    """Of `x.key` or `x["key"]`, whatever `x` is called in each function."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str):
        return f"[{node.slice.value}]"
    return f".{node.attr}" if isinstance(node, ast.Attribute) else ""


def _read_by(node: ast.AST) -> ast.expr | None:
    """The tensor whose value it takes."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "item":
        return node.func.value
    is_cast = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("int", "float", "bool")
    return node.args[0] if isinstance(node, ast.Call) and is_cast and len(node.args) == 1 else None


def _plain_value(site: Site, line: Line, statement: ast.stmt) -> Iterator[Change]:
    """A tensor that is made from a Python value only to be read back."""
    keys = {_key_of(each) for each in header_of(statement)} - {""}
    sources = {each.source.path: each.source for each in site.lines}.values()
    for key in sorted(keys):
        edits: list[Edit] = []
        is_made = False
        for source in sources:
            found = []
            for node in ast.walk(source.tree):
                if (
                    isinstance(node, ast.Assign)
                    and _key_of(node.targets[0]) == key
                    and _is_wrapping(source, node.value)
                ):
                    assert isinstance(node.value, ast.Call)
                    found.append(replacing(source, node.value, flat(source, node.value.args[0])))
                    is_made = True
                elif isinstance(node, ast.Call) and last_name(node) == "item":  # noqa: SIM102
                    if (tensor := _read_by(node)) is not None and _key_of(tensor) == key:
                        found.append(replacing(source, node, flat(source, tensor)))
            edits += finished(source, found)
        if is_made:
            title = f"Keep {key.strip('.[]')} as a plain Python value, and read it as one."
            risk = "Whatever else reads it gets a number, and each value gets a graph."
            yield Change("plain_value", "rewrite", title, tuple(edits), risk)


def _is_wrapping(source: Source, node: ast.expr) -> bool:
    is_call = isinstance(node, ast.Call) and len(node.args) == 1
    return isinstance(node, ast.Call) and is_call and resolved(source, node.func) in ("torch.tensor", "torch.as_tensor")


def _keep_tensors(line: Line, statement: ast.stmt) -> Iterator[Change]:
    """Every read on the line at once, which saves a round for each."""
    source = line.source
    reads = [(each, tensor) for each in header_of(statement) if (tensor := _read_by(each)) is not None]
    inner = {id(part) for _, tensor in reads for part in ast.walk(tensor)}
    edits = []
    for read, tensor in reads:
        if id(read) not in inner:
            tensor = _read_by(tensor) or tensor
            cast = {"int": ".long()", "bool": ".bool()"}.get(last_name(read), ".detach()")
            edits.append(replacing(source, read, operand(source, tensor) + cast * (last_name(tensor) != "detach")))
    title = "Keep the tensor, and do not read its value."
    yield Change("keep_tensor", "rewrite", title, finished(source, edits), "Whatever reads it gets a tensor.")


def _literal_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _buffer(line: Line, statement: ast.stmt) -> Iterator[Change]:
    """A module's counter, which is a constant in each graph."""
    source = line.source
    owner = next((each for each in source.around(statement) if isinstance(each, ast.ClassDef)), None)
    names = [each.attr for each in header_of(statement) if isinstance(each, ast.Attribute)]
    for name in dict.fromkeys(names if owner else ()):
        assert owner is not None
        stores = [
            each
            for each in ast.walk(owner)
            if isinstance(each, ast.Assign) and [ast.unparse(x) for x in each.targets] == [f"self.{name}"]
        ]
        starts = [each for each in stores if getattr(function_around(source, each), "name", "") == "__init__"]
        if len(starts) != 1 or not _literal_number(starts[0].value):
            continue
        value = f"torch.tensor({flat(source, starts[0].value)})"
        arguments = [quoted(source, f'"{name}"'), value, "persistent=False"]
        lines = call_lines(source, source.indent_at(starts[0].lineno), "self.register_buffer(", arguments)
        edits = [replacing_statements(source, starts[0], starts[0], lines)]
        for each in stores:
            if each is not starts[0]:
                edits.append(replacing(source, each, f"self.{name}.fill_({flat(source, each.value)})"))
        title = f"Keep {name} in a buffer, which is an input of the graph."
        yield Change("buffer", "rewrite", title, finished(source, edits), "Whatever reads it gets a tensor.")


def _as_tensor(site: Site, line: Line, statement: ast.stmt) -> Iterator[Change]:
    """At the call that passes another number each time."""
    source = line.source
    changed = {
        each.guard.subject
        for _, summary in site.run.recordings
        for each in summary.problems
        if each.get("finding") == site.finding.id and "guard" in each
    }
    frame = site.frames[-1] if site.frames else None
    names = [each.name for each in frame.arguments if each.name != "self"] if frame else []
    for call in (each for each in header_of(statement) if isinstance(each, ast.Call)):
        passed = {**dict(zip(names, call.args, strict=False)), **{each.arg: each.value for each in call.keywords}}
        for name, value in passed.items():
            if name in changed and not _is_wrapping(source, value) and not isinstance(value, ast.Starred):
                edits = finished(source, [replacing(source, value, f"torch.tensor({flat(source, value)})")])
                risk = "It then has a tensor's precision, and Python can no longer branch on it."
                yield Change("tensor", "rewrite", f"Pass {name} as a tensor.", edits, risk)


def _is_inside(site: Site, line: Line, statement: ast.stmt) -> bool:
    """The compiled code, which only reads the number."""
    function = function_around(line.source, statement)
    return function is not None and any(
        os.path.realpath(each.file) == line.source.path and function.lineno <= each.line <= (function.end_lineno or 0)
        for each in site.frames
    )


def numbers(site: Site) -> Iterator[Change]:
    topic = site.finding.topic
    for line in site.lines:
        if (statement := line.statement) is None:
            continue
        if topic in ("scalar", "logged_scalar", "branch", "number_branch", "data_guard", "fake_data"):
            yield from _plain_value(site, line, statement)
            yield from _keep_tensors(line, statement) if line == site.lines[0] else ()
        elif topic == "attribute":
            yield from _buffer(line, statement)
        elif topic == "number" and not _is_inside(site, line, statement):
            yield from _as_tensor(site, line, statement)
