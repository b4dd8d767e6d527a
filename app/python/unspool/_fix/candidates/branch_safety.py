"""When a branch may become torch.where or torch.cond for every input.

Both sides must be elementwise functions of one and the same floating-point tensor. They then have its shape and dtype,
raise nothing, draw nothing and write nothing. A second tensor would get a gradient of zero where it got none, and zero
times an infinite derivative is NaN. For that reason too, torch.where allows only functions whose derivative is bounded.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass

from unspool._fix.candidates.conditions import REDUCTIONS
from unspool._fix.candidates.site import Line, Site
from unspool._fix.candidates.writing import last_name, resolved

#: Their gradient is the incoming one, or zero, or a fixed multiple.
_BOUNDED = ("clamp", "clip", "clamp_min", "clamp_max", "relu", "neg", "nan_to_num", "clone", "hardtanh", "leaky_relu")
_ELEMENTWISE = (
    *_BOUNDED,
    *"abs sin cos tan tanh sigmoid exp expm1 log log1p log2 sqrt rsqrt square reciprocal erf pow gelu silu".split(),
    *"softplus elu floor ceil round sign".split(),
)
#: They always give a new tensor.
_MAKERS = (*_ELEMENTWISE, *"matmul linear softmax log_softmax cat stack where layer_norm einsum sum mean".split())
_LIMITS = ("max", "min", "eps", "tiny")


@dataclass
class _Side:
    tensors: set[str]
    is_bounded: bool = True


class SideReader:
    """`numbers` are variables that the branch itself has set to a Python number."""

    def __init__(self, site: Site, line: Line) -> None:
        self._site, self._line = site, line
        self.numbers: set[str] = set()

    def is_number(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp):
            is_total = isinstance(node.op, (ast.Add, ast.Sub, ast.Mult)) or _is_nonzero_literal(node.right)
            return is_total and not isinstance(node.op, ast.Pow) and all(map(self.is_number, (node.left, node.right)))
        if isinstance(node, ast.UnaryOp):
            return isinstance(node.op, ast.USub) and self.is_number(node.operand)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Call) and node.attr in _LIMITS:
            return resolved(self._line.source, node.value.func) == "torch.finfo"
        if isinstance(node, ast.Constant):
            return type(node.value) in (int, float)
        return getattr(node, "id", "") in self.numbers or self._site.is_number(self._line, node)

    def read(self, node: ast.expr) -> _Side | None:
        """None if it is not known to be elementwise."""
        if self.is_number(node):
            return _Side(set())
        if isinstance(node, ast.Name):
            kind = self._site.tensor(self._line, node)
            return _Side({node.id}) if kind and kind.is_floating else None
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return self.read(node.operand)
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)):
            factors = [node.right, *[node.left] * isinstance(node.op, ast.Mult)]
            is_scaled = not isinstance(node.op, ast.Pow) and any(map(_is_nonzero_literal, factors))
            return self._joined([node.left, node.right], isinstance(node.op, (ast.Add, ast.Sub)) or is_scaled)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _ELEMENTWISE:
            if any(each.arg in (None, "out", "inplace") for each in node.keywords):
                return None
            is_function = resolved(self._line.source, node.func).startswith("torch.")
            subject, *rest = [*[node.func.value] * (not is_function), *node.args, *(x.value for x in node.keywords)]
            is_plain = all(self.is_number(each) or _is_none(each) for each in rest)
            return self._joined([subject], node.func.attr in _BOUNDED) if is_plain else None
        return None

    def _joined(self, nodes: list[ast.expr], is_bounded: bool) -> _Side | None:
        sides = list(filter(None, map(self.read, nodes)))
        tensors = {name for each in sides for name in each.tensors}
        if len(sides) < len(nodes) or not tensors:
            return None
        return _Side(tensors, is_bounded and all(each.is_bounded for each in sides))

    def allows(self, sides: list[ast.expr], computes_both: bool) -> bool:
        found = list(filter(None, map(self.read, sides)))
        if len(found) < len(sides) or len(found[0].tensors) != 1 or any(x.tensors != found[0].tensors for x in found):
            return False
        return not computes_both or all(each.is_bounded for each in found)


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _is_nonzero_literal(node: ast.expr) -> bool:
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    value = node.value if isinstance(node, ast.Constant) else None
    return isinstance(value, (int, float)) and 1e-4 < abs(value) < 1e4  # it stays finite in float16


def is_unshared(line: Line, branch: ast.stmt, name: str) -> bool:
    """Whether the function has just made the tensor, and nothing else refers to it. A copy may then take its place."""
    parent = next(line.source.around(branch))
    block = next((each for _, each in ast.iter_fields(parent) if isinstance(each, list) and branch in each), [])
    for statement in reversed(block[: block.index(branch)] if block else []):
        if isinstance(statement, ast.Assign) and [getattr(each, "id", "") for each in statement.targets] == [name]:
            value = statement.value
            is_maker = isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute) and not value.keywords
            is_torchs = is_maker and last_name(value) in _MAKERS and not _is_of_self(value)
            return is_torchs or isinstance(value, ast.BinOp)
        for each in ast.walk(statement):
            if isinstance(each, ast.Name) and each.id == name:
                user = next(line.source.around(each))
                if not isinstance(user, (ast.BinOp, ast.Compare)) and getattr(user, "attr", "") not in REDUCTIONS:
                    return False
    return False


def _is_of_self(call: ast.expr) -> bool:
    """`self.relu` may be a module that works in place."""
    return isinstance(call, ast.Call) and getattr(getattr(call.func, "value", None), "id", "") == "self"
