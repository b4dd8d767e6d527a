"""Records what collectives and custom operators give in the live run, so that no other run has to call them."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes, _pop_mode, _push_mode
from torch.utils._pytree import tree_leaves, tree_map_only
from unspool._verify.comparison import Hindered, hindrance_of
from unspool._verify.graphs.snapshot import copy_of_value
from unspool._verify.judging.arithmetic import Arguments, Arithmetic, Keywords, OperatorMode, arguments_of, name_of
from unspool._verify.judging.closeness import distance
from unspool._verify.judging.outcome import Outcome
from unspool._verify.judging.tensors import is_plain, same_bits, storage_key, tensors_in
from unspool._verify.limits import require_room

#: Their operators compute on their arguments, and do nothing else.
_PURE_NAMESPACES = frozenset("aten prim prims quantized _quantized mkldnn mkl onednn inductor profiler".split())
#: These only look after the result of a collective.
_PASSING = ("wait_tensor", "_wrap_tensor_autograd")


def is_opaque(operator: Any) -> bool:
    """It may write any tensor that it is given, and may communicate."""
    if not hasattr(operator, "_schema"):
        return name_of(operator).startswith("triton_kernel_wrapper")
    return operator.namespace not in _PURE_NAMESPACES or name_of(operator) == "_print"


def _is_collective(operator: Any) -> bool:
    return "c10d" in operator.namespace


def _is_passing(operator: Any) -> bool:
    return _is_collective(operator) and name_of(operator) in _PASSING


def _signature(operator: Any, given: Keywords) -> object:
    """Inductor calls the variant of a collective that works in place."""
    parts = [
        (each.shape, each.dtype) if isinstance(each, Tensor) else each if isinstance(each, (int, float)) else None
        for each in tree_leaves(list(given.values()))
    ]
    names = [getattr(each, "group_name", each) for each in given.values()]
    return name_of(operator).rstrip("_"), parts, [each for each in names if isinstance(each, str)]


@dataclasses.dataclass
class _Entry:
    name: str
    signature: object
    given: list[Tensor]
    #: The live ones until they have been copied, which for a collective is when it has been waited for.
    written: list[Tensor]
    result: Any
    is_collective: bool

    def keep(self) -> None:
        self.result = tree_map_only(Tensor, copy_of_value, self.result)
        pairs = zip(self.written, self.given, strict=True)
        self.written = [was if same_bits(now, was) else copy_of_value(now) for now, was in pairs]

    def name_of_input(self, at: int) -> str:
        return f"input {at + 1} of {self.name}"


class Tape(OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[_Entry] = []
        #: Why a call is missing from it.
        self.trouble: Hindered | None = None
        self._under_way: list[_Entry] = []

    def start(self) -> None:
        _push_mode(self)

    def stop(self) -> None:
        _pop_mode()

    def dispatch(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        """The operator is called once, whatever becomes of recording it."""
        if self.trouble or not hasattr(operator, "_schema") or not is_opaque(operator):
            return operator(*args, **kwargs)
        if _is_passing(operator):
            result = operator(*args, **kwargs)
            with self._guarded():
                if name_of(operator) == "wait_tensor":
                    self._arrived(args[0])
            return result
        entry = None
        with self._guarded():
            given = arguments_of(operator, args, kwargs)
            tensors = list(tensors_in(given))
            for each in tensors:
                require_room(4 * each.nbytes, each.device)
            name = name_of(operator).rstrip("_")
            count = sum(each.name.partition(" ")[0] == name for each in self.entries)
            name += f" (call {count + 1})" * bool(count)
            copies = [copy_of_value(each) for each in tensors]
            entry = _Entry(name, _signature(operator, given), copies, tensors, None, _is_collective(operator))
        result = operator(*args, **kwargs)
        with self._guarded():
            if entry is not None and all(map(is_plain, tensors_in(result))):
                entry.result = result
                self.entries.append(entry)
                self._under_way.append(entry) if entry.is_collective else entry.keep()
        return result

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (Exception, Hindered) as error:
            self.trouble, self.entries, self._under_way = hindrance_of(error), [], []

    def _arrived(self, tensor: Tensor) -> None:
        for entry in list(self._under_way):
            if any(storage_key(each) == storage_key(tensor) for each in tensors_in(entry.result)):
                self._keep_collective(entry)

    def _keep_collective(self, entry: _Entry) -> None:
        for each in tensors_in(entry.result):
            torch.ops._c10d_functional.wait_tensor(each)
        entry.keep()
        self._under_way = [each for each in self._under_way if each is not entry]

    def finish(self) -> None:
        """Waits for the collectives that the live run has begun."""
        for entry in list(self._under_way):
            self._keep_collective(entry)
        if self.trouble:
            raise hindrance_of(self.trouble)

    def add_inputs_to(self, outcome: Outcome) -> None:
        for entry in self.entries:
            for at, each in enumerate(entry.given):
                outcome.add("result", entry.name_of_input(at), each, None, is_optional=True)


class Playback(OperatorMode):
    """Gives each opaque operator what the live call of it with the nearest inputs gave. Its inputs are compared."""

    def __init__(self, tape: Tape, outcome: Outcome, arithmetic: Arithmetic | None) -> None:
        super().__init__()
        self._tape = tape
        self._outcome = outcome
        self._arithmetic = arithmetic
        self._used: set[str] = set()

    def dispatch(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        if not is_opaque(operator):
            return operator(*args, **kwargs)
        if not hasattr(operator, "_schema"):
            raise Hindered("opaque", "a Triton kernel")
        if _is_passing(operator):
            return args[0]
        given = arguments_of(operator, args, kwargs)
        tensors = list(tensors_in(given))
        with _disable_current_modes():
            entry = self._nearest(operator, _signature(operator, given), tensors)
            for at, each in enumerate(tensors) if entry.name not in self._used else ():
                read = each if self._arithmetic is None else self._arithmetic.read(each)
                self._outcome.add("result", entry.name_of_input(at), read.clone(), None, is_optional=True)
        self._used.add(entry.name)
        if entry.is_collective:
            return (
                tree_map_only(Tensor, Tensor.clone, entry.result)
                if name_of(operator)[-1] != "_"
                else (args[0].copy_(entry.result))
            )
        for each, was, written in zip(tensors, entry.given, entry.written, strict=True):
            if written is not was:
                each.copy_(written)
        return tree_map_only(Tensor, Tensor.clone, entry.result)

    def _nearest(self, operator: Any, signature: object, tensors: list[Tensor]) -> _Entry:
        fitting = [each for each in self._tape.entries if each.signature == signature]
        if not fitting:
            raise Hindered("distributed" if _is_collective(operator) else "opaque", name_of(operator))

        def rank(entry: _Entry) -> tuple[float, bool]:
            pairs = zip(entry.given, tensors, strict=True)
            return sum(float(distance(*each).sum()) for each in pairs), entry.name in self._used

        return fitting[0] if len(fitting) == 1 else min(fitting, key=rank)
