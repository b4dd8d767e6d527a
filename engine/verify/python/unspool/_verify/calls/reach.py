"""Reads all that a call can reach, to see what a run has changed. It runs in a sealed child, and puts nothing back."""

from __future__ import annotations

import ctypes
import itertools
import pickle
import sys
import types
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from unspool._verify.judging.objects import (
    Leaf,
    Parts,
    Row,
    Survey,
    attribute_name,
    attributes_of,
    cells_of,
    is_array,
    is_programs,
    items_of,
)
from unspool._verify.judging.tensors import Layout, bits_of, is_backed, is_plain, plain_parts
from unspool._verify.owners import is_users_file, is_users_module

#: Of a larger tensor only the version counter is read.
_LARGEST_READ = 1 << 30
_ROW = 1024
_MOST_ITERATED = 1000
#: The compiler's own objects, and those that lead to most of the process.
_NOT_ENTERED = ("torch._", "torch.fx.graph.", "torch.fx.node.", "unspool.", "logging.", "threading.", "_pytest.")
#: Their instances only hold things, for whoever holds them.
_HOLDERS = ("builtins", "collections", "types", "argparse", "functools", "torch")
_MODULE_TABLES = ("_parameters", "_buffers", "_modules")


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _names_in(each)
        elif isinstance(each, str) and each.isidentifier():
            yield each


class Reach(Survey):
    """Of the user's modules and classes, it reads the names that the user's code within reach mentions.

    A library may keep other things when it is compiled, so what its objects hold is optional. Its globals are not read.
    """

    def __init__(self, roots: Mapping[str, object], names: set[str] | None = None) -> None:
        super().__init__()
        self.names = set(names or ())
        self._learns = names is None
        self._awaiting_name: defaultdict[str, list[tuple[str, Any]]] = defaultdict(list)
        self._namespaces: set[int] = set()
        self._is_in_result = False
        self.add(roots)
        for name, each in list(self.leaves.items()):
            if isinstance(each.value, Tensor) and each.value.is_leaf and each.value.grad is not None:
                self.keep(f"{name}.grad", each.value.grad, each.is_optional)

    def take_result(self, result: object) -> dict[str, Leaf]:
        """An object that the call could reach already is only named."""
        state, self.leaves, self._is_in_result = self.leaves, {}, True
        self.add({"result": result})
        found, self.leaves = self.leaves, state
        return found

    def meet_again(self, name: str, first_name: str, is_optional: bool) -> None:
        if self._is_in_result:
            super().meet_again(name, first_name, is_optional)

    def open(self, name: str, value: Any, is_optional: bool) -> None:
        kind = type(value)
        if self._is_in_result and issubclass(kind, Iterator):
            self._use_up(name, value, is_optional)
        elif self._is_in_result:
            super().open(name, value, is_optional)
        elif kind is types.FunctionType:
            self._open_function(value)
        elif kind in (types.MethodType, types.BuiltinMethodType, staticmethod, classmethod):
            owner = getattr(value, "__self__", None)
            self.push(iter([(name, getattr(value, "__func__", None)), (name, owner)]), True)
        elif issubclass(kind, types.ModuleType):
            if vars(value).get("__file__") and is_users_module(value.__name__):
                self._open_namespace(name, vars(value), vars(value))
        elif issubclass(kind, type):
            for base in value.__mro__:
                if is_users_module(str(base.__module__)):
                    self._open_namespace(base.__name__, base, vars(base))
        else:
            self._open_instance(name, value, is_optional)

    def _use_up(self, name: str, iterator: Iterator[Any], is_optional: bool) -> None:
        """Dynamo gives back another kind of iterator than eager, so only the items can be compared."""
        try:
            items = list(itertools.islice(iterator, _MOST_ITERATED))
        except Exception:
            items = None
        if items is None or len(items) == _MOST_ITERATED:
            self.unseen.append(f"{name}, which is an iterator that raises or goes on and on")
        else:
            self.push(iter([(name, items)]), is_optional)

    def _open_instance(self, name: str, value: Any, is_optional: bool) -> None:
        kind = type(value)
        if kind not in (dict, list, tuple, set):
            module, is_module = str(kind.__module__), issubclass(kind, torch.nn.Module)
            if f"{module}.".startswith(_NOT_ENTERED) and not is_module:
                return
            if is_users_module(module):
                self.push(iter([(kind.__name__, kind)]), True)
                is_optional = False
            elif module not in _HOLDERS:
                is_optional = True
            self.push(_attributes(name, value, is_module), is_optional)
        self.push(items_of(name, value), is_optional)

    def _open_function(self, function: types.FunctionType) -> None:
        self.push(iter([("self", vars(function).get("__wrapped__"))]), True)
        if str(function.__globals__.get("__name__")).startswith(("torch._dynamo", "unspool.")):
            return
        is_users = is_users_file(function.__code__.co_filename)
        self.push(cells_of(function), not is_users)
        if not is_users:
            return
        defaults = function.__defaults__, function.__kwdefaults__
        self.push(iter([(f"the defaults of {function.__name__}", defaults)]), False)
        self.push(_attributes(function.__name__, function, False), False)
        self._open_namespace("", function.__globals__, function.__globals__)
        for name in dict.fromkeys(_names_in(function.__code__)):
            if self._learns and name not in self.names:
                self.names.add(name)
                self.push(iter(self._awaiting_name.pop(name, ())), False)
            if name in sys.modules:  # the function may import it
                self.push(iter([(name, sys.modules[name])]), True)

    def _open_namespace(self, name: str, owner: object, entries: Mapping[str, Any]) -> None:
        if id(owner) in self._namespaces:
            return
        self._namespaces.add(id(owner))
        for key, value in list(entries.items()):
            is_called = isinstance(owner, type) and (key == "forward" or (key[:2] == "__" and callable(value)))
            if is_called or (key in self.names and is_programs(key)):
                self.push(iter([(attribute_name(name, key), value)]), False)
            elif self._learns and is_programs(key):
                self._awaiting_name[key].append((attribute_name(name, key), value))


def _attributes(name: str, value: object, is_module: bool) -> Parts:
    for key, each in attributes_of(value).items():
        if is_module and key in _MODULE_TABLES and isinstance(each, dict):
            yield from ((attribute_name(name, inner), part) for inner, part in each.items())
        elif is_programs(key):
            yield attribute_name(name, key), each


def _checksum(tensor: Tensor) -> object:
    if not is_backed(tensor) or not 0 < tensor.nbytes <= _LARGEST_READ or tensor.device.type != "cpu":
        return None
    bits = bits_of(tensor).reshape(-1)
    if bits.numel() > 64 * _ROW:  # the sums of its rows and of its columns are quicker to come by
        whole = bits.numel() // _ROW * _ROW
        table = bits[:whole].view(-1, _ROW)
        bits = torch.cat([table.sum(0), table.sum(1), bits[whole:].long()])
    bits = bits.contiguous()
    return zlib.crc32((ctypes.c_char * bits.nbytes).from_address(bits.data_ptr()))


def fingerprint(value: Any) -> object:
    """It is the same in every copy of the process, for as long as the value is."""
    if isinstance(value, Tensor):
        version = None if value.is_inference() else value._version
        parts = [value] if is_plain(value) else list(plain_parts(value))
        return value._cdata, version, [(Layout.of(each)[1:], each.data_ptr(), _checksum(each)) for each in parts]
    if is_array(value):
        is_read = value.nbytes <= _LARGEST_READ
        return value.shape, zlib.crc32(value.data if value.flags.c_contiguous else value.tobytes()) if is_read else None
    if type(value) in (str, bytes):
        return hash(value)
    return (
        zlib.crc32(pickle.dumps(value.values))
        if type(value) is Row
        else repr(value)
        if type(value) is not int
        else value
    )
