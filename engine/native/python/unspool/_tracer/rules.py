"""Decides whether a Python function is traced or skipped, and says which rule decided."""

from __future__ import annotations

import contextlib
import functools
import inspect
import logging
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal

from unspool import _native
from unspool._native import Cause, Error, RuleEffect, RuleResult
from unspool._tracer import lists

if TYPE_CHECKING:
    from unspool._native.tracer import Rule, Ruling

#: A list's name, its effect, and the entry that matched, if one did.
_Test = tuple[str, RuleEffect, str]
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

    def _user_rows(self, module: str, code: types.CodeType) -> Iterator[_Test]:
        inline, skip = self._inline.match(module, code), self._skip.match(module, code)
        if inline and skip and id(code) not in self._skip.codes:
            skip = "" if id(code) in self._inline.codes or len(inline) > len(skip) else skip
        if self._skip.names or self._skip.codes:
            yield "user skip", RuleEffect.skip, skip
        if self._inline.names or self._inline.codes:
            yield "user inline", RuleEffect.inline, inline

    def _own_rows(self, module: str, code: types.CodeType) -> Iterator[_Test]:
        name = f"{module}:{code.co_qualname}"
        yield "function inline", RuleEffect.inline, name if name in self._functions else ""
        yield "no source file", RuleEffect.skip, "" if code.co_filename else code.co_name
        yield "legacy inline", RuleEffect.inline, _covering(self._legacy, module)
        yield "module inline", RuleEffect.inline, _covering(self._modules, module)
        standard = _is_standard(module, code.co_filename)
        yield (
            "skip directories",
            RuleEffect.skip,
            module.partition(".")[0] if standard else _covering(self._skipped, module),
        )

    def decide(self, function: types.FunctionType, inlined: bool) -> Ruling:
        """`inlined` is false for a frame that skipped code has called."""
        code, module = function.__code__, _module_of(function)
        ruling, blame = _native.tracer.Ruling, _blame(module, code.co_filename)
        if code.co_filename.startswith(_OUR_FOLDER):
            cause = Cause.polyfill if inlined else Cause.rule
            return ruling(not inlined, cause, 0, [_matched("stand-ins", RuleEffect.inline, module, conditional=True)])
        trail: list[Rule] = []
        if not _walk(self._user_rows(module, code), inlined, trail):
            if self.base == "torch":
                return self._decide_as_pytorch(function, inlined, blame, trail)
            if not _walk(self._own_rows(module, code), inlined, trail):
                trail.append(_matched("default", RuleEffect.inline))
        if trail[-1].effect is not RuleEffect.skip:
            return ruling(False, Cause.traced, blame, trail)
        if _skipping_is_off():
            return ruling(
                False, Cause.dont_skip_tracing, blame, [*trail, _matched("dont_skip_tracing", RuleEffect.inline)]
            )
        return ruling(True, Cause.rule, blame, trail)

    def _decide_as_pytorch(self, function: types.FunctionType, inlined: bool, blame: int, trail: list[Rule]) -> Ruling:
        code, module, ruling = function.__code__, _module_of(function), _native.tracer.Ruling
        skipped, reason = _ask_pytorch(function, inlined)
        setting = lists.REFUSED_BY_DYNAMO.get(f"{module}:{code.co_qualname}")
        is_refused = setting is not None and not getattr(sys.modules["torch._dynamo.config"], setting, False)
        if is_refused or _is_loggers_method(function):
            return ruling(
                True, Cause.rule, blame, [_matched("Dynamo's own refusals", RuleEffect.skip, code.co_qualname)]
            )
        if not (skipped and inlined and _covering(self._modelled, module)):
            return ruling(skipped, Cause.rule if skipped else Cause.traced, blame, reason)
        if _walk(self._own_rows(module, code), inlined, trail) and trail[-1].effect is RuleEffect.skip:
            return ruling(True, Cause.rule, blame, reason)
        return ruling(False, Cause.modelled, blame, trail)


def _matched(name: str, effect: RuleEffect, entry: str = "", conditional: bool = False) -> Rule:
    return _native.tracer.Rule(name, effect, RuleResult.matched, entry, conditional)


def _walk(tests: Iterable[_Test], inlined: bool, trail: list[Rule]) -> bool:
    """Adds rules up to the first that decides, and says whether one did."""
    for name, effect, entry in tests:
        conditional = name == "module inline"
        result = RuleResult.matched if entry else RuleResult.no_match
        if conditional and not inlined:
            result = RuleResult.not_applicable
        trail.append(_native.tracer.Rule(name, effect, result, entry, conditional))
        if result is RuleResult.matched:
            return True
    return False


def _is_loggers_method(function: types.FunctionType) -> bool:
    """Also one that a library has added to the class."""
    method = vars(logging.Logger).get(function.__name__)
    return function is getattr(method, "__wrapped__", method)


def _skipping_is_off() -> bool:
    return bool(getattr(sys.modules.get("torch._dynamo.config"), "dont_skip_tracing", False))


def _ask_pytorch(function: types.FunctionType, inlined: bool) -> tuple[bool, str]:
    from torch._dynamo import trace_rules

    # By its code, since a wrapper has the name and the marks of what it wraps.
    answer = trace_rules.check_verbose(function.__code__, is_inlined_call=inlined)
    if answer.skipped:
        # PyTorch 2.5 asserts that it is not asked about a function that it models.
        with contextlib.suppress(AssertionError):
            answer = trace_rules.check_verbose(function, is_inlined_call=inlined)
    return bool(answer.skipped), str(answer.reason or "")
