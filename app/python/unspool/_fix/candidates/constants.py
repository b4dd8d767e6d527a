"""Has what cannot be traced, and is always the same, worked out once."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator

from unspool._fix.candidates.site import Function, Line, Site, function_around, header_of
from unspool._fix.candidates.writing import (
    finished,
    flat,
    free_name,
    last_name,
    replacing,
    resolved,
    stands_alone,
    start_of,
    top_statement,
)
from unspool._fix.text.edits import Change, Edit
from unspool._fix.text.source import Source

_TOPICS = ("numpy", "extension", "skipped_function", "unsupported", "cached", "numpy_operand", "scalar", "forbidden")
#: Given literals, these give a value that cannot be changed, and do nothing else.
_PURE = ("math.", "cmath.", "re.compile", "fractions.Fraction", "decimal.Decimal", "statistics.")
_VARYING = ("random", "time", "datetime", "uuid", "secrets", "numpy.random", "torch", "logging", "warnings")


def _is_literal(source: Source, node: ast.expr) -> bool:
    """Apart from the functions that it calls."""
    called = {id(part) for each in ast.walk(node) if isinstance(each, ast.Call) for part in ast.walk(each.func)}
    names = [each for each in ast.walk(node) if isinstance(each, ast.Name) and id(each) not in called]
    return all(resolved(source, each) == "math" for each in names)


def _hoisted(line: Line, statement: ast.stmt, function: Function) -> Iterator[Change]:
    source = line.source
    own = {each.arg for each in ast.walk(function) if isinstance(each, ast.arg)}
    own |= {each.id for each in ast.walk(function) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    top = top_statement(source, source.span(statement)[0])
    for call in (each for each in header_of(statement) if isinstance(each, ast.Call)):
        calls = [each.func for each in ast.walk(call) if isinstance(each, ast.Call)]
        callees = [resolved(source, each) for each in calls]
        is_varying = any(f"{callee}.".startswith(f"{each}.") for callee in callees for each in _VARYING)
        is_local = any(getattr(each, "id", None) in own for each in ast.walk(call))
        is_builtin = all(hasattr(builtins, getattr(each, "id", ".")) for each in calls)
        if top is None or is_local or is_varying or is_builtin or isinstance(next(source.around(call)), ast.Expr):
            continue
        is_named = isinstance(statement, ast.Assign) and statement.value is call
        wanted = last_name(statement.targets[0]) if isinstance(statement, ast.Assign) and is_named else last_name(call)
        name, start = free_name(source, (wanted or "constant").upper()), start_of(source, top)
        edits = [Edit(source.path, start, start, f"{name} = {flat(source, call)}\n\n\n"), replacing(source, call, name)]
        is_pure = all(each.startswith(_PURE) for each in callees) and _is_literal(source, call)
        risk = "" if is_pure else "It is then worked out once, as the file is imported."
        title = f"Work out {last_name(call)}(…) once, outside the function."
        yield Change("hoist", "rewrite", title, finished(source, edits), risk)
        return


def _assumed_constant(site: Site, line: Line, function: Function) -> Iterator[Change]:
    """For a helper that is given no tensor, and gives something back."""
    source = line.source
    frames = [each for each in site.frames[:-1] if function.lineno <= each.line <= (function.end_lineno or 0)]
    returns = any(isinstance(each, ast.Return) and each.value for each in ast.walk(function))
    kinds = {each.value.get("type") for frame in frames for each in frame.arguments if each.value}
    if frames and returns and "Tensor" not in kinds and stands_alone(source, function):
        start = source.span(function)[0]
        text = f"@torch.compiler.assume_constant_result\n{source.indent_at(function.lineno)}"
        title = f"Have {function.name} run once, as it compiles, and keep its result in the graph."
        edits = finished(source, [Edit(source.path, start, start, text)])
        yield Change("constant_result", "rewrite", title, edits, "Compiled code then no longer sees its result change.")


def constants(site: Site) -> Iterator[Change]:
    for line in site.lines[:2] if site.finding.topic in _TOPICS else ():
        statement = line.statement
        if statement is not None and (function := function_around(line.source, statement)) is not None:
            yield from _hoisted(line, statement, function)
            yield from _assumed_constant(site, line, function)
