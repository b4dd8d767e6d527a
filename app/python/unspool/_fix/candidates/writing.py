"""Makes edits that read as a person's would: in the file's own style, with its comments, and with what they import."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence

from unspool._fix.text.edits import Edit
from unspool._fix.text.source import Source, lines_of

_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant, ast.List, ast.Dict)
_PLAIN_STRING = re.compile(r'"([^"\'\\\n]*)"')


def flat(source: Source, node: ast.expr) -> str:
    """On one line."""
    text = source.text_of(node)
    return ast.unparse(node) if len(lines_of(text)) > 1 else text


def operand(source: Source, node: ast.expr) -> str:
    """In brackets, unless it binds as tightly as a call does."""
    return flat(source, node) if isinstance(node, _ATOMS) else f"({flat(source, node)})"


def quoted(source: Source, text: str) -> str:
    """For our own text, whose strings are in double quotes."""
    return text if source.quote == '"' else _PLAIN_STRING.sub(r"'\1'", text)


def call_lines(source: Source, indent: str, lead: str, arguments: Sequence[str]) -> list[str]:
    """`lead` ends in an opening bracket. The lines are broken only if one would be wider than the file's."""
    whole = ", ".join(arguments)
    if len(f"{indent}{lead}{whole})") <= source.width:
        return [f"{lead}{whole})"]
    if len(f"{indent}{source.indent}{whole}") <= source.width:
        return [lead, source.indent + whole, ")"]
    return [lead, *(f"{source.indent}{each}," for each in arguments), ")"]


def replacing(source: Source, node: ast.expr | ast.stmt, text: str) -> Edit:
    return Edit(source.path, *source.span(node), text)


def replacing_statements(source: Source, first: ast.stmt, last: ast.stmt, lines: Sequence[str]) -> Edit:
    indent = source.indent_at(first.lineno)
    return Edit(source.path, source.span(first)[0], source.span(last)[1], f"\n{indent}".join(lines))


def stands_alone(source: Source, statement: ast.stmt) -> bool:
    return source.offset(statement.lineno) + len(source.indent_at(statement.lineno)) == source.span(statement)[0]


def top_statement(source: Source, offset: int) -> ast.stmt | None:
    return next((each for each in source.tree.body if offset <= source.span(each)[1]), None)


def start_of(source: Source, statement: ast.stmt) -> int:
    """Of its first line, before its decorators and the comments that lead to it."""
    line = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())])
    while line > 3 and source.lines[line - 2].lstrip().startswith("#"):
        line -= 1
    return source.offset(line)


def _imports_before(source: Source, offset: int) -> list[ast.stmt]:
    is_import = (ast.Import, ast.ImportFrom)
    return [each for each in source.tree.body if isinstance(each, is_import) and source.span(each)[1] <= offset]


def after_imports(source: Source, offset: int) -> int | None:
    """The start of the line after the last import that comes before `offset`."""
    imports = _imports_before(source, offset)
    return source.offset((imports[-1].end_lineno or 0) + 1) if imports else None


def _names(statement: ast.stmt) -> list[str]:
    """As `import a.b` and `from a import b` both import "a.b"."""
    if isinstance(statement, ast.ImportFrom):
        return [f"{statement.module}:{each.name}" for each in statement.names if not each.asname]
    assert isinstance(statement, ast.Import)
    plain = [each.name for each in statement.names if not each.asname]
    return [*plain, *(each.partition(".")[0] for each in plain)]


def importing(source: Source, offset: int, module: str, name: str = "") -> list[Edit]:
    """Has the module, or a name of its, imported before `offset`."""
    imports = _imports_before(source, offset)
    if any((f"{module}:{name}" if name else module) in _names(each) for each in imports):
        return []
    text = f"from {module} import {name}\n" if name else f"import {module}\n"
    plain = [each for each in imports if getattr(each, "module", "") != "__future__"]
    is_standard = module in ("math", "functools", "warnings", "logging")
    if plain and is_standard:
        place = source.offset(plain[0].lineno)
    elif imports:
        place = after_imports(source, offset) or 0
    else:
        first = source.tree.body[ast.get_docstring(source.tree) is not None]
        place, text = start_of(source, first), text + "\n"
    return [Edit(source.path, place, place, text)]


def _with_comments(source: Source, edit: Edit) -> list[Edit]:
    """Those in the text that goes are put above it."""
    lost = [each for each in source.comments_in(edit.start, edit.end) if each not in edit.text]
    if not lost:
        return [edit]
    line = source.line_at(edit.start)
    start, indent = source.offset(line), source.indent_at(line)
    return [Edit(edit.path, start, start, "".join(f"{indent}{each}\n" for each in lost)), edit]


def finished(source: Source, edits: Iterable[Edit]) -> tuple[Edit, ...]:
    """With comments kept, the modules that the new text names imported, and the file's own line ends."""
    made = [each for edit in edits for each in _with_comments(source, edit)]
    for module in ("math", "torch"):
        naming = [
            each.start
            for each in made
            if re.search(rf"(?<![\w.]){module}\.", each.text) and f"{module}." not in source.text[each.start : each.end]
        ]
        if naming and not any(f"import {module}\n" in each.text for each in made):
            made[:0] = importing(source, min(naming), module)
    return tuple(each._replace(text=re.sub(r"\r?\n", source.newline, each.text)) for each in made)


def free_name(source: Source, wanted: str) -> str:
    taken = {getattr(each, "id", None) or getattr(each, "arg", None) for each in ast.walk(source.tree)}
    return next(each for each in (wanted + "_" * count for count in range(len(taken) + 1)) if each not in taken)


def substituted(source: Source, node: ast.expr, names: dict[str, str]) -> str:
    """Its text, with other names for these variables."""
    text, start = source.text_of(node), source.span(node)[0]
    found = [each for each in ast.walk(node) if isinstance(each, ast.Name) and each.id in names]
    for each in sorted(found, key=source.span, reverse=True):
        low, high = (place - start for place in source.span(each))
        text = text[:low] + names[each.id] + text[high:]
    return ast.unparse(ast.parse(f"({text})", mode="eval")) if len(lines_of(text)) > 1 else text


def last_name(node: ast.expr) -> str:
    """Of what a call calls, or of a variable or an attribute."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def resolved(source: Source, node: ast.expr) -> str:
    """The dotted name that it has through the file's imports, such as "numpy.sqrt". Empty if it is not imported."""
    if isinstance(node, ast.Attribute):
        owner = resolved(source, node.value)
        return owner and f"{owner}.{node.attr}"
    for each in ast.walk(source.tree) if isinstance(node, ast.Name) else ():
        for alias in each.names if isinstance(each, (ast.Import, ast.ImportFrom)) else ():
            if (alias.asname or alias.name.partition(".")[0]) == getattr(node, "id", ""):
                if isinstance(each, ast.ImportFrom):
                    return f"{each.module}.{alias.name}"
                return alias.name if alias.asname else alias.name.partition(".")[0]
    return ""
