"""Leaves a function on the way to a break outside the compiled code, so that its breaks become one."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator

from unspool._fix.candidates.settings import running_first
from unspool._fix.candidates.site import Function, Line, Site, function_around
from unspool._fix.candidates.writing import finished, importing, last_name, stands_alone
from unspool._fix.text.edits import Change, Edit, Reach
from unspool._verify.owners import is_users_file

_MOST_LEVELS = 3


def _decorating(line: Line, function: Function) -> tuple[Edit, ...]:
    source = line.source
    if not stands_alone(source, function) or any(last_name(each) == "compile" for each in function.decorator_list):
        return ()
    start = source.span(function)[0]
    text = f"@torch.compiler.disable\n{source.indent_at(function.lineno)}"
    return finished(source, [Edit(source.path, start, start, text)])


def _from_outside(site: Site, line: Line, function: Function) -> tuple[Edit, ...]:
    """A library's function is replaced in its class or module, from the user's file."""
    modules = site.run.surroundings.modules
    module = next((name for name, path in modules.items() if os.path.realpath(path) == line.source.path), None)
    owner, *above = line.source.around(function)
    is_descriptor = any(
        last_name(each) in ("staticmethod", "classmethod", "property") for each in function.decorator_list
    )
    if module is None or site.compiling is None or is_descriptor or "." not in module:
        return ()
    if isinstance(owner, ast.ClassDef) and len(above) == 1:
        name = owner.name
    elif isinstance(owner, ast.Module):
        module, _, name = module.rpartition(".")
    else:
        return ()
    source, target = site.compiling.source, f"{name}.{function.name}"
    imports = importing(source, source.offset(site.compiling.number), module, name)
    if imports and any(name in (getattr(each, "id", ""), getattr(each, "name", "")) for each in ast.walk(source.tree)):
        return ()
    return running_first(site, [f"{target} = torch.compiler.disable({target})"], imports)


def _functions_on_the_way(site: Site) -> Iterator[tuple[Line, Function]]:
    """Without the one that the program compiled, and its callers."""
    callers = site.finding.evidence if site.finding.kind != "recompile" else []
    cited = [site.line(each.file, each.line) for each in [*site.frames, *callers]]
    for line in filter(None, cited):
        statement = line.statement
        if statement is None or (function := function_around(line.source, statement)) is None:
            continue
        owner = next(line.source.around(function))
        anchors = {f"{os.path.basename(line.source.path)}:{function.name}"}
        anchors |= {f"{owner.name}()"} if isinstance(owner, ast.ClassDef) and function.name == "forward" else set()
        if anchors & site.run.anchors:
            return
        yield line, function


def boundaries(site: Site) -> Iterator[Change]:
    if site.finding.kind not in ("break", "skip", "recompile") or site.is_export:
        return
    functions = {function: line for line, function in _functions_on_the_way(site)}
    for function, line in list(functions.items())[:_MOST_LEVELS]:
        is_users = is_users_file(line.source.path)
        edits = _decorating(line, function) if is_users else _from_outside(site, line, function)
        owner = next(line.source.around(function))
        name = f"{owner.name}.{function.name}" if isinstance(owner, ast.ClassDef) else function.name
        title = f"Leave {name} outside the compiled code, so that the graph breaks once, at its call."
        yield Change("disable", "boundary", title, edits, reach=Reach.WORKS_ROUND)
