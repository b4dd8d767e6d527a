"""Turns the test of a branch into an expression on tensors."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from unspool._fix.candidates.site import Line, Site
from unspool._fix.candidates.writing import flat, last_name, operand, resolved

_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_TRUTHS = ("any", "all", "isnan", "isinf", "isfinite", "logical_and", "logical_or", "logical_not", "isclose")
#: They give one number for any tensor, even an empty one.
_TOTAL_REDUCTIONS = ("any", "all", "sum", "mean", "norm", "std", "var", "count_nonzero")
REDUCTIONS = (*_TOTAL_REDUCTIONS, "max", "min", "amax", "amin", "median")
_NOT_DATA = ("shape", "size", "dim", "ndim", "numel", "dtype", "device", "is_cuda", "requires_grad", "training")


@dataclass
class TensorTest:
    #: A tensor of bools.
    text: str
    #: Python's own conditions that come first, as in `mask is not None and …`.
    guard: str
    #: It has no axes, and working out all its parts raises nothing that working out the first would not.
    is_sound: bool


class _Reader:
    def __init__(self, site: Site, line: Line) -> None:
        self._site, self._line, self._source = site, line, line.source

    def has_data(self, node: ast.expr) -> bool:
        if last_name(node) in (*_NOT_DATA, "len", "isinstance", "hasattr", "is_compiling", "is_tensor"):
            return False
        if isinstance(node, ast.Compare) and type(node.ops[0]) not in _SIGNS:
            return False
        if self._site.tensor(self._line, node) or (isinstance(node, ast.Call) and last_name(node) in _TRUTHS):
            return True
        if isinstance(node, ast.Call) and last_name(node) in (*REDUCTIONS, "item", "equal", "allclose"):
            return isinstance(node.func, ast.Attribute)
        return any(self.has_data(each) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))

    def _unread(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "item":
            return node.func.value
        is_cast = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("bool", "float")
        return self._unread(node.args[0]) if isinstance(node, ast.Call) and is_cast and node.args else node

    def _has_no_axes(self, node: ast.expr, reductions: tuple[str, ...]) -> bool:
        if isinstance(node, ast.Call):
            is_function = resolved(self._source, node.func).startswith("torch.")
            return last_name(node) in reductions and len(node.args) == is_function and not node.keywords
        kind = self._site.tensor(self._line, node)
        if isinstance(node, ast.UnaryOp):
            return self._has_no_axes(node.operand, reductions)
        return kind.rank == 0 if kind else isinstance(node, ast.Constant) or self._site.is_number(self._line, node)

    def read(self, node: ast.expr, reductions: tuple[str, ...] = REDUCTIONS) -> tuple[str, bool, bool] | None:
        """Its text, whether that needs brackets as an operand, and whether it is sound."""
        source = self._source
        if isinstance(node, ast.BoolOp):
            parts = [self.read(each, _TOTAL_REDUCTIONS if at else reductions) for at, each in enumerate(node.values)]
            if not all(parts):
                return None
            found = list(filter(None, parts))
            sign = " | " if isinstance(node.op, ast.Or) else " & "
            is_plain = not any(isinstance(each, ast.Subscript) for each in ast.walk(node))
            text = sign.join(f"({text})" if is_loose else text for text, is_loose, _ in found)
            return text, True, is_plain and all(each[2] for each in found)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            inner = self.read(node.operand, reductions)
            return inner and (f"~({inner[0]})" if inner[1] else f"~{inner[0]}", False, inner[2])
        if isinstance(node, ast.Compare):
            sides = [self._unread(each) for each in (node.left, *node.comparators)]
            if len(sides) != 2 or type(node.ops[0]) not in _SIGNS:
                return None
            texts = [operand(source, each) if isinstance(each, ast.Compare) else flat(source, each) for each in sides]
            # A Python float is compared in another precision than a tensor's.
            is_sound = sides == [node.left, *node.comparators] and all(self._has_no_axes(x, reductions) for x in sides)
            return f" {_SIGNS[type(node.ops[0])]} ".join(texts), True, is_sound
        node = self._unread(node)
        if isinstance(node, ast.Compare):
            return self.read(node, reductions)
        if isinstance(node, ast.Call) and resolved(source, node.func) in ("torch.equal", "torch.allclose"):
            if last_name(node) == "equal":
                return f"({' == '.join(operand(source, each) for each in node.args)}).all()", False, False
            return flat(source, node).replace("allclose", "isclose", 1) + ".all()", False, False
        kind, is_sound = self._site.tensor(self._line, node), self._has_no_axes(node, reductions)
        if (isinstance(node, ast.Call) and last_name(node) in _TRUTHS) or (kind and kind.dtype == "bool"):
            return operand(source, node), False, is_sound
        return f"{operand(source, node)} != 0", True, is_sound


def tensor_test(site: Site, line: Line, test: ast.expr) -> TensorTest | None:
    reader, guards = _Reader(site, line), []
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        parts = list(test.values)
        while len(parts) > 1 and not reader.has_data(parts[0]):
            guards.append(parts.pop(0))
        test = parts[0] if len(parts) == 1 else ast.BoolOp(ast.And(), parts)
    if isinstance(test, ast.BoolOp) and not all(map(reader.has_data, test.values)):
        return None
    # Of a test that the tracer stopped at, it is known that it has data.
    if not reader.has_data(test) and line != site.lines[0]:
        return None
    found = reader.read(test)
    texts = [operand(line.source, each) if isinstance(each, ast.BoolOp) else flat(line.source, each) for each in guards]
    return found and TensorTest(found[0], " and ".join(texts), found[2])
