"""The dynamic sizes of an exported program, what its trace assumed of them, and the values that are worth trying."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy  # type: ignore[import-untyped]
import torch
from torch import Tensor
from torch.export import ExportedProgram
from unspool._verify.exports.declared import Declared, Place
from unspool._verify.exports.graphs import input_nodes
from unspool._verify.exports.report import Frame
from unspool._verify.judging.tensors import tensors_in

Sizes = dict[str, int]

_MOST_GUARDS = 200
_FARTHEST = 1 << 24
_STEPS = (1, 2, 3, 4, 8, *(4**each for each in range(2, 13)))


def _expression(size: Any) -> Any:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def _bound(value: Any) -> float:
    return int(value) if isinstance(value, sympy.Integer) and abs(value) < _FARTHEST**2 else math.inf


class Guard(NamedTuple):
    condition: Any
    #: The innermost frame that asked, which may be PyTorch's own. None if this PyTorch does not keep it.
    at: Frame | None


def _frame_of(location: Any) -> Frame | None:
    frame: Any = getattr(location, "framework_loc", None)
    return Frame(frame.filename, frame.lineno, frame.name) if hasattr(frame, "lineno") else None


def _guards_of(environment: Any) -> Iterator[Guard]:
    for each in environment.guards:
        yield Guard(each.expr, _frame_of(getattr(each, "sloc", None)))
    for each in itertools.chain.from_iterable(environment.deferred_runtime_asserts.values()):
        yield Guard(each.expr, None)
    # A condition that only narrows a range may leave no guard.
    for symbol, bounds in environment.var_to_range.items():
        locations = getattr(environment, "var_to_range_sloc", {}).get(symbol)
        if 2 < _bound(bounds.lower) < math.inf:
            yield Guard(symbol >= bounds.lower, _frame_of(getattr(locations, "lower", None)))
        if _bound(bounds.upper) < math.inf:
            yield Guard(symbol <= bounds.upper, _frame_of(getattr(locations, "upper", None)))


@dataclass
class Size:
    symbol: Any
    name: str
    example: int
    declared: Declared

    @property
    def low(self) -> int:
        """No empty input is tried: a Dim's least size is 0 unless the user says otherwise."""
        return min(max(self.declared.low or 0, 1), self.example)

    @property
    def high(self) -> float:
        return max(self.declared.high or math.inf, self.example)

    def is_promised(self, value: int) -> bool:
        """Whether the user has asked for that value in so many words."""
        if value < self.example:
            return self.declared.low is not None and value >= (self.declared.low or 2)
        return value == self.example or self.declared.high is not None


class SizeSpace:
    """Axes that share a symbol, or a declared name, are one size. So are two that nothing tells apart."""

    def __init__(
        self, program: ExportedProgram, leaves: Sequence[Any], names: Sequence[str], declared: Mapping[Place, Declared]
    ) -> None:
        self._program = program
        self._axes: dict[Place, Any] = {}
        self._environment: Any = None
        self._sizes: dict[Any, Size] = {}
        self._same: dict[Any, Any] = {}
        examples = {}
        for index, (node, leaf) in enumerate(zip(input_nodes(program), leaves, strict=True)):
            for place, traced, example in self._axes_of(index, node.meta.get("val"), leaf):
                if isinstance(traced, torch.SymInt):
                    self._environment = traced.node.shape_env
                expression, asked = _expression(traced), declared.get(place, Declared())
                if expression.is_number and asked.name and not asked.is_derived:  # the exporter has fixed it
                    expression = sympy.Symbol(asked.name, integer=True, positive=True)
                if not expression.is_number:
                    self._axes[place], examples[place] = expression, example
        alike: dict[object, Any] = {}
        for place in sorted(self._axes, key=lambda each: (not self._axes[each].is_Symbol, each not in declared)):
            expression, dim = self._axes[place], declared.get(place)
            if expression.is_Symbol and dim is not None and not dim.name and place[1] >= 0:
                first = alike.setdefault((place[1], examples[place], dim), expression)
                if expression not in self._sizes and first != expression:
                    self._same.setdefault(expression, self._same.get(first, first))
            axis = names[place[0]] + ("" if place[1] < 0 else f".size({place[1]})")
            self._add_size(expression, examples[place], axis, dim)
        axes = {place: each.xreplace(self._same) for place, each in self._axes.items()}
        self._axes = {place: each for place, each in axes.items() if each.free_symbols <= self._sizes.keys()}
        self.example: Sizes = {each.name: each.example for each in self._sizes.values()}
        self._guards = self._gather_guards()

    @staticmethod
    def _axes_of(index: int, traced: Any, leaf: Any) -> Iterator[tuple[Place, Any, int]]:
        if isinstance(traced, Tensor) and isinstance(leaf, Tensor) and not leaf.is_nested:
            for axis, (size, example) in enumerate(zip(traced.shape, leaf.shape, strict=True)):
                yield (index, axis), size, example
        elif isinstance(traced, torch.SymInt) and type(leaf) is int:
            yield (index, -1), traced, leaf

    def _add_size(self, expression: Any, example: int, axis: str, declared: Declared | None) -> None:
        if len(expression.free_symbols) != 1:
            return
        (symbol,) = expression.free_symbols
        if symbol in self._sizes or symbol in self._same:
            return
        bounds = self._program.range_constraints.get(symbol)
        own = Declared() if bounds is None else Declared("", int(max(bounds.lower, 0)), _bound(bounds.upper))
        if expression != symbol:  # as in 2 * half + 1, where no axis is `half` itself
            shift, scale = expression.subs(symbol, 0), expression.diff(symbol)
            if not (scale.is_Integer and scale > 0 and shift.is_Integer):
                return
            example, axis = (example - int(shift)) // int(scale), f"({axis} - {shift}) / {scale}".replace(" - 0)", ")")
            declared = own if declared is not None and declared.is_derived else None
        twin = next((each for each in self._sizes.values() if declared and each.name == declared.name), None)
        if twin is not None and twin.example == example:
            self._same[symbol] = twin.symbol
            return
        is_named = declared is not None and declared.name and twin is None
        name = declared.name if declared is not None and is_named else axis
        self._sizes[symbol] = Size(symbol, name, example, own if declared is None else declared)

    def _gather_guards(self) -> list[Guard]:
        found: dict[Any, Guard] = {}
        for guard in _guards_of(self._environment) if self._environment is not None else ():
            condition = guard.condition.xreplace(self._environment.replacements).xreplace(self._same)
            symbols = condition.free_symbols
            if symbols and symbols <= self._sizes.keys() and len(found) < _MOST_GUARDS:
                found.setdefault(condition, Guard(condition, guard.at))
        return list(found.values())

    def values_at(self, sizes: Sizes) -> dict[Any, Any]:
        values = {symbol: sympy.Integer(sizes[each.name]) for symbol, each in self._sizes.items()}
        return values | {symbol: values[other] for symbol, other in self._same.items()}

    def axes_at(self, sizes: Sizes) -> dict[Place, int]:
        values = self.values_at(sizes)
        return {place: int(each.xreplace(values)) for place, each in self._axes.items()}

    def sizes_of(self, leaves: Sequence[Any]) -> Sizes:
        """Of the inputs of a call, as far as they have the example's form."""
        sizes = dict(self.example)
        for (index, axis), expression in reversed(self._axes.items()):
            leaf = leaves[index] if index < len(leaves) else None
            if expression.is_Symbol and isinstance(leaf, Tensor) and 0 <= axis < leaf.dim():
                sizes[self._sizes[expression].name] = leaf.shape[axis]
        return sizes

    def is_promised(self, sizes: Sizes) -> bool:
        return all(each.is_promised(sizes[each.name]) for each in self._sizes.values())

    def broken_guards(self, sizes: Sizes) -> list[Guard]:
        values = self.values_at(sizes)
        return [each for each in self._guards if _value_of(each.condition, values) is sympy.false]

    def text_of(self, guard: Guard) -> str:
        """In the user's names."""
        names = {symbol: sympy.Symbol(each.name, **symbol.assumptions0) for symbol, each in self._sizes.items()}
        condition = guard.condition
        if not condition.is_Relational:
            return str(condition.xreplace(names))
        if condition.lhs.is_Symbol and condition.rhs.is_Integer and condition.rel_op in (">=", "<="):
            return f"{names[condition.lhs]} is at {'least' if condition.rel_op == '>=' else 'most'} {condition.rhs}"
        return f"{condition.lhs.xreplace(names)} {condition.rel_op} {condition.rhs.xreplace(names)}"

    def worth_trying(self) -> list[Sizes]:
        """One size changes at a time, and then all are at their least. The example is not among them."""
        found = [self.example | {each.name: value} for each in self._sizes.values() for value in self._marks(each)]
        found.append({each.name: each.low for each in self._sizes.values()})
        return [each for at, each in enumerate(found) if each != self.example and each not in found[:at]]

    def shrunk(self, sizes: Sizes) -> Sizes:
        """With the sizes that are at their example as small as is usual."""
        least = {each.name: max(each.low, min(2, each.example)) for each in self._sizes.values()}
        return {name: least[name] if size == self.example[name] else size for name, size in sizes.items()}

    def _marks(self, size: Size) -> list[int]:
        marks = {size.low, max(size.low, 2), size.example + 1}
        marks.add(int(size.high) if size.high < math.inf else 2 * size.example + 3)
        for guard in self._guards:
            if size.symbol in guard.condition.free_symbols:
                marks.update(*(self._edge(guard.condition, size, direction) for direction in (-1, 1)))
        return sorted(each for each in marks if size.low <= each <= size.high)

    def _edge(self, condition: Any, size: Size, direction: int) -> tuple[int, ...]:
        """The nearest two values, going that way from the example, that the condition tells apart."""
        values = self.values_at(self.example)
        # A condition such as `size != 17` is true on both sides of its edge, and the difference is not.
        is_excluding = isinstance(condition, sympy.Ne)
        measure = condition.lhs - condition.rhs if is_excluding else condition

        def side(value: int) -> object:
            found = _value_of(measure, values | {size.symbol: sympy.Integer(value)})
            return sympy.sign(found) if is_excluding and found is not None else found

        near, home = size.example, side(size.example)
        for step in _STEPS:
            far = int(min(max(size.example + direction * step, size.low), size.high))
            if far == near:
                break
            if side(far) != home:
                while abs(far - near) > 1:
                    middle = (near + far) // 2
                    near, far = (middle, far) if side(middle) == home else (near, middle)
                return near, far
            near = far
        return ()


def _value_of(expression: Any, values: Mapping[Any, Any]) -> Any:
    try:
        return expression.xreplace(values)
    except (ArithmeticError, AssertionError, TypeError, ValueError):
        return None


class BytesCounter:
    """Adds up the tensors that a graph makes, which stands for both the memory and the time that a run takes."""

    def __init__(self, program: ExportedProgram, space: SizeSpace) -> None:
        self._space = space
        self._shapes: Counter[tuple[Any, ...]] = Counter()
        given = set(input_nodes(program))
        for node in program.graph.nodes:
            for each in tensors_in(node.meta.get("val")) if node.op == "call_function" or node in given else ():
                if each.is_nested:
                    continue
                shape = tuple(map(_expression, each.shape))
                self._shapes[shape] += each.element_size()
                if "attention" in str(node.target) and len(shape) > 2:  # its weights, which the graph does not show
                    self._shapes[(*shape[:-1], shape[-2])] += each.element_size()

    def at(self, sizes: Sizes) -> int:
        values = self._space.values_at(sizes)
        known = {each: _value_of(each, values) for each in set(itertools.chain.from_iterable(self._shapes))}
        # A size that depends on data is taken to be the largest of the inputs'.
        numbers = {
            key: int(each) if each is not None and each.is_Integer else max(sizes.values(), default=1)
            for key, each in known.items()
        }
        return sum(count * math.prod(numbers[each] for each in shape) for shape, count in self._shapes.items())
