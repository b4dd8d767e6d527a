"""Takes any Python value apart, into named tensors, arrays and plain values."""

from __future__ import annotations

import contextlib
import enum
import functools
import re
import sys
import types
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

Parts = Iterator[tuple[str, Any]]

ATOMS = frozenset(
    {type(None), bool, int, float, complex, str, bytes, range, type(...), torch.dtype, torch.device, torch.layout}
)
_MOST_PARTS = 200_000
_SHORTEST_ROW = 64
_CONTAINERS = (dict, list, tuple, deque, set, frozenset)
_HEAP_TYPE = 1 << 9
_IMMUTABLE_TYPE = 1 << 8
#: A key that is safe to show. Any other may be the program's data, or a credential.
_LABEL = re.compile(r"(?!(.*\d){4})[A-Za-z_][\w./-]{0,31}", re.ASCII)


class Row(NamedTuple):
    """A long sequence of plain values of one type, which is compared as a whole."""

    values: tuple[Any, ...]


class Remark(NamedTuple):
    """Stands for a value by something that is said about it."""

    text: str


class Leaf(NamedTuple):
    value: Any
    #: Only tensors that both runs have here are compared.
    is_optional: bool = False


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(type(value), (numpy.ndarray, numpy.generic))


def _item_names(name: str, keys: Sequence[Any]) -> Iterator[str]:
    for place, key in enumerate(keys):
        is_shown = (type(key) is str and _LABEL.fullmatch(key)) or (type(key) is int and abs(key) < 10_000)
        yield f"{name}[{key!r}]" if is_shown else f"{name}[key {place + 1}]"


@functools.lru_cache(maxsize=1024)
def _slots_of(kind: type) -> dict[str, Any]:
    bases = (each for each in kind.__mro__ if "__slots__" in vars(each) or each in (functools.partial, property))
    members = (each for base in bases for each in vars(base).items())
    return {name: each for name, each in members if isinstance(each, types.MemberDescriptorType) and name[:2] != "__"}


@functools.lru_cache(maxsize=1024)
def _has_hidden_state(kind: type) -> bool:
    """Whether a base that is written in C keeps more than attributes and items."""
    if issubclass(kind, (*_CONTAINERS, types.SimpleNamespace)):
        return False
    in_python = (each.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE for each in kind.__mro__[:-1])
    return not all(in_python) or "pybind11" in type(kind).__name__


def attributes_of(value: object) -> dict[str, Any]:
    """Without a call of any method of its own."""
    kind: Any = type(value)
    found = {}
    with contextlib.suppress(AttributeError, TypeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for name, member in _slots_of(kind).items():
        with contextlib.suppress(AttributeError):
            found[name] = member.__get__(value)
    return found


def cells_of(function: types.FunctionType) -> Parts:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            yield name, cell.cell_contents


def items_of(name: str, value: Any) -> Parts:
    """Those of a built-in container, or of a subclass of one."""
    base: Any = next((each for each in _CONTAINERS if issubclass(type(value), each)), None)
    if base is None or not base.__len__(value):
        return
    if base is dict:
        items = list(dict.items(value))
        for item_name, (key, each) in zip(_item_names(name, [key for key, _ in items]), items, strict=True):
            yield item_name, each
            if item_name.endswith("]") and "[key " in item_name[len(name) :]:
                yield f"the key of {item_name}", key
        return
    values = tuple(base.__iter__(value))
    if base in (set, frozenset):
        values = tuple(sorted(values, key=lambda each: repr(each) if type(each) in ATOMS else ""))
    if len(values) >= _SHORTEST_ROW and type(values[0]) in ATOMS and len(set(map(type, values))) == 1:
        yield name, Row(values)
    else:
        yield from ((f"{name}[{index}]", each) for index, each in enumerate(values))


def attribute_name(owner: str, key: object) -> str:
    return f"{owner}.{key}" if owner else str(key)


class Survey:
    """What some values are made of. An object that is met again is named, so a cycle does no harm.

    It reads attributes and items without running their owner's code. Only an object that is written in C is asked, as
    pickle would ask it.
    """

    def __init__(self) -> None:
        self.leaves: dict[str, Leaf] = {}
        #: What could not be looked into: "result.rows, a generator".
        self.unseen: list[str] = []
        self.is_cut_short = False
        self._met: dict[int, tuple[str, object]] = {}
        self._queue: deque[tuple[str, Any, bool]] = deque()

    def add(self, values: Mapping[str, object]) -> None:
        self._queue.extend((name, each, False) for name, each in values.items())
        for _ in range(_MOST_PARTS):
            if not self._queue:
                return
            self._visit(*self._queue.popleft())
        self.is_cut_short = True
        self._queue.clear()

    def push(self, parts: Parts, is_optional: bool) -> None:
        self._queue.extend((name, each, is_optional) for name, each in parts)

    def keep(self, name: str, value: object, is_optional: bool) -> None:
        while name in self.leaves:
            name += "'"
        self.leaves[name] = Leaf(value, is_optional)

    def _visit(self, name: str, value: Any, is_optional: bool) -> None:
        kind = type(value)
        is_tensor = issubclass(kind, Tensor)
        if issubclass(kind, (torch.nn.UninitializedParameter, torch.nn.UninitializedBuffer)):
            return self.keep(name, Remark("a lazy tensor"), is_optional)
        if is_tensor or (is_array(value) and value.dtype.kind in "biufc"):
            self.keep(name, value, is_optional)
            if not is_tensor or kind.__torch_dispatch__ is not Tensor.__torch_dispatch__ or not vars(value):
                return
        elif kind in ATOMS or kind in (Row, Remark):
            return None if is_optional else self.keep(name, value, False)
        elif issubclass(kind, enum.Enum):
            return self._visit(name, Remark(f"{kind.__name__}.{value._name_}"), is_optional)
        # Whether two equal tuples are one object is Python's own business.
        if kind is not tuple and id(value) in self._met:
            return None if is_tensor else self.meet_again(name, self._met[id(value)][0], is_optional)
        self._met[id(value)] = name, value
        self.open(name, value, is_optional)

    def meet_again(self, name: str, first_name: str, is_optional: bool) -> None:
        self._visit(name, Remark(f"the same object as {first_name}"), is_optional)

    def open(self, name: str, value: Any, is_optional: bool) -> None:
        kind: Any = type(value)
        if issubclass(kind, (type, types.ModuleType, types.BuiltinFunctionType)):
            return self.keep(name, Remark(str(getattr(value, "__qualname__", None) or value.__name__)), is_optional)
        if kind is types.FunctionType:
            parts = [*cells_of(value), ("__defaults__", value.__defaults__)]
            return self.push(((attribute_name(name, key), each) for key, each in parts), is_optional)
        if kind is types.MethodType:
            return self.push(iter([(f"{name}.__self__", value.__self__)]), is_optional)
        waiting = len(self._queue)
        self.push(items_of(name, value), is_optional)
        attributes = attributes_of(value).items()
        self.push(((attribute_name(name, key), each) for key, each in attributes if is_programs(key)), is_optional)
        if issubclass(kind, Tensor):
            return None
        if _has_hidden_state(kind):
            self._open_hidden(name, value, is_optional)
        elif len(self._queue) == waiting:
            self.keep(name, Remark("an empty object"), is_optional)

    def _open_hidden(self, name: str, value: Any, is_optional: bool) -> None:
        try:
            if is_array(value):
                state = value.tolist()
            elif isinstance(value, memoryview):
                state = value.tobytes()
            else:
                state = tuple(list(each) if isinstance(each, Iterator) else each for each in value.__reduce_ex__(4)[1:])
        except Exception:
            self.unseen.append(f"{name}, which is a {type(value).__name__}")
        else:
            self.push(iter([(f"{name}.state", state)]), is_optional)


def is_programs(attribute: object) -> bool:
    """Python and the compiler keep things of their own on the program's objects."""
    return not (isinstance(attribute, str) and (attribute.startswith("__") or "dynamo" in attribute))
