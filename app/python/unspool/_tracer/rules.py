"""Decides whether a Python function is traced or skipped, and says which rule decided."""

from __future__ import annotations

import functools
import inspect
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from unspool._native import Error
from unspool._tracer import lists

#: A list's name, its effect, its result, the entry that matched, and whether it needs an inlined caller.
Row = tuple[str, str, str, str, bool]
#: Whether it is skipped, the cause, its blame, and our rows or PyTorch's reason.
Ruling = tuple[bool, str, int, "tuple[Row, ...] | str"]
Entry = str | types.ModuleType | Callable[..., Any]

_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}", sysconfig.get_path("purelib"))

#: Modules whose `__name__` is changed after they are loaded.
_FIRST_NAMES = {"collections.abc": "_collections_abc", "importlib._bootstrap": "_frozen_importlib"}


def _covering(names: frozenset[str], module: str) -> str:
    """The most specific of the names that is this module or a package above it."""
    while module and module not in names:
        module = module.rpartition(".")[0]
    return module


@functools.cache
def _is_installed(path: str) -> bool:
    return any(folder in path for folder in _INSTALLED)


def _is_standard(module: str, path: str) -> bool:
    in_folder = path.startswith((_STANDARD_FOLDER, "<")) and not _is_installed(path)
    return in_folder and module.partition(".")[0] in sys.stdlib_module_names


def _module_of(function: types.FunctionType) -> str:
    """Where its code is, which `functools.wraps` does not change."""
    name = function.__globals__.get("__name__")
    return _FIRST_NAMES.get(name, name) if isinstance(name, str) else ""


def _blame(module: str, path: str) -> int:
    if module.partition(".")[0] == "torch" or _is_standard(module, path) or path.startswith(_OUR_FOLDER):
        return 0
    return 1 if _is_installed(path) or (path == "<string>" and sys.argv[:1] != ["-c"]) else 2


class _Entries:
    """Modules by name, and functions by their code or as "module:qualname"."""

    def __init__(self, entries: Iterable[Entry] | str) -> None:
        names: set[str] = set()
        self.codes: dict[int, tuple[types.CodeType, str]] = {}
        for entry in [entries] if isinstance(entries, str) else entries:
            if isinstance(entry, str):
                names.add(entry.strip())
            elif isinstance(entry, types.ModuleType):
                names.add(entry.__name__)
            elif isinstance(code := getattr(inspect.unwrap(entry), "__code__", None), types.CodeType):
                self.codes[id(code)] = code, entry.__qualname__
            else:
                raise Error(f"a rule names a module or a Python function, not {entry!r}")
        self.names = frozenset(names)

    def match(self, module: str, code: types.CodeType) -> str:
        if id(code) in self.codes:
            return self.codes[id(code)][1]
        for name in (f"{module}:{code.co_qualname}", f"{module}.{code.co_qualname}"):
            if name in self.names:
                return name
        return _covering(self.names, module)


class Rules:
    """Which functions are traced. `inline` and `skip` take modules and functions, and come before the base's lists.

    Where both match, the more specific entry decides. `base` is "native" for our own lists, or "torch" for those of
    the installed PyTorch.
    """

    def __init__(
        self, inline: Iterable[Entry] = (), skip: Iterable[Entry] = (), base: Literal["native", "torch"] = "native"
    ) -> None:
        if base not in ("native", "torch"):
            raise Error(f"base is 'native' or 'torch', not {base!r}")
        self.base = base
        self._inline, self._skip = _Entries(inline), _Entries(skip)
        self._functions = frozenset(lists.FUNCTION_INLINE + lists.FUNCTION_INLINE_IF_PRESENT)
        self._legacy = frozenset(lists.LEGACY_INLINE)
        self._modules = frozenset(lists.MODULE_INLINE + lists.MODULE_INLINE_IF_PRESENT)
        self._skipped = frozenset((*lists.SKIPPED_PACKAGES, "torch"))
        self._modelled = frozenset(lists.MODELLED_BY_DYNAMO)

    def _user_rows(self, module: str, code: types.CodeType) -> Iterator[tuple[str, str, str]]:
        inline, skip = self._inline.match(module, code), self._skip.match(module, code)
        if inline and skip and id(code) not in self._skip.codes:
            skip = "" if id(code) in self._inline.codes or len(inline) > len(skip) else skip
        if self._skip.names or self._skip.codes:
            yield "user skip", "skip", skip
        if self._inline.names or self._inline.codes:
            yield "user inline", "inline", inline

    def _own_rows(self, module: str, code: types.CodeType) -> Iterator[tuple[str, str, str]]:
        name = f"{module}:{code.co_qualname}"
        yield "function inline", "inline", name if name in self._functions else ""
        yield "no source file", "skip", "" if code.co_filename else code.co_name
        yield "legacy inline", "inline", _covering(self._legacy, module)
        yield "module inline", "inline", _covering(self._modules, module)
        standard = _is_standard(module, code.co_filename)
        yield "skip directories", "skip", module.partition(".")[0] if standard else _covering(self._skipped, module)

    @staticmethod
    def _walk(rules: Iterable[tuple[str, str, str]], inlined: bool, rows: list[Row]) -> bool:
        """Adds rows up to the first rule that decides, and says whether one did."""
        for name, effect, entry in rules:
            conditional = name == "module inline"
            result = "not_applicable" if conditional and not inlined else "matched" if entry else "no_match"
            rows.append((name, effect, result, entry, conditional))
            if result == "matched":
                return True
        return False

    def decide(self, function: types.FunctionType, inlined: bool) -> Ruling:
        """`inlined` is false for a frame that skipped code has called."""
        code, module = function.__code__, _module_of(function)
        blame = _blame(module, code.co_filename)
        if code.co_filename.startswith(_OUR_FOLDER):
            return (
                not inlined,
                "polyfill" if inlined else "rule",
                0,
                (("stand-ins", "inline", "matched", module, True),),
            )
        rows: list[Row] = []
        if not self._walk(self._user_rows(module, code), inlined, rows):
            if self.base == "torch":
                skipped, reason = _ask_pytorch(function, inlined)
                setting = lists.REFUSED_BY_DYNAMO.get(f"{module}:{code.co_qualname}")
                if setting is not None and not getattr(sys.modules["torch._dynamo.config"], setting, False):
                    return True, "rule", blame, (("Dynamo's own refusals", "skip", "matched", code.co_qualname, False),)
                if not (skipped and inlined and _covering(self._modelled, module)):
                    return skipped, "rule" if skipped else "traced", blame, reason
                if self._walk(self._own_rows(module, code), inlined, rows) and rows[-1][1] == "skip":
                    return True, "rule", blame, reason
                return False, "modelled", blame, tuple(rows)
            if not self._walk(self._own_rows(module, code), inlined, rows):
                rows.append(("default", "inline", "matched", "", False))
        if rows[-1][1] == "skip" and _skipping_is_off():
            return False, "dont_skip_tracing", blame, (*rows, ("dont_skip_tracing", "inline", "matched", "", False))
        return rows[-1][1] == "skip", "rule" if rows[-1][1] == "skip" else "traced", blame, tuple(rows)


def _skipping_is_off() -> bool:
    return bool(getattr(sys.modules.get("torch._dynamo.config"), "dont_skip_tracing", False))


def _ask_pytorch(function: types.FunctionType, inlined: bool) -> tuple[bool, str]:
    from torch._dynamo import trace_rules

    # By its code, since a wrapper has the name and the marks of what it wraps.
    answer = trace_rules.check_verbose(function.__code__, is_inlined_call=inlined)
    if answer.skipped:
        answer = trace_rules.check_verbose(function, is_inlined_call=inlined)
    return bool(answer.skipped), str(answer.reason or "")
