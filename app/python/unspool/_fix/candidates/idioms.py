"""Another way to write the same thing, which can be traced. A row of the table is a pattern and its replacement."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from unspool._fix.candidates.site import Line, Site, header_of
from unspool._fix.candidates.writing import finished, flat, operand, quoted, replacing, resolved
from unspool._fix.text.edits import Change

_AS_TENSOR = "The result is then a tensor, with a tensor's precision and gradient."
_MASKED_OUT = "What the mask leaves out is then computed too, and a NaN there can reach the gradient."
_NO_ARRAY = "What follows then gets a tensor, and not an array."


class Idiom(NamedTuple):
    """In a pattern, T and U are known tensors, M is a mask, N a number, F any name, and other capitals anything.

    One that is used twice in the replacement must be free of calls. Modules have their full names.
    """

    pattern: str
    replacement: str
    title: str
    changes: str = ""


_IDIOMS = [
    Idiom(
        "torch.stack([X] * Y)",
        "X.expand(Y, *X.shape).clone()",
        "Repeat the tensor with expand, since a list's length cannot be dynamic.",
        "With a count of zero it then gives an empty tensor, and not an error.",
    ),
    Idiom(
        "torch.stack([X] * Y)",
        "X.unsqueeze(0).repeat_interleave(Y, 0)",
        "Repeat the tensor with repeat_interleave, since a list's length cannot be dynamic.",
        "With a count of zero it then gives an empty tensor, and not an error.",
    ),
    Idiom(
        "torch.stack([X for _ in range(Y)])",
        "X.expand(Y, *X.shape).clone()",
        "Repeat the tensor with expand, since a list's length cannot be dynamic.",
        "With a count of zero it then gives an empty tensor, and not an error.",
    ),
    Idiom(
        "torch.cat([X] * Y)",
        "X.repeat(Y, *[1] * (X.dim() - 1))",
        "Repeat the tensor with repeat, since a list's length cannot be dynamic.",
        "With a count of zero it then gives an empty tensor, and not an error.",
    ),
    Idiom("len(T)", "T.shape[0]", "Take the length from the shape, which keeps it dynamic."),
    Idiom("int(X.shape[Y])", "X.shape[Y]", "Leave out int(), which fixes the size."),
    Idiom("int(X.size(Y))", "X.size(Y)", "Leave out int(), which fixes the size."),
    Idiom("int(X / Y)", "X // Y", "Divide with //, which keeps a size dynamic.", "A negative result then rounds down."),
    Idiom("math.ceil(X / Y)", "(X + Y - 1) // Y", "Round up in whole numbers.", "It is then wrong for fractions."),
    Idiom("X[M] = N", "X.masked_fill_(M, N)", "Fill through the mask.", "The mask must then broadcast from the right."),
    Idiom("X[M] = Y[M]", "X.copy_(torch.where(M, Y, X))", "Choose with torch.where.", _MASKED_OUT),
    Idiom("X[M].sum()", "torch.where(M, X, 0).sum()", "Sum with zeros in place of the rest.", _MASKED_OUT),
    Idiom("X[M].mean()", "torch.where(M, X, 0).sum() / M.sum()", "Average with zeros for the rest.", _MASKED_OUT),
    Idiom("max(T, U)", "torch.maximum(T, U)", "Use torch.maximum.", "At a tie, the gradient is then shared."),
    Idiom("min(T, U)", "torch.minimum(T, U)", "Use torch.minimum.", "At a tie, the gradient is then shared."),
    Idiom("max(X.item(), N)", "X.detach().clamp(min=N)", "Clamp the tensor.", _AS_TENSOR),
    Idiom("max(N, X.item())", "X.detach().clamp(min=N)", "Clamp the tensor.", _AS_TENSOR),
    Idiom("min(X.item(), N)", "X.detach().clamp(max=N)", "Clamp the tensor.", _AS_TENSOR),
    Idiom("min(N, X.item())", "X.detach().clamp(max=N)", "Clamp the tensor.", _AS_TENSOR),
    Idiom("max(X, N)", "X.clamp(min=N)", "Clamp the tensor.", _AS_TENSOR),
    Idiom("max(N, X)", "X.clamp(min=N)", "Clamp the tensor.", _AS_TENSOR),
    Idiom("min(X, N)", "X.clamp(max=N)", "Clamp the tensor.", _AS_TENSOR),
    Idiom("min(N, X)", "X.clamp(max=N)", "Clamp the tensor.", _AS_TENSOR),
    Idiom("math.F(X.item())", "X.detach().F()", "Use the tensor's own method.", _AS_TENSOR),
    Idiom("math.F(T)", "T.detach().F()", "Use the tensor's own method.", _AS_TENSOR),
    Idiom("numpy.F(T)", "torch.F(T)", "Use PyTorch's function, and not NumPy's.", _NO_ARRAY),
    Idiom("numpy.F(N)", "math.F(N)", "Use math, which is worked out as it compiles.", "It then gives a Python float."),
    Idiom("torch.tensor(T)", "T.detach().clone()", "Copy the tensor with clone."),
    Idiom("torch.tensor(X.item())", "X.detach().clone()", "Copy the tensor with clone.", "It then keeps its dtype."),
    Idiom("torch.from_numpy(X.numpy())", "X", "Leave out the way through NumPy."),
    Idiom("X.cpu().numpy().F(Y)", "X.F(Y).tolist()", "Compute on the tensor, and take a list.", "It is then a list."),
    Idiom("X.detach().cpu().numpy()", "X.detach()", "Keep the tensor.", _NO_ARRAY),
    Idiom("X.cpu().numpy()", "X", "Keep the tensor.", _NO_ARRAY),
    Idiom("X.cpu().numpy()", "X.tolist()", "Take a list, and not an array.", "What follows then gets a list."),
    Idiom("X.numpy()", "X", "Keep the tensor.", _NO_ARRAY),
    Idiom("T.data", "T.detach()", "Use detach().", "Autograd then hears of a write to it."),
    Idiom("T.type()", "T.dtype", "Use the dtype.", "It then says nothing of the device."),
    Idiom("copy.deepcopy(T)", "T.detach().clone()", "Copy the tensor with clone.", "The copy then needs no gradient."),
    Idiom("torch.autograd.Variable(X)", "X.detach()", "Use detach(), which is all that Variable does."),
    Idiom("torch.Tensor(X)", "torch.tensor(X, dtype=torch.float32)", "Use torch.tensor.", "A size is then a value."),
    Idiom(
        "torch.FloatTensor(X)", "torch.tensor(X, dtype=torch.float32)", "Use torch.tensor.", "A size is then a value."
    ),
    Idiom("torch.LongTensor(X)", "torch.tensor(X, dtype=torch.long)", "Use torch.tensor.", "A size is then a value."),
]
_HOLE = re.compile(r"\b[FMNTUXY]\b")
_MODULES = ("torch", "math", "numpy", "copy")


class _Match:
    def __init__(self, site: Site, line: Line) -> None:
        self._site, self._line = site, line
        self.parts: dict[str, ast.expr | str] = {}

    def _fits(self, hole: str, node: ast.expr) -> bool:
        kind = self._site.tensor(self._line, node)
        if hole == "M":
            return kind.dtype == "bool" if kind else isinstance(node, (ast.Compare, ast.UnaryOp))
        if hole == "N":
            return not any(self._site.tensor(self._line, x) for x in _values_in(node))
        return kind is not None if hole in "TU" else not isinstance(node, (ast.Starred, ast.Slice))

    def _fill(self, hole: str, part: ast.expr | str) -> bool:
        earlier = self.parts.setdefault(hole, part)
        return earlier is part or _dump(earlier) == _dump(part)

    def takes(self, pattern: object, node: object) -> bool:
        if isinstance(pattern, ast.Name) and isinstance(node, ast.expr):
            if pattern.id in _MODULES:
                return resolved(self._line.source, node) == pattern.id
            if _HOLE.fullmatch(pattern.id):
                return self._fits(pattern.id, node) and self._fill(pattern.id, node)
            return isinstance(node, ast.Name) and pattern.id in ("_", node.id)
        if isinstance(pattern, ast.Attribute) and isinstance(node, ast.Name):
            return resolved(self._line.source, node) == ast.unparse(pattern)
        if isinstance(pattern, list) and isinstance(node, list):
            return len(pattern) == len(node) and all(map(self.takes, pattern, node))
        if isinstance(pattern, ast.AST):
            fields = (name for name in pattern._fields if name not in ("ctx", "type_comment", "kind"))
            return type(pattern) is type(node) and all(
                self.takes(getattr(pattern, x), getattr(node, x)) for x in fields
            )
        return self._fill("F", node) if pattern == "F" and isinstance(node, str) else pattern == node


def _dump(part: ast.expr | str) -> str:
    return part if isinstance(part, str) else ast.unparse(part)


def _values_in(node: ast.expr) -> Iterator[ast.expr]:
    """Without a tensor of which only a size is taken."""
    if getattr(node, "attr", "") not in ("shape", "size", "ndim", "dtype"):
        yield node
        for each in ast.iter_child_nodes(node):
            yield from _values_in(each) if isinstance(each, ast.expr) else ()


def _replacement(line: Line, idiom: Idiom, parts: dict[str, ast.expr | str], node: ast.AST) -> str | None:
    source, template = line.source, quoted(line.source, idiom.replacement)

    def filled(hole: re.Match[str]) -> str:
        part = parts[hole[0]]
        is_whole_argument = template[: hole.start()].endswith(("(", ", ", "=", "[")) and template[hole.end()] in ",)]"
        return part if isinstance(part, str) else (flat if is_whole_argument else operand)(source, part)

    for hole, part in parts.items():
        is_repeated = _HOLE.findall(template).count(hole) > _HOLE.findall(idiom.pattern).count(hole)
        if is_repeated and not isinstance(part, str) and any(isinstance(x, ast.Call) for x in ast.walk(part)):
            return None
    text = _HOLE.sub(filled, template)
    is_operand = isinstance(next(source.around(node)), (ast.BinOp, ast.UnaryOp, ast.Attribute, ast.Subscript))
    return f"({text})" if is_operand and isinstance(ast.parse(text, mode="eval").body, ast.BinOp) else text


def idioms(site: Site) -> Iterator[Change]:
    for line in site.lines[:2]:
        if (statement := line.statement) is None:
            continue
        for idiom in _IDIOMS:
            parsed = ast.parse(idiom.pattern).body[0]
            pattern = parsed.value if isinstance(parsed, ast.Expr) else parsed
            nodes: list[ast.stmt | ast.expr] = [statement, *header_of(statement)]
            edits, end = [], 0
            for node in sorted(nodes, key=lambda each: line.source.span(each)[0]):
                match = _Match(site, line)
                is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
                if is_read and line.source.span(node)[0] >= end and match.takes(pattern, node):  # noqa: SIM102
                    if (text := _replacement(line, idiom, match.parts, node)) is not None:
                        edits.append(replacing(line.source, node, text))
                        end = edits[-1].end
            yield Change("idiom", "rewrite", idiom.title, finished(line.source, edits), idiom.changes)
