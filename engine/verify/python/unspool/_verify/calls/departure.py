"""Finds where Dynamo's graph parts from the program: at the first value that eager never had, and that lasts."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, fx
from unspool._verify.calls.lines import Line, is_users_source, lines_run, listed, users_line
from unspool._verify.calls.runs import Before, Call
from unspool._verify.comparison import Difference, Location
from unspool._verify.graphs.graph import Graph
from unspool._verify.graphs.locate import blame
from unspool._verify.graphs.pieces import Stepper
from unspool._verify.graphs.reading import operator_of
from unspool._verify.isolation import isolated
from unspool._verify.judging.arithmetic import Arguments, Arithmetic, Keywords, name_of, written_by
from unspool._verify.judging.tensors import is_plain, tensors_in

_MOST_OPERANDS = 64
#: With a stale 0 or 1, these give a value that eager may well have had.
_ARITHMETIC = ("add", "sub", "mul", "div", "truediv", "pow")


class _Digest(NamedTuple):
    """It stays nearly the same under rounding, and changes when elements change places."""

    weighted: float
    size: float
    not_finite: int

    @staticmethod
    def of(tensor: Tensor) -> _Digest:
        flat = tensor.detach().reshape(-1)
        flat = (flat.real + flat.imag if flat.is_complex() else flat).double()
        finite = flat.isfinite()
        flat = flat.where(finite & (flat.abs() < 1e30), 0)
        weights = torch.arange(flat.numel(), device=flat.device, dtype=torch.float64).mul_(2.4).cos_().add_(0.5)
        return _Digest(float(flat @ weights), float(flat.square().sum().sqrt()), int((~finite).sum()))

    def is_like(self, other: _Digest, dtype: torch.dtype) -> bool:
        unit = max(1e-5, torch.finfo(dtype).eps) if dtype.is_floating_point else 0
        apart = abs(self.weighted - other.weighted) + abs(self.size - other.size)
        return self.not_finite == other.not_finite and apart <= unit * self.size


class EagerValues(Arithmetic):
    """Computes as eager does, and keeps a digest of every tensor, and the plain numbers that operators were given."""

    def __init__(self) -> None:
        super().__init__()
        self._digests: defaultdict[int, set[_Digest]] = defaultdict(set)
        self._made: list[tuple[Line, int, torch.dtype, _Digest]] = []
        self._operands: defaultdict[int, list[tuple[_Digest, float]]] = defaultdict(list)

    def run(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        self._keep((args, kwargs))
        numbers = [each for each in (*args, *kwargs.values()) if type(each) in (int, float)]
        for tensor in filter(is_plain, tensors_in(args)) if numbers else ():
            self._operands[tensor.numel()] += [(_Digest.of(tensor), each) for each in numbers]
        result = operator(*args, **kwargs)
        line = None if "empty" in name_of(operator) or getattr(operator, "is_view", False) else users_line()
        for each in filter(is_plain, [*tensors_in(result), *written_by(operator, args, kwargs)]):
            digest = _Digest.of(each)
            self._digests[each.numel()].add(digest)
            if line is not None:
                self._made.append((line, each.numel(), each.dtype, digest))
        return result

    def lines_missed_by(self, other: EagerValues) -> list[Line]:
        """Those that gave a value which the other run never had."""
        return [line for line, count, dtype, digest in self._made if not other._has(count, dtype, digest)]

    def _has(self, count: int, dtype: torch.dtype, digest: _Digest) -> bool:
        return any(digest.is_like(other, dtype) for other in self._digests[count])

    def numbers_used_with(self, values: object) -> list[float]:
        found: dict[float, None] = {}
        for each in filter(is_plain, tensors_in(values)):
            digest = _Digest.of(each)
            found.update(
                (number, None) for other, number in self._operands[each.numel()] if digest.is_like(other, each.dtype)
            )
        return list(found)[:_MOST_OPERANDS]

    def _keep(self, values: object) -> None:
        for each in filter(is_plain, tensors_in(values)):
            self._digests[each.numel()].add(_Digest.of(each))

    def had(self, values: object) -> bool:
        return all(
            self._has(each.numel(), each.dtype, _Digest.of(each)) for each in filter(is_plain, tensors_in(values))
        )


class Departure(NamedTuple):
    graph: Graph
    node: fx.Node
    #: A number among the node's arguments, and the one that makes it give what eager had.
    stale: tuple[float, float] | None
    #: If it divides by zero: the node whose constant argument made that zero, and the constant.
    zero: tuple[fx.Node, float] | None


def _writes_in_place(node: fx.Node) -> bool:
    name = operator_of(node)
    return name.endswith("_") or name in ("setitem", "iadd", "isub", "imul", "itruediv")


def _stale_number(stepper: Stepper, node: fx.Node, eager: EagerValues) -> tuple[float, float] | None:
    """Tried out, not guessed. The node's inputs must be as it found them."""
    args, kwargs = stepper.fetch_args_kwargs_from_env(node)
    given: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
    numbers = {place: each for place, each in given.items() if type(each) in (int, float)}
    operands = eager.numbers_used_with(args) if numbers else []
    for (place, number), operand in itertools.product(numbers.items(), operands):
        if number in operands or operand in numbers.values():
            continue
        with contextlib.suppress(Exception), torch.no_grad():
            changed = {key: each.clone() if isinstance(each, Tensor) else each for key, each in given.items()}
            changed[place] = operand
            positional = tuple(changed[at] for at in range(len(args)))
            if eager.had(getattr(stepper, node.op)(node.target, positional, {key: changed[key] for key in kwargs})):
                return number, operand
    return None


def run_seeking_departure(graph: Graph, args: Arguments, eager: EagerValues, nan: bool) -> tuple[Any, Departure | None]:
    """With `nan`, a node that makes a NaN or an infinity is preferred: PyTorch traces some things its own way."""
    foreign: dict[fx.Node, tuple[float, float] | None] = {}
    not_finite: set[fx.Node] = set()
    zeros: dict[fx.Node, tuple[fx.Node, float]] = {}

    def visit(node: fx.Node, values: dict[fx.Node, Any], run: Callable[[], Any]) -> Any:
        if not node.op.startswith("call_") or "empty" in operator_of(node):
            return run()
        in_place = _writes_in_place(node) and bool(node.args)
        is_first = not any(each in foreign for each in node.all_input_nodes)
        is_arithmetic = operator_of(node).strip("_").removeprefix("i") in _ARITHMETIC
        stale = _stale_number(stepper, node, eager) if is_first and is_arithmetic else None
        value = run()
        made = fx.node.map_arg(node.args[0], values.__getitem__) if in_place else value
        if isinstance(made, Tensor) and is_plain(made) and not made.any():
            own = ((node, each) for each in node.args if is_arithmetic and type(each) in (int, float) and each == 0)
            inherited = (zeros[each] for each in node.all_input_nodes if each in zeros)
            if (zero := next(itertools.chain(inherited, own), None)) is not None:
                zeros[node] = cast("tuple[fx.Node, float]", zero)
        if stale is not None or not eager.had(made):
            may_be_stale = is_first and not is_arithmetic and not in_place
            foreign[node] = _stale_number(stepper, node, eager) if may_be_stale else stale
            if any(_Digest.of(each).not_finite for each in filter(is_plain, tensors_in(made))):
                not_finite.add(node)
        return value

    stepper = Stepper(graph.module, visit)
    result = stepper.run(*args)
    lasting: list[fx.Node] = []
    for node in reversed(foreign):
        if _writes_in_place(node) or any(each.op == "output" or each in lasting for each in node.users):
            lasting.append(node)
    if not lasting:
        return result, None
    first = next((each for each in reversed(lasting) if nan and each in not_finite), lasting[-1])
    divisor = first.args[1] if "div" in operator_of(first) and first in not_finite and len(first.args) > 1 else None
    return result, Departure(graph, first, foreign[first], zeros.get(divisor) if isinstance(divisor, fx.Node) else None)


class _Found(BaseException):
    """Ends the run of the program's function, which has served its purpose."""


def locate_departure(call: Call, before: Before, fault: Difference, deadline: float) -> tuple[Location, str]:
    """With the code of the graph that has the location's nodes. It is for a sealed child from before the call."""

    def run_eager() -> tuple[EagerValues, dict[Line, int]]:
        values = EagerValues()
        with lines_run(is_users_source) as lines:
            call.run_eager(before, values, False)
        return values, lines

    def seek() -> tuple[Location, str]:
        location, code = Location("dynamo"), ""

        def run_graph(graph: Graph, args: Arguments) -> Any:
            nonlocal code
            result, found = run_seeking_departure(graph, args, eager, bool(fault.first_nan) or fault.compiled == "NaN")
            if found is None:
                return result
            location.narrowing, code = "departure", graph.module.code
            blame(location, [found.node] if found.stale or not found.zero else [found.zero[0], found.node])
            if found.stale is not None:
                location.constant, location.eager_operand = map(repr, found.stale)
            elif found.zero is not None:
                location.constant = repr(found.zero[1])
            raise _Found

        with contextlib.suppress(_Found):
            call.run_traced(before, False, run_graph)
        return location, code

    def compare_lines() -> str:
        in_graphs = EagerValues()

        def run_graph(graph: Graph, args: Arguments) -> Any:
            with in_graphs:
                return graph.eager(*args)

        with lines_run({path for path, _ in eager_lines}.__contains__) as compiled_lines:
            call.run_traced(before, False, run_graph)
        return listed(eager_lines, compiled_lines, eager.lines_missed_by(in_graphs))

    eager, eager_lines = isolated(run_eager, deadline)
    # No operation's value explains a write that is missing.
    location, code = (Location("dynamo"), "") if fault.mismatch == "presence" else isolated(seek, deadline)
    location.eager_lines = "\n".join(filter(None, [isolated(compare_lines, deadline), location.eager_lines]))
    return location, code
